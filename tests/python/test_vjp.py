from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import numpy as np
import pytest

import sampan
from sampan import ops
from sampan.testing import check_gradients

HEADS = [0, 2, 1, 3]


def traced(function, feeds, known_sizes=True):
    graph = sampan.Graph()
    inputs = [graph.input(name, x.dtype, x.shape if known_sizes else [None] * x.ndim) for name, x in feeds.items()]
    outputs = function(*inputs)
    for output in outputs if isinstance(outputs, tuple) else [outputs]:
        graph.output(output)
    return graph


@pytest.fixture(params=[True, False], ids=["fixed", "symbolic"])
def check(request, rng):
    def check(function, *shapes, low=-2.0, high=2.0):
        feeds = {f"x{i}": np.asarray(rng.uniform(low, high, shape)) for i, shape in enumerate(shapes)}
        check_gradients(traced(function, feeds, request.param), feeds, devices=["reference", "cpu"], limit=1e-6)

    return check


def paddle_product(op_type, **attrs):
    return lambda x, y: sampan._operands.call(op_type, {"X": x, "Y": y}, attrs)


def swapped(shape, flag):
    return (*shape[:-2], shape[-1], shape[-2]) if flag and len(shape) > 1 else shape


@pytest.mark.parametrize(("tx", "ty"), [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ((3, 4), (4, 2)),
        ((4,), (4,)),
        ((4,), (2, 4, 3)),
        ((2, 3, 4), (4,)),
        ((2, 2, 3, 4), (4, 2)),
        ((3, 4), (2, 4, 2)),
        ((2, 3, 2, 4), (3, 4, 5)),
        ((2, 1, 2, 3), (1, 3, 3, 2)),
    ],
    ids=str,
)
def test_broadcast_products(check, x, y, tx, ty):
    check(partial(ops.matmul, transpose_x=tx, transpose_y=ty), swapped(x, tx), swapped(y, ty))


@pytest.mark.parametrize(("tx", "ty"), [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize(
    ("x", "y"), [((2, 3, 2, 4), (6, 4, 3)), ((6, 2, 4), (3, 2, 4, 3)), ((2, 4), (3, 4, 2))], ids=str
)
def test_paired_products(check, x, y, tx, ty):
    check(paddle_product("matmul", transpose_X=tx, transpose_Y=ty, alpha=-1.5), swapped(x, tx), swapped(y, ty))


@pytest.mark.parametrize("op_type", ["matmul", "fused_matmul"])
def test_products_with_views(check, op_type):
    views = {
        "fused_reshape_X": [0, 0, 2, -1],
        "fused_transpose_X": HEADS,
        "fused_reshape_Y": [0, 0, 3, 2],
        "fused_transpose_Y": [0, 3, 2, 1],
        "fused_reshape_Out": [0, 0, -1],
        "fused_transpose_Out": HEADS,
    }
    check(paddle_product(op_type, **views), (2, 4, 6), (2, 5, 6))


def test_the_rest_of_the_family(check):
    check(partial(ops.mul, x_num_col_dims=2, y_num_col_dims=2), (2, 3, 2, 2), (2, 2, 3, 2))
    check(ops.bmm, (2, 3, 4), (2, 4, 2))
    check(ops.fc, (2, 3, 2), (6, 4), (4,))
    check(partial(ops.addmm, alpha=0.5, beta=2), (3, 1), (3, 4), (4, 2))
    check(partial(ops.addmm, beta=0), (2,), (3, 4), (4, 2))
    check(lambda x: ops.scale(x @ x, 3, 1, bias_after_scale=False), (3, 3))


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "power", "modulo", "maximum", "minimum"])
@pytest.mark.parametrize(("x", "y"), [((2, 3), (2, 3)), ((2, 1, 4), (3, 1)), ((), (2, 3)), ((1, 1), (1,))], ids=str)
def test_broadcasting_arithmetic(check, name, x, y):
    check(getattr(ops, name), x, y, low=0.5)


def test_one_model_serves_every_broadcast(device, rng):
    model = device.compile(traced(ops.multiply, {"x": np.ones((1, 1)), "y": np.ones((1, 1))}, known_sizes=False))
    for x_shape, y_shape in [((2, 3), (2, 3)), ((1, 3), (2, 1)), ((2, 3), (1, 1)), ((1, 3), (0, 3)), ((0, 1), (0, 2))]:
        x, y, g = rng.random(x_shape), rng.random(y_shape), rng.random(np.broadcast_shapes(x_shape, y_shape))
        for gradient, own, other in zip(model.vjp([x, y], [g]).values(), (x, y), (y, x), strict=True):
            axes = tuple(axis for axis in (0, 1) if own.shape[axis] == 1)
            assert gradient.shape == own.shape
            np.testing.assert_allclose(gradient, (g * other).sum(axes, keepdims=True))


FUNCTIONS = ["abs", "ceil", "cos", "erf", "exp", "floor", "negative", "sign", "sin", "tanh"]
ACTIVATIONS = ["gelu", "hard_sigmoid", "hard_swish", "leaky_relu", "relu", "sigmoid", "silu"]
UNARY = {name: getattr(ops, name) for name in FUNCTIONS + ACTIVATIONS} | {
    "gelu_tanh": partial(ops.gelu, approximate=True),
    "clip": partial(ops.clip, low=-1, high=2),
}


@pytest.mark.parametrize("name", UNARY)
def test_functions_of_any_real(check, name):
    check(UNARY[name], (4, 6), low=-4, high=4)


@pytest.mark.parametrize("name", ["log", "reciprocal", "rsqrt", "sqrt"])
def test_functions_of_positive_reals(check, name):
    check(getattr(ops, name), (5,), low=0.3)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "prod"])
@pytest.mark.parametrize(("axes", "keep_dims"), [((), False), (1, True), ((0, -1), False)], ids=str)
def test_reductions(check, name, axes, keep_dims):
    check(partial(getattr(ops, name), axes=axes, keep_dims=keep_dims), (2, 3, 2), low=0.5)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        pytest.param(ops.softmax, [(2, 4)], id="softmax"),
        pytest.param(partial(ops.softmax, axis=1), [(2, 3, 2)], id="inner softmax"),
        pytest.param(ops.layer_norm, [(3, 5)], id="bare layer_norm"),
        pytest.param(partial(ops.layer_norm, axis=1), [(2, 3, 2), (6,), (6,)], id="layer_norm"),
        pytest.param(partial(ops.layer_norm, axis=0), [(4,), (4,), (4,)], id="layer_norm of one row"),
        pytest.param(lambda x: ops.transpose(ops.reshape(x, [0, -1, 2]), [2, 0, 1]), [(3, 8)], id="regrouping"),
        pytest.param(partial(ops.expand, shape=[2, 3, 4]), [(3, 1)], id="expand"),
        pytest.param(lambda x: ops.slice(x, [0, 1], [1, -1], [9, -9], [1, -2]), [(3, 5)], id="slice"),
        pytest.param(lambda x: (ops.slice(x, [0], [2], [2]), x), [(3, 2)], id="empty slice"),
        pytest.param(lambda x, y: ops.concat([x, y, x], -1), [(2, 3), (2, 1)], id="concat"),
        pytest.param(lambda c, x, y: ops.where(ops.less(c, 0), x, y), [(3, 4), (4,), (3, 1)], id="where"),
        pytest.param(lambda x, unused: (x, x * x, ops.less(x, 0)), [(3,), (2,)], id="several outputs"),
    ],
)
def test_other_ops(check, function, shapes):
    check(function, *shapes)


def gradient_of_sum(function, x):
    model = traced(function, {"x": x}).compile()
    return model.vjp([x], [np.ones_like(y) for y in model.run([x])])["x"]


@pytest.mark.parametrize(
    ("function", "x", "want"),
    [
        pytest.param(
            partial(ops.prod, axes=1), [[2, 0, 3], [0, 0, 3]], [[0, 6, 0], [0, 0, 0]], id="product with zeros"
        ),
        pytest.param(ops.max, [3, 1, 3], [0.5, 0, 0.5], id="tied maximum"),
        pytest.param(lambda x: ops.maximum(x, 1), [0, 1, 2], [0, 0.5, 1], id="tied pair"),
        pytest.param(ops.relu, [-1, 0, 1], [0, 0, 1], id="relu at 0"),
        pytest.param(lambda x: ops.power(x, 2), [-3, 0], [-6, 0], id="power of a negative"),
        pytest.param(lambda x: ops.power(x, 0), [0, 2], [0, 0], id="zeroth power"),
        pytest.param(lambda x: ops.cast(x, "float64") * 3, [1, 2], [3, 3], id="wider cast"),
        pytest.param(lambda x: ops.cast(ops.cast(x, "int32"), "float32"), [1, 2], [0, 0], id="through integers"),
    ],
)
def test_points_that_differences_cannot_judge(function, x, want):
    gradient = gradient_of_sum(function, np.array(x, np.float32))
    assert (gradient.dtype, gradient.tolist()) == (np.float32, want)


def test_attention_under_all_rules_in_float32(rng):
    def attention(x, w):
        q, k, v = (ops.transpose(ops.reshape(x @ w * factor, [0, 0, 2, 3]), HEADS) for factor in (1, 0.5, 2))
        scores = ops.softmax(ops.matmul(q, k, transpose_y=True) * 0.5)
        return ops.layer_norm(x + ops.reshape(ops.transpose(scores @ v, HEADS), [0, 0, -1]))

    feeds = {"x": rng.standard_normal((2, 4, 6), np.float32), "w": rng.standard_normal((6, 6), np.float32) / 3}
    graph = traced(attention, feeds)
    assert "transpose" not in graph.compile().op_types()
    check_gradients(graph, feeds)


def test_sizes_that_depend_on_data(rng):
    def head(x, marks):
        count = ops.reshape(ops.sum(marks), [1])
        return sampan._operands.call("slice", {"Input": x * x, "EndsTensor": count}, {"axes": [0], "starts": [0]})

    feeds = {"x": rng.random(6), "marks": np.array([1, 0, 1, 1])}
    graph = traced(head, feeds, known_sizes=False)
    check_gradients(graph, feeds)
    with pytest.raises(sampan.InputError, match=r"must be float64\[3\], but is float64\[1\]"):
        graph.compile().vjp(feeds, [np.ones(1)])


class TestArguments:
    @pytest.fixture
    def feeds(self):
        return {"x": np.ones((2, 3), np.float32), "y": np.ones((3, 4), np.float32), "n": np.ones(1, np.int32)}

    @pytest.fixture
    def model(self, feeds):
        return traced(lambda x, y, n: x @ y * ops.cast(n, "float32"), feeds, known_sizes=False).compile()

    @pytest.mark.parametrize(
        ("wrt", "names"), [(None, "xy"), (["y"], "y"), ("x", "x"), (["y", "x", "y"], "xy"), ([], "")]
    )
    def test_choice_of_inputs(self, model, feeds, wrt, names):
        gradients = model.vjp(feeds, [np.ones((2, 4), np.float32)], wrt)
        want = {"x": [[4] * 3] * 2, "y": [[2] * 4] * 3}
        assert {name: g.tolist() for name, g in gradients.items()} == {name: want[name] for name in names}

    @pytest.mark.parametrize(
        ("cotangents", "wrt", "message"),
        [
            ([], None, "needs a cotangent for each, but was given 0"),
            (np.ones((1, 2, 4), np.float32), None, "must be a list"),
            ([np.ones((2, 4))], None, r"must be float32\[2,4\], but is float64\[2,4\]"),
            ([np.ones((1, 4), np.float32)], None, r"must be float32\[2,4\], but is float32\[1,4\]"),
            (["text"], None, "a cotangent has dtype"),
            ([np.ones((2, 4), np.float32)], ["z"], 'no input "z"'),
            ([np.ones((2, 4), np.float32)], ["n"], '"n" is int32 and has no gradient'),
        ],
    )
    def test_refusals(self, model, feeds, cotangents, wrt, message):
        with pytest.raises(sampan.InputError, match=message):
            model.vjp(feeds, cotangents, wrt)

    def test_inputs_that_the_forward_pass_refuses(self, model, feeds):
        with pytest.raises(sampan.InputError, match="inner sizes differ"):
            model.vjp({**feeds, "y": np.ones((1, 4), np.float32)}, [np.ones((2, 4), np.float32)])


def test_an_op_without_a_gradient_matters_only_on_a_needed_path():
    feeds = {"picture": np.ones((1, 1, 2, 2), np.float32), "gain": np.ones(1, np.float32)}
    model = traced(lambda picture, gain: ops.max_pool2d(picture, 2) * gain, feeds).compile()
    seed = [np.full((1, 1, 1, 1), 5, np.float32)]
    with pytest.raises(sampan.UnsupportedError, match=r"pool2d .* has no gradient"):
        model.vjp(feeds, seed)
    assert model.vjp(feeds, seed, ["gain"])["gain"].tolist() == [5]


def test_threads_may_ask_for_more_choices_than_are_kept():
    feeds = {name: np.full(3, value, np.float32) for name, value in zip("abcde", [2, 3, 5, 7, 11], strict=True)}
    model = traced(lambda a, b, c, d, e: a * b * c * d * e, feeds).compile()
    choices = [*combinations(feeds, 2), *combinations(feeds, 3)] * 3
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda wrt: model.vjp(feeds, [np.ones(3, np.float32)], wrt), choices)
    for wrt, gradients in zip(choices, answers, strict=True):
        assert {name: g[0] for name, g in gradients.items()} == {name: 2310 / feeds[name][0] for name in wrt}
