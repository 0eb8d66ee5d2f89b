"""A model's inputs: from .npy, .npz and picture files, or drawn at random."""

import argparse
import re
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import sampan
from sampan._arrays import Array
from sampan._text import type_text
from sampan.cli._pictures import add_picture_arguments, read_batch

ARRAY_SUFFIXES = (".npy", ".npz")

# zipfile raises RuntimeError for an archive that is encrypted, or compressed in a way that it does not know.
_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)


class OpenShapeError(sampan.InputError):
    """A random input cannot be drawn, since neither the model nor the command line gives its sizes."""


def add_input_arguments(parser: argparse.ArgumentParser, *, or_random: bool = False) -> None:
    """The arguments that `gather_inputs` reads. With `or_random`, inputs that are not given are drawn."""
    about = "a .npy, .npz or picture file, as FILE in the model's order or as NAME=FILE"
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=about + ("; default: random" if or_random else ""))
    if or_random:
        about = "the shape of a random input, as SIZES in the model's order or as NAME=SIZES, such as x=1,3,48,320"
        parser.add_argument("--shape", action="append", default=[], metavar="SIZES", help=about)
    add_picture_arguments(parser)


def gather_inputs(wanted: Sequence[sampan.TensorInfo], arguments: argparse.Namespace) -> dict[str, Array]:
    """The inputs that the command line gives. Whether they fit is for `Model.run` to say."""
    arrays = read_files(arguments.inputs, wanted, arguments)
    if "shape" in arguments:
        arrays |= _draw([info for info in wanted if info.name not in arrays], arguments.shape)
    return arrays


def read_files(
    files: Sequence[str], wanted: Sequence[sampan.TensorInfo], arguments: argparse.Namespace
) -> dict[str, Array]:
    """One run's inputs from FILE or NAME=FILE each. `arguments` has those of `add_picture_arguments`."""
    arrays: dict[str, Array] = {}
    unnamed = []

    def add(name: str, array: Array) -> None:
        if name in arrays:
            raise sampan.InputError(f'input "{name}" is given twice')
        arrays[name] = array

    for file in files:
        info, rest = _split_name(file, wanted)
        if info is not None:
            add(info.name, _read_one(Path(rest), info, arguments))
        elif "=" in file and not Path(file).exists():
            raise sampan.InputError(f'"{file}" is neither a file nor NAME=FILE for {_listed(wanted)}')
        elif Path(file).suffix.lower() == ".npz":
            for name, array in _read_arrays(Path(file)).items():
                add(name, array)
        else:
            unnamed.append(file)
    rest_wanted = [info for info in wanted if info.name not in arrays]
    if len(unnamed) > len(rest_wanted):
        raise sampan.InputError(f'no input is left for "{unnamed[len(rest_wanted)]}"; the model has {_listed(wanted)}')
    for file, info in zip(unnamed, rest_wanted, strict=False):
        add(info.name, _read_one(Path(file), info, arguments))
    return arrays


def _listed(wanted: Sequence[sampan.TensorInfo]) -> str:
    return ", ".join(f'"{info.name}"' for info in wanted) or "no input"


def _split_name(text: str, wanted: Sequence[sampan.TensorInfo]) -> tuple[sampan.TensorInfo | None, str]:
    """The input that NAME=REST names, and REST. Names may themselves hold an equals sign."""
    named = [info for info in wanted if text.startswith(f"{info.name}=")]
    info = max(named, key=lambda info: len(info.name), default=None)
    return (None, text) if info is None else (info, text[len(info.name) + 1 :])


def _read_one(path: Path, wanted: sampan.TensorInfo, arguments: argparse.Namespace) -> Array:
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        return read_batch(path, wanted, arguments)
    arrays = _read_arrays(path)
    if wanted.name not in arrays and len(arrays) != 1:
        raise sampan.InputError(f'"{path}" has {len(arrays)} arrays, and none is named "{wanted.name}"')
    return arrays.get(wanted.name, next(iter(arrays.values())))


def _read_arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        if not file.peek().startswith((b"\x93NUMPY", b"PK")):
            raise sampan.InputError(f'"{path}" is not a NumPy file')
        try:
            loaded = np.load(file, allow_pickle=False)
            return {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except _DAMAGE as error:
            raise sampan.InputError(f'"{path}" cannot be read: {error}') from None


def _draw(wanted: Sequence[sampan.TensorInfo], shapes: Sequence[str]) -> dict[str, Array]:
    """The same on every call. Floats lie in [-1, 1), and integers but for uint8 are 0 or 1, so any index is valid."""
    split = [_split_name(text, wanted) for text in shapes]
    given = {info.name: sizes for info, sizes in split if info is not None}
    unnamed = [sizes for info, sizes in split if info is None]
    rest = [info.name for info in wanted if info.name not in given]
    if len(unnamed) > len(rest):
        raise sampan.InputError(f"no input is left for --shape {unnamed[len(rest)]}")
    given.update(zip(rest, unnamed, strict=False))

    rng = np.random.default_rng(0)
    arrays: dict[str, Array] = {}
    for info in wanted:
        shape = _parse_shape(given[info.name], wanted) if info.name in given else _own_shape(info)
        try:
            if info.dtype.kind in "biu":
                arrays[info.name] = rng.integers(256 if info.dtype == np.uint8 else 2, size=shape, dtype=info.dtype)
            else:
                arrays[info.name] = np.asarray(rng.random(shape, np.float32) * 2 - 1, info.dtype)
        except ValueError as error:
            raise sampan.InputError(f'input "{info.name}" cannot be {list(shape)}: {error}') from None
    return arrays


def _parse_shape(text: str, wanted: Sequence[sampan.TensorInfo]) -> tuple[int, ...]:
    if not re.fullmatch(r"([0-9]+([,x][0-9]+)*)?", text):
        raise sampan.InputError(f"--shape {text} is neither sizes such as 1,3,48 nor NAME=SIZES for {_listed(wanted)}")
    return tuple(map(int, re.findall("[0-9]+", text)))


def _own_shape(info: sampan.TensorInfo) -> tuple[int, ...]:
    """A batch size that is not fixed is 1. No other size is guessed."""
    if None in info.shape[1:]:
        raise OpenShapeError(
            f'input "{info.name}" is {type_text(info.dtype, info.shape)}: give a file for it, or its sizes with --shape'
        )
    return tuple(1 if size is None else size for size in info.shape)
