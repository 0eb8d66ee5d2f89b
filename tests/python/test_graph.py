"""Building graphs, and the op functions."""

import math
import subprocess
import sys

import numpy as np
import pytest

import sampan
from sampan import ops
from sampan.testing import Program, Tolerance, assert_close

RNG = np.random.default_rng(3)
X, Y, POSITIVE = (RNG.uniform(low, 4, (3, 4)).astype(np.float32) for low in (-4, -4, 0.5))
PICTURE = RNG.standard_normal((1, 2, 4, 4), np.float32)
erf = np.vectorize(math.erf, [np.float32])
blocks = PICTURE.reshape(1, 2, 2, 2, 2, 2)
centred = X - X.mean(-1, keepdims=True)

SAME_AS_NUMPY = {
    **dict.fromkeys(["abs", "ceil", "cos", "exp", "floor", "negative", "sign", "sin", "tanh"], (X,)),
    **dict.fromkeys(["log", "reciprocal", "sqrt", "sum", "mean", "max", "min", "prod"], (POSITIVE,)),
    **dict.fromkeys(["add", "subtract", "multiply", "divide", "floor_divide", "maximum", "minimum"], (X, Y[0])),
    **dict.fromkeys(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"], (X.round(), Y.round())),
    **dict.fromkeys(["logical_and", "logical_or", "logical_xor"], (X > 0, Y > 0)),
    "logical_not": (X > 0,),
    "power": (POSITIVE, Y),
    "where": (X > 0, X, Y),
    "matmul": (X, Y.T),
}
CALLS = {name: (arguments, {}, getattr(np, name)(*arguments)) for name, arguments in SAME_AS_NUMPY.items()} | {
    "mul": ((blocks, Y.T), {"x_num_col_dims": 4}, PICTURE.reshape(1, 2, 2, 2, 4) @ Y.T),
    "addmm": ((X[:, :1], X, Y.T), {"alpha": 2, "beta": -3}, 2 * X @ Y.T - 3 * X[:, :1]),
    "bmm": ((PICTURE[0], PICTURE[0]), {}, PICTURE[0] @ PICTURE[0]),
    "fc": ((PICTURE, Y.T, X[:, 0]), {"in_num_col_dims": 3}, PICTURE @ Y.T + X[:, 0]),
    "scale": ((X, Y[0, :1]), {"bias": 2, "bias_after_scale": False}, (X + 2) * Y[0, 0]),
    "modulo": ((X, Y), {}, X % Y),
    "erf": ((X,), {}, erf(X)),
    "gelu": ((X,), {}, X * (1 + erf(X / 2**0.5)) / 2),
    "relu": ((X,), {}, np.maximum(X, 0)),
    "leaky_relu": ((X,), {"slope": 0.25}, np.maximum(X, X / 4)),
    "hard_sigmoid": ((X,), {}, np.clip(X / 6 + 0.5, 0, 1)),
    "hard_swish": ((X,), {}, X * np.clip(X / 6 + 0.5, 0, 1)),
    "sigmoid": ((X,), {}, 1 / (1 + np.exp(-X))),
    "silu": ((X,), {}, X / (1 + np.exp(-X))),
    "rsqrt": ((POSITIVE,), {}, POSITIVE**-0.5),
    "clip": ((X,), {"low": -1, "high": 2}, np.clip(X, -1, 2)),
    "cast": ((X,), {"dtype": np.int16}, X.astype(np.int16)),
    "softmax": ((X,), {"axis": 0}, np.exp(X) / np.exp(X).sum(0)),
    "layer_norm": ((X, Y[0], Y[1]), {"epsilon": 0.5}, centred / np.sqrt(X.var(-1)[:, None] + 0.5) * Y[0] + Y[1]),
    "reshape": ((X,), {"shape": (0, -1, 2)}, X.reshape(3, 2, 2)),
    "transpose": ((PICTURE,), {"order": [3, 0, 1, 2]}, PICTURE.transpose(3, 0, 1, 2)),
    "expand": ((X,), {"shape": [2, -1, 4]}, np.stack([X, X])),
    "slice": ((X,), {"axes": [1], "starts": [-1], "ends": [0], "steps": [-2]}, X[:, -1:0:-2]),
    "conv2d": ((PICTURE, np.ones((2, 1, 2, 2), np.float32)), {"strides": 2, "groups": 2}, blocks.sum((3, 5))),
    "max_pool2d": ((PICTURE,), {"kernel": 2}, blocks.max((3, 5))),
    "avg_pool2d": ((PICTURE,), {"kernel": (2, 2)}, blocks.mean((3, 5))),
}


@pytest.mark.parametrize("name", CALLS)
def test_op_at_once_and_in_a_graph(name):
    arrays, settings, want = CALLS[name]
    graph = sampan.Graph()
    inputs = [graph.input(str(i), array.dtype, [None] * array.ndim) for i, array in enumerate(arrays)]
    graph.output(getattr(ops, name)(*inputs, **settings))
    for got in (getattr(ops, name)(*arrays, **settings), *graph.compile().run(arrays)):
        assert_close(got, np.asarray(want), Tolerance(1e-5, 1e-5))


def test_concat():
    assert_close(ops.concat([X, Y[:, :1]], -1), np.hstack([X, Y[:, :1]]), Tolerance())


@pytest.fixture
def graph():
    return sampan.Graph()


@pytest.fixture
def x(graph):
    return graph.input("x", "float32", [None, 4])


def test_operators_take_arrays_and_numbers_on_either_side(graph, x):
    def formula(v):
        return Y.T @ (-(2 - v) * Y + 1 / (v * v + 1) - (3 * v + Y) / 4)

    graph.output(formula(x), "y")
    model = graph.compile()
    assert model.inputs == [("x", np.float32, (None, 4))]
    assert model.outputs == [("y", np.float32, (4, 4))]
    assert_close(model.run([X])[0], formula(X), Tolerance(1e-4, 1e-5))


def test_a_constant_is_a_copy(graph, x):
    weight = Y.copy()
    graph.output(x * graph.constant(weight) + weight)
    weight[:] = 0
    assert_close(graph.compile().run([X])[0], X * Y + Y, Tolerance(1e-5, 1e-5))


def test_numbers_take_the_dtype_of_the_tensor():
    assert ops.add(np.array([1], np.int64), 2**60 + 1).tolist() == [2**60 + 2]
    assert ops.multiply(0.1, np.ones(1)).tolist() == [0.1]
    for number in (0.5, 300):
        with pytest.raises(TypeError, match="int8 cannot hold"):
            ops.add(np.ones(1, np.int8), number)
    with pytest.raises(TypeError, match="needs a tensor"):
        ops.add(1, 2)


def test_inspection(graph, x):
    [product] = graph.add_paddle_op("matmul", {"X": x, "Y": Y}, {"transpose_Y": True, "alpha": 0.5})
    assert (product.dtype, product.shape) == (np.float32, (None, 3))
    graph.output(ops.softmax(product * 4))
    assert graph.op_types() == ["matmul", "multiply", "softmax"]
    assert graph.compile().op_types() == ["matmul", "softmax"]
    assert graph.apply("fuse") == 1
    first, second = graph.nodes()
    assert first[:5] == (
        "matmul",
        {"transpose_y": True, "alpha": 2, "batching": "paired"},
        np.float32,
        (None, 3),
        "matmul",
    )
    assert second.attributes == {"axis": 1}
    assert "= matmul(%0, float32[3,4], transpose_y=true, alpha=2, batching=paired)" in graph.text()


def test_a_paddle_op_may_have_several_outputs(graph, x):
    parts = graph.add_paddle_op("split", {"X": x}, {"sections": [1, -1], "axis": 1})
    assert [part.shape for part in parts] == [(None, 1), (None, 3)]


def test_a_model_file_can_be_extended(tmp_path):
    program = Program()
    program.output(program.add("mul", {"X": program.input("x", [3, 4]), "Y": program.weight("w", Y.T)}, {"Out": "y"}))
    folder = program.save(tmp_path)
    files = {"path": folder / "inference.pdmodel", "parameters": folder / "inference.pdiparams"}
    for graph in (sampan.Graph.load(folder), sampan.Graph.load(**files)):
        graph.output(ops.relu(graph.outputs["y"]) @ graph.inputs["x"])
        assert_close(graph.compile().run([X])[1], np.maximum(X @ Y.T, 0) @ X, Tolerance(1e-4, 1e-5))
    with pytest.raises(sampan.ModelError, match="missing"):
        sampan.Graph.load(tmp_path / "missing")


def test_a_clone_and_a_model_are_independent_of_the_graph(graph, x):
    weight = RNG.standard_normal((4, 100), np.float32)
    graph.output(x @ weight)
    graph.compile().run([X])
    twin = graph.clone()
    model = graph.compile()
    graph.output(ops.relu(x))
    assert twin.op_types() == model.op_types() == ["matmul"]
    del model
    assert_close(twin.compile(device="reference").run([X])[0], X @ weight, Tolerance(1e-5, 1e-5))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda g, x: ops.addmm([[1.0]], x, x), TypeError, "Input must be a Variable or an array, not list"),
        (lambda g, x: ops.addmm(1.0, x, x), TypeError, "not float"),
        (lambda g, x: ops.addmm(x, None, x), TypeError, "not NoneType"),
        (lambda g, x: ops.addmm(x, x, Y.astype(np.float64)), TypeError, "one dtype"),
        (lambda g, x: ops.addmm(X, x, Y.T), ValueError, "does not broadcast"),
        (lambda g, x: ops.fc(x, Y.T, X[0]), ValueError, r'"fc": bias \[4\] does not fit'),
        (lambda g, x: ops.relu(np.ones(1, np.complex64)), TypeError, "complex64"),
        (lambda g, x: ops.concat([x, 1.0]), TypeError, "list of Variables or arrays"),
        (lambda g, x: ops.softmax(x, 2), ValueError, "axis"),
        (lambda g, x: ops.softmax(x, "last"), ValueError, "axis"),
        (lambda g, x: ops.softmax(x, None), TypeError, "attribute axis"),
        (lambda g, x: ops.reshape(x, [2**70]), ValueError, "64 bits"),
        (lambda g, x: x + "1", TypeError, "no tensor"),
        (lambda g, x: x @ 2, TypeError, "must be tensors"),
        (lambda g, x: x + sampan.Graph().input("y", "float32", [4]), ValueError, "no longer exists"),
        (lambda g, x: g.clone().output(x), ValueError, "another graph"),
        (lambda g, x: g.input("x", "float32", []), ValueError, "two inputs"),
        (lambda g, x: g.input("y", "float32", [-2]), ValueError, "cannot have shape"),
        (lambda g, x: g.input("y", "complex64", []), TypeError, "no dtype complex64"),
        (lambda g, x: g.output(X), TypeError, "must be a variable"),
        (lambda g, x: g.output(x, "output_0"), ValueError, "two outputs"),
        (lambda g, x: g.add_paddle_op("warp", {"X": x}), sampan.UnsupportedError, "warp"),
        (lambda g, x: g.add_paddle_op("relu", {"X": x, "Z": X}), sampan.UnsupportedError, '"Z"'),
        (lambda g, x: g.add_paddle_op("matmul", {"X": x}), ValueError, "Y is missing"),
        (lambda g, x: g.apply("tidy"), ValueError, "matmul_scale_fuse_pass"),
        (lambda g, x: g.apply("fuse", ["relu"]), ValueError, "takes op types"),
        (lambda g, x: g.compile(device="abacus"), sampan.DeviceError, "abacus"),
    ],
)
def test_a_failed_call_leaves_the_graph_as_it_was(graph, x, call, error, message):
    graph.output(x)
    pending = ops.relu(x)
    before = graph.text()
    with pytest.raises(error, match=message):
        call(graph, x)
    assert graph.text() == before
    graph.output(pending + x)
    assert_close(graph.compile().run([X])[1], np.maximum(X, 0) + X, Tolerance())


def test_a_graph_needs_outputs(graph, x):
    for call in (graph.compile, lambda: graph.apply("simplify")):
        with pytest.raises(ValueError, match="no outputs"):
            call()


def test_variables_end_with_a_rewrite(graph, x):
    idle = x * 1
    graph.output(ops.relu(idle))
    assert graph.apply("remove_identity") == 1
    for use in (lambda: idle.shape, lambda: ops.relu(idle), lambda: graph.output(x)):
        with pytest.raises(ValueError, match="rewritten"):
            use()
    assert "rewritten" in repr(idle)
    assert graph.inputs["x"].shape == (None, 4)


def test_importing_loads_no_test_library():
    script = "import sys, sampan, sampan.testing; sys.exit('hypothesis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
