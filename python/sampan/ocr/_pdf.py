"""Drawing a PDF's pages with PDFium, each at the resolution that its contents call for."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import pypdfium2 as pdfium
from pypdfium2 import raw

from sampan.errors import InputError
from sampan.ocr._documents import Selection, Sheet
from sampan.pictures import MAX_PIXELS

T = TypeVar("T")

_POINTS_PER_INCH = 72
_TYPE_DPI = 300  # for text and drawings
_SHORTEST_TYPE_SIDE = 2000  # of a small page with such contents, in pixels
_MOST_DRAWN_PIXELS = 150_000_000  # A0 at 300 dpi; a larger page is drawn at a lower resolution
_BILEVEL_FILTERS = {"CCITTFaxDecode", "JBIG2Decode"}

_pdfium_lock = threading.RLock()  # PDFium is not thread-safe


def draw_pages(source: Path | bytes, label: str, selection: Selection) -> Iterator[Sheet]:
    return _for_pages(source, label, selection, _draw)


def page_sizes(source: Path | bytes, label: str) -> Iterator[int]:
    return _for_pages(source, label, Selection(), _largest_picture)


def _largest_picture(page: Any, number: int, label: str) -> int:
    """Its pixels. Refuses the page if they are too many to decode."""
    pixels = max((math.prod(image.get_px_size()) for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])), default=0)
    if pixels > MAX_PIXELS:
        raise InputError(f"{label} holds a picture of more than {MAX_PIXELS:,} pixels, which is the limit")
    return int(pixels)


def _for_pages(
    source: Path | bytes, label: str, selection: Selection, work: Callable[[Any, int, str], T]
) -> Iterator[T]:
    with _using_pdfium(label):
        document = pdfium.PdfDocument(source)
    try:
        with _using_pdfium(label):
            if not _has_end(source):  # PDFium would draw what is missing as blank
                raise InputError(f"{label} is a PDF that has been cut short: it does not end with %%EOF")
            document.init_forms()
            count = len(document)
        for number in filter(selection.__contains__, range(1, count + 1)):
            with _using_pdfium(page_label := f"page {number} of {label}"), closing(document[number - 1]) as page:
                result = work(page, number, page_label)
            yield result
    finally:
        with _pdfium_lock:
            document.close()


@contextmanager
def _using_pdfium(label: str) -> Iterator[None]:
    try:
        with _pdfium_lock:
            yield
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError(f"{label} is an encrypted PDF; save a copy without its password first") from None
        raise InputError(f"{label} is a PDF that is damaged or cut short: {error}") from None


def _has_end(source: Path | bytes) -> bool:
    padding = 1 << 16  # some writers fill up a block with zeros
    if isinstance(source, bytes):
        tail = source[-padding:]
    else:
        with source.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - padding))
            tail = file.read()
    return b"%%EOF" in tail.rstrip(b"\0 \r\n")[-1024:]


def _draw(page: Any, number: int, label: str) -> Sheet:
    width, height = page.get_size()
    images, has_type = [], raw.FPDFPage_GetAnnotCount(page) > 0
    for item in page.get_objects():
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            images.append(item)
        elif item.type == raw.FPDF_PAGEOBJ_TEXT:
            has_type |= raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        else:
            has_type |= item.type != raw.FPDF_PAGEOBJ_FORM
    _largest_picture(page, number, label)

    # A scan is drawn pixel for pixel. Among type, a small logo does not count, however fine it is.
    least_area = width * height / 20 if has_type else 0
    scales = [scale for scale, area in map(_scale_and_area, images) if area > least_area]
    if has_type:
        scales += [_TYPE_DPI / _POINTS_PER_INCH, _SHORTEST_TYPE_SIDE / max(width, height)]
    scale = min(max(scales, default=1), math.sqrt(_MOST_DRAWN_PIXELS / (width * height)), 2**19 / max(width, height))
    is_grey = not has_type and all(_BILEVEL_FILTERS.intersection(image.get_filters()) for image in images)
    # PDFium rounds sizes up, and one pixel too many would blur a scan.
    with closing(page.render(scale * (1 - 1e-6), grayscale=is_grey, rev_byteorder=True)) as bitmap:
        return Sheet(bitmap.to_numpy(), number, scale * _POINTS_PER_INCH)


def _scale_and_area(image: Any) -> tuple[float, float]:
    """Its pixels for each point along its finer side, and its square points."""
    matrix, form = image.get_matrix(), image.container
    while form is not None:
        matrix, form = matrix.multiply(form.get_matrix()), form.container
    across, down = math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)
    columns, rows = image.get_px_size()
    return (max(columns / across, rows / down), across * down) if across * down * columns * rows > 0 else (1, 0)
