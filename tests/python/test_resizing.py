"""Nearest pixels are picked exactly, and a scale that changes no size copies."""

import math
from fractions import Fraction

import numpy as np
import pytest
from onnx_text import load, model_of, noise

import sampan
from sampan.testing import Program

HALF = Fraction(1, 2)
POSITIONS = {
    "asymmetric": lambda i, old, new: Fraction(i * old, new),
    "half_pixel": lambda i, old, new: (i + HALF) * old / new - HALF,
    "pytorch_half_pixel": lambda i, old, new: (i + HALF) * old / new - HALF,
    "align_corners": lambda i, old, new: Fraction(i * (old - 1), new - 1),
}
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda at: math.ceil(at - HALF),
    "round_prefer_ceil": lambda at: math.floor(at + HALF),
}
SIZES = [(14, 46), (26, 22), (2, 82), (39, 33), (7, 41), (30, 49), (62, 14), (4, 95)]
both_devices = pytest.mark.parametrize("device", ["cpu", "reference"])


def picked(old, new, mapping, rounding):
    return [min(max(ROUNDINGS[rounding](POSITIONS[mapping](i, old, new)), 0), old - 1) for i in range(new)]


@both_devices
@pytest.mark.parametrize("mapping", POSITIONS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("axis", [1, 3])
def test_ties_in_onnx(device, mapping, rounding, axis):
    for old, new in SIZES:
        shape, sizes = ([size if a == axis else 1 for a in range(4)] for size in (old, new))
        settings = f'coordinate_transformation_mode = "{mapping}", nearest_mode = "{rounding}"'
        model = model_of(f"(float{shape} x) => (y) {{ y = Resize<{settings}>(x, , , sizes) }}", sizes=sizes)
        (y,) = load(model, device=device).run([np.arange(old, dtype=np.float32).reshape(shape)])
        assert y.ravel().tolist() == picked(old, new, mapping, rounding), (old, new)


def run_paddle(op_type, x, device, **attributes):
    program = Program()
    program.output(program.add(op_type, {"X": program.input("x", [None] * 4)}, **attributes))
    return sampan.load_memory(*program.serialize(), device=device).run([x])[0]


@both_devices
@pytest.mark.parametrize("op_type", ["nearest_interp", "nearest_interp_v2"])
@pytest.mark.parametrize("rule", [("asymmetric", "floor"), ("align_corners", "round_prefer_ceil")])
def test_ties_in_paddle(device, op_type, rule):
    for old, new in SIZES:
        x = np.arange(old, dtype=np.float32).reshape(1, 1, 1, old)
        y = run_paddle(op_type, x, device, out_h=1, out_w=new, align_corners=rule[0] == "align_corners")
        assert y.ravel().tolist() == picked(old, new, *rule), (old, new)


@both_devices
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_scale_that_changes_no_size_copies(device, mode):
    x = noise(1, 2, 3, 25)
    graph = f'(float[1, 2, H, W] x) => (y) {{ y = Resize<mode = "{mode}">(x, , scales) }}'
    model = load(model_of(graph, scales=np.float32([1, 1, 1.03, 1.03])), device=device)
    np.testing.assert_array_equal(model.run([x])[0], x)
    op_type = f"{mode if mode == 'nearest' else 'bi' + mode}_interp_v2"
    np.testing.assert_array_equal(run_paddle(op_type, x, device, scale=[1.03, 1.03], align_corners=False), x)
