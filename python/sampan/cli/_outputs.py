"""A model's outputs, saved as a .npy or .npz file."""

import argparse
import urllib.parse
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import sampan
from sampan._arrays import Array
from sampan._files import replacing

_LONGEST_MEMBER = 2**16 - 1


def array_file(text: str) -> Path:
    if Path(text).suffix not in (".npy", ".npz"):
        raise argparse.ArgumentTypeError(f'"{text}" ends in neither .npy nor .npz')
    return Path(text)


def save_outputs(outputs: Mapping[str, Array], path: Path) -> None:
    if path.suffix == ".npy":
        with replacing(path) as file:
            np.save(file, next(iter(outputs.values())))
        return
    members: dict[str, str] = {}
    for name in outputs:
        member = _member(name)
        if members.setdefault(member, name) != name:
            raise sampan.InputError(f'outputs "{members[member]}" and "{name}" would share a name in "{path}"')
        if len(member.encode()) > _LONGEST_MEMBER:
            raise sampan.InputError(f'the name of output "{name[:40]}..." is too long for "{path}"')
    # np.savez takes names as keywords, and keeps some for itself.
    with replacing(path) as whole, zipfile.ZipFile(whole, "w") as archive:
        for member, name in members.items():
            with archive.open(member, "w", force_zip64=True) as file:
                np.save(file, outputs[name])


def _member(name: str) -> str:
    """A .npz file is a zip archive, so a name in it is a path, which must not lead out of where it is unpacked."""
    is_plain = name.isprintable() and "\\" not in name and not name.startswith("/") and ".." not in name.split("/")
    return f"{name if is_plain else urllib.parse.quote(name, safe='')}.npy"
