"""Legacy spellings of indexing, padding and sorting ops, and what they refuse."""

import numpy as np
import pytest

import sampan
from sampan.testing import Program

X = np.arange(12, dtype=np.float32).reshape(3, 4)
IMAGE = X[None, None]
SLOTS = {
    "top_k_v2": "Indices",
    "quantize_linear": "Y",
    "dequantize_linear": "Y",
    "take_along_axis": "Result",
    "conv2d_transpose": "Output",
    "unfold": "Y",
}


@pytest.fixture(params=["reference", "cpu"])
def run(request):
    def run(op_type, inputs, version=None, **attributes):
        arrays = {name: np.asarray(values) for name, values in inputs.items()}
        program = Program(version)
        for name, array in arrays.items():
            program.input(name, [None] * array.ndim if array.dtype.kind == "f" else array.shape, array.dtype)
        program.output(program.add(op_type, {name: name for name in arrays}, SLOTS.get(op_type, "Out"), **attributes))
        return sampan.load_memory(*program.serialize(), device=request.param).run(arrays)[0]

    return run


@pytest.mark.parametrize(("mode", "numpy_mode"), [("reflect", "reflect"), ("edge", "edge"), ("circular", "wrap")])
@pytest.mark.parametrize("width", [0, 2, 7, 150])
def test_borders(run, mode, numpy_mode, width):
    want = np.pad(IMAGE, [(0, 0), (0, 0), (width, 1), (2, width)], numpy_mode)
    np.testing.assert_array_equal(run("pad2d", {"X": IMAGE, "Paddings": [width, 1, 2, width]}, mode=mode), want)


def test_negative_padding_cuts(run):
    assert run("pad", {"X": X}, paddings=[-2, 1, 1, -2], pad_value=-1.0).tolist() == [[-1, 8, 9], [-1, -1, -1]]


def test_padding_an_empty_tensor(run):
    assert run("pad", {"X": X[:0, :1]}, paddings=[1, 0, 0, 1], pad_value=3.0).tolist() == [[3, 3]]


def test_halves_round_as_the_writer_did(run):
    halves = {"X": np.array([-0.5, 0.5, 1.5, 2.5], np.float32)}
    assert run("round", halves, (2, 6, 2)).tolist() == [-1, 1, 2, 3]
    assert run("round", halves, (3, 2, 2)).tolist() == [0, 0, 2, 2]


def test_the_first_unique_keeps_the_order(run):
    assert run("unique", {"X": [5, 2, 5, 1, 2]}, dtype=2).tolist() == [5, 2, 1]


@pytest.mark.parametrize("length", [5, 64, 1000])
@pytest.mark.parametrize("k", [1, 5])
def test_ranking_breaks_ties_by_position(run, rng, length, k):
    x = rng.integers(-40, 40, (length, 3)).astype(np.float32)
    x[length // 2, 0] = x[-1, 0] = np.nan
    x[:, 1] = np.sort(x[:, 1])
    keys = np.nan_to_num(x, nan=99)
    for largest, sign in ((True, -1), (False, 1)):
        got = run("top_k_v2", {"X": x}, axis=0, k=k, largest=largest)
        assert np.array_equal(got, np.argsort(sign * keys, 0, stable=True)[:k])
    assert np.array_equal(run("arg_max", {"X": x}, axis=0), np.argmax(x, 0))
    assert np.array_equal(run("arg_min", {"X": x}, axis=0), np.argmin(x, 0))


def test_logarithms(run):
    special = [0, -0.0, -1, 1, np.inf, -np.inf, np.nan]
    x = np.concatenate([np.geomspace(2e-38, 3e38, 999), np.linspace(0.5, 2, 999), special]).astype(np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(run("log", {"X": x}), np.log(x.astype(np.float64)), rtol=4e-7)


def test_tolerances_as_text(run):
    pair = {"Input": X[0], "Other": X[0] * 1.1}
    assert run("isclose", pair, rtol="1e-05", atol="0.25").tolist() == [True, True, True, False]


def test_quantization(run):
    inputs = {"X": np.array([[-9, 0.5, 2.5, 9]], np.float32), "Scale": np.array([7], np.float32)}
    assert run("quantize_linear", inputs, bit_length=4).tolist() == [[-8, 0, 2, 7]]
    assert run("quantize_linear", inputs, bit_length=4, round_type=1).tolist() == [[-7, 1, 3, 7]]
    assert run("dequantize_linear", inputs, bit_length=2, quant_axis=-1).tolist() == [[-63, 3.5, 17.5, 63]]


def test_local_response_norm(run):
    x = X[None, :, :, None] / 4
    squares = np.pad(x * x, [(0, 0), (1, 1), (0, 0), (0, 0)])
    want = x * (2 + 0.5 * (squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:])) ** -0.75
    np.testing.assert_allclose(run("lrn", {"X": x}, n=3, k=2.0, alpha=0.5, beta=0.75), want, rtol=1e-5)


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
def test_an_axis_from_an_input(run, axis):
    assert np.array_equal(run("arg_max", {"X": -X, "axis": [axis]}), np.argmax(-X, axis))
    assert np.array_equal(run("unsqueeze2", {"X": X, "AxesTensor": [axis]}), np.expand_dims(X, axis))


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("gather_nd", {"X": X, "Index": [[1, 4]]}, {}, "index 4 is out of range"),
        ("index_select", {"X": X, "Index": [-4]}, {}, "index -4 is out of range"),
        ("take_along_axis", {"Input": X, "Index": [[3]]}, {"Axis": 0}, "index 3 is out of range"),
        ("take_along_axis", {"Input": X, "Index": [[0] * 5]}, {"Axis": 0}, "reach beyond"),
        ("scatter", {"X": X, "Ids": [3], "Updates": X[:1]}, {}, "index 3 is out of range"),
        ("scatter_nd_add", {"X": X, "Index": [[0]], "Updates": X[:2]}, {}, "need updates of shape"),
        ("one_hot_v2", {"X": [-1]}, {"depth": 3}, "index -1 is out of range"),
        ("top_k_v2", {"X": X, "K": [5]}, {}, "cannot take k=5"),
        ("range", {"Start": [0], "End": [3], "Step": [0]}, {}, "step must not be 0"),
        ("repeat_interleave", {"X": X, "RepeatsTensor": [1, -1, 2]}, {"dim": 0}, "must not be negative"),
        ("tile", {"X": X, "RepeatTimes": [1, -2]}, {}, "negative size"),
        ("pad", {"X": X}, {"paddings": [-2, -2, 0, 0]}, "cuts off more"),
        ("pixel_shuffle", {"X": IMAGE}, {"upscale_factor": 2}, "cannot reshape"),
        ("unfold", {"X": IMAGE}, {"kernel_sizes": [9, 1]}, "smaller than the kernel"),
        ("arg_max", {"X": X, "axis": [2]}, {}, "the axis must be one of"),
        ("pool2d", {"X": IMAGE}, {"ksize": [5, 1], "strides": [2, 1]}, "too short"),
        ("conv2d_transpose", {"Input": IMAGE, "Filter": IMAGE}, {"output_size": [4, 7]}, "output_size is below"),
        (
            "set_value",
            {"Input": X, "ValueTensor": X},
            {"axes": [0], "starts": [1], "ends": [3]},
            "does not fill a slice",
        ),
    ],
)
def test_bad_inputs_are_refused(run, op_type, inputs, attributes, message):
    with pytest.raises(sampan.InputError, match=message) as caught:
        run(op_type, inputs, **attributes)
    assert op_type in str(caught.value)


def test_a_huge_kernel_of_unfold_is_refused(run):
    with pytest.raises(sampan.UnsupportedError, match="at most 4096"):
        run("unfold", {"X": IMAGE}, kernel_sizes=[4097, 1], paddings=[4096, 0, 0, 0])


@pytest.mark.parametrize("equation", ["ij,jk", "ijk", "ij->k", "ij->ii", "i1", "i..j", "...i..."])
def test_bad_equations_are_refused(run, equation):
    with pytest.raises(sampan.ModelError, match="einsum"):
        run("einsum", {"Operands": X}, equation=equation)


def test_an_unknown_mode_is_refused(run):
    with pytest.raises(sampan.UnsupportedError, match='mode="mirror"'):
        run("pad2d", {"X": IMAGE}, paddings=[1, 1, 1, 1], mode="mirror")
