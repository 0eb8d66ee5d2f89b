"""Each kernel by itself."""

import ml_dtypes
import numpy as np
import pytest
from cuda_cases import HALF, Stored, check, noise, onnx_op, traced, weights
from extreme_cases import CASES, check_extremes
from onnx import TensorProto

import sampan
from sampan import ops
from sampan.testing import Tolerance, op_graph

EDGES = np.array(
    [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-8, 20, -20, 80, -110, np.inf, -np.inf, np.nan], np.float32
)
REALS = np.concatenate([EDGES, noise(40)])

UNARY = [
    *("Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Elu", "Erf", "Exp", "Floor"),
    *("Gelu", "HardSigmoid", "HardSwish", "IsInf", "IsNaN", "LeakyRelu", "Log", "Neg", "Reciprocal", "Relu", "Round"),
    *("Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Sqrt", "Tan", "Tanh"),
]


def test_functions_of_one_real(gpu):
    for op_type in UNARY:
        check(gpu, onnx_op(op_type, REALS))
    for op_type in ("expm1", "log1p", "rsqrt", "silu", "trunc", "relu6", "logical_not"):
        check(gpu, op_graph(op_type, {"X": REALS}))
    check(gpu, onnx_op("Gelu", REALS[np.isfinite(REALS)], approximate="tanh"))


@pytest.mark.parametrize("name", CASES)
def test_nan_infinities_and_tiny_numbers(gpu, libraries, name):
    check_extremes(name, gpu)
    check_extremes(name, gpu, precision="fp16")


def test_functions_of_two_reals(gpu):
    for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum", "equal", "not_equal", "less"):
        check(gpu, traced(lambda _, x, y, name=name: getattr(ops, name)(x, y), REALS[:, None], REALS))
    x, y = noise(9, 1) * 5, np.array([0.1, -0.7, 1, 2, -3], np.float32)
    for name in ("floor_divide", "modulo", "power", "less_equal", "logical_and", "logical_or", "logical_xor"):
        check(gpu, traced(lambda _, x, y, name=name: getattr(ops, name)(x, y), x, y))
    check(gpu, onnx_op("Mod", x, y, fmod=1))
    check(gpu, op_graph("pd_op.atan2", {"X1": x, "X2": x[::-1].copy()}))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_integers_wrap_around_at_each_step(gpu, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, limits.max - 1, 0, 1, 7, 100, limits.min // 3], dtype)[:, None]
    y = np.array([1, 2, 3, 5, limits.max, limits.min or 9, -1 if limits.min else 4], dtype)
    for op_type in ("Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Less", "BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        check(gpu, onnx_op(op_type, x, y))
    for op_type in ("Abs", "Neg", "Sign", "BitwiseNot", "Relu"):
        check(gpu, onnx_op(op_type, x))
    check(gpu, onnx_op("Mod", x, y, fmod=1))
    check(gpu, traced(lambda _, x, y: [ops.less(x * y + x, y), ops.floor_divide(x + x, y), ops.power(x, y)], x, y))


def test_shifts(gpu):
    for direction in ("LEFT", "RIGHT"):
        x, y = np.array([[1], [129], [255]], np.uint8), np.array([0, 1, 7, 8, 200], np.uint8)
        check(gpu, onnx_op("BitShift", x, y, direction=direction))


def test_casts_between_all_types_are_exact(gpu):
    dtypes = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", ml_dtypes.bfloat16, "float32"]
    x = np.concatenate([noise(30) * 100, [0, 0.4, 2049, 2051, 65519, 65520, 3e-8, 6e-5, -1e-6, 1e30, np.nan]])
    for source in dtypes:
        with np.errstate(all="ignore"):
            given = x.astype(source)
        check(gpu, traced(lambda _, x: [ops.cast(x, target) for target in dtypes], given), Tolerance())
    chain = traced(lambda _, x: ops.cast(ops.cast(ops.cast(x, "float16"), "int32"), "float32"), x.astype(np.float32))
    check(gpu, chain, Tolerance())


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16])
def test_half_types_round_at_each_step(gpu, dtype):
    x, y = noise(3, 8).astype(dtype), noise(8).astype(dtype)
    check(gpu, traced(lambda _, x, y: (x + y) * x - y, x, y), Tolerance(), optimize=False)


def test_select_broadcasts_all_three(gpu):
    mask = noise(3, 1, 6) > 0
    check(
        gpu,
        traced(
            lambda _, m, x, y: [ops.where(m, x, y), ops.where(m, y, x + 1), ops.where(m, 2, y)],
            mask,
            noise(3, 5, 6),
            noise(5, 1),
        ),
    )
    check(gpu, onnx_op("Where", mask, np.arange(6) << 40, Stored(np.int64(2**53 + 1))))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ((1, 70), (70, 9)),
        ((300, 5), (5, 1)),
        ((9, 3), (3, 5)),
        ((129, 16), (16, 33)),
        ((33, 65), (65, 31)),
        ((40, 260), (260, 68)),
        ((2, 3, 17, 40), (40, 12)),
        ((2, 3, 17, 15), (2, 3, 15, 17)),
        ((2, 1, 10, 8), (3, 8, 36)),
        ((12, 36), (2, 1, 2, 3, 36, 8)),
        ((7,), (2, 7, 5)),
        ((2, 5, 7), (7,)),
    ],
    ids=str,
)
def test_products(gpu, libraries, x, y):
    a, b = noise(*x), weights(*y, terms=x[-1])
    for flip_x, flip_y in [(False, False), (True, False), (False, True), (True, True)]:
        left = a.swapaxes(-1, -2).copy() if flip_x and a.ndim > 1 else a
        right = b.swapaxes(-1, -2).copy() if flip_y and b.ndim > 1 else b
        flips = {"transpose_x": flip_x, "transpose_y": flip_y}
        check(gpu, traced(lambda _, x, y, flips=flips: ops.matmul(x, y, **flips), left, right))
        check(gpu, traced(lambda _, x, flips=flips, y=right: ops.matmul(x, y, **flips), left))


def test_each_product_kernel_is_reached(gpu):
    def kernels(rows, depth, columns):
        return check(gpu, onnx_op("MatMul", noise(rows, depth), Stored(weights(depth, columns, terms=depth))))

    assert kernels(2, 300, 40) == ["thin product"]
    assert kernels(70, 300, 40) == ["split product"]
    assert kernels(2100, 40, 520) == ["tiled product"]
    assert kernels(256, 512, 400) == ["cuBLASLt"]


def test_float32_is_not_cut_to_tf32(gpu, libraries):
    x = np.full((1, 64, 16, 16), 1 + 2**-16, np.float32)
    check(gpu, onnx_op("MatMul", x.reshape(256, 64), Stored(np.ones((64, 64), np.float32))), Tolerance(0, 1e-6))
    check(gpu, onnx_op("Conv", x, Stored(np.ones((64, 64, 1, 2), np.float32))), Tolerance(0, 1e-6))


CONVOLUTIONS = {
    "picture": ((2, 3, 13, 17), (16, 3, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    "pointwise": ((2, 24, 7, 9), (42, 24, 1, 1), {}),
    "pointwise-strided": ((1, 16, 7, 9), (8, 16, 1, 1), {"strides": [2, 2]}),
    "pointwise-padded": ((1, 8, 4, 5), (8, 8, 1, 1), {"pads": [1, 0, 0, 2]}),
    "dense": ((2, 12, 9, 10), (40, 12, 3, 3), {"pads": [1, 1, 1, 1]}),
    "odd-channels": ((1, 6, 8, 7), (5, 6, 2, 3), {"pads": [0, 1, 0, 1], "strides": [1, 2]}),
    "lopsided": ((1, 8, 8, 8), (8, 8, 3, 3), {"pads": [0, 0, 1, 1], "strides": [2, 2]}),
    "same": ((1, 8, 7, 8), (8, 8, 4, 2), {"auto_pad": "SAME_UPPER"}),
    "dilated": ((1, 8, 11, 12), (8, 8, 3, 3), {"dilations": [3, 2], "pads": [2, 2, 2, 2]}),
    "dilated-thrice": ((1, 8, 11, 12), (8, 8, 3, 3), {"dilations": [2, 3]}),
    "grouped": ((2, 12, 6, 7), (24, 4, 3, 3), {"group": 3, "pads": [1, 1, 1, 1]}),
    "grouped-pointwise": ((2, 16, 6, 7), (12, 8, 1, 1), {"group": 2}),
    "multiplier": ((1, 5, 6, 7), (10, 1, 3, 3), {"group": 5}),
    "one-axis": ((2, 8, 30), (12, 8, 5), {"pads": [2, 2], "strides": [3]}),
    "one-pixel": ((3, 96, 1, 1), (24, 96, 1, 1), {}),
    "depthwise-3": ((2, 16, 9, 11), (16, 1, 3, 3), {"group": 16, "pads": [1, 1, 1, 1], "strides": [2, 1]}),
    "depthwise-5": ((1, 8, 4, 11), (8, 1, 5, 5), {"group": 8, "pads": [2, 2, 2, 2], "strides": [1, 2]}),
    "depthwise-7": ((1, 8, 9, 9), (8, 1, 2, 7), {"group": 8, "pads": [0, 3, 1, 2], "dilations": [2, 1]}),
    "depthwise-odd": ((1, 7, 6, 6), (7, 1, 3, 3), {"group": 7, "dilations": [2, 2]}),
    "depthwise-one-axis": ((2, 8, 20), (8, 1, 3), {"group": 8}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions(gpu, libraries, name):
    x, w, attributes = CONVOLUTIONS[name]
    image, kernel, bias = noise(*x), weights(*w, terms=np.prod(w[1:])), noise(w[0])
    kernels = check(gpu, onnx_op("Conv", image, Stored(kernel), Stored(bias), **attributes))
    check(gpu, onnx_op("Conv", image, kernel, bias, **attributes))
    check(gpu, onnx_op("Conv", image, Stored(kernel), **attributes), HALF, precision="fp16")
    if name in ("pointwise", "dense", "dilated"):
        assert ({"cuBLASLt", "cuDNN"}.isdisjoint(kernels)) == (libraries == "never")


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 24, 5, 6), (24, 12, 2, 2), {"strides": [2, 2]}),
        ((1, 8, 5, 6), (8, 1, 2, 3), {"strides": [2, 3]}),
        ((1, 8, 5, 6), (8, 8, 2, 2), {"strides": [2, 2], "output_padding": [1, 0]}),
        ((2, 8, 5, 6), (8, 9, 4, 3), {"strides": [2, 3], "pads": [1, 0, 2, 1], "dilations": [1, 2]}),
        ((1, 8, 5, 6), (8, 8, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((1, 6, 4, 4), (6, 2, 3, 3), {"strides": [2, 2], "group": 3}),
        ((1, 8, 4, 5), (8, 8, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((2, 5, 9), (5, 7, 3), {"strides": [2]}),
    ],
    ids=str,
)
def test_transposed_convolutions(gpu, libraries, x, w, attributes):
    kernel, bias = weights(*w, terms=w[0]), noise(w[1] * attributes.get("group", 1))
    check(gpu, onnx_op("ConvTranspose", noise(*x), Stored(kernel), Stored(bias), **attributes))
    check(gpu, onnx_op("ConvTranspose", noise(*x), kernel, **attributes))


@pytest.mark.parametrize("shape", [(2, 5, 11), (2, 8, 7, 10), (1, 3, 5, 6, 7)], ids=str)
def test_pools(gpu, shape):
    x, axes = noise(*shape), len(shape) - 2
    x.flat[17] = np.nan
    for stride, pads, ceil in [(1, (0, 0), 0), (2, (1, 1), 0), (2, (0, 2), 1), (3, (1, 0), 1)]:
        window = {"kernel_shape": [3] * axes, "strides": [stride] * axes, "pads": np.repeat(pads, axes).tolist()}
        check(gpu, onnx_op("MaxPool", x, ceil_mode=ceil, **window))
        for counts in (0, 1):
            check(gpu, onnx_op("AveragePool", x, ceil_mode=ceil, count_include_pad=counts, **window))


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_paddles_pools(gpu, kind):
    x = {"X": noise(2, 6, 7, 10)}
    check(gpu, op_graph("pool2d", x, {"pooling_type": kind, "ksize": [3, 4], "adaptive": True}))
    check(gpu, op_graph("pool2d", x, {"pooling_type": kind, "ksize": [9, 11], "adaptive": True}))
    window = {"ksize": [3, 3], "strides": [2, 2], "paddings": [1, 0, 0, 2], "exclusive": False, "ceil_mode": True}
    check(gpu, op_graph("pool2d", x, {"pooling_type": kind, **window}))


@pytest.mark.parametrize("op_type", ["nearest_interp_v2", "bilinear_interp_v2"])
def test_resizing(gpu, op_type):
    sizes = [{"out_h": 14, "out_w": 20}, {"out_h": 3, "out_w": 23}, {"out_h": 1, "out_w": 1}, {"scale": [1.7, 0.6]}]
    for size in sizes:
        for corners, mode in [(True, 1), (False, 0), (False, 1)]:
            settings = {"interp_method": op_type.split("_")[0], "align_corners": corners, "align_mode": mode, **size}
            assert check(gpu, op_graph(op_type, {"X": noise(2, 6, 7, 10)}, settings)) == ["resize"]


def test_resizing_a_volume(gpu):
    check(gpu, onnx_op("Resize", noise(1, 2, 3, 4, 5), None, None, Stored([1, 2, 5, 7, 3]), mode="linear"))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((7,), [0]),
        ((3, 5, 8), [2]),
        ((3, 5, 8), [0]),
        ((3, 5, 8), [0, 2]),
        ((3, 1, 8), [1]),
        ((2, 2, 3, 2, 3, 5), [3]),
        ((2, 1100, 12), [1]),
        ((3, 9001), [1]),
        ((130, 3, 70), [0, 1, 2]),
    ],
    ids=str,
)
def test_reductions(gpu, shape, axes):
    def reduced(*functions):
        return lambda _, x: [function(x, axes) for function in functions]

    x = noise(*shape)
    check(gpu, traced(reduced(ops.sum, ops.mean, ops.max, ops.min), x + 3))
    check(gpu, traced(reduced(ops.prod), np.sign(x) * np.float32(2) ** np.trunc(x / 2)), Tolerance())
    check(gpu, traced(reduced(ops.sum, ops.max, ops.min, ops.prod), (x * 2**29 / 3).astype(np.int32) | 1))
    check(gpu, traced(reduced(ops.max, ops.min), np.where(x > 2, np.float32("nan"), x)))


def test_a_long_reduction_takes_two_kernels(gpu):
    assert check(gpu, traced(lambda _, x: ops.mean(x, 0), noise(5000, 8))) == ["reduce", "reduce"]


@pytest.mark.parametrize("op_type", ["ArgMax", "ArgMin"])
def test_the_first_extreme_wins_and_so_does_nan(gpu, op_type):
    x = np.round(noise(6, 1300, 4))
    x[1, [900, 40], 2], x[2], x[3] = np.nan, -np.inf, np.inf
    for axis in range(3):
        check(gpu, onnx_op(op_type, x, axis=axis))


@pytest.mark.parametrize("shape", [(1,), (5, 2), (3, 7, 40), (2, 1029), (300, 3, 5)], ids=str)
def test_softmax_and_layer_norm(gpu, shape):
    x = noise(*shape) * 3 + 10
    for axis in range(len(shape)):
        check(gpu, traced(lambda _, x, axis=axis: ops.softmax(x * 9, axis), x))
        gain, bias = noise(*shape[axis:], seed=1), noise(*shape[axis:], seed=2)
        check(gpu, onnx_op("LayerNormalization", x, Stored(gain), bias, axis=axis))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "bool"])
def test_moving_elements(gpu, dtype):
    x = (noise(3, 4, 8) * 2).astype(dtype)
    picks = np.array([[2, -1, 0], [-3, 1, 1]])
    for axis in range(3):
        check(gpu, onnx_op("Gather", x, picks, axis=axis))
        check(gpu, onnx_op("Gather", x, np.array(1, np.int32), axis=axis))
        check(gpu, onnx_op("GatherElements", x, np.stack([picks, picks[::-1]]), axis=axis))
        check(gpu, onnx_op("Concat", x, Stored(x), x.take([], axis), x.take([1], axis), axis=axis))
    check(gpu, onnx_op("Transpose", x, perm=[2, 0, 1]))
    check(gpu, onnx_op("Slice", x, Stored([2, 7]), Stored([-9, 0]), Stored([0, 2]), Stored([-1, -3])))
    check(gpu, onnx_op("Expand", x[:, :1].copy(), Stored([2, 3, 5, 8])))
    check(gpu, onnx_op("Pad", x, Stored([1, -1, 2, 0, 3, -4]), np.ones((), dtype)))


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_padding_that_repeats(gpu, mode):
    check(gpu, onnx_op("Pad", noise(1, 4, 5), Stored([2, 7, -1, 1, 9, 3]), mode=mode))


def test_replacing_a_slice(gpu):
    for starts, ends, steps in [([1], [3], [1]), ([-1], [-9], [-2]), ([2], [2], [1]), ([0], [2**31 - 1], [4])]:
        place = {"axes": [1], "starts": starts, "ends": ends, "steps": steps}
        check(gpu, op_graph("set_value", {"Input": noise(3, 6, 4), "ValueTensor": noise(4)}, place))


def test_sizes_as_data(gpu):
    graph = sampan.Graph()
    x = graph.input("x", "int64", [None])
    [length] = graph.add_paddle_op("shape", {"Input": x})
    bounds = {"Start": np.array([3]), "End": ops.cast(length, "int64") * 2 + 3, "Step": np.array([2])}
    graph.output(graph.add_paddle_op("range", bounds)[0] + x * ops.cast(length, "int64"))
    model = graph.compile(device=gpu, fallback=False)
    for count in (5, 9, 5, 0):
        assert model.run([np.ones(count, np.int64)])[0].tolist() == [3 + 2 * i + count for i in range(count)]


def test_what_the_device_lacks_runs_on_the_cpu(gpu):
    cases = {
        "float64": onnx_op("Cast", noise(4), to=TensorProto.DOUBLE),
        "6 axes": onnx_op("Relu", noise(*[2] * 7)),
        "three or more axes": onnx_op("Conv", noise(1, 2, 3, 3, 3), Stored(noise(2, 2, 2, 2, 2))),
        "something of nothing": onnx_op("MatMul", noise(3, 0), noise(0, 4)),
    }
    for reason, (graph, inputs) in cases.items():
        np.testing.assert_array_equal(graph.compile(device=gpu).run(inputs), graph.compile().run(inputs))
        with pytest.raises(sampan.UnsupportedError, match=reason):
            graph.compile(device=gpu, fallback=False).run(inputs)
