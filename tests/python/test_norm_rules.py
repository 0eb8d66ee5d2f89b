"""Recognising spelled-out normalisations, and leaving near misses alone."""

import numpy as np
import pytest
from onnx_text import assert_matches_onnxruntime, load, model_of, noise

SPELLED = """(float[n, 3, 8] x) => (float[] y {also}) {{
    centre = ReduceMean<axes = {axes}>(x)
    d = Sub(x, centre)
    square = {square}
    variance = ReduceMean<axes = {variance_axes}>(square)
    safe = Add(epsilon, variance)
    deviation = Sqrt(safe)
    {normalise}
    scaled = Mul(z, gain)
    y = Add(bias, scaled)
}}"""


def spelled(
    axes="[-1]", variance_axes=None, square="Pow(d, two)", normalise="z = Div(d, deviation)", also="", gain=(8,)
):
    text = SPELLED.format(axes=axes, variance_axes=variance_axes or axes, square=square, normalise=normalise, also=also)
    numbers = {"two": np.float32(2), "epsilon": np.float32(0.125)}
    return model_of(text, 13, gain=noise(*gain, seed=1), bias=noise(8, seed=2), **numbers)


def checked_ops(model):
    assert_matches_onnxruntime(model, [noise(2, 3, 8) + 3])
    return load(model).op_types()


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"square": "Mul(d, d)"},
        {"normalise": "r = Reciprocal(deviation) z = Mul(r, d)"},
        {"axes": "[1, 2]"},
        {"axes": "[1, 2]", "gain": (1, 3, 1)},
        {"gain": ()},
    ],
)
def test_a_layer_norm_is_recognised_with_its_gain_and_bias(form):
    assert checked_ops(spelled(**form)) == ["layer_norm"]


def test_a_gain_along_another_axis_stays_outside():
    assert checked_ops(spelled(gain=(3, 1))) == ["layer_norm", "multiply", "add"]


@pytest.mark.parametrize(
    "form", [{"axes": "[1]"}, {"variance_axes": "[1, 2]"}, {"square": "Mul(x, x)"}, {"also": ", float[] variance"}]
)
def test_a_near_miss_is_left_alone(form):
    assert "layer_norm" not in checked_ops(spelled(**form))


def test_the_rules_can_be_disabled():
    assert "layer_norm" not in load(spelled(), disable=["layer_norm"]).op_types()
    assert load(spelled(), disable=["affine_into_layer_norm"]).op_types() == ["layer_norm", "multiply", "add"]


@pytest.mark.parametrize(("axis", "is_recognised"), [(2, True), (1, False)])
def test_log_softmax(axis, is_recognised):
    text = """(float[n, 3, 8] x) => (float[] y) {{
        largest = ReduceMax<axes = [2]>(x)
        shifted = Sub(x, largest)
        terms = Exp(shifted)
        total = ReduceSum<axes = [{}]>(terms)
        logarithm = Log(total)
        y = Sub(shifted, logarithm)
    }}"""
    assert ("log1p" in checked_ops(model_of(text.format(axis), 11))) == is_recognised
