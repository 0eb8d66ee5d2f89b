"""Where Paddle's ops differ from the plain primitives, against NumPy or values worked out by hand."""

import numpy as np
import pytest

import sampan
from sampan.testing import Program

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def load(op_type, inputs, slot="Out", count=1, *, dynamic=False, version=None, **attributes):
    program = Program(version)
    for name, array in inputs.items():
        is_free = dynamic and array.dtype.kind == "f"
        program.input(name, [None] * array.ndim if is_free else array.shape, array.dtype)
    names = [f"out{i}" for i in range(count)]
    program.add(op_type, {name: name for name in inputs}, {slot: names}, **attributes)
    program.output(*names)
    return sampan.load_memory(*program.serialize())


def run(op_type, inputs, slot="Out", **options):
    return load(op_type, inputs, slot, **options).run(inputs)[0]


def assert_close(got, want):
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def test_matmul_flags_turn_vectors():
    x, y = normal(5), normal(6)
    assert_close(run("matmul", {"X": x, "Y": y}, transpose_X=True, transpose_Y=True), np.outer(x, y))
    assert_close(run("matmul_v2", {"X": x, "Y": x}, trans_x=True, trans_y=True), x @ x)
    assert_close(run("fused_matmul", {"X": x, "Y": x}, matmul_alpha=2.0, alpha=9.0), [2 * x @ x])


@pytest.mark.parametrize(("x_batch", "y_batch"), [((), ()), ((2,), ()), ((), (2,)), ((2,), (2,))])
@pytest.mark.parametrize(("y_rows", "y_axis"), [(6, -2), (2, -1)])
def test_matmul_heads(x_batch, y_batch, y_rows, y_axis):
    x, y = normal(*x_batch, 4, 6), normal(*y_batch, y_rows, 9)
    heads = [a @ b for a, b in zip(np.split(x, 3, -1), np.split(y, 3, y_axis), strict=True)]
    assert_close(run("matmul", {"X": x, "Y": y}, head_number=3), np.concatenate(heads, -1))


def test_fused_matmul_ending():
    inputs = {"X": normal(3, 4), "Y": normal(4, 5), "ResidualData": normal(3, 5)}
    want = 3 * np.maximum(2 * inputs["X"] @ inputs["Y"] + inputs["ResidualData"], 0)
    assert_close(run("fused_matmul", inputs, matmul_alpha=2.0, fuse_activation="relu", fused_output_scale=3.0), want)


@pytest.mark.parametrize("dynamic", [False, True])
def test_mul_and_fc(dynamic):
    x, y, bias = normal(2, 3, 4, 5), normal(4, 5, 6, 2), normal(1, 12)
    want = np.tensordot(x, y, 2)
    assert_close(run("mul", {"X": x, "Y": y}, x_num_col_dims=2, y_num_col_dims=2, dynamic=dynamic), want)
    inputs = {"Input": x, "W": y.reshape(20, 12), "Bias": bias}
    got = run("fc", inputs, in_num_col_dims=2, activation_type="relu", dynamic=dynamic)
    assert_close(got, np.maximum(want.reshape(2, 3, 12) + bias, 0))


@pytest.mark.parametrize("dynamic", [False, True])
def test_addmm_with_beta_0_does_not_read_its_input(dynamic):
    x, y = normal(3, 4), normal(4, 5)
    inputs = {"Input": np.full((3, 1), np.nan, np.float32), "X": x, "Y": y}
    assert_close(run("addmm", inputs, Alpha=2.0, Beta=0.0, dynamic=dynamic), 2 * x @ y)


@pytest.mark.parametrize(
    ("op_type", "shapes", "attributes"),
    [
        ("matmul", {"X": (1, 2, 3), "Y": (4, 3, 2)}, {}),
        ("bmm", {"X": (4, 2, 3), "Y": (1, 3, 2)}, {}),
        ("mul", {"X": (2, 3, 4), "Y": (4, 5)}, {}),
        ("fc", {"Input": (2, 3), "W": (3, 4), "Bias": (1,)}, {}),
        ("addmm", {"Input": (5, 2), "X": (1, 3), "Y": (3, 2)}, {}),
        ("addmm", {"Input": (5, 2), "X": (1, 3), "Y": (3, 2)}, {"Beta": 0.0}),
        ("addmm", {"Input": (5, 2), "X": (4, 3), "Y": (3, 2)}, {"Beta": 0.0}),
        ("scale", {"X": (2,), "ScaleTensor": (2,)}, {}),
        ("split", {"X": (7, 2)}, {"num": 2, "count": 2}),
        ("split", {"X": (7, 2)}, {"sections": [2, 3], "count": 2}),
        ("split", {"X": (7, 2)}, {"sections": [9, -1], "count": 2}),
    ],
)
def test_bad_shapes_are_refused_whenever_they_become_known(op_type, shapes, attributes):
    inputs = {name: normal(*shape) for name, shape in shapes.items()}
    with pytest.raises(sampan.ModelError, match=f'{op_type} "out0": '):
        load(op_type, inputs, **attributes)
    model = load(op_type, inputs, dynamic=True, **attributes)
    with pytest.raises(sampan.InputError, match=f'{op_type} "out0": '):
        model.run(inputs)


def test_scale_converts_its_numbers_first():
    x = np.array([100, -3], np.int8)
    assert run("scale", {"X": x}, scale=2.7, bias=1.9).tolist() == [-55, -5]
    assert run("scale", {"X": x}, scale=2.7, bias=1.9, bias_after_scale=False).tolist() == [-54, -4]


def test_elementwise_axis():
    x, y = normal(2, 3, 3), normal(3)
    assert_close(run("elementwise_sub", {"X": x, "Y": y}, axis=1), x - y[:, None])
    assert_close(run("elementwise_sub", {"X": y, "Y": x}, axis=1), y[:, None] - x)


def test_an_end_of_minus_1_depends_on_the_writer():
    x = normal(4)
    backwards = {"axes": [0], "starts": [-1], "ends": [-1], "strides": [-1]}
    assert_close(run("strided_slice", {"Input": x}, version=(2, 6, 2), **backwards), x[::-1])
    assert run("strided_slice", {"Input": x}, version=(3, 2, 2), **backwards).size == 0


@pytest.mark.parametrize("index", [-2, -1, 0, 1])
def test_indexing_by_a_tensor(index):
    inputs = {"Input": normal(3, 2), "StartsTensor": np.array([index]), "EndsTensor": np.array([index + 1])}
    assert_close(run("slice", inputs, axes=[0], decrease_axis=[0]), inputs["Input"][index])


@pytest.mark.parametrize("keep", [False, True])
def test_axes_from_an_input(keep):
    x = normal(2, 3, 4)
    model = load("reduce_sum", {"X": x, "dim": np.array([0, 0])}, keep_dim=keep)
    for axes in ((0, 1), (-1, 0)):
        assert_close(model.run([x, np.array(axes)])[0], x.sum(axes, keepdims=keep))
    with pytest.raises(sampan.InputError, match="one axis twice"):
        model.run([x, np.array([2, -1])])


def test_average_pooling_counts_as_paddle_does():
    def pool(width, **attributes):
        return run("pool2d", {"X": np.ones((1, 1, 1, width), np.float32)}, pooling_type="avg", **attributes).ravel()

    assert_close(pool(2, ksize=[1, 2], paddings=[0, 1], exclusive=False), [0.5, 1, 0.5])
    assert_close(pool(2, ksize=[1, 2], paddings=[0, 0, 0, 1], exclusive=False), [1, 1])
    assert_close(pool(1, ksize=[1, 1], paddings=[0, 1]), [0, 1, 0])
    assert_close(pool(2, ksize=[1, 3], strides=[1, 3]), [1])


@pytest.mark.parametrize("setting", [{"padding_algorithm": "SAME"}, {"output_size": [12, 9]}])
def test_transposed_convolution_of_unknown_sizes(setting):
    inputs = {"Input": normal(1, 2, 5, 4), "Filter": normal(2, 3, 3, 3)}
    fixed, free = (run("conv2d_transpose", inputs, "Output", strides=[2, 2], dynamic=d, **setting) for d in (0, 1))
    assert fixed.shape[2:] == tuple(setting.get("output_size", (9, 8)))
    assert_close(free, fixed)


def test_lookups_check_their_indices():
    table = normal(4, 2)
    got = run("lookup_table_v2", {"Ids": np.array([[3, 1]]), "W": table}, padding_idx=1)
    assert_close(got, [[table[3], [0, 0]]])
    for index in (-1, 4):
        with pytest.raises(sampan.InputError, match=f"index {index} is out of range"):
            run("lookup_table_v2", {"Ids": np.array([index]), "W": table})
