"""Every op that a plug-in takes, on NaN, infinities, fillers and numbers too small to be normal."""

from functools import partial

import numpy as np
from onnx_text import model_of, noise

import sampan
from sampan import ops
from sampan.testing import Tolerance, assert_close, op_graph

NAN, INF = np.float32("nan"), np.float32("inf")
EDGES = np.array([NAN, INF, -INF, 0, -0.0, 1, -1, 2, -3, 0.5, -2.5, 88, -110, 1e9, -1e9, 3e38, 1e-40, -1e-40], "f")


def paddle_op(op_type, x, **attributes):
    return ops._op(op_type, {"X": x}, **attributes)


FUNCTIONS = {
    **{
        name: partial(paddle_op, name)
        for name in (
            *("abs", "ceil", "cos", "elu", "erf", "exp", "floor", "log", "reciprocal", "relu", "relu6", "rsqrt"),
            *("sigmoid", "silu", "sin", "softplus", "sqrt", "tanh"),
        )
    },
    "negative": ops.negative,
    "gelu": ops.gelu,
    "gelu_tanh": partial(ops.gelu, approximate=True),
    "leaky_relu": partial(ops.leaky_relu, slope=0.3),
    "flat_leaky_relu": partial(ops.leaky_relu, slope=0),
    "hard_sigmoid": partial(ops.hard_sigmoid, slope=0.2, offset=0.4),
    "hard_swish": ops.hard_swish,
    "other_hard_swish": partial(paddle_op, "hard_swish", threshold=5.0, scale=5.0, offset=2.0),
    "clip": partial(ops.clip, low=-0.5, high=1.5),
    "clip_below": partial(ops.clip, low=-0.5, high=np.inf),
    "times_zero": lambda x: x * 0.0,
}
PAIRINGS = ["add", "subtract", "multiply", "divide", "power", "maximum", "minimum"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal"]


def traced(build, *arrays):
    graph = sampan.Graph()
    graph.output(build(*(graph.input(f"x{i}", array.dtype, array.shape) for i, array in enumerate(arrays))))
    return graph, list(arrays)


def spotted(*shape):
    """Noise with one NaN and both infinities, far apart."""
    x = noise(*shape)
    x.flat[[x.size // 7, x.size // 2 + shape[-1] + 2, x.size - 1]] = NAN, INF, -INF
    return x


def rows(width):
    """Each kind of row that a reduction can meet."""
    x = noise(10, width)
    x[0, 0], x[1, -1], x[2, 1], x[3, 1], x[4, :2], x[5], x[6], x[7] = NAN, NAN, INF, -INF, (INF, -INF), -INF, INF, NAN
    x[8, 1:] = -1e9
    return x


def onnx_case(body, x, **weights):
    signature = f"(float{list(x.shape)} x) => (float[{', '.join('?' * x.ndim)}] y)"
    return sampan.Graph.load_memory(model_of(f"{signature} {{ {body} }}", **weights).SerializeToString()), [x]


def endings(function):
    """Alone, and where a library may fuse it. A power of two for each channel keeps the operands exact."""
    x = np.resize(EDGES, (1, 16, 5, 9))
    one_each = EDGES.reshape(1, 1, 3, 6)
    yield traced(function, x)
    yield traced(lambda x: function(ops.conv2d(x, np.ones((16, 1, 1, 1), "f"))), one_each)
    yield traced(lambda x: function(ops.conv2d(x, np.ones((16, 1, 1, 1), "f"), groups=16)) * 2 + 1, x)
    yield traced(lambda x: function(ops.matmul(x, np.ones((1, 20), "f"))), EDGES[:, None])


def pairings(name):
    function = getattr(ops, name)
    yield traced(function, EDGES[:, None], EDGES)
    yield traced(lambda x: function(x, EDGES), np.repeat(EDGES[:, None], EDGES.size, 1))
    yield traced(lambda x: function(ops.matmul(x, np.ones((1, EDGES.size), "f")), EDGES), EDGES[:, None])
    numbers = np.array([NAN, INF, -INF, 0, 1, -1, 2, 0.5, -0.5, 1e-40], "f")[:, None]  # libraries treat these apart
    yield traced(lambda x: ops.concat([y for n in numbers for y in (function(x, n), function(n, x))]), EDGES)


def along_rows(function):
    for width in (3, 16, 37):
        yield traced(lambda x: function(x, 1), rows(width))
        yield traced(lambda x: function(x, 0), rows(width).T.copy())
        yield traced(lambda x: function(x, 1), np.tile(rows(width).T[None, :, :, None], (1, 1, 1, 4)))


def layer_norms():
    for width in (3, 16, 37):
        yield traced(lambda x, width=width: ops.layer_norm(x, noise(width), noise(width, seed=1)), rows(width))


def attentions():
    def attend(q, k, v, mask):
        return ops.matmul(ops.softmax(ops.matmul(q, k, transpose_y=True) * 0.25 + mask), v)

    q, k, v = (noise(1, 2, 10, 16, seed=seed) for seed in range(3))
    yield traced(attend, q, k, v, rows(10)[None, None])
    yield traced(attend, spotted(1, 2, 10, 16), k, v, noise(1, 1, 10, 10))


def pools(kind):
    x = spotted(2, 19, 8, 10)
    x[1, 3], x[1, 4], x[1, 5] = -INF, NAN, np.finfo("f").min if kind == "max" else -1e9
    for window in (
        {"ksize": [3, 3], "strides": [2, 2], "paddings": [1, 1], "ceil_mode": True},
        {"ksize": [2, 2], "strides": [2, 2]},
        {"ksize": [3, 3], "paddings": [1, 1], "exclusive": False},
        {"ksize": [8, 5], "strides": [8, 5]},
        {"ksize": [4, 5], "adaptive": True},
    ):
        yield op_graph("pool2d", {"X": x}, {"pooling_type": kind, **window})


def convolutions(op_type):
    """A NaN or a filler reaches only the outputs whose windows hold it, and a sum of zeros is zero."""
    filled, sparse = noise(1, 32, 12, 12), np.zeros((1, 32, 12, 12), "f")
    filled[0, :, 5, 6], sparse[0, :, 5, 6] = -1e9, 1e9
    for x in (spotted(1, 32, 12, 12), filled, sparse):
        for side, stride, groups in [(3, 1, 1), (3, 2, 1), (2, 2, 1), (3, 2, 32), (1, 1, 2), (5, 1, 1)]:
            weights = np.abs(noise(32, 32 // groups, side, side)) / 16
            settings = f"strides = [{stride}, {stride}], group = {groups}, pads = {[(side - 1) // 2] * 4}"
            yield onnx_case(f"y = {op_type}<{settings}>(x, w)", x, w=weights)


def products():
    yield traced(lambda x: ops.matmul(x, noise(37, 20)), rows(37))
    yield traced(ops.matmul, noise(2, 9, 24), spotted(2, 24, 20))
    yield traced(lambda x: ops.matmul(x, np.zeros((37, 20), "f")), rows(37))
    yield op_graph("matmul", {"X": rows(37), "Y": noise(37, 20)}, {"alpha": 0.0})


def resizes():
    settings = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
    for before, after in [(14, 46), (26, 22), (7, 14), (6, 74)]:
        x, sizes = spotted(1, 2, before, before), [1, 2, after, after]
        yield onnx_case(f"y = Resize<{settings}>(x, , , sizes)", x, sizes=sizes)
        yield onnx_case(f'y = Resize<{settings}, mode = "linear">(x, , , sizes)', x, sizes=sizes)
        yield onnx_case(f"y = Resize<{settings}>(x, , scales)", x, scales=np.array([1, 1, 1.03, 1.03], "f"))


def movements():
    x = spotted(2, 3, 5, 6)
    yield traced(lambda x: ops.reshape(ops.transpose(ops.concat([x, x], 1), [0, 2, 3, 1]), [10, 36]), x)
    yield traced(lambda x: ops.expand(ops.slice(x, [0], [1], [2]), [4, 3, 5, 6]), x)
    yield traced(lambda x: ops.where(ops.less(x, 0.5), x, -INF), x)
    yield onnx_case("y = Gather<axis = 1>(x, picks)", x, picks=[2, 0])
    for value in (NAN, -INF):
        yield onnx_case("y = Pad(x, pads, value)", x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=value)


def epsilons():
    mask = np.resize(np.array([0, 1, 0.25], "f"), (4, 16))
    keep = np.eye(16, dtype="f")
    for epsilon in (np.float32(1e-45), np.float32(1e-38), np.full(16, 1e-40, "f")):
        yield traced(lambda x, e=epsilon: ops.log(x + e), mask)
        yield traced(lambda x, e=epsilon: x / (ops.matmul(x, keep) + e), mask)
        yield traced(lambda x, e=epsilon: ops.log(ops.maximum(ops.matmul(x, keep), e)), mask)
        yield traced(lambda x, e=epsilon: x / ops.sqrt(x * x + e), mask)
    yield traced(lambda x: ops.log(ops.clip(x, 1e-40, 1)), mask)
    yield traced(lambda x: ops.layer_norm(x, noise(16), noise(16), epsilon=1e-40), np.zeros((4, 16), "f"))


CASES = {
    **{name: partial(endings, function) for name, function in FUNCTIONS.items()},
    **{name: partial(pairings, name) for name in PAIRINGS + COMPARISONS},
    **{name: partial(along_rows, getattr(ops, name)) for name in ("softmax", "sum", "mean", "max", "min")},
    **{f"{kind}_pool": partial(pools, kind) for kind in ("max", "avg")},
    **{op_type: partial(convolutions, op_type) for op_type in ("Conv", "ConvTranspose")},
    **{cases.__name__: cases for cases in (layer_norms, attentions, products, resizes, movements, epsilons)},
}


def check_extremes(name, device, may_decline=False, precision="fp32"):
    """In half precision, the only demand is that a NaN of the inputs is kept."""
    for i, (graph, feeds) in enumerate(CASES[name]()):
        inputs = list(feeds.values()) if isinstance(feeds, dict) else feeds
        reference = graph.compile(device="reference", optimize=False)
        [want] = reference.run(inputs)
        try:
            [got] = graph.compile(device=device, fallback=False, threads=1, precision=precision).run(inputs)
        except sampan.UnsupportedError:
            assert may_decline, f"case {i}"
            continue
        if precision == "fp32":
            assert_close(got, want, Tolerance(2e-5, 2e-5), f"case {i}")
        else:
            [without] = reference.run([np.where(np.isnan(x), np.float32(1), x) for x in inputs])
            assert np.isnan(got[np.isnan(want) & ~np.isnan(without)]).all(), f"case {i}"
