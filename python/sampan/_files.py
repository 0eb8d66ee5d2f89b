"""Telling pictures by their names, and writing a file so that a failure leaves the earlier one as it was."""

import errno
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# Only for choosing among a folder's files: a picture is read by its contents. These need no Pillow to be known.
PICTURE_SUFFIXES = frozenset(
    (".avif", ".bmp", ".gif", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp")
)

_MOST_LINKS = 40


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A seekable file whose contents take the place of `path` if the block ends without an exception.

    A path that cannot be written fails on entry, before any work is done. A symbolic link is followed, and an earlier
    file's permissions are kept. A device or pipe is sent the contents at the end. An OSError that names no other file
    is made to name `path`.
    """
    target = Path(path)
    with _blaming(target):
        descriptor = _descriptor(target)
        earlier = target.stat() if target.exists() else None
    is_file = descriptor is None and (earlier is None or stat.S_ISREG(earlier.st_mode))
    try:
        with _renaming(target, earlier) if is_file else _sending(target, descriptor) as file:
            yield file
    except OSError as error:
        with _blaming(error.filename or target):
            raise


def write_file(path: str | os.PathLike[str], contents: bytes | str) -> None:
    """Text is written as UTF-8."""
    with replacing(path) as file:
        file.write(contents.encode() if isinstance(contents, str) else contents)


@contextmanager
def _renaming(target: Path, earlier: os.stat_result | None) -> Iterator[IO[bytes]]:
    real = Path(os.path.realpath(target))
    draft = real.with_name(f".sampan-{os.urandom(8).hex()}.partial")
    try:
        with _blaming(target):
            if earlier and not os.access(real, os.W_OK):  # which a rename would not ask
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            draft.touch(0o600 if earlier else 0o666, exist_ok=False)
        with draft.open("r+b") as file:
            yield file
        with _blaming(target):
            with draft.open("r+b") as written:  # the caller may have closed its own
                os.fsync(written.fileno())
            if earlier:
                for owner in (earlier.st_uid, -1) if hasattr(os, "chown") else ():
                    with suppress(OSError):  # only root may give a file away, and only a member to a group
                        os.chown(draft, owner, earlier.st_gid)
                with suppress(PermissionError):  # some file systems have no modes
                    draft.chmod(earlier.st_mode & 0o777)
            draft.replace(real)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _sending(target: Path, descriptor: int | None) -> Iterator[IO[bytes]]:
    sink = target.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
    with sink, tempfile.TemporaryFile() as whole:
        with os.fdopen(whole.fileno(), "r+b", closefd=False) as file:
            yield file
        whole.seek(0)
        shutil.copyfileobj(whole, sink)


def _descriptor(path: Path) -> int | None:
    """That which a name such as /dev/stdout stands for. A file behind it is the shell's, which may be appending."""
    for _ in range(_MOST_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if own := re.fullmatch(rf"/(?:dev|proc/{os.getpid()})/fd/([0-9]{{1,9}})", str(path)):
            return int(own[1])
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


@contextmanager
def _blaming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
