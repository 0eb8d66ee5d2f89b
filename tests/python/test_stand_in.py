"""How programs come to import Sampan for `paddle` and `onnxruntime`. Each case is a process of its own."""

import os
import re
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import numpy as np
import pytest
from onnx_text import model_of

import sampan
from testbed.clients import packages_of

READER = Path(__file__).parents[2] / "examples/line_reader/model"
FAMILY = """
import multiprocessing, os, subprocess, sys

def report():
    import onnxruntime, paddle.inference, sitecustomize
    engines = (kind.__module__.split(".")[0] for kind in (paddle.inference.Config, onnxruntime.InferenceSession))
    print(*engines, sitecustomize.mark, os.environ["SAMPAN_PRECISION"], flush=True)

if sys.argv[1:] == ["child"]:
    report()
elif __name__ == "__main__":
    for method in ("spawn", "forkserver"):
        (worker := multiprocessing.get_context(method).Process(target=report)).start()
        worker.join()
    subprocess.run([sys.executable, __file__, "child"])
"""


@pytest.fixture
def bare(tmp_path):
    """The Python of a new environment with Sampan and NumPy alone."""
    venv.create(tmp_path / "environment", symlinks=True)
    python = tmp_path / "environment/bin/python"
    for package in (Path(sampan.__file__).parent, *Path(np.__file__).parents[1].glob("numpy*")):
        (packages_of(python) / package.name).symlink_to(package)
    return python


def run(python, *arguments, status=0):
    variables = dict(os.environ)
    if python != sys.executable:
        variables.pop("PYTHONPATH", None)
    done = subprocess.run([python, *arguments], env=variables, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


def run_code(python, code):
    return run(python, "-c", textwrap.dedent(code))


def test_importing_sampan_brings_no_extra():
    loaded = run_code(sys.executable, "import sys, sampan; print(*sys.modules)").split()
    extras = {"sampan.hub", "sampan.paddle", "sampan.onnxruntime", "sampan.ray", "huggingface_hub", "PIL", "ml_dtypes"}
    assert "sampan.model" in loaded and not extras & set(loaded)


def test_importing_sampan_adds_no_slow_standard_module_to_numpys(bare):
    code = "import sys, numpy; before = set(sys.modules); import sampan; print(*sys.modules.keys() - before)"
    assert not {"argparse", "json", "pathlib", "tempfile"} & set(run_code(bare, code).split())


def test_without_paddle_there_is_just_enough_of_it(bare):
    run_code(
        bare,
        """
        import importlib.util, sys, sampan
        assert importlib.util.find_spec("paddle") is None
        finders = len(sys.meta_path)
        sampan.paddle.install()
        sampan.paddle.install()
        assert len(sys.meta_path) == finders + 1
        assert importlib.util.find_spec("paddle") and "paddle" not in sys.modules

        import paddle.nn.functional
        from paddle.inference import Config
        from paddle.io import Dataset, DataLoader
        from paddle.vision.transforms import Compose, ColorJitter
        assert Config is sampan.paddle.Config is paddle.inference.Config
        assert importlib.util.find_spec("paddle") and importlib.util.find_spec("paddle.inference")
        assert paddle.__version__.count(".") == 2 and paddle.utils.try_import("sys") is sys
        assert not (paddle.is_compiled_with_cuda() or paddle.device.is_compiled_with_custom_device("npu"))
        assert paddle.device.cuda.device_count() == paddle.distributed.get_rank() == 0
        assert paddle.get_device() == "cpu" and not paddle.is_tensor(0) and not isinstance(0, paddle.Tensor)
        assert not hasattr(paddle, "matmul")
        type("Pictures", (Dataset,), {})()
        sampan.paddle.install()

        for code, kind in [
            ("paddle.nn.Layer", AttributeError),
            ("import paddle.optimizer", ImportError),
            ("from paddle import jit", ImportError),
            ("DataLoader([])", NotImplementedError),
        ]:
            try:
                exec(code)
            except kind as error:
                assert "covers inference only" in str(error), error
            else:
                raise AssertionError(code)
        """,
    )


def test_a_folder_left_by_uninstalling_is_not_taken_for_paddle(bare):
    (packages_of(bare) / "paddle/libs").mkdir(parents=True)
    assert (
        run_code(bare, "import sampan; sampan.paddle.install(); import paddle; print(paddle.get_device())") == "cpu\n"
    )


@pytest.mark.parametrize("is_late", [False, True], ids=["before import", "after import"])
def test_beside_paddle_only_inference_is_replaced(is_late):
    run_code(
        sys.executable,
        f"""
        import warnings, sampan.paddle
        {"import paddle" if is_late else ""}
        with warnings.catch_warnings(record=True) as caught:
            sampan.paddle.install()
            sampan.paddle.install()
        assert ["do not use Sampan" in str(warning.message) for warning in caught] == [True] * {is_late}
        import paddle
        from paddle.inference import Config, create_predictor
        assert Config is paddle.inference.Config is sampan.paddle.Config
        [scores] = create_predictor(Config({str(READER)!r})).run([paddle.ones([1, 1, 32, 20])])
        assert paddle.argmax(scores, axis=-1).shape == scores.shape[:2]

        def refuse(*arguments, **options):
            raise sampan.UnsupportedError("it has an odd op")

        sampan.paddle._config.load = refuse
        predictor = create_predictor(Config({str(READER)!r}, "inference"))
        predictor.get_input_handle("x").copy_from_cpu(paddle.ones([1, 1, 32, 20]).numpy())
        predictor.run()
        theirs = predictor.get_output_handle(*predictor.get_output_names()).copy_to_cpu()
        assert abs(theirs - scores.numpy()).max() < 1e-4 and type(predictor).__module__.startswith("paddle")
        """,
    )


def test_without_onnxruntime_there_is_all_of_it_but_its_tools(bare):
    code = """
        import os, sampan
        sampan.onnxruntime.install()
        import onnxruntime
        from onnxruntime.capi import _pybind_state
        from onnxruntime.capi.onnxruntime_pybind11_state import Fail, NoSuchFile, SessionOptions
        assert onnxruntime.InferenceSession is sampan.onnxruntime.InferenceSession
        assert SessionOptions is onnxruntime.SessionOptions and os.path.isfile(onnxruntime.__file__)
        assert _pybind_state.get_available_providers()[-1] == "CPUExecutionProvider"
        assert not hasattr(onnxruntime, "ModelCompiler")
        try:
            onnxruntime.InferenceSession("absent.onnx")
        except NoSuchFile:
            import onnxruntime.tools
        """
    assert "onnxruntime.tools is not available" in run(bare, "-c", textwrap.dedent(code), status=1)


# What serves plug-in providers, compiled and packaged models, adapters, sparse tensors, and training.
LEFT_OUT = """
    .*[Aa]dapter.* | .*Compile.* | ModelPackage.* | OrtExternalInitializerInfo | .*[Ss]parse(Tensor|Format|_tensor)
    | OrtEp.* | OrtHardwareDevice.* | OrtExecutionProviderDevicePolicy | OrtSyncStream | get_ep_devices
    | .*register_execution_provider_library | .*_ep_context_data_read_func | .*set_provider_selection_policy.*
    | .*add_provider_for_devices | .*get_input_epdevices | .*get_provider_graph_assignment_info | .*ortvaluevector
    | contextlib | import_capi_exception | onnxruntime_validation
"""
LIST_NAMES = """
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as native

    public = lambda thing: [name for name in dir(thing) if not name.startswith("_")]
    for name in public(onnxruntime):
        print(name)
        if isinstance(kind := getattr(onnxruntime, name), type) and not hasattr(kind, "__members__"):
            print(*(f"{name}.{member}" for member in {*public(kind), *getattr(kind, "__annotations__", ())}))
    print(*(f"capi.{name}" for name, kind in vars(native).items() if Exception in getattr(kind, "__mro__", ())))
"""


def test_onnxruntime_has_the_real_ones_names_but_for_a_short_list(bare):
    theirs = set(run_code(sys.executable, LIST_NAMES).split())
    ours = set(run_code(bare, "\n    import sampan; sampan.onnxruntime.install()" + LIST_NAMES).split())
    missing = [name for name in theirs - ours if "." not in name or name.partition(".")[0] in ours]
    assert "capi.InvalidArgument" in theirs & ours
    assert sorted(name for name in missing if not re.fullmatch(LEFT_OUT, name, re.VERBOSE)) == []
    assert all(any(re.fullmatch(entry.strip(), name) for name in missing) for entry in LEFT_OUT.split(" | "))


@pytest.mark.parametrize("is_late", [False, True], ids=["before import", "after import"])
def test_beside_onnxruntime_its_tools_work_and_it_takes_a_refused_model(tmp_path, monkeypatch, is_late):
    monkeypatch.chdir(tmp_path)
    product = model_of("(float[1,2] x) => (float[1,2] y) { y = MatMul(x, w) }", w=np.eye(2, dtype="f"))
    Path("product.onnx").write_bytes(product.SerializeToString())
    Path("text.onnx").write_bytes(model_of("(string[1] a) => (string[1] b) { b = Identity(a) }").SerializeToString())
    run_code(
        sys.executable,
        f"""
        import sys, numpy, sampan
        {"import onnxruntime" if is_late else ""}
        sampan.onnxruntime.install()
        import onnxruntime
        assert onnxruntime.InferenceSession("product.onnx").model is not None
        assert "onnxruntime_itself" not in sys.modules

        session = onnxruntime.InferenceSession("text.onnx")
        assert session.run(None, dict(a=numpy.array(["word"])))[0].tolist() == ["word"]
        try:
            session.run(None, dict(a=numpy.zeros(1)))
        except onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument:
            from onnxruntime.quantization import quantize_dynamic
        quantize_dynamic("product.onnx", "small.onnx")
        [y] = onnxruntime.InferenceSession("small.onnx").run(None, dict(x=[[0, 255]]))
        assert y.round().tolist() == [[0, 255]] and onnxruntime.capi._pybind_state.quantize_matmul_4bits
        assert sys.modules["onnxruntime"].InferenceSession is sampan.onnxruntime.InferenceSession
        """,
    )


def test_children_inherit_the_switch_and_still_run_the_users_sitecustomize(bare, tmp_path):
    (packages_of(bare) / "sitecustomize.py").write_text("mark = 'mine'")
    (tmp_path / "family.py").write_text(FAMILY)
    both = ("-m", "sampan.paddle", "--precision", "bf16", "-m", "sampan.onnxruntime")
    assert run(bare, *both, tmp_path / "family.py").splitlines() == ["sampan sampan mine bf16"] * 3


def test_a_child_without_sampan_starts_as_ever(bare, tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    probe = "import importlib.util, sys; print(importlib.util.find_spec('paddle'), 'startup' in str(sys.path))"
    child = [str(tmp_path / "other/bin/python"), "-c", probe]
    code = f"import sampan, subprocess; sampan.paddle.install(); subprocess.run({child}, stderr=subprocess.STDOUT)"
    assert run_code(bare, code) == "None False\n"


def test_the_command_runs_a_program_as_python_would(bare, tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/neighbour.py").write_text("import paddle.inference, onnxruntime")
    (tmp_path / "app/tool.py").write_text(
        "import sys, neighbour; print(__name__, *sys.argv); sys.exit(len(sys.argv) % 2 * 3)"
    )
    monkeypatch.chdir(tmp_path)
    both = (bare, "-m", "sampan.paddle", "-m", "sampan.onnxruntime")
    assert run(*both, "app/tool.py", "--help", "-m", "x") == "__main__ app/tool.py --help -m x\n"
    run(*both, "app/tool.py", status=3)
    monkeypatch.chdir(tmp_path / "app")
    assert run(*both, "-m", "tool", "--remove-hook") == f"__main__ {tmp_path}/app/tool.py --remove-hook\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "usage:"),
        (("absent.py",), 2, "no file 'absent.py'"),
        (("-m", "absent"), 1, "no module 'absent'"),
        (("--precision", "int4", "x.py"), 2, "the precisions are fp32, "),
    ],
)
def test_the_command_explains_bad_usage(arguments, status, message):
    errors = run(sys.executable, "-m", "sampan.paddle", *arguments, status=status)
    assert message in errors and "Traceback" not in errors


def test_the_hook_reaches_every_process_until_it_is_removed(bare, tmp_path):
    script = tmp_path / "program.py"
    script.write_text("from paddle.inference import Config; print(Config.__module__.split('.')[0])")
    before = sorted(packages_of(bare).iterdir())

    assert str(packages_of(bare)) in run(bare, "-m", "sampan.paddle", "--install-hook")
    assert run(bare, script) == run(bare, "-m", "sampan.paddle", script) == "sampan\n"
    assert not {"numpy", "sampan"} & set(run_code(bare, "import sys; print(*sys.modules)").split())

    assert "Removed" in run(bare, "-m", "sampan.paddle", "--remove-hook")
    assert "No hook" in run(bare, "-m", "sampan.paddle", "--remove-hook")
    assert sorted(packages_of(bare).iterdir()) == before
    assert "No module named 'paddle'" in run(bare, script, status=1)


def test_a_hook_is_silent_once_sampan_is_uninstalled(bare):
    run(bare, "-m", "sampan.paddle", "--install-hook")
    (packages_of(bare) / "sampan").unlink()
    code = "import importlib.util; print(importlib.util.find_spec('paddle'))"
    assert subprocess.check_output([bare, "-E", "-c", code], stderr=subprocess.STDOUT) == b"None\n"
