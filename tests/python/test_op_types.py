"""Paddle's op types by their own names, against NumPy or Paddle's eager mode, and a census of all that we claim."""

import ast
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from PIL import Image

import sampan
from sampan.testing import Program, op_graph

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def eager(function, *arrays, **settings):
    return function(*map(paddle.to_tensor, arrays), **settings).numpy()


class Case(NamedTuple):
    inputs: dict
    want: np.ndarray
    attributes: dict = {}  # noqa: RUF012
    slot: str = "Out"


def of_x(x, want, **attributes):
    return Case({"X": x}, want, attributes)


def of_both(x, y, function, **attributes):
    return Case({"X": x, "Y": y}, function(x, y), attributes)


def resized(x, mode, *size):
    layout = {3: "NCW", 4: "NCHW", 5: "NCDHW"}[x.ndim]
    want = eager(F.interpolate, x, size=size, mode=mode, data_format=layout)
    sizes = dict(zip(("out_w", "out_h", "out_d"), size[::-1], strict=False))
    return of_x(x, want, align_corners=False, align_mode=0, **sizes)


def antialiased(method):
    plane = Image.fromarray(normal(17, 23))
    want = np.asarray(plane.resize((9, 5), getattr(Image.Resampling, method.upper())))
    return of_x(np.asarray(plane)[None, None], want[None, None], interp_method=method, out_h=5, out_w=9)


def convolved(function, x, weights, **groups):
    want = eager(function, x, weights, stride=2, padding=1, **groups)
    spatial = {"strides": [2] * (x.ndim - 2), "paddings": [1] * (x.ndim - 2)}
    return Case({"Input": x, "Filter": weights}, want, spatial | groups, "Output")


def with_bias(case, bias):
    want = case.want + bias.reshape(-1, *[1] * (case.want.ndim - 2))
    return case._replace(inputs=case.inputs | {"Bias": bias}, want=want)


def pooled(function, x, **attributes):
    twos = [2] * (x.ndim - 2)
    return of_x(x, eager(function, x, kernel_size=2), ksize=twos, strides=twos, **attributes)


def reduced(function, x):
    return of_x(x, function(x, axis=1), dim=[1])


X, Y, CUBE, IMAGES, VOLUMES = normal(3, 4), normal(3, 4), normal(2, 3, 4), normal(2, 4, 5, 6), normal(1, 2, 4, 5, 6)
SHARES = RNG.uniform(0.05, 0.95, (3, 4)).astype(np.float32)
ODD = np.float32([0, 1.5, np.nan, np.inf, -np.inf, -0.5])
WHOLE, SMALL, IDS = RNG.integers(-50, 50, (3, 4)), RNG.integers(1, 6, (3, 4)), RNG.integers(0, 3, (5, 1))
GAIN, SHIFT, SQUARE, COLUMN = normal(4), normal(4), normal(2, 4, 4), (slice(None), None, None)
STATISTICS = {"Scale": GAIN, "Bias": SHIFT, "Mean": Y[0], "Variance": SHARES[0]}
SQUARE += 3 * np.eye(4, dtype=np.float32)
BOXES = np.float32([[[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]]])
NMS = {"score_threshold": 0.1, "nms_top_k": -1, "keep_top_k": -1, "nms_threshold": 0.5, "background_label": -1}

# A name counts for each format that has it.
CASES = {
    **{
        name: of_x(SHARES, eager(getattr(paddle, name), SHARES))
        for name in ("acos", "asin", "asinh", "atan", "atanh", "cosh", "log2", "log10", "logit", "sinh", "stanh", "tan")
    },
    **{
        name: of_x(3 * X, eager(getattr(F, name), 3 * X))
        for name in ("celu", "log_softmax", "mish", "selu", "softshrink", "softsign", "thresholded_relu")
    },
    "brelu hardtanh": of_x(X, X.clip(-0.5, 1), t_min=-0.5, t_max=1.0),
    "hard_shrink hardshrink": of_x(X, X * (abs(X) > 0.7), threshold=0.7),
    "hard_sigmoid hardsigmoid": of_x(X, (0.3 * X + 0.4).clip(0, 1), slope=0.3, offset=0.4),
    "hard_swish hardswish": of_x(3 * X, eager(F.hardswish, 3 * X)),
    "logsigmoid": of_x(X, eager(F.log_sigmoid, X)),
    "tanh_shrink": of_x(X, X - np.tanh(X)),
    "isfinite_v2 isfinite": of_x(ODD, np.isfinite(ODD)),
    "isinf_v2": of_x(ODD, np.isinf(ODD)),
    "isnan_v2": of_x(ODD, np.isnan(ODD)),
    "dropout": of_x(X, X * 0.75, dropout_prob=0.25, is_test=True, dropout_implementation="downgrade_in_infer"),
    "share_data": of_x(X, X),
    "elementwise_div divide": of_both(X, Y, np.divide),
    "elementwise_floordiv floor_divide": of_both(WHOLE, SMALL, np.floor_divide),
    "elementwise_mod remainder": of_both(WHOLE, SMALL, np.mod),
    "trunc_divide": of_both(9 * X, Y, lambda x, y: np.trunc(x / y)),
    "elementwise_pow": of_both(SHARES, Y, np.power),
    "elementwise_max maximum": of_both(X, Y[0], np.maximum),
    "elementwise_min minimum": of_both(X, Y[0], np.minimum),
    "elementwise_fmax": of_both(ODD, ODD[::-1], np.fmax),
    "elementwise_fmin": of_both(ODD, ODD[::-1], np.fmin),
    "elementwise_heaviside": of_both(X.round(), Y, np.heaviside),
    "greater_than": of_both(WHOLE % 6, SMALL, np.greater),
    "bitwise_and": of_both(WHOLE, SMALL, np.bitwise_and),
    "bitwise_or": of_both(WHOLE, SMALL, np.bitwise_or),
    "bitwise_xor": of_both(WHOLE, SMALL, np.bitwise_xor),
    "bitwise_left_shift": of_both(WHOLE, SMALL, np.left_shift),
    "bitwise_right_shift": of_both(WHOLE, SMALL, np.right_shift),
    "add_n": of_x([X, Y, X], X + Y + X),
    "partial_sum": of_x([X, Y], (X + Y)[:, 1:3], start_index=1, length=2),
    "partial_concat": of_x([X, Y], np.hstack([X[:, 1:], Y[:, 1:]]), start_index=1, length=-1),
    "assign_value": Case({}, X[0], {"dtype": 5, "shape": [4], "fp32_values": X[0].tolist()}),
    "full_int_array": Case({}, np.array([3, -1]), {"dtype": 3, "value": [3, -1]}),
    "full_with_tensor": Case({"value": X[0, :1], "shape": np.array([2, 3])}, np.full((2, 3), X[0, 0]), {"dtype": 5}),
    "fill_any_like full_like fill": of_x(X, np.full_like(X, 2.5), value=2.5),
    "fill_zeros_like empty_like": of_x(X, np.zeros_like(X)),
    "fill_constant_batch_size_like full_batch_size_like": Case(
        {"Input": X}, np.full((2, 3), 1.5, np.float32), {"shape": [2, -1], "output_dim_idx": 1, "value": 1.5}
    ),
    "is_empty": of_x(X, np.array(False)),
    "shape64": Case({"Input": CUBE}, np.array(CUBE.shape)),
    "reduce_all all": reduced(np.all, X > -1),
    "reduce_any any": reduced(np.any, X > 1),
    "reduce_max reduce_amax": reduced(np.max, CUBE),
    "reduce_min reduce_amin": reduced(np.min, CUBE),
    "reduce_mean": reduced(np.mean, CUBE),
    "reduce_prod": reduced(np.prod, CUBE),
    "mean_all": of_x(X, X.mean()),
    "nansum": reduced(np.nansum, np.where(X > 0.5, np.float32("nan"), X)),
    "var": of_x(CUBE, CUBE.var((0, 2), ddof=1), axis=[0, 2], correction=1.0),
    "std": of_x(CUBE, CUBE.std(1, keepdims=True), axis=[1], correction=0.0, keepdim=True),
    "frobenius_norm": of_x(CUBE, np.linalg.norm(CUBE, axis=(1, 2)), dim=[1, 2]),
    "arg_min argmin": of_x(X, X.argmin(1), axis=1),
    "cumsum": of_x(CUBE, CUBE[:, ::-1].cumsum(1)[:, ::-1] - CUBE, axis=1, reverse=True, exclusive=True),
    "p_norm": of_x(X, np.linalg.norm(X, 3, 1), porder=3.0, axis=1),
    "norm": of_x(X, X / np.linalg.norm(X, axis=1, keepdims=True), axis=1),
    "dist": of_both(X, Y, lambda x, y: abs(x - y).sum(), p=1.0),
    "dot": of_both(X, Y, lambda x, y: (x * y).sum(1)),
    "mv": Case({"X": X, "Vec": GAIN}, X @ GAIN),
    "trace": Case({"Input": X}, np.trace(X, 1), {"offset": 1, "axis1": 0, "axis2": 1}),
    "diag_v2": of_x(GAIN, np.diag(GAIN, -1), offset=-1),
    "tril_triu tril": of_x(X, np.tril(X, 1), diagonal=1, lower=True),
    "triu": of_x(X, np.triu(X, -1), diagonal=-1),
    "inverse": Case({"Input": SQUARE}, np.linalg.inv(SQUARE), slot="Output"),
    "bilinear_tensor_product": Case({"X": X, "Y": Y, "Weight": SQUARE}, np.einsum("bi,kij,bj->bk", X, SQUARE, Y)),
    "legacy_matmul": of_both(X, Y, lambda x, y: 2 * x @ y.T, transpose_y=True, alpha=2.0),
    "matmul_with_flatten": of_both(CUBE, Y.reshape(12, 1), lambda x, y: x.reshape(2, 12) @ y),
    "linear_v2": Case(
        {"Input": CUBE, "Weight": X, "Bias": GAIN[:3]}, CUBE @ X.T + GAIN[:3], {"transpose_weight": True}
    ),
    "baddbmm": Case({"Input": Y, "X": CUBE, "Y": SQUARE}, 3 * Y + 2 * CUBE @ SQUARE, {"alpha": 2.0, "beta": 3.0}),
    "flatten_contiguous_range": of_x(IMAGES, IMAGES.reshape(2, 20, 6), start_axis=1, stop_axis=2),
    "flatten2 flatten": of_x(CUBE, CUBE.reshape(2, 12), axis=1, start_axis=1, stop_axis=2),
    "squeeze2 squeeze": of_x(X[None, :, None], X[None], axes=[2]),
    "unsqueeze2 unsqueeze": of_x(X, X[None, :, None], axes=[0, 2]),
    "view_shape": of_x(X, X.reshape(6, 2), dims=[-1, 2]),
    "expand_as_v2 expand_as": of_both(X[:1], CUBE, lambda x, y: np.broadcast_to(x, y.shape)),
    "broadcast_tensors": of_x([X[:1], Y[:, :1]], np.broadcast_arrays(X[:1], Y[:, :1])),
    "stack": Case({"X": [X, Y]}, np.stack([X, Y], 1), {"axis": 1}, "Y"),
    "unstack": Case({"X": CUBE}, list(CUBE.swapaxes(0, 1)), {"axis": 1, "num": 3}, "Y"),
    "split_with_num": of_x(X, np.split(X, 2, 1), axis=1, num=2),
    "reverse": of_x(CUBE, CUBE[::-1, :, ::-1], axis=[0, 2]),
    "crop_tensor": of_x(X, X[1:, 1:3], shape=[-1, 2], offsets=[1, 1]),
    "shuffle_channel": of_x(IMAGES, IMAGES[:, [0, 2, 1, 3]], group=2),
    "set_value_with_tensor": Case(
        {"Input": X, "ValueTensor": Y[:1]}, np.vstack([Y[:1], X[1:]]), {"axes": [0], "starts": [0], "ends": [1]}
    ),
    "index_sample": Case({"X": X, "Index": SMALL % 4}, np.take_along_axis(X, SMALL % 4, 1)),
    "put_along_axis": Case(
        {"Input": X, "Index": np.full((3, 1), 3), "Value": Y[:, :1]},
        np.hstack([X[:, :3], Y[:, :1]]),
        {"Axis": 1, "Reduce": "assign"},
        "Result",
    ),
    "repeat_interleave_with_tensor_index": Case(
        {"X": X, "Repeats": np.array([2, 0, 1])}, X.repeat([2, 0, 1], 0), {"axis": 0}
    ),
    "lookup_table": Case({"Ids": IDS, "W": X}, X[IDS[:, 0]]),
    "embedding": Case({"Ids": IDS, "W": X}, X[IDS]),
    "where_index": Case({"Condition": X > 0}, np.argwhere(X > 0)),
    "top_k": of_x(X, -np.sort(-X)[:, :2], k=2),
    "argsort": of_x(X, np.sort(X, 0), axis=0),
    "affine_channel": Case({"X": IMAGES, "Scale": GAIN, "Bias": SHIFT}, IMAGES * GAIN[COLUMN] + SHIFT[COLUMN]),
    "sync_batch_norm": Case(
        {"X": IMAGES} | STATISTICS, eager(F.batch_norm, IMAGES, Y[0], SHARES[0], GAIN, SHIFT), {"is_test": True}, "Y"
    ),
    "rms_norm": Case(
        {"X": X, "Scale": GAIN},
        X / np.sqrt((X * X).mean(1, keepdims=True) + 0.5) * GAIN,
        {"normalized_shape": [4], "epsilon": 0.5},
    ),
    "softmax_with_cross_entropy cross_entropy_with_softmax": Case(
        {"Logits": X, "Label": IDS[:3]}, eager(F.softmax, X), slot="Softmax"
    ),
    "conv3d": convolved(F.conv3d, VOLUMES, normal(3, 2, 3, 2, 3)),
    "conv3d_transpose": convolved(F.conv3d_transpose, VOLUMES, normal(2, 3, 3, 2, 3)),
    "depthwise_conv2d": convolved(F.conv2d, IMAGES, normal(4, 1, 3, 3), groups=4),
    "depthwise_conv2d_bias": with_bias(convolved(F.conv2d, IMAGES, normal(4, 1, 3, 3), groups=4), GAIN),
    "depthwise_conv3d_bias": with_bias(convolved(F.conv3d, VOLUMES, normal(2, 1, 3, 3, 3), groups=2), GAIN[:2]),
    "depthwise_conv2d_transpose": convolved(F.conv2d_transpose, IMAGES, normal(4, 1, 3, 3), groups=4),
    "pool3d": pooled(F.avg_pool3d, VOLUMES, pooling_type="avg"),
    "max_pool2d_with_index": pooled(F.max_pool2d, IMAGES),
    "max_pool3d_with_index": pooled(F.max_pool3d, VOLUMES),
    "nearest_interp": resized(IMAGES, "nearest", 7, 4),
    "linear_interp linear_interp_v2": resized(CUBE, "linear", 7),
    "bilinear_interp": resized(IMAGES, "bilinear", 7, 4),
    "bicubic_interp bicubic_interp_v2": resized(IMAGES, "bicubic", 7, 4),
    "trilinear_interp trilinear_interp_v2": resized(VOLUMES, "trilinear", 3, 7, 4),
    "interp_antialias": antialiased("bilinear"),
    "interp_antialias ": antialiased("bicubic"),
    "multiclass_nms2": Case(
        {"BBoxes": BOXES, "Scores": np.float32([[[0.9, 0.8, 0.7]]])},
        np.float32([[0, 0.9, 0, 0, 1, 1], [0, 0.7, 2, 2, 3, 3]]),
        NMS,
    ),
    "fake_quantize_moving_average_abs_max": Case(
        {"X": X, "InScale": np.float32([2])}, (X.clip(-2, 2) * np.float32(127 / 2)).round(), {"is_test": True}
    ),
    "frame": of_x(X, np.stack([X[:, :2], X[:, 1:3], X[:, 2:]], -1), frame_length=2, hop_length=1),
}
CLAIMED = sampan.supported_ops()
ROWS = [
    pytest.param(form, name, case, id=f"{form} {name}")
    for names, case in CASES.items()
    for name in names.split()
    for form in ("legacy", "pir")
    if name in CLAIMED[form]
]


def run_legacy(name, case, count, device):
    program, feeds, slots = Program(), [], {}
    for slot, given in case.inputs.items():
        arrays = given if isinstance(given, list) else [given]
        slots[slot] = [program.input(f"{slot}{i}", x.shape, x.dtype) for i, x in enumerate(arrays)]
        feeds += arrays
    outputs = [f"out{i}" for i in range(count)]
    program.add(name, slots, {case.slot: outputs}, **case.attributes)
    program.output(*outputs)
    return sampan.load_memory(*program.serialize(), device=device).run(feeds)


def run_pir(name, case, count, device):
    graph, feeds = op_graph(f"pd_op.{name}", case.inputs, case.attributes)
    return graph.compile(device=device).run(feeds)[:count]


@pytest.mark.parametrize(("form", "name", "case"), ROWS)
def test_op(form, name, case):
    wanted = case.want if isinstance(case.want, list | tuple) else [np.asarray(case.want)]
    for device in ("reference", "cpu"):
        outputs = {"legacy": run_legacy, "pir": run_pir}[form](name, case, len(wanted), device)
        for got, want in zip(outputs, wanted, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


def test_a_short_time_fourier_transform():
    signal, window = normal(2, 30), normal(8)
    program = Program()
    slots = {"X": program.input("x", [None, None]), "Window": program.weight("window", window)}
    program.output(program.add("as_real", {"X": program.add("stft", slots, n_fft=8, hop_length=3, onesided=True)}))
    want = paddle.as_real(paddle.signal.stft(paddle.to_tensor(signal), 8, 3, 8, paddle.to_tensor(window), False))
    np.testing.assert_allclose(sampan.load_memory(*program.serialize()).run([signal])[0], want.numpy(), atol=1e-5)


def test_each_name_above_is_an_op_type():
    assert {name for names in CASES for name in names.split()} - {*CLAIMED["legacy"], *CLAIMED["pir"]} == set()


def names_in_tests():
    """The words of all strings, and what is looked up in Paddle's modules. Comments and variables do not count."""
    names = set()
    for file in Path(__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                names.update(word.removesuffix("_") for word in re.findall(r"\w+", node.value))
            elif isinstance(node, ast.Attribute) and re.match(r"(paddle|F|kernels)\.", ast.unparse(node)):
                names.add(node.attr)
    return names


def test_the_tests_name_every_op_type():
    """ONNX's own domain is held to its node tests."""
    others = {name.rpartition(".")[2] for name in CLAIMED["onnx"] if "." in name}
    assert {*CLAIMED["legacy"], *CLAIMED["pir"], *others} - names_in_tests() == set()
