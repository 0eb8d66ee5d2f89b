"""From what a caller names to the pixels of each page."""

import os
import re
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sampan import pictures
from sampan.errors import InputError

Source = pictures.Source | NDArray[np.uint8]
"""A path, a file's bytes, a PIL image, or an array of RGB, RGBA or grey pixels."""

DRAWING_SUFFIX = ".boxes.png"


class Sheet(NamedTuple):
    """A page that is ready to be read."""

    pixels: NDArray[np.uint8]
    number: int
    dpi: float | None = None


class Selection:
    """Page numbers from 1, given as numbers, or as text such as "1-3,7,10-"."""

    def __init__(self, pages: str | Iterable[int] | None = None) -> None:
        if pages is None:
            self._ranges = [range(1, sys.maxsize)]
        elif isinstance(pages, str):
            self._ranges = [self._range(part.strip()) for part in pages.split(",")]
        else:
            self._ranges = [self._range(str(number)) for number in pages]
        self.last = max((numbers[-1] for numbers in self._ranges), default=0)

    def __contains__(self, number: int) -> bool:
        return any(number in numbers for numbers in self._ranges)

    @staticmethod
    def _range(part: str) -> range:
        if match := re.fullmatch(r"([0-9]{1,9})(-([0-9]{1,9})?)?", part):
            first, last = int(match[1]), int(match[3] or (sys.maxsize - 1 if match[2] else match[1]))
            if 1 <= first <= last:
                return range(first, last + 1)
        raise InputError(f'pages are numbered from 1 and chosen as in "1-3,7,10-", not as in "{part}"')


def path_of(source: Source) -> str | None:
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def label_of(source: Source) -> str:
    path = path_of(source)
    return "the document" if path is None else f'"{path}"'


def each_document(sources: Source | Iterable[Source]) -> Iterator[Source]:
    """With each folder replaced by the documents in it. One without any stays, so that reading it fails in its turn."""
    is_one = isinstance(sources, str | bytes | bytearray | memoryview | np.ndarray) or not isinstance(sources, Iterable)
    given: Any = [sources] if is_one else sources
    for source in given:
        path = path_of(source)
        yield from (_documents_in(Path(path)) if path and os.path.isdir(path) else None) or [source]  # noqa: PTH112


def _documents_in(folder: Path) -> list[Path]:
    """At any depth, with page2 before page10. Hidden files and our own drawings are left out."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = (Path(parent, name) for name in names if not (name.startswith(".") or name.endswith(DRAWING_SUFFIX)))
        found.extend(file for file in files if file.suffix.lower() in pictures.SUFFIXES | {".pdf"})

    def natural(path: Path) -> tuple[list[list[str | int]], Path]:
        pieces = (enumerate(re.split("([0-9]+)", part)) for part in path.parts)
        return [[int(text) if i % 2 else text for i, text in part] for part in pieces], path

    return sorted(found, key=natural)


def sheets_of(source: Source, selection: Selection) -> Generator[Sheet, None, None]:
    """Decodes each chosen page when it is asked for. Raises `InputError`, naming the file and the cause."""
    try:
        with closing(_decode(source, selection)) as sheets:
            count = 0
            for sheet in sheets:
                count += 1
                yield sheet
    except OSError as error:
        raise InputError(f"{label_of(source)} cannot be read: {error.strerror or error}") from None
    if count == 0:
        raise InputError(f"{label_of(source)} has none of the pages that were asked for")


def _decode(source: Source, selection: Selection) -> Generator[Sheet, None, None]:
    path, label = path_of(source), label_of(source)
    if isinstance(source, np.ndarray):
        if 1 in selection:
            yield Sheet(_checked(source), 1)
        return
    if path is not None and Path(path).is_dir():
        next(Path(path).iterdir(), None)  # which fails if it may not be listed
        raise InputError(f"{label} is a folder with no pictures or PDFs in it")
    elif path is not None and not Path(path).is_file():  # a pipe can be read only once
        source = Path(path).read_bytes()

    if is_pdf(source):
        yield from _pdf_module(label).draw_pages(_pdf_contents(source), label, selection)
        return
    number = 0
    for page in pictures.read_pages(source, None, name=path):
        number += 1  # noqa: SIM113 (enumerate would hold on to the page)
        sheet = Sheet(np.asarray(page), number, page.info.get("dpi", [None])[0]) if number in selection else None
        page.close()  # frees Pillow's copy of the pixels while ours is read
        if sheet is not None:
            yield sheet
        if number >= selection.last:
            return


def page_sizes(source: pictures.Source) -> Iterator[int]:
    """The pixels of each page, without decoding any. For a PDF's page, those of its largest picture."""
    label = label_of(source)
    return (
        _pdf_module(label).page_sizes(_pdf_contents(source), label)
        if is_pdf(source)
        else pictures.page_sizes(source, name=path_of(source))
    )


def _pdf_module(label: str) -> Any:
    """It is imported late, since that takes as long as reading a small picture."""
    try:
        from sampan.ocr import _pdf
    except ImportError:
        raise InputError(f'{label} is a PDF, which needs pypdfium2: pip install "sampan[ocr]"') from None
    return _pdf


def _pdf_contents(source: pictures.Source) -> bytes | Path:
    return bytes(source) if isinstance(source, bytes | bytearray | memoryview) else Path(str(path_of(source)))


def _checked(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype != np.uint8 or array.size == 0 or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"an array must be uint8 [height, width, 1, 3 or 4], not {array.dtype} {list(array.shape)}")
    if array.shape[2:] == (4,):
        return np.asarray(pictures.read_picture(Image.fromarray(array)))
    return np.ascontiguousarray(array[..., 0] if array.shape[2:] == (1,) else array)


def is_pdf(source: pictures.Source) -> bool:
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            head = file.read(1024)
    else:
        head = bytes(source[:1024]) if isinstance(source, bytes | bytearray | memoryview) else b""
    before, mark, _ = head.partition(b"%PDF-")
    return bool(mark) and b"\0" not in before  # text may precede a PDF, but a picture's header is binary
