"""sampan.paddle's classes, beside those of Paddle itself."""

import gc
import inspect
import re
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import paddle
import pytest
from onnx_text import load as load_onnx
from onnx_text import model_of
from test_formats import EXPECTED, LAYOUTS, LEGACY, PARAMETERS, X, write

import sampan
from sampan import _core
from sampan.paddle import _namespace
from sampan.paddle import inference as ours

READER = Path(__file__).parents[2] / "examples/line_reader/model"
FILES = str(READER / "inference.json"), str(READER / "inference.pdiparams")

both = pytest.mark.parametrize("api", [paddle.inference, ours], ids=["paddle", "sampan"])
pytestmark = pytest.mark.usefixtures("nothing_warned_yet")


@pytest.fixture
def lines(rng):
    return rng.random((2, 1, 32, 50), np.float32)


@pytest.fixture
def loads(monkeypatch):
    """The options of each load. "cuda:1" stands for a GPU that works, and any other one fails."""
    calls = []

    def load(path, **options):
        calls.append(options)
        if options["device"] not in ("cpu", "cuda:1"):
            raise sampan.DeviceError(f"device {options['device']} is absent")
        return sampan.load(
            path, **options | ({"device": "cpu", "precision": "fp32"} if "cuda" in options["device"] else {})
        )

    monkeypatch.setattr("sampan.paddle._config.load", load)
    return calls


def predictor_of(api=ours, **calls):
    config = api.Config(*FILES)
    config.disable_glog_info()
    for name, arguments in calls.items():
        getattr(config, name)(*arguments)
    return api.create_predictor(config)


def handles(predictor):
    [x], [y] = predictor.get_input_names(), predictor.get_output_names()
    return predictor.get_input_handle(x), predictor.get_output_handle(y)


def predict(predictor, array):
    x, y = handles(predictor)
    x.copy_from_cpu(array)
    assert predictor.run() is None
    return y.copy_to_cpu()


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_only_native_pointers_and_paddles_internals_are_left_out():
    missing = public(paddle.inference) - public(ours) | public(paddle.inference.Config().pass_builder())
    missing -= public(ours.Config().pass_builder())
    for name in ("Config", "Predictor", "Tensor", "PredictorPool", "InternalUtils"):
        missing |= public(getattr(paddle.inference, name)) - public(getattr(ours, name))
    assert missing == {"wrapper", "to_native_config", "share_external_data_by_ptr_name"}


def test_every_config_method_takes_paddles_keywords():
    checked = 0
    for name in public(paddle.inference.Config) & public(ours.Config):
        stated = re.match(rf"{name}\(self: [\w.]+, (.*)\) ->", getattr(paddle.inference.Config, name).__doc__ or "")
        if stated and "arg0" not in stated[1]:
            keywords = re.findall(r"(?:^|, )(\w+): ", stated[1])
            inspect.signature(getattr(ours.Config(), name)).bind(**dict.fromkeys(keywords))
            checked += 1
    assert checked > 25


def test_the_getters_start_as_paddles_do():
    theirs, mine = paddle.inference.Config(*FILES), ours.Config(*FILES)
    plain = r"\w+\(self: [\w.]+\) -> (bool|int|str)\n"
    getters = [name for name in public(theirs) - {"summary"} if re.match(plain, getattr(theirs, name).__doc__ or "")]
    assert len(getters) > 25
    assert {name: getattr(mine, name)() for name in getters} == {name: getattr(theirs, name)() for name in getters}


def test_the_enums_have_paddles_numbers():
    for name in ("DataType", "PrecisionType", "PlaceType"):
        members = getattr(paddle.inference, name).__members__
        assert {key: int(value) for key, value in members.items()} == getattr(ours, name).__members__
    for name, dtype in paddle.inference.DataType.__members__.items():
        assert ours.get_num_bytes_of_data_type(ours.DataType[name]) == paddle.inference.get_num_bytes_of_data_type(
            dtype
        )
    assert ours.Config.Precision is ours.PrecisionType and ours.Config.Half is ours.PrecisionType.Half
    assert ours.get_version().splitlines()[0] == paddle.inference.get_version().splitlines()[0]


def test_names_and_values_are_paddles(lines):
    theirs, mine = predictor_of(paddle.inference), predictor_of()
    assert (mine.get_input_names(), mine.get_output_names()) == (theirs.get_input_names(), theirs.get_output_names())
    np.testing.assert_allclose(predict(mine, lines), predict(theirs, lines), atol=1e-4)


@both
def test_handles_taken_before_the_first_run_follow_every_shape(api, rng):
    predictor, model = predictor_of(api), sampan.load(READER)
    x, y = handles(predictor)
    assert x.shape() == y.shape() == [0]
    for width in (50, 16, 90):
        array = rng.random((1, 32, width, 2), np.float32).transpose(3, 0, 1, 2)
        [want] = model.run([array])
        x.reshape((1, 2, 3))
        x.copy_from_cpu(array)
        array[...] = 0
        predictor.run()
        assert isinstance(predictor.try_shrink_memory(), int)
        assert (x.shape(), y.shape(), y.type()) == (list(array.shape), list(want.shape), api.DataType.FLOAT32)
        np.testing.assert_allclose(y.copy_to_cpu(), want, atol=1e-4)
    predictor.run()
    np.testing.assert_allclose(y.copy_to_cpu(), want, atol=1e-4)


@both
def test_misuse_raises_what_paddle_raises(api, lines):
    with pytest.raises(RuntimeError, match="absent"):
        api.Config("absent.json", "absent.pdiparams")
    predictor = predictor_of(api)
    x, y = handles(predictor)
    with pytest.raises(RuntimeError, match="image"):
        predictor.get_input_handle("image")
    with pytest.raises(RuntimeError):
        y.copy_to_cpu()
    with pytest.raises(TypeError):
        x.copy_from_cpu(lines.tolist())
    for wrong in (lines.astype(np.float64), lines.repeat(3, axis=1)):
        with pytest.raises(ValueError):
            predict(predictor, wrong)
    assert predict(predictor, lines).shape[0] == len(lines)


def test_a_failed_run_leaves_no_stale_output(lines):
    predictor = predictor_of()
    with pytest.raises(ValueError, match='input "x" holds no data'):
        predictor.run()
    predict(predictor, lines)
    with pytest.raises(ValueError, match="float64"):
        predict(predictor, lines.astype(np.float64))
    with pytest.raises(RuntimeError, match="holds no data"):
        handles(predictor)[1].copy_to_cpu()


@pytest.mark.parametrize("rows", [3, 100_000], ids=["copied", "handed over"])
@pytest.mark.parametrize("method", ["copy_from_cpu", "share_external_data"])
def test_every_reading_of_an_output_is_a_new_array_of_that_run(rng, rows, method):
    model = sampan.load_memory(LEGACY, PARAMETERS)
    predictor = ours.Predictor(model)
    x, y = handles(predictor)
    for _ in range(2):
        array = rng.standard_normal((rows, 4), np.float32)
        [want] = model.run([array])
        getattr(x, method)(array)
        predictor.run()
        array[...] = 0
        x.copy_from_cpu(array)
        for _ in range(3):
            got = y.copy_to_cpu()
            np.testing.assert_array_equal(got, want)
            got[...] = -1


def test_a_large_output_is_handed_over_and_then_let_go(rng):
    predictor = ours.Predictor(sampan.load_memory(LEGACY, PARAMETERS))
    output = predict(predictor, rng.standard_normal((100_000, 4), np.float32))
    assert not output.flags.owndata
    watch = weakref.ref(output)
    del output
    assert watch() is None


def test_a_large_random_output_reads_the_same_twice():
    predictor = ours.Predictor(load_onnx(model_of("(float[N] x) => (float[N] y) { y = RandomUniformLike(x) }")))
    zeros = np.zeros(2**19, np.float32)
    first = predict(predictor, zeros)
    np.testing.assert_array_equal(handles(predictor)[1].copy_to_cpu(), first)
    assert (predict(predictor, zeros) != first).any()


def test_shared_data_are_read_by_each_run():
    predictor = ours.Predictor(sampan.load_memory(LEGACY, PARAMETERS))
    x, y = handles(predictor)
    x.share_external_data(buffer := np.zeros_like(X))
    buffer[...] = X
    predictor.run()
    np.testing.assert_allclose(y.copy_to_cpu(), EXPECTED, atol=1e-5)


def test_run_with_a_list_returns_the_kind_it_was_given(lines):
    predictor = predictor_of()
    [array], [tensor] = predictor.run([lines]), predictor.run([paddle.to_tensor(lines)])
    assert isinstance(array, np.ndarray) and isinstance(tensor, paddle.Tensor)
    np.testing.assert_array_equal(handles(predictor)[1].copy_to_cpu(), array)
    np.testing.assert_array_equal(tensor.numpy(), predict(predictor, lines))


def test_every_way_to_name_a_model(tmp_path):
    write(tmp_path, LAYOUTS["legacy"])
    program, parameters = tmp_path / "inference.pdmodel", tmp_path / "inference.pdiparams"
    replaced, by_parts, buffers = ours.Config(*FILES), ours.Config(), ours.Config()
    replaced.set_model(tmp_path)
    by_parts.set_prog_file(program)
    by_parts.set_params_file(parameters)
    buffers.set_model_buffer(LEGACY + b"spare", len(LEGACY), PARAMETERS, len(PARAMETERS))
    given = [ours.Config(tmp_path), ours.Config(tmp_path, "inference"), ours.Config(program, parameters)]
    for config in [*given, replaced, by_parts, buffers, ours.Config(buffers), buffers]:
        np.testing.assert_allclose(predict(ours.create_predictor(config), X), EXPECTED, atol=1e-5)
    assert "buffers: in memory" in buffers.summary()
    with pytest.raises(ValueError, match="names no model"):
        ours.create_predictor(ours.Config())
    parameters.write_bytes(PARAMETERS[:-1])
    with pytest.raises(RuntimeError, match=r"inference\.pdiparams.*cut short"):
        ours.create_predictor(ours.Config(tmp_path))


def test_a_copied_config_is_independent():
    first = ours.Config(*FILES)
    second = ours.Config(first)
    second.switch_ir_optim(False)
    second.pass_builder().set_passes([])
    assert first.ir_optim() and set(first.pass_builder().all_passes()) >= set(sampan.rule_names())


def test_clones_and_pools_share_weights_and_nothing_else(rng):
    pool = ours.PredictorPool(ours.Config(*FILES), 4)
    parent = pool.retrieve(0)
    clone = parent.clone()
    predict(clone, rng.random((1, 1, 32, 70), np.float32))
    assert handles(parent)[0].shape() == [0]
    del clone
    gc.collect()
    batches = [rng.random((1, 1, 32, 16 + 9 * i), np.float32) for i in range(4)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(predict, map(pool.retrieve, range(4)), batches))
    for index, (batch, result) in enumerate(zip(batches, results, strict=True)):
        assert pool.retrieve(index).model is parent.model
        np.testing.assert_array_equal(result, parent.model.run([batch])[0])
    with pytest.raises(ValueError, match="no predictor 4"):
        pool.retrieve(4)


def test_hints_choose_no_slower_path_and_say_nothing(loads):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        predictor_of()
        predictor_of(
            disable_gpu=(),
            disable_mkldnn=(),
            enable_new_ir=(False,),
            enable_new_executor=(False,),
            set_optimization_level=(0,),
            enable_memory_optim=(False,),
            delete_pass=("conv_transpose_eltwiseadd_bn_fuse_pass",),
        )
    plain = {"device": "cpu", "threads": None, "precision": "fp32", "optimize": True, "disable": []}
    assert loads == [plain | {"parameters": FILES[1], "bfloat16_op_types": []}] * 2


def test_the_optimisation_switches(loads):
    plain = sampan.load(READER, optimize=False).op_types()
    assert predictor_of(switch_ir_optim=(False,)).model.op_types() == plain != predictor_of().model.op_types()
    rule, *others = sampan.rule_names()
    predictor_of(delete_pass=(rule,))
    assert loads[-1]["disable"] == [rule]
    predictor_of(enable_custom_passes=([rule, "a_pass_of_paddle"], True))
    assert loads[-1]["disable"] == others


@pytest.mark.parametrize(("asked", "given"), [(1, 1), (10_000, _core.default_threads()), (0, None), (-1, None)])
def test_threads_are_capped_at_the_cpus(loads, asked, given):
    predictor_of(set_cpu_math_library_num_threads=(asked,))
    assert loads[0]["threads"] == given


@pytest.mark.parametrize("enable", ["enable_mkldnn_bfloat16", "enable_onednn_bfloat16"])
@pytest.mark.filterwarnings("ignore::sampan.PrecisionWarning")
def test_the_bfloat16_switches(enable, lines):
    def switched(**calls):
        return predict(predictor_of(**{enable: ()}, **calls), lines).tobytes()

    def loaded(**options):
        return sampan.load(READER, **options).run([lines])[0].tobytes()

    assert switched() == loaded(precision="bf16") != loaded()
    assert (
        switched(set_bfloat16_op=({"conv2d"},)) == loaded(precision="bf16", bfloat16_op_types=["conv2d"]) != switched()
    )
    assert switched(disable_onednn=()) == switched(delete_pass=("cpu_bfloat16_placement_pass",)) == loaded()


@pytest.mark.parametrize(
    ("calls", "message", "device"),
    [
        ({"enable_use_gpu": (100, 7)}, "running on the CPU, because device cuda:7 is absent", "cpu"),
        ({"enable_use_gpu": (100, 1), "enable_tensorrt_engine": ()}, "TensorRT is not supported", "cuda:1"),
        ({"enable_use_gpu": (100, 1, ours.PrecisionType.Int8)}, "int8 is not supported", "cuda:1"),
        ({"enable_openvino_engine": ()}, "device openvino is absent", "cpu"),
        ({"enable_xpu": ()}, "XPU is not supported", "cpu"),
        ({"enable_custom_device": ("npu",)}, "custom device is not supported", "cpu"),
        ({"enable_profile": ()}, "prints nothing", "cpu"),
    ],
)
def test_a_switch_that_cannot_be_honoured_warns_once_and_the_model_runs(loads, lines, calls, message, device):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        predictor_of(**calls)
        result = predict(predictor_of(**calls), lines)
    assert sum(message in str(warning.message) for warning in caught) == 1
    assert loads[-1].get("device", "cpu") == device
    np.testing.assert_array_equal(result, sampan.load(READER).run([lines])[0])


def test_a_gpu_that_works_is_used_until_it_is_disabled(loads):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        predictor_of(enable_use_gpu=(100, 1))
        predictor_of(enable_use_gpu=(100, 1), disable_gpu=())
    assert [options.get("device") for options in loads] == ["cuda:1", "cpu"]


def test_half_means_fp16_on_a_gpu_and_nothing_on_the_cpu(loads):
    half = ours.PrecisionType.Half
    predictor_of(enable_use_gpu=(100, 1, half))
    with pytest.warns(RuntimeWarning):
        predictor_of(enable_use_gpu=(100, 1), enable_tensorrt_engine=(0, 1, 3, half))
        predictor_of(enable_use_gpu=(100, 7, half))
    tried = [f"{options['device']} {options['precision']}" for options in loads]
    assert tried == ["cuda:1 fp16", "cuda:1 fp16", "cuda:7 fp16", "cuda:7 fp32", "cpu fp32"]


def test_the_stand_in_for_paddle_tells_of_usable_cards(two_cards):
    paddles, cuda = _namespace._MODULES["paddle"], _namespace._MODULES["paddle.device.cuda"]
    assert (paddles["is_compiled_with_cuda"](), paddles["get_device"](), cuda["device_count"]()) == (True, "gpu:0", 2)


def test_the_environment_overrides_the_precision(loads, monkeypatch):
    monkeypatch.setenv("SAMPAN_PRECISION", "int8-dynamic")
    predictor_of(enable_mkldnn_bfloat16=(), set_bfloat16_op=({"conv2d"},))
    predictor_of(enable_use_gpu=(100, 1))
    assert [options["precision"] for options in loads] == ["int8-dynamic", "fp32"]


def test_shrinking_memory_trims_the_model(monkeypatch):
    predictor, trimmed = predictor_of(), []
    monkeypatch.setattr(sampan.Model, "trim", lambda model: trimmed.append(model))
    assert predictor.try_shrink_memory() == 0 and trimmed == [predictor.model]


def test_a_refused_model_goes_to_paddle_with_the_same_switches(monkeypatch, lines):
    def refuse(path, **options):
        raise sampan.UnsupportedError("it has an odd op")

    monkeypatch.setattr("sampan.paddle._config.load", refuse)
    config = ours.Config(*FILES)
    config.disable_glog_info()
    config.disable_mkldnn()
    config.set_cpu_math_library_num_threads(2)
    config.delete_pass("constant_folding_pass")
    theirs = ours.Config(config)._as_real(paddle.inference)
    assert (theirs.mkldnn_enabled(), theirs.cpu_math_library_num_threads()) == (False, 2)
    with pytest.warns(RuntimeWarning, match="runs on Paddle itself, because it has an odd op") as caught:
        predictors = ours.create_predictor(config), ours.PredictorPool(config, 2).retrive(1)
    assert len(caught) == 1
    for predictor in predictors:
        assert isinstance(predictor, paddle.inference.Predictor)
        np.testing.assert_allclose(predict(predictor, lines), sampan.load(READER).run([lines])[0], atol=1e-4)
    monkeypatch.setattr("sampan._stand_in.real.real_spec", lambda package: None)
    with pytest.raises(RuntimeError, match="odd op"):
        ours.create_predictor(config)


def test_the_real_loader_refuses_an_absent_gpu_in_a_way_that_falls_back(lines):
    with pytest.warns(RuntimeWarning, match="running on the CPU, because .*cuda"):
        predictor = predictor_of(enable_use_gpu=(100, 99))
    np.testing.assert_array_equal(predict(predictor, lines), predict(predictor_of(), lines))
