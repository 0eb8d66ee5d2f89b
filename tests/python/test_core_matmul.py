"""The cases of Paddle's own tests of matmul, mul and addmm, against NumPy."""

import math

import numpy as np
import pytest

import sampan
from sampan import ops
from sampan.testing import Tolerance, check_gradients, check_op, op_graph

HEADS = [0, 2, 1, 3]


def uniform(rng, shape, dtype=np.float32):
    return rng.random(shape).astype(dtype)


def full_range(rng, shape, dtype=np.int8):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def exact_product(x, y):
    return x.astype(np.float64) @ y.astype(np.float64)


def requantized(sums, factor):
    return np.clip(np.rint(sums.astype(np.float32) * np.float32(factor)), -128, 127).astype(np.int8)


def spreading_scale(sums):
    """A power of two that spreads the sums over int8 and saturates a few."""
    return 2.0 ** round(math.log2(64 / np.sqrt(np.mean(sums**2))))


FLOAT_CASES = [
    # X, Y, transposed, alpha, Out
    ((25, 2, 2), (25, 2, 2), "", 1, (25, 2, 2)),
    ((17, 2, 3), (3, 4), "", 1, (17, 2, 4)),
    ((8, 2, 3), (4, 3), "Y", 1, (8, 2, 4)),
    ((8, 3, 2), (3, 4), "X", 1, (8, 2, 4)),
    ((8, 3, 2), (4, 3), "XY", 1, (8, 2, 4)),
    ((3, 2), (8, 4, 3), "XY", 1, (8, 2, 4)),
    ((5, 4), (8, 5, 4), "X", 1, (8, 4, 4)),
    ((5,), (5,), "", 1, ()),
    ((5,), (6,), "XY", 1, (5, 6)),
    ((2, 3), (17, 3, 4), "", 1, (17, 2, 4)),
    ((17, 2, 3), (17, 3, 2), "", 2, (17, 2, 2)),
    ((12, 9), (9, 12), "", 1, (12, 12)),
    ((12, 9), (12, 9), "X", 1, (9, 9)),
    ((12, 9), (12, 9), "Y", 1, (12, 12)),
    ((17, 3, 2), (17, 3, 2), "Y", 1, (17, 3, 3)),
]


def matmul_attributes(transposed, alpha):
    return {"transpose_X": "X" in transposed, "transpose_Y": "Y" in transposed, "alpha": alpha, "use_mkldnn": True}


@pytest.mark.parametrize(("x_shape", "y_shape", "transposed", "alpha", "out_shape"), FLOAT_CASES, ids=str)
def test_matmul(device, rng, x_shape, y_shape, transposed, alpha, out_shape):
    x, y = uniform(rng, x_shape), uniform(rng, y_shape)
    left, right = np.atleast_2d(x), y if y.ndim > 1 else y[:, None]
    left = left.swapaxes(-1, -2) if "X" in transposed else left
    right = right.swapaxes(-1, -2) if "Y" in transposed else right
    want = (alpha * exact_product(left, right)).astype(np.float32).reshape(out_shape)
    for stored in ([], ["Y"]):
        check_op("matmul", {"X": x, "Y": y}, matmul_attributes(transposed, alpha), want, stored=stored, devices=device)


@pytest.mark.parametrize(("x_shape", "y_shape", "transposed", "alpha"), [case[:4] for case in FLOAT_CASES], ids=str)
def test_matmul_gradients_on_every_device(rng, x_shape, y_shape, transposed, alpha):
    inputs = {"X": uniform(rng, x_shape), "Y": uniform(rng, y_shape)}
    check_gradients(*op_graph("matmul", inputs, matmul_attributes(transposed, alpha)), limit=0.01)


class TestIntegers:
    def test_zeros(self, device):
        inputs = {"X": np.zeros((12, 9), np.int8), "Y": np.zeros((9, 12), np.int8)}
        check_op("matmul", inputs, {}, np.zeros((12, 12), np.int8), devices=device)

    def test_without_scales_the_sums_saturate(self, device, rng):
        x, y = (rng.integers(-9, 10, shape, np.int8) for shape in [(12, 9), (9, 12)])
        want = requantized(exact_product(x, y), 1)
        assert {-128, 127} < set(want.flat)
        check_op("matmul", {"X": x, "Y": y}, {}, want, devices=device)

    @pytest.mark.parametrize("force_fp32_output", [False, True])
    def test_quantized_floats(self, device, rng, force_fp32_output):
        def quantize(real):
            scale = 63 / real.max()
            return np.rint(real * scale).astype(np.int8), scale

        real_x, real_y = uniform(rng, (12, 9)), uniform(rng, (9, 12))
        (x, scale_x), (y, scale_y), (out, scale_out) = map(quantize, (real_x, real_y, real_x @ real_y))
        attrs = {"Scale_x": scale_x, "Scale_y": scale_y, "Scale_out": scale_out, "force_fp32_output": force_fp32_output}
        want, atol = (real_x @ real_y, 0.1) if force_fp32_output else (out, 1)
        check_op("matmul", {"X": x, "Y": y}, attrs, want, devices=device, tolerance=Tolerance(atol))

    def test_small_values_as_float32(self, device, rng):
        x, y = (rng.integers(0, 3, shape, np.int8) for shape in [(12, 9), (9, 12)])
        want = exact_product(x, y).astype(np.float32)
        check_op("matmul", {"X": x, "Y": y}, {"force_fp32_output": True}, want, devices=device, tolerance=Tolerance())

    @pytest.mark.parametrize("stored", [[], ["Y"]], ids=["fed", "stored"])
    @pytest.mark.parametrize("dtypes", [("int8", "int8"), ("uint8", "int8"), ("uint8", "uint8")], ids="-".join)
    def test_sums_are_exact_over_the_full_range(self, device, rng, dtypes, stored):
        x, y = full_range(rng, (12, 65), dtypes[0]), full_range(rng, (65, 19), dtypes[1])
        x[:2], y[:, :2] = (
            [[np.iinfo(x.dtype).max], [np.iinfo(x.dtype).min]],
            [np.iinfo(y.dtype).max, np.iinfo(y.dtype).min],
        )
        want = exact_product(x, y).astype(np.float32)
        attrs = {"force_fp32_output": True}
        check_op("matmul", {"X": x, "Y": y}, attrs, want, stored=stored, devices=device, tolerance=Tolerance())

    def test_ties_round_to_even(self, device):
        inputs = {"X": np.array([[1], [3], [5], [-1], [-3]], np.int8), "Y": np.ones((1, 1), np.int8)}
        check_op("matmul", inputs, {"Scale_out": 0.5}, np.array([[0], [2], [2], [0], [-2]], np.int8), devices=device)


def regrouped(array, shape, order):
    return array.reshape([size or array.shape[i] for i, size in enumerate(shape)]).transpose(order)


def as_strided_view(array):
    return np.ascontiguousarray(array.swapaxes(-1, -2)).swapaxes(-1, -2)


def check_fused(device, x, y, attrs, sums):
    """Both ops that take fused attributes must give these sums, scaled if they are integers."""
    factor = spreading_scale(sums) if x.dtype == np.int8 else 1
    want = requantized(sums, factor) if x.dtype == np.int8 else sums.astype(np.float32)
    for op_type in ("matmul", "fused_matmul"):
        check_op(op_type, {"X": x, "Y": y}, {**attrs, "Scale_out": factor}, want, devices=device)


@pytest.mark.parametrize("draw", [uniform, full_range], ids=["float32", "int8"])
@pytest.mark.parametrize(
    ("x_shape", "y_shape", "sides", "shape", "order", "out_shape"),
    [
        ((2, 12, 128, 64), (2, 12, 128, 64), "", [], [], (2, 12, 128, 128)),
        ((2, 128, 768), (2, 12, 128, 64), "X", [0, 0, 12, 64], HEADS, (2, 12, 128, 128)),
        ((2, 12, 128, 64), (2, 128, 768), "Y", [0, 0, 12, 64], HEADS, (2, 12, 128, 128)),
        ((2, 128, 768), (2, 128, 768), "XY", [0, 0, 12, 64], HEADS, (2, 12, 128, 128)),
        ((2, 5, 10), (10, 10), "X", [10, 10], [1, 0], (10, 10)),
        ((10, 10), (2, 5, 10), "Y", [10, 10], [1, 0], (10, 10)),
        ((2, 2, 5, 5), (2, 5, 10), "X", [2, 10, 5], [0, 2, 1], (2, 5, 5)),
        ((2, 5, 10), (2, 2, 5, 5), "Y", [2, 10, 5], [0, 2, 1], (2, 5, 5)),
    ],
    ids=str,
)
def test_fused_inputs(device, rng, draw, x_shape, y_shape, sides, shape, order, out_shape):
    fed = {"X": draw(rng, x_shape), "Y": draw(rng, y_shape)}
    seen = {side: regrouped(array, shape, order) if side in sides else array for side, array in fed.items()}
    x, y = (array if side in sides else as_strided_view(array) for side, array in fed.items())
    attrs = {"transpose_Y": True, "trans_y": True}
    for side in sides:
        attrs |= {f"fused_reshape_{side}": shape, f"fused_transpose_{side}": order}
    sums = exact_product(seen["X"], seen["Y"].swapaxes(-1, -2))
    assert sums.shape == out_shape
    check_fused(device, x, y, attrs, sums)


@pytest.mark.parametrize("draw", [uniform, full_range], ids=["float32", "int8"])
@pytest.mark.parametrize(
    ("x_shape", "y_shape", "order", "shape", "out_shape"),
    [
        ((1, 128, 128), (1, 128, 64), [], [], (1, 128, 64)),
        ((8, 12, 128, 128), (8, 12, 128, 64), HEADS, [0, 0, 768], (8, 128, 768)),
        ((11, 12, 14, 18), (11, 12, 18, 13), HEADS, [0, 0, 156], (11, 14, 156)),
    ],
    ids=str,
)
def test_fused_output(device, rng, draw, x_shape, y_shape, order, shape, out_shape):
    x, y = draw(rng, x_shape), draw(rng, y_shape)
    sums = exact_product(x, y).transpose(order or [0, 1, 2]).reshape(out_shape)
    check_fused(device, x, y, {"fused_transpose_Out": order, "fused_reshape_Out": shape}, sums)


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "a", "b", "out_shape"),
    [
        ((4, 5), (5, 4), 1, 1, (4, 4)),
        ((4, 5), (5, 4, 3, 2), 1, 1, (4, 4, 3, 2)),
        ((4, 20), (5, 4, 3, 2), 1, 2, (4, 3, 2)),
        ((4, 60), (5, 4, 3, 2), 1, 3, (4, 2)),
        ((2, 3, 4, 5), (60, 4), 1, 1, (2, 4)),
        ((2, 3, 4, 5), (20, 4), 2, 1, (2, 3, 4)),
        ((2, 3, 4, 5), (5, 4), 3, 1, (2, 3, 4, 4)),
        ((2, 3, 4, 5), (60, 3, 4, 5), 1, 1, (2, 3, 4, 5)),
        ((2, 3, 4, 5), (4, 5, 6, 2), 2, 2, (2, 3, 6, 2)),
        ((2, 3, 4, 5), (5, 1, 4, 2), 3, 2, (2, 3, 4, 4, 2)),
    ],
    ids=str,
)
def test_mul(device, rng, x_shape, y_shape, a, b, out_shape):
    x, y = (2 * uniform(rng, shape) - 1 for shape in (x_shape, y_shape))
    sums = exact_product(x.reshape(math.prod(x_shape[:a]), -1), y.reshape(math.prod(y_shape[:b]), -1))
    attrs = {"x_num_col_dims": a, "y_num_col_dims": b}
    want = sums.astype(np.float32).reshape(out_shape)
    check_op("mul", {"X": x, "Y": y}, attrs, want, stored=["Y"], devices=device, tolerance=Tolerance(atol=2e-5))


@pytest.mark.parametrize(
    ("shapes", "attrs"),
    [
        ({"Input": (100, 1), "X": (100, 10), "Y": (10, 20)}, {}),
        ({"Input": (20, 30), "X": (20, 6), "Y": (6, 30)}, {"Alpha": 0.1, "Beta": 1.0}),
        ({"Input": (1, 100), "X": (20, 10), "Y": (10, 100)}, {"Alpha": 0.5, "Beta": 2.0}),
    ],
    ids=["column", "full", "row"],
)
class TestAddmm:
    def test_output(self, device, rng, shapes, attrs):
        inputs = {slot: uniform(rng, shape, np.float64) for slot, shape in shapes.items()}
        alpha, beta = (float(np.float32(attrs.get(name, 1))) for name in ("Alpha", "Beta"))
        check_op("addmm", inputs, attrs, beta * inputs["Input"] + alpha * inputs["X"] @ inputs["Y"], devices=device)

    def test_gradients_on_every_device(self, rng, shapes, attrs):
        inputs = {slot: uniform(rng, shape, np.float64) for slot, shape in shapes.items()}
        check_gradients(*op_graph("addmm", inputs, attrs), limit=1e-7)


@pytest.mark.usefixtures("device")
def test_addmm_computes_at_once_on_arrays(rng):
    input, x, y = (uniform(rng, shape) for shape in [(20, 30), (20, 6), (6, 30)])
    out = ops.addmm(input, x, y)
    assert out.dtype == np.float32
    np.testing.assert_allclose(out, input + exact_product(x, y), rtol=1e-5, atol=1e-8)


def test_addmm_checks_types_before_shapes():
    with pytest.raises(TypeError, match="int64"):
        ops.addmm(*[np.array([[-1]], np.int64)] * 3)
    graph = sampan.Graph()
    with pytest.raises(TypeError, match="int32"):
        ops.addmm(*(graph.input(name, "int32", [-1, 4]) for name in "abc"))
    with pytest.raises(TypeError, match="int32"):
        ops.addmm(*(graph.input(name, "int32", [3, 4]) for name in "def"))
    with pytest.raises(ValueError, match="inner sizes differ"):
        ops.addmm(*(graph.input(name, "float32", [3, 4]) for name in "ghi"))
