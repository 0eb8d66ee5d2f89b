"""Picture files as model inputs."""

import argparse
import importlib
import itertools
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

import sampan
from sampan._arrays import Array
from sampan._text import type_text

if TYPE_CHECKING:
    from PIL.Image import Image

_MODE_OF_CHANNELS = {1: "L", 3: "RGB", 4: "RGBA"}


def add_picture_arguments(parser: argparse.ArgumentParser) -> None:
    about = "A picture for a float input becomes (pixel - mean) * scale; for a uint8 input, it stays bytes."
    add = parser.add_argument_group("pictures", about).add_argument
    add("--mean", type=_numbers, default=[0.0], metavar="M,...", help="one, or one for each channel; default: 0")
    add("--scale", type=_numbers, default=[1 / 255], metavar="S,...", help="likewise; default: 1/255")
    add("--bgr", action="store_true", help="the model takes blue first, as those trained with OpenCV do")
    add("--size", type=_size, metavar="HxW", help="resize; '48x' keeps the proportions; default: what the model fixes")


def _picture_reader() -> ModuleType:
    try:
        return importlib.import_module("sampan.pictures")
    except ImportError as error:
        raise sampan.InputError(str(error)) from None


def read_batch(path: Path, wanted: sampan.TensorInfo, arguments: argparse.Namespace) -> Array:
    """All of the file's pages as one batch, for the input `wanted`."""
    first, *others = read_pages(path, wanted, arguments)
    if others and wanted.shape[0] not in (None, count := 1 + len(others)):
        raise sampan.InputError(f'"{path}" has {count} pages, but input "{wanted.name}" takes {wanted.shape[0]}')
    if any(page.shape != first.shape for page in others):
        raise sampan.InputError(f'the pages of "{path}" differ in size, so they make no batch; give --size HxW')
    return np.concatenate([first, *others])


def read_pages(path: Path, wanted: sampan.TensorInfo, arguments: argparse.Namespace) -> Iterator[Array]:
    """Each page as a batch of one."""
    order = _order(path, wanted)
    sizes = dict(zip(order, wanted.shape, strict=True))
    channels = sizes["C"] or 3
    height, width = arguments.size or (None, None)
    for page in _picture_reader().read_pages(path, _MODE_OF_CHANNELS[channels]):
        pixels = _resized(page, height or sizes["H"], width or sizes["W"])
        if arguments.bgr and channels >= 3 and not getattr(arguments, "fold_picture", False):  # else the model swaps
            pixels = pixels[..., [2, 1, 0, 3][:channels]]
        if wanted.dtype != np.uint8:
            pixels = _normalised(pixels, wanted, arguments)
        yield np.ascontiguousarray(pixels[None].transpose(["NHWC".index(axis) for axis in order]), wanted.dtype)


def _order(path: Path, wanted: sampan.TensorInfo) -> str:
    """The channels are where the model fixes their number. Where that leaves a choice, floats are NCHW, bytes NHWC."""
    is_raw = wanted.dtype == np.uint8
    if len(wanted.shape) == 4 and (is_raw or wanted.dtype.kind == "f"):
        orders = ("NHWC", "NCHW") if is_raw else ("NCHW", "NHWC")
        for counts, order in itertools.product((_MODE_OF_CHANNELS, [None]), orders):
            if wanted.shape[order.index("C")] in counts:
                return order
    raise sampan.InputError(
        f'"{path}" is not .npy or .npz, and input "{wanted.name}", {type_text(wanted.dtype, wanted.shape)}, takes no '
        "picture: that needs float or uint8, as NCHW or NHWC, with 1, 3 or 4 channels"
    )


def _resized(picture: "Image", height: int | None, width: int | None) -> Array:
    """HWC pixels. A side that is None follows from the other."""
    from PIL.Image import Resampling

    factor = height / picture.height if height else width / picture.width if width else 1
    size = (width or max(1, round(picture.width * factor)), height or max(1, round(picture.height * factor)))
    return np.atleast_3d(np.asarray(picture.resize(size, Resampling.BILINEAR)))


def _normalised(pixels: Array, wanted: sampan.TensorInfo, arguments: argparse.Namespace) -> Array:
    channels = pixels.shape[-1]
    for option in ("mean", "scale"):
        if (count := len(getattr(arguments, option))) not in (1, channels):
            raise sampan.InputError(f'--{option} has {count} numbers, but "{wanted.name}" has {channels} channel(s)')
    return np.asarray((pixels - np.array(arguments.mean, np.float32)) * np.array(arguments.scale, np.float32))


def _numbers(text: str) -> list[float]:
    """Numbers or quotients, such as "0.5,1/58.4"."""
    try:
        quotients = (part.partition("/") for part in text.split(","))
        return [float(Fraction(above) / Fraction(below if slash else 1)) for above, slash, below in quotients]
    except (ValueError, ZeroDivisionError, OverflowError):
        raise argparse.ArgumentTypeError(f'"{text}" is not a list of numbers such as 0.5,1/255') from None


def _size(text: str) -> tuple[int | None, int | None]:
    match = re.fullmatch(r"([1-9][0-9]{0,4})?x([1-9][0-9]{0,4})?", text)
    if match is None or text == "x":
        raise argparse.ArgumentTypeError(f'"{text}" is not a size such as 48x320 or 48x')
    return int(match[1] or 0) or None, int(match[2] or 0) or None
