"""Numbers below 2^-126 are flushed to zero only inside products, and never where a model relies on one."""

import numpy as np
import onnx_text
import pytest

import sampan
from sampan import ops

LEAST, TINY = np.float32(1e-45), np.float32(1e-38)
MASK = np.tile(np.float32([0, 1, 0, 0, 0.5]), (1, 16, 40, 8))
EYE = np.eye(40, dtype=np.float32)
POINTWISE = np.eye(16, dtype=np.float32).reshape(16, 16, 1, 1)

# Each gives the same number with `ops` and with NumPy. The products multiply by the identity.
GUARDED = {
    "log": lambda f, x: f.log(x + LEAST),
    "log of a maximum": lambda f, x: f.log(f.maximum(x, LEAST)),
    "log of a clip": lambda f, x: f.log(f.clip(x, float(LEAST), 1.0)),
    "quotient": lambda f, x: x / (f.abs(x) + TINY),
    "root": lambda f, x: x / f.sqrt(x * x + LEAST),
    "after a product": lambda f, x: f.log(x @ EYE + LEAST),
    "before a product": lambda f, x: f.log((x + TINY) @ EYE),
    "after a convolution": lambda f, x: x / ((ops.conv2d(x, POINTWISE) if f is ops else x) + TINY),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("case", GUARDED)
def test_a_tiny_epsilon_is_kept(device, case, threads):
    graph = sampan.Graph()
    graph.output(GUARDED[case](ops, graph.input("x", "float32", MASK.shape)))
    [got] = graph.compile(device=device.name, threads=threads).run([MASK])
    np.testing.assert_allclose(got, GUARDED[case](np, MASK), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "step",
    [
        "y = LayerNormalization<epsilon=1.0>(x, gain)",
        "y = InstanceNormalization<epsilon=1.0>(x, ones, ones)",
        "t = Add(x, least) y = Pow(t, half)",
        "t = Add(x, least) r = Sqrt(t) y = Reciprocal(r)",
        "t = Add(x, least) y = Sign(t)",
        "t = Add(x, least) s = ReduceSum(t) y = Log(s)",
    ],
)
def test_it_reaches_every_kind_of_op(step):
    weights = {"gain": np.ones(40, "f"), "ones": np.ones(16, "f"), "least": LEAST, "half": np.float32(0.5)}
    model = onnx_text.model_of(f"(float[1,16,40,40] x) => (float[] y) {{ {step} }}", **weights)
    for attribute in (a for node in model.graph.node for a in node.attribute if a.name == "epsilon"):
        attribute.f = 1e-40  # the parser refuses so small a number
    x = np.zeros_like(MASK)
    [want] = onnx_text.load(model, device="reference", optimize=False).run([x])
    assert np.isfinite(want).all()
    np.testing.assert_allclose(onnx_text.load(model).run([x])[0], want, rtol=1e-5)


def test_an_epsilon_may_be_an_input(device):
    graph = sampan.Graph()
    graph.output(ops.log(graph.input("x", "float32", MASK.shape) + graph.input("epsilon", "float32", [1])))
    [got] = graph.compile(device=device.name).run([MASK, np.array([LEAST])])
    np.testing.assert_allclose(got, np.log(MASK + LEAST), rtol=1e-5, atol=1e-6)


def test_should_stop_runs_with_denormals(device):
    graph = sampan.Graph()
    graph.output(ops.softmax(graph.input("x", "float32", MASK.shape) @ EYE) @ EYE)
    halves = []
    graph.compile(device=device.name).run([MASK], should_stop=lambda: halves.append(TINY / np.float32(2)))
    assert halves and all(half.view(np.uint32) > 0 for half in halves)
