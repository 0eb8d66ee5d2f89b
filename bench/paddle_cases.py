"""One small Paddle model for each op that ONNX lacks or spells otherwise, as Paddle's own export writes it."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import paddle
import paddle.nn.functional as F
from paddle.vision import ops as vision

from .op_cases import F32, Operand, stored
from .workloads import Arrays


@dataclass(frozen=True)
class PaddleCase:
    name: str
    function: Callable[..., Any]
    operands: Sequence[Operand | str]  # a letter is an input of that shape
    dtypes: Sequence[str] = F32
    peer: ClassVar[str] = "paddle"

    def write(self, folder: Path, dtype: str, size: str) -> tuple[Path, Arrays]:
        """The model's file and its inputs."""
        operands = [Operand(given) if isinstance(given, str) else given for given in self.operands]
        arrays = [operand.make(dtype, size, seed) for seed, operand in enumerate(operands)]
        inputs = [array for operand, array in zip(operands, arrays, strict=True) if not operand.is_stored]
        program = paddle.static.Program()  # type: ignore[no-untyped-call]
        with warnings.catch_warnings(), paddle.pir_utils.IrGuard(), paddle.static.program_guard(program):
            warnings.simplefilter("ignore")  # that a model has no parameters
            values = [
                paddle.assign(array) if operand.is_stored else paddle.static.data(f"x{i}", array.shape, array.dtype)
                for i, (operand, array) in enumerate(zip(operands, arrays, strict=True))
            ]
            fed = [value for operand, value in zip(operands, values, strict=True) if not operand.is_stored]
            result = self.function(*values)
            results = [each for each in (result if isinstance(result, list | tuple) else [result]) if each is not None]
            paddle.static.save_inference_model(
                str(folder / "op"), fed, results, paddle.static.Executor(), program=program
            )
        return folder / "op.json", inputs


def _case(function: Callable[..., Any], *operands: Operand | str, form: str = "", **settings: Any) -> PaddleCase:
    dtypes = settings.pop("dtypes", F32)
    return PaddleCase(
        f"paddle.{function.__name__.lstrip('_')} {form}".strip(), partial(function, **settings), operands, dtypes
    )


def _elementwise() -> Iterator[PaddleCase]:
    shares, whole = Operand("M", None, (0.05, 0.95)), ("int32", "int64")
    activations = "hardshrink hardtanh log_sigmoid relu6 silu softshrink swish tanhshrink glu normalize"
    yield from (_case(getattr(F, name), "M") for name in activations.split())
    functions = "expm1 isfinite log10 log1p log2 logit rsqrt square stanh trunc"
    yield from (_case(getattr(paddle, name), shares) for name in functions.split())
    yield from (
        _case(getattr(paddle, name), "M", "M") for name in ("fmax", "fmin", "heaviside", "atan2", "dist", "dot")
    )
    yield from (_case(function, "M", "M", dtypes=whole) for function in (paddle.floor_divide, paddle.remainder))
    yield _case(paddle.scale, "M", scale=2.0, bias=1.0, dtypes=F32 + whole)
    yield _case(F.maxout, "I", groups=2)


def _reductions() -> Iterator[PaddleCase]:
    for form, axis in (("rows", 1), ("columns", 0)):
        for function in (paddle.var, paddle.std, paddle.nansum, paddle.logsumexp, paddle.linalg.norm):
            yield _case(function, Operand("M", None, (0, 9)), form=form, axis=axis)
        yield _case(paddle.argsort, "M", form=form, axis=axis, stable=True)
        yield from (
            _case(function, Operand("M", "bool"), form=form, axis=axis) for function in (paddle.all, paddle.any)
        )
    yield _case(paddle.trace, "W")
    yield _case(paddle.linalg.inv, Operand((16, 24, 24)))
    yield _case(F.group_norm, "I", num_groups=8)
    yield _case(F.local_response_norm, "I", size=5)


def _movement() -> Iterator[PaddleCase]:
    rows = Operand((4,), "int64", (0, 4))
    yield from (_case(paddle.flip, "M", form=f"axis {axis}", axis=axis) for axis in (0, 1))
    yield _case(paddle.roll, "M", shifts=3, axis=1)
    yield _case(paddle.diag, "R")
    yield _case(paddle.meshgrid, "R", "R")
    yield _case(paddle.unstack, "P", axis=1)
    yield _case(paddle.repeat_interleave, "M", repeats=2, axis=1)
    yield _case(paddle.index_select, "M", rows)
    yield _case(paddle.index_sample, "M", Operand("M", "int64", (0, 16)))
    yield _case(paddle.masked_select, "M", Operand("M", "bool"))
    yield _case(paddle.masked_fill, "M", Operand("M", "bool"), value=0.5)
    yield _case(F.embedding, Operand("R", "int64", (0, 500)), Operand((500, 256)))
    yield _case(F.one_hot, Operand("R", "int64", (0, 500)), num_classes=500)
    yield _case(F.pixel_shuffle, "I", upscale_factor=2)
    yield _case(F.pixel_unshuffle, "I", downscale_factor=2)
    yield _case(F.channel_shuffle, "I", groups=2)
    yield _case(F.temporal_shift, "I", seg_num=1)
    yield _case(F.unfold, "I", kernel_sizes=3)


def _vision() -> Iterator[PaddleCase]:
    yield from (_case(pool, "I", output_size=7) for pool in (F.adaptive_avg_pool2d, F.adaptive_max_pool2d))
    yield _case(F.max_pool2d, "I", form="with positions", kernel_size=2, return_mask=True)
    yield from (
        _case(F.interpolate, "I", form=mode, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear", "bicubic")
    )
    yield _case(F.affine_grid, Operand((1, 2, 3)), out_shape=[1, 3, 256, 256])
    feature, offsets = Operand((1, 32, 34, 34)), Operand((1, 18, 32, 32))
    yield _case(vision.deform_conv2d, feature, offsets, stored(32, 32, 3, 3))
    yield _case(vision.prior_box, "I", "P", min_sizes=[8.0], aspect_ratios=[2.0], flip=True)
    anchors: dict[str, Any] = {"anchors": [10, 13, 16, 30], "class_num": 11, "conf_thresh": 0.01, "downsample_ratio": 8}
    yield _case(vision.yolo_box, "I", Operand((1, 2), "int32", (600, 640)), **anchors)
    limits: dict[str, Any] = {"score_threshold": 0.1, "post_threshold": 0.1, "nms_top_k": 400, "keep_top_k": 20}
    yield _case(vision.matrix_nms, Operand("B", None, (0, 1)), Operand("K", None, (0, 1)), **limits)


CASES = [*_elementwise(), *_reductions(), *_movement(), *_vision()]
