"""Paddle's own functions, exported by Paddle, against what they give in Paddle's eager mode."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

import sampan

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def below(limit, *shape):
    return RNG.integers(0, limit, shape)


def assigned(x, index, value):
    if paddle.in_dynamic_mode():
        x = x.clone()
        x[index] = value
        return x
    return paddle.static.setitem(x, index, value)


def put(how, include_self):
    return (
        lambda x, i, v: paddle.put_along_axis(x, i, v, 1, how, include_self, broadcast=False),
        *(normal(3, 4), below(4, 3, 3), normal(3, 3)),
    )


def with_lists(x, y):
    items = paddle.tensor.create_array("float32")
    for i, item in enumerate((x, y, x + y)):
        paddle.tensor.array_write(item, paddle.full([1], i, "int64"), items)
    second = paddle.tensor.array_read(items, paddle.full([1], 1, "int64"))
    length = paddle.to_tensor(3) if paddle.in_dynamic_mode() else paddle.tensor.array_length(items).reshape([])
    return second, items[2], paddle.concat(items[1:], 0), length, items.pop(0)


def spectra(x):
    z = paddle.fft.fft2(paddle.complex(x, -x * x), norm="ortho")
    w = paddle.as_complex(paddle.stack([x, x + 1], -1))
    product = paddle.conj(z * w - w).transpose([1, 0])
    return paddle.real(z + w), paddle.imag(product), paddle.angle(w), paddle.as_real(paddle.fft.ifft(w))


MATRIX, IMAGES, BITS = normal(4, 6), normal(2, 8, 6, 4), below(100, 3, 4) - 50
SHARES = RNG.uniform(0.05, 0.95, (3, 4)).astype(np.float32)
ODD = np.array([0, -0.0, 1.5, np.nan, np.inf, -np.inf, 2.5, -0.5], np.float32)
UNARY = "acos asin asinh atan atanh cosh expm1 log1p log2 log10 logit sinh stanh tan"
ACTIVATIONS = "celu elu hardshrink log_sigmoid log_softmax mish selu softplus softshrink softsign tanhshrink"
EQUATIONS = {
    "bij,bjk->bik": [(2, 3, 4), (2, 4, 5)],
    "...ij,jk": [(2, 2, 3, 4), (4, 5)],
    "ij,jk,kl->li": [(3, 4), (4, 5), (5, 2)],
    "i,j": [(3,), (4,)],
    "iji->ij": [(3, 2, 3)],
    "ab,cb->": [(3, 4), (2, 4)],
    "bhwc,hkc->bhwk": [(2, 3, 4, 5), (3, 2, 5)],
}

CASES = {
    **{name: (getattr(paddle, name), SHARES) for name in UNARY.split()},
    **{name: (getattr(F, name), 3 * MATRIX) for name in ACTIVATIONS.split()},
    **{name: (getattr(paddle, name), ODD) for name in ("isnan", "isinf", "isfinite", "round", "trunc")},
    **{name: (getattr(paddle, name), ODD, ODD[::-1].copy()) for name in ("fmax", "fmin", "isclose", "allclose")},
    **{f"bitwise_{name}": (getattr(paddle, f"bitwise_{name}"), BITS, below(9, 4)) for name in ("and", "or", "xor")},
    **{f"{side}_shift": (getattr(paddle, f"bitwise_{side}_shift"), BITS, below(9, 3, 4)) for side in ("left", "right")},
    **{
        f"einsum {equation}": (lambda *xs, e=equation: paddle.einsum(e, *xs), *(normal(*s) for s in shapes))
        for equation, shapes in EQUATIONS.items()
    },
    **{
        f"put {how} {own}": put(how, own)
        for how in ("assign", "add", "mul", "mean", "amax", "amin")
        for own in (True, False)
    },
    **{
        f"pad {mode}": (lambda x, m=mode: F.pad(x, [1, 3, 2, 0], m, 1.5 * (m == "constant")), IMAGES)
        for mode in ("constant", "reflect", "replicate", "circular")
    },
    **{f"norm {p}": (lambda x, p=p: paddle.linalg.vector_norm(x, p, 1), MATRIX) for p in (0, 1, 2, 3, np.inf)},
    "acosh": (paddle.acosh, SHARES + 1),
    "round decimals": (lambda x: paddle.round(x, 1), MATRIX),
    "softplus threshold": (lambda x: F.softplus(x, 2, 1), MATRIX),
    "rrelu": (lambda x: F.rrelu(x, training=False), MATRIX),
    "bitwise_not": (lambda x, y: (~x, ~y), BITS, BITS > 0),
    "atan2": (paddle.atan2, MATRIX, normal(4, 6)),
    "heaviside": (paddle.heaviside, ODD[:3], normal(3)),
    "lerp": (paddle.lerp, MATRIX, normal(6), normal(4, 1)),
    "equal_all": (lambda x, y: (paddle.equal_all(x, x), paddle.equal_all(x, y)), MATRIX, MATRIX[:2]),
    "masked_fill": (lambda x, mask: paddle.masked_fill(x, mask, 2.0), MATRIX, normal(6) > 0),
    "arange": (lambda a, b: paddle.arange(a, b, -2), np.array(9), np.array(-2)),
    "arange of reals": (lambda end: paddle.arange(0.0, end, 0.25, "float32"), np.array(1.1, np.float32)),
    "linspace": (lambda n: (paddle.linspace(-1, 3, n), paddle.linspace(2, 3, 1)), np.array([7], np.int32)),
    "logspace": (lambda n: paddle.logspace(0, 2, n, 3), np.array([4], np.int32)),
    "eye": (lambda n: paddle.eye(n, 4), np.array(3)),
    "one_hot": (lambda x: F.one_hot(x, 5), below(5, 2, 3)),
    "sequence_mask": (F.sequence_mask, below(5, 4)),
    "numel": (lambda x: (paddle.numel(x), paddle.is_empty(x)), IMAGES),
    "set a number": (lambda x: assigned(x, np.s_[1:, ::2], 3), MATRIX),
    "set a column": (lambda x, v: assigned(x, np.s_[:, -1], v), MATRIX, normal(4)),
    "set backwards": (lambda x, v: assigned(x, np.s_[::-1, None, 1:3], v), MATRIX, normal(4, 1, 2)),
    "set by indices": (lambda x, i: assigned(x, i, 7.0), MATRIX, below(4, 2)),
    "set by mask": (lambda x: assigned(x, x > 0, 7.0), MATRIX),
    "get by indices": (lambda x, i, j: (x[i, j], x[:, j], x[x > 0]), MATRIX, below(4, 3), below(6, 3)),
    "index_put": (lambda x, i, v: paddle.index_put(x, (i,), v, True), MATRIX, np.array([1, 1, -1]), normal(6)),
    "index_add": (lambda x, i, v: paddle.index_add(x, i, 1, v), MATRIX, np.array([1, 1, 5]), normal(4, 3)),
    "scatter": (lambda x, i, v: paddle.scatter(x, i, v, False), MATRIX, np.array([2, 0, 2]), normal(3, 6)),
    "take_along_axis": (lambda x, i: paddle.take_along_axis(x, i, 0, False), MATRIX, below(4, 2, 3)),
    "masked_select": (paddle.masked_select, MATRIX, normal(6) > 0),
    "nonzero": (lambda x: (paddle.nonzero(x > 0), paddle.nonzero(x > 9)), MATRIX),
    "repeat_interleave": (lambda x, n: paddle.repeat_interleave(x, n, 0), MATRIX, np.array([2, 0, 1, 3])),
    "bincount": (lambda x, w: (paddle.bincount(x, minlength=7), paddle.bincount(x, w)), below(4, 9), normal(9)),
    "crop": (lambda x: paddle.crop(x, [2, -1], [1, 2]), MATRIX),
    "topk": (lambda x, k: paddle.topk(x, k, 0, False), MATRIX, np.array(3)),
    "sort with NaN": (lambda x: (paddle.sort(x), paddle.argsort(x, descending=True, stable=True)), ODD[2:]),
    "kthvalue": (lambda x: paddle.kthvalue(x, 2, 0), MATRIX),
    "median": (lambda x: (paddle.median(x), *paddle.median(x, 1, True, "min")), MATRIX),
    "unique": (lambda x: paddle.unique(x, True, True, True), below(4, 3, 3)),
    "unique rows": (lambda x: paddle.unique(x, False, True, True, axis=0), below(2, 7, 2)),
    "unique_consecutive": (lambda x: paddle.unique_consecutive(x, True, True), below(2, 9)),
    "searchsorted": (lambda x, v: paddle.searchsorted(x, v, right=True), np.sort(BITS), BITS[:, :2] + [0, 1]),
    "bucketize": (paddle.bucketize, MATRIX, np.sort(normal(5))),
    "logsumexp": (lambda x: paddle.logsumexp(100 * x, [1, 3]), IMAGES),
    "amax": (lambda x: (paddle.amax(x, 1), paddle.amin(x), paddle.linalg.norm(x, "fro", [1, 2])), IMAGES),
    "diagonal": (lambda x: (paddle.diagonal(x, 1, 3, 1), paddle.trace(x, -1, 1, 2)), IMAGES),
    "diag": (lambda x, v: (paddle.diag(x, 4), paddle.diag(v, -1, 9), paddle.diag(v, 2)), MATRIX, normal(3)),
    "diag_embed": (lambda x: paddle.diag_embed(x, 1, 2, 0), MATRIX),
    "triangles": (lambda x: (paddle.tril(x, -1), paddle.triu(x, 2)), IMAGES),
    "tile": (lambda x, n: paddle.tile(x, n), MATRIX, np.array([2, 1, 3])),
    "flip": (lambda x: paddle.flip(x, [0, -1]), IMAGES),
    "roll": (lambda x: (paddle.roll(x, [1, -9], [0, 1]), paddle.roll(x, 5)), MATRIX),
    "meshgrid": (paddle.meshgrid, normal(3), normal(1), normal(2)),
    "unfold": (lambda x: F.unfold(x, [2, 3], [2, 1], [1, 2, 0, 1], [2, 1]), IMAGES),
    "group_norm": (lambda x, g, b: F.group_norm(x, 2, 1e-5, g, b, "NHWC"), IMAGES, normal(4), normal(4)),
    "instance_norm": (F.instance_norm, IMAGES),
    "cross_entropy": (lambda x, y: F.cross_entropy(x, y, ignore_index=2), MATRIX, np.array([1, 2, 5, 0])),
    "max_pool positions": (lambda x: F.max_pool2d(x, 3, 2, 1, return_mask=True), IMAGES),
    "adaptive positions": (lambda x: F.adaptive_max_pool2d(x, [4, 3], True), IMAGES),
    "pool of a short input": (lambda x: F.avg_pool2d(x, [2, 5], [2, 3]), IMAGES),
    "bicubic": (lambda x: F.interpolate(x, [9, 3], mode="bicubic"), IMAGES),
    "bicubic to one row": (lambda x: F.interpolate(x, [1, 7], mode="bicubic"), IMAGES),
    "argmax along an input": (paddle.argmax, IMAGES, np.array([-2])),
    "concat along an input": (lambda x, axis: paddle.concat([x, -x], axis), IMAGES, np.array([1])),
    "gather along an input": (paddle.gather, IMAGES, below(2, 3), np.array([3])),
}
# These need some of their sizes at export.
FIXED_SIZE_CASES = {
    "multiplex": (lambda x, y, i: paddle.multiplex([x, y], i), MATRIX, -MATRIX, below(2, 4, 1).astype(np.int32)),
    "prelu": (F.prelu, IMAGES, normal(8)),
    "prelu NHWC": (lambda x, slope: F.prelu(x, slope, "NHWC"), IMAGES, normal(4)),
    "create_array array_write array_read array_length array_to_tensor slice_array slice_array_dense array_pop": (
        with_lists,
        MATRIX,
        -2 * MATRIX,
    ),
    "fft_r2c": (lambda x: (paddle.abs(paddle.fft.rfft(x, 7)), paddle.abs(paddle.fft.rfft2(x))), MATRIX),
    "fft_c2r": (lambda x: (paddle.fft.irfft(paddle.fft.rfft(x), 5), paddle.fft.irfft2(paddle.fft.rfft2(x))), MATRIX),
    "fft_c2c": (spectra, MATRIX),
    "moved spectra": (
        lambda x: paddle.as_real(paddle.concat([paddle.fft.rfft(x)[1:, ::2], paddle.fft.fft(x)[:1, :2]]).sum(0)),
        MATRIX,
    ),
    "swiglu": (paddle.incubate.nn.functional.swiglu, MATRIX),
    "gather_nd": (paddle.gather_nd, IMAGES, below(2, 3, 1, 2)),
    "multi_dot": (lambda *xs: paddle.linalg.multi_dot(list(xs)), MATRIX, normal(6, 2), normal(2)),
    "bilinear": (F.bilinear, MATRIX, normal(4, 3), normal(2, 6, 3), normal(1, 2)),
    "pixel_shuffle": (lambda x: F.pixel_shuffle(x, 2, "NHWC"), IMAGES),
    "pixel_unshuffle": (lambda x: (F.pixel_unshuffle(x, 2), F.pixel_unshuffle(x, 2, "NHWC")), IMAGES),
    "channel_shuffle": (lambda x: F.channel_shuffle(x, 2), IMAGES),
    "maxout": (lambda x: F.maxout(x, 2), IMAGES),
    "fold": (lambda x: F.fold(x, [4, 5], 2, 2, 1), normal(2, 12, 9)),
    "cross": (paddle.cross, normal(2, 3, 3), normal(2, 3, 3)),
    "unbind": (lambda x: paddle.unbind(x, 1), MATRIX),
    "temporal_shift": (lambda x: F.temporal_shift(x, 2, 0.3), IMAGES),
}


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def export(function, arrays, folder, is_dynamic):
    shapes = [[-1] * a.ndim if is_dynamic and a.ndim > 1 else a.shape for a in arrays]
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program := paddle.static.Program()):
            inputs = [paddle.static.data(f"x{i}", shapes[i], array.dtype) for i, array in enumerate(arrays)]
            outputs = as_list(function(*inputs))
        executor = paddle.static.Executor(paddle.CPUPlace())
        paddle.static.save_inference_model(str(folder / "model"), inputs, outputs, executor, program=program)
    finally:
        paddle.disable_static()


@pytest.mark.parametrize(
    ("name", "is_dynamic"), [(name, False) for name in CASES | FIXED_SIZE_CASES] + [(name, True) for name in CASES]
)
def test_function(name, is_dynamic, tmp_path):
    function, *arrays = (CASES | FIXED_SIZE_CASES)[name]
    wanted = [t.numpy() for t in as_list(function(*map(paddle.to_tensor, arrays)))]
    export(function, arrays, tmp_path, is_dynamic)
    for device in ("reference", "cpu"):
        for got, want in zip(sampan.load(tmp_path, device=device).run(arrays), wanted, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)
