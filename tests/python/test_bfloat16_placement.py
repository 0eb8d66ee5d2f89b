import numpy as np
import pytest

import sampan
from sampan import ops
from sampan.testing import Program, Tolerance, assert_close, random_inputs

PLACEMENT = "cpu_bfloat16_placement_pass"
CONVERTS = {"quantize", "dequantize"}
CHAIN = ["concat1", "conv1", "relu", "pool1", "conv2", "pool2", "concat2", "transpose", "reshape", "sum"]
ROUNDING = Tolerance(atol=0.05, rtol=0.02)


def chain():
    rng = np.random.default_rng(0)
    program = Program()

    def add(name, op_type, inputs, **attrs):
        slot = "Output" if op_type == "conv2d" else "Out"
        return program.add(op_type, inputs, {slot: name}, mkldnn_data_type="float32", **attrs)

    def conv(name, x):
        weight = program.weight(f"{name}.w", rng.standard_normal((4, 4, 3, 3), np.float32) / 6)
        return add(name, "conv2d", {"Input": x, "Filter": weight}, paddings=[1, 1])

    def pool(name, x):
        return add(name, "pool2d", {"X": x}, pooling_type="max", ksize=[2, 2], strides=[2, 2])

    x = add("concat1", "concat", {"X": [program.input(name, [None, 2, 8, 8]) for name in "ab"]}, axis=1)
    x = pool("pool2", conv("conv2", pool("pool1", add("relu", "relu", {"X": conv("conv1", x)}))))
    x = add("concat2", "concat", {"X": [x, program.input("c", [None, 1, 2, 2])]}, axis=1)
    x = add("reshape", "reshape2", {"X": add("transpose", "transpose2", {"X": x}, axis=[0, 2, 3, 1])}, shape=[0, 20])
    program.output(add("sum", "sum", {"X": [x, program.input("d", [None, 20])]}))
    return program


def is_bfloat16(dtype):
    return dtype.name in ("bfloat16", "uint16")


def placed(graph):
    return [node.origin_name for node in graph.nodes() if is_bfloat16(node.dtype) and node.origin_type not in CONVERTS]


def converts(graph):
    return [f"{node.origin_type} {node.origin_name}" for node in graph.nodes() if node.op == "cast"]


@pytest.mark.parametrize(
    ("enabled", "count", "left_in_float32"),
    [
        (["conv2d", "pool2d", "relu", "concat", "sum"], 8, {"transpose", "reshape"}),
        (["conv2d", "pool2d"], 3, set(CHAIN) - {"pool1", "conv2", "pool2"}),
        ([], 6, {"relu", "pool1", "conv2", "pool2"}),
        (sampan.wide_bfloat16_op_types(), 10, set()),
    ],
    ids=["five types", "two types", "default", "wide"],
)
def test_placed_chain(device, enabled, count, left_in_float32):
    program = chain()
    graph = sampan.Graph.load_memory(*program.serialize())
    assert graph.apply(PLACEMENT, enabled) == count
    assert placed(graph) == [name for name in CHAIN if name not in left_in_float32]

    feeds = random_inputs(program)
    [exact] = sampan.load_memory(*program.serialize(), device="reference").run(feeds)
    loaded = sampan.load_memory(*program.serialize(), device=device.name, precision="bf16", bfloat16_op_types=enabled)
    for model in (loaded, device.compile(graph)):
        [out] = model.run(feeds)
        assert_close(out, exact, ROUNDING)
        assert np.abs(out - exact).max() > 1e-3


def test_converts_sit_only_at_the_borders():
    graph = sampan.Graph.load_memory(*chain().serialize())
    graph.apply(PLACEMENT, ["conv2d", "pool2d"])
    assert converts(graph) == ["quantize relu", "dequantize pool2"]


def test_the_wide_set_has_30_types():
    assert len(set(sampan.wide_bfloat16_op_types())) == 30


def test_a_value_is_converted_once_for_all_its_readers():
    graph = sampan.Graph()
    x = graph.input("x", "float32", [4])
    inner = ops.relu(x)
    for output in (inner, ops.tanh(inner), ops.exp(inner), ops.sigmoid(x)):
        graph.output(output)
    assert graph.apply(PLACEMENT, ["relu", "sigmoid"]) == 2
    assert [convert.split()[0] for convert in converts(graph)] == ["quantize", "dequantize", "dequantize"]


def test_the_nodes_of_one_op_are_placed_together(rng):
    graph = sampan.Graph()
    graph.output(ops.fc(graph.input("x", "float32", [2, 3]), rng.random((3, 4), np.float32), rng.random(4, np.float32)))
    assert graph.apply(PLACEMENT, ["fc"]) == 1
    assert [(node.op, is_bfloat16(node.dtype)) for node in graph.nodes()] == [
        ("cast", True),
        ("matmul", True),
        ("add", True),
        ("cast", False),
    ]


def test_a_product_at_the_border_gives_its_float32_sums(device, rng):
    x, y = (rng.integers(-100, 100, shape).astype(np.float32) for shape in [(5, 33), (33, 7)])
    graph = sampan.Graph()
    graph.output(graph.input("x", "float32", x.shape) @ y)
    model = device.compile(graph, precision="bf16", bfloat16_op_types=["matmul_v2"])
    assert model.op_types() == ["cast", "matmul"]
    assert_close(model.run([x + 1e-7 * x])[0], x @ y, Tolerance())
    assert_close(model.vjp([x], [np.eye(5, 7, dtype=np.float32)])["x"], y.T[:5], Tolerance())


def test_pir_ops_go_by_their_legacy_names():
    graph = sampan.Graph()
    [x] = graph.add_paddle_op("pd_op.reshape", {"X": graph.input("x", "float32", [6])}, {"shape": [2, 3]})
    graph.output(*graph.add_paddle_op("pd_op.sum", {"X": x}, {"axis": [0], "keepdim": True}))
    assert graph.apply(PLACEMENT) == 1
    assert [node.op for node in graph.nodes()] == ["cast", "reshape", "cast", "reduce_sum"]


@pytest.mark.parametrize("dtype", ["int8", "float64"])
def test_only_float32_ops_are_placed(dtype):
    graph = sampan.Graph()
    x = graph.input("x", dtype, [3, 3])
    graph.output(*graph.add_paddle_op("matmul", {"X": x, "Y": x}, {"force_fp32_output": True}))
    assert graph.apply(PLACEMENT, ["matmul"]) == 0


def test_shape_arithmetic_is_not_rounded():
    graph = sampan.Graph()
    x = graph.input("x", "float32", [None])
    length = ops.cast(*graph.add_paddle_op("shape", {"Input": x}), "float32")
    doubled = ops.cast(ops.scale(length, 2.0), "int32")
    graph.output(*graph.add_paddle_op("expand_v2", {"X": ops.mean(x), "Shape": doubled}))
    model = graph.compile(precision="bf16", bfloat16_op_types=sampan.wide_bfloat16_op_types())
    assert model.run([np.ones(641, np.float32)])[0].shape == (1282,)


def test_options_that_cannot_be_honoured():
    with pytest.raises(sampan.DeviceError, match="fp8"):
        sampan.load_memory(*chain().serialize(), precision="fp8")
    with pytest.raises(sampan.InputError, match="bfloat16_op_types needs"):
        sampan.load_memory(*chain().serialize(), bfloat16_op_types=["relu"])
