"""sampan.onnxruntime's classes, beside those of ONNX Runtime itself. A test marked `both` runs on each."""

import ctypes
import json
import pickle
import queue
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_text import model_of, noise

import sampan
import sampan.onnxruntime as ours
from sampan.onnxruntime import _errors

X = noise(3, 4)
Y = X / (1 + np.exp(-X))
FEED = {"x": X, "n": np.array([2, 5])}
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

both = pytest.mark.parametrize("api", [onnxruntime, ours], ids=["onnxruntime", "sampan"])
pytestmark = pytest.mark.usefixtures("nothing_warned_yet")


def error_of(api, name):
    return getattr(_errors if api is ours else onnxruntime.capi.onnxruntime_pybind11_state, name)


def serialised(graph, **weights):
    return model_of(graph, **weights).SerializeToString()


@pytest.fixture(scope="module")
def data():
    body = "{ s = Sigmoid(x) y = Mul(x, s) m = Add(n, n) }"
    model = model_of(f"(float[rows, 4] x, int64[?] n) => (float[rows, columns] y, int64[?] m) {body}")
    onnx.helper.set_model_props(model, {"character": "a\n中"})
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org.maker", "about", 3
    model.graph.doc_string = "about the graph"
    model.graph.input[1].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    return model.SerializeToString()


@pytest.fixture(scope="module")
def refused():
    """A model with text in and out, which only the real engine runs."""
    return serialised("(string[N] a, float[N] x) => (string[N] b, float[N] y) { b = Identity(a) y = Neg(x) }")


@pytest.fixture
def without_the_real_engine(monkeypatch):
    monkeypatch.setattr("sampan._stand_in.real.real_spec", lambda package: None)


def described(session):
    listed = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    metadata = session.get_modelmeta()
    return (
        [[str(arg) for arg in arguments] for arguments in listed],
        {name: getattr(metadata, name) for name in dir(metadata) if not name.startswith("_")},
        (session.get_providers(), session.get_provider_options(), session.end_profiling()),
    )


def test_a_session_describes_itself_as_onnx_runtime_does(data, tmp_path):
    (tmp_path / "model.onnx").write_bytes(data)
    providers = [(CPU, {"arena_extend_strategy": "kSameAsRequested"})]
    want = described(onnxruntime.InferenceSession(data, providers=providers))
    assert "shape=['rows', 4]" in want[0][0][0]
    for source in (data, tmp_path / "model.onnx", str(tmp_path / "model.onnx")):
        assert described(ours.InferenceSession(source, sess_options=ours.SessionOptions(), providers=providers)) == want


@pytest.mark.parametrize("names", [None, [], ["m"], ["m", "y"]])
@pytest.mark.parametrize(
    "feed", [FEED, {name: array.tolist() for name, array in FEED.items()}], ids=["arrays", "lists"]
)
def test_run_gives_what_onnx_runtime_gives(data, names, feed):
    theirs = onnxruntime.InferenceSession(data, providers=[CPU])
    for got, want in zip(ours.InferenceSession(data).run(names, feed), theirs.run(names, feed), strict=True):
        assert got.dtype == want.dtype
        np.testing.assert_allclose(got, want, atol=1e-6)


def test_the_enums_and_defaults_are_onnx_runtimes():
    enums = [name for name in ours.__all__ if hasattr(getattr(ours, name), "__members__")]
    for name in enums:
        members = getattr(onnxruntime, name).__members__
        assert {key: int(value) for key, value in members.items()} == getattr(ours, name).__members__
    for name in ("SessionOptions", "RunOptions"):
        theirs, mine = getattr(onnxruntime, name)(), getattr(ours, name)()
        values = {key: getattr(theirs, key) for key in dir(theirs) if not key.startswith("_")}
        for key, value in values.items():
            assert callable(value) or getattr(mine, key) == getattr(value, "value", value), key
    assert len(enums) == 8 and ours.get_all_providers() == onnxruntime.get_all_providers()


def test_optimisation_can_be_turned_off(data):
    options = ours.SessionOptions()
    options.graph_optimization_level = ours.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 10_000
    plain = sampan.load_memory(data, optimize=False).op_types()
    assert (
        ours.InferenceSession(data, options).model.op_types() == plain != ours.InferenceSession(data).model.op_types()
    )


@both
def test_a_bad_call_raises_onnx_runtimes_classes(api, data):
    session = api.InferenceSession(data)
    for names, changes in [(["z"], {}), (None, {"z": X}), (None, {"x": X[0]}), (None, {"x": X.astype(float)})]:
        with pytest.raises(error_of(api, "InvalidArgument"), match="2 : INVALID_ARGUMENT") as caught:
            session.run(names, FEED | changes)
        assert not isinstance(caught.value, error_of(api, "Fail"))
    with pytest.raises(ValueError, match=r"Required inputs \(\['n'\]\) are missing"):
        session.run(None, {"x": X})
    assert session.run(["m"], FEED | {"spare": None})[0].tolist() == [4, 10]

    options = api.RunOptions()
    options.terminate = True
    with pytest.raises(error_of(api, "Fail")):
        session.run(None, FEED, options)
    for op, second, name in [("Add", np.ones(3, "f"), "Fail"), ("Gather", np.array([9]), "InvalidArgument")]:
        kind = "float" if op == "Add" else "int64"
        failing = api.InferenceSession(serialised(f"(float[N] a, {kind}[K] b) => (float[K] y) {{ y = {op}(a, b) }}"))
        with pytest.raises(error_of(api, name)):
            failing.run(None, {"a": X[0], "b": second})


@pytest.mark.parametrize("engine", ["onnxruntime", "sampan", "sampan alone"])
def test_a_bad_model_raises_onnx_runtimes_classes(engine, data, request):
    api = onnxruntime if engine == "onnxruntime" else ours
    if engine == "sampan alone":
        request.getfixturevalue("without_the_real_engine")
    for source, name in [
        ("absent.onnx", "NoSuchFile"),
        (data[:40], "InvalidProtobuf"),
        (serialised("(float[2] x) => (float[2] y) { y = Nope(x) }"), "InvalidGraph"),
        (serialised("(float[2] x, float[3] z) => (float[N] y) { y = Add(x, z) }"), "Fail"),
    ]:
        with pytest.raises(error_of(api, name)):
            api.InferenceSession(source)


def test_the_errors_are_also_sampans_and_cross_between_processes(data):
    session = ours.InferenceSession(data)
    with pytest.raises(sampan.InputError, match="no output 'z'; the model has 'y', 'm'") as caught:
        session.run(["z"], FEED)
    for error in (caught.value, _errors.CLASSES["NotFound"]("gone")):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy)) == (type(error), str(error))
    with pytest.raises(sampan.InputError, match="missing"):
        session.run(None, {"x": X})


@both
def test_overridden_sizes_are_fixed(api, data):
    options = api.SessionOptions()
    options.add_free_dimension_override_by_name("rows", 3)
    options.add_free_dimension_override_by_denotation("data_batch", 2)
    session = api.InferenceSession(data, options)
    assert [arg.shape for arg in session.get_inputs() + session.get_outputs()[:1]] == [[3, 4], [2], [3, 4]]
    np.testing.assert_allclose(session.run(["y"], FEED)[0], Y, atol=1e-6)
    with pytest.raises(error_of(api, "InvalidArgument")):
        session.run(None, FEED | {"x": X[:2]})


@both
def test_config_entries_are_kept(api):
    session, run = api.SessionOptions(), api.RunOptions()
    session.add_session_config_entry("session.intra_op.allow_spinning", "0")
    run.add_run_config_entry("key", "value")
    assert session.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert run.get_run_config_entry("key") == "value"
    with pytest.raises(RuntimeError, match="key"):
        api.RunOptions().get_run_config_entry("key")


def test_the_arena_settings_give_memory_back_after_each_run(data, monkeypatch):
    trims = []
    monkeypatch.setattr(sampan.Model, "trim", lambda model: trims.append(model))
    without_arena, shrinking = ours.SessionOptions(), ours.RunOptions()
    without_arena.enable_cpu_mem_arena = False
    plain, frugal = ours.InferenceSession(data), ours.InferenceSession(data, without_arena)
    plain.run(None, FEED, shrinking)
    assert trims == []
    shrinking.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    plain.run(None, FEED, shrinking)
    frugal.run(None, FEED)
    assert trims == [plain.model, frugal.model]


@both
def test_ort_values(api, data):
    array = X.copy()
    value = api.OrtValue.ortvalue_from_numpy(array)
    facts = value.shape(), value.data_type(), value.element_type(), value.device_name(), value.tensor_size_in_bytes()
    assert facts == ([3, 4], "tensor(float)", 1, "cpu", 48)
    assert value.is_tensor() and value.has_value() and value.data_ptr() == array.ctypes.data
    value.update_inplace(2 * X)
    np.testing.assert_array_equal(array, 2 * X)
    with pytest.raises(RuntimeError):
        value.update_inplace(X[:1])
    with pytest.raises(RuntimeError):
        api.OrtValue.ortvalue_from_numpy(X, "cuda", 99)
    assert api.OrtValue.ortvalue_from_shape_and_type([2, 0], onnx.TensorProto.INT64).data_type() == "tensor(int64)"
    bits = api.OrtValue.ortvalue_from_numpy_with_onnx_type(np.zeros(2, np.uint16), onnx.TensorProto.BFLOAT16)
    assert bits.data_type() == "tensor(bfloat16)"

    session, values = api.InferenceSession(data), {name: api.OrtValue.from_dlpack(x) for name, x in FEED.items()}
    values["n"] = api.OrtValue.from_dlpack(FEED["n"].__dlpack__())
    y, m = session.run_with_ort_values(None, values)
    np.testing.assert_allclose(np.asarray(y), Y, atol=1e-6)
    assert m.numpy().tolist() == session.run(["m"], values)[0].tolist() == [4, 10]


@both
def test_io_binding(api, data):
    session = api.InferenceSession(data)
    binding, x, y = session.io_binding(), np.zeros_like(X), (ctypes.c_float * X.size)()
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    with pytest.raises(RuntimeError, match="absent"):
        binding.bind_cpu_input("absent", X)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("n", FEED["n"])
    binding.bind_output("m")
    binding.bind_output("y", "cpu", 0, np.float32, X.shape, ctypes.addressof(y))
    x[...] = X
    session.run_with_iobinding(binding)
    np.testing.assert_allclose(np.reshape(y, X.shape), Y, atol=1e-6)
    assert binding.copy_outputs_to_cpu()[0].tolist() == binding.get_outputs()[0].numpy().tolist() == [4, 10]

    binding.bind_ortvalue_output("y", api.OrtValue.ortvalue_from_shape_and_type([4, 3], np.float32))
    with pytest.raises(RuntimeError, match="Error in execution"):
        session.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    assert binding.get_outputs() == []


@both
def test_run_async_calls_back_with_outputs_or_a_cause(api, data):
    options, answers = api.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = api.InferenceSession(data, options)
    session.run_async(["m"], FEED, lambda *answer: answers.put(answer), "mine")
    [m], token, cause = answers.get(timeout=60)
    assert (m.tolist(), token, cause) == ([4, 10], "mine", "")
    session.run_async(["m"], FEED | {"x": X[0]}, lambda *answer: answers.put(answer), 7)
    outputs, token, cause = answers.get(timeout=60)
    assert (outputs, token) == ([], 7) and "x" in cause


@both
def test_a_profile_and_an_optimised_model_are_written(api, data, tmp_path):
    options = api.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    options.graph_optimization_level = api.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    session = api.InferenceSession(data, options)
    session.run(None, FEED)
    events = json.loads(Path(session.end_profiling()).read_text())
    assert "Add" in [event["args"]["op_name"] for event in events if event["name"].endswith("_kernel_time")]
    assert api.InferenceSession(tmp_path / "optimised.onnx").run(["m"], FEED)[0].tolist() == [4, 10]


def test_a_refused_model_goes_to_the_real_engine_with_one_warning(refused):
    options, stopping = ours.SessionOptions(), ours.RunOptions()
    options.graph_optimization_level = ours.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_free_dimension_override_by_name("N", 1)
    with pytest.warns(RuntimeWarning, match="runs on ONNX Runtime itself, because .*string") as caught:
        session = ours.InferenceSession(refused, options)
    assert len(caught) == 1 and session.model is None
    assert str(session.get_inputs()[0]) == "NodeArg(name='a', type='tensor(string)', shape=[1])"
    feed = {"a": np.array(["中"]), "x": ours.OrtValue.ortvalue_from_numpy(np.ones(1, "f"))}
    assert [output.tolist() for output in session.run(None, feed, stopping)] == [["中"], [-1]]
    with pytest.raises(_errors.InvalidArgument):
        session.run(["z"], feed)
    stopping.terminate = True
    with pytest.raises(_errors.Fail, match="terminate"):
        session.run(None, feed, stopping)


def test_a_run_that_is_refused_goes_to_the_real_engine_too(data, monkeypatch):
    def refuse(*arguments, **keywords):
        raise sampan.UnsupportedError("it has an odd size")

    session = ours.InferenceSession(data)
    monkeypatch.setattr(sampan.Model, "run", refuse)
    with pytest.warns(RuntimeWarning, match="itself, because it has an odd size"):
        assert session.run(["m"], FEED)[0].tolist() == [4, 10]


def test_a_seed_repeats_a_sessions_random_numbers(monkeypatch):
    def draws():
        session = ours.InferenceSession(serialised("(float[9] x) => (float[9] y) { y = RandomUniformLike(x) }"))
        return [session.run(None, {"x": [0] * 9})[0].tolist() for _ in range(2)]

    monkeypatch.setattr("sampan.onnxruntime._process.seed", None)
    assert draws() != draws()
    ours.set_seed(5)
    first, second = draws()
    assert [first, second] == draws() and first != second


def test_without_the_real_engine_a_refusal_is_an_error(refused, without_the_real_engine):
    with pytest.raises(_errors.NotImplemented, match="string"):
        ours.InferenceSession(refused)


@both
@pytest.mark.filterwarnings("ignore:.*runs on ONNX Runtime itself")
def test_weights_that_the_caller_replaces_are_never_ignored(api):
    model = serialised("(float[1] x, float[1] w) => (float[1] y) { y = Add(x, w) }", w=np.ones(1, "f"))
    x, other = np.array([10], "f"), np.array([5], "f")
    session = api.InferenceSession(model)
    assert [
        [arg.name for arg in listed] for listed in (session.get_inputs(), session.get_overridable_initializers())
    ] == [["x"], ["w"]]
    assert [session.run(None, {"x": x} | more)[0].item() for more in ({}, {"w": other}, {})] == [11, 15, 11]
    assert getattr(session, "model", True) is not None
    options, value = api.SessionOptions(), api.OrtValue.ortvalue_from_numpy(other)
    options.add_initializer("w", value)
    assert api.InferenceSession(model, options).run(None, {"x": x})[0].item() == 15


@pytest.mark.parametrize(
    ("provider", "message"),
    [(CUDA, "running on the CPU, because .*cuda"), ("DmlExecutionProvider", "Dml.* not supported")],
)
def test_an_absent_provider_warns_and_the_cpu_serves(data, provider, message):
    with pytest.warns(RuntimeWarning, match=message):
        session = ours.InferenceSession(data, None, [provider, CPU], [{"device_id": "99"}, {}])
    assert session.get_providers() == [CPU]
    assert session.run(["m"], FEED)[0].tolist() == [4, 10]


@both
@pytest.mark.parametrize("arguments", [([CPU], []), ([(CPU, 1)], None), ([(CPU, {})], [{}]), ({CPU}, None)])
def test_providers_in_a_wrong_form_are_a_value_error(api, data, arguments):
    with pytest.raises(ValueError, match="provider"):
        api.InferenceSession(data, None, *arguments, enable_fallback=0)


def test_a_usable_card_is_offered_and_taken(data, monkeypatch, two_cards):
    devices = []

    def load_memory(source, device, **options):
        devices.append(device)
        return sampan.load_memory(source, **options)

    monkeypatch.setattr("sampan.onnxruntime._engines.load_memory", load_memory)
    assert (ours.get_device(), ours.get_available_providers()) == ("GPU", [CUDA, CPU])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        session = ours.InferenceSession(data, providers=ours.get_available_providers())
        session.set_providers([CUDA], [{"device_id": 1}])
    assert session.get_provider_options() == {CUDA: {"device_id": "1"}, CPU: {}}
    [y] = session.run_with_ort_values(["y"], FEED | {"x": ours.OrtValue.ortvalue_from_numpy(X, "cuda", 1)})
    np.testing.assert_allclose(y.numpy(), Y, atol=1e-6)
    session.set_providers([CPU])
    assert (devices, session.get_providers()) == (["cuda:0", "cuda:1", "cpu"], [CPU])


def test_the_environment_chooses_the_precision(monkeypatch):
    model = serialised("(float[N,256] x) => (float[N,256] y) { y = MatMul(x, w) }", w=noise(256, 256))

    def result(runnable):
        return runnable.run({"x": noise(64, 256)})[0].tobytes()

    monkeypatch.setenv("SAMPAN_PRECISION", "int8-dynamic")
    narrow, plain = sampan.load_memory(model, precision="int8-dynamic"), sampan.load_memory(model)
    assert result(ours.InferenceSession(model).model) == result(narrow) != result(plain)
    monkeypatch.setenv("SAMPAN_PRECISION", "fp16")
    with pytest.warns(RuntimeWarning, match="running on the CPU in fp32, because .*fp16"):
        assert result(ours.InferenceSession(model).model) == result(plain)
    monkeypatch.setenv("SAMPAN_PRECISION", "int4")
    with pytest.raises(sampan.InputError, match='SAMPAN_PRECISION is "int4", but the precisions are fp32, '):
        ours.InferenceSession(model)
