"""Sampan as OCRmyPDF's engine: ocrmypdf --plugin sampan.ocrmypdf scan.pdf searchable.pdf

This needs: pip install "sampan[pdf]". The flags of `sampan ocr` become --sampan-det, --sampan-size and so on.
"""

import argparse
import math
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from ocrmypdf import hookimpl
from ocrmypdf.exceptions import BadArgsError
from ocrmypdf.models.ocr_element import Baseline, BoundingBox, OcrClass, OcrElement
from ocrmypdf.pluginspec import OcrEngine, OrientationConfidence

import sampan
from sampan._text import harmless
from sampan.cli._reader_options import add_reader_arguments, reader_options
from sampan.ocr import Box, Line, Page, Reader
from sampan.ocr.formats import as_hocr

OPTION_PREFIX = "sampan_"
_BASELINE = 0.75  # of a line's height, from its top
_loading = threading.Lock()


def shared_reader(**options: Any) -> Reader:
    """One for all the pages that OCRmyPDF's threads read."""
    with _loading:
        return _latest_reader(**dict(sorted(options.items())))


_latest_reader = lru_cache(maxsize=1)(Reader)


@hookimpl
def initialize(plugin_manager: Any) -> None:
    """Tesseract's plug-in would demand that program. OCRmyPDF's own code reads its options, so those stay."""
    tesseract = plugin_manager.get_plugin("ocrmypdf.builtin_plugins.tesseract_ocr")
    hooks = plugin_manager.hook.check_options
    if tesseract in (hook.plugin for hook in hooks.get_hookimpls()):
        hooks._remove_plugin(tesseract)


@hookimpl
def add_options(parser: argparse.ArgumentParser) -> None:
    add_reader_arguments(parser, "Sampan", OPTION_PREFIX)


@hookimpl
def check_options(options: Any) -> None:
    if options.pdf_renderer == "sandwich":
        raise BadArgsError("Sampan writes no PDF of its own, so it cannot serve --pdf-renderer sandwich")
    try:
        if _is_chosen(options):
            _reader(options)
    except sampan.Error as error:
        raise BadArgsError(str(error)) from None


@hookimpl
def get_ocr_engine(options: Any) -> OcrEngine | None:
    return SampanEngine() if _is_chosen(options) else None


def _is_chosen(options: Any) -> bool:
    return getattr(options, "ocr_engine", "auto") == "auto"


def _reader(options: Any) -> Reader:
    return shared_reader(**reader_options(options, OPTION_PREFIX))


class SampanEngine(OcrEngine):
    @staticmethod
    def version() -> str:
        return sampan.__version__

    @staticmethod
    def creator_tag(options: Any) -> str:
        return f"Sampan {sampan.__version__}"

    def __str__(self) -> str:
        return self.creator_tag(None)

    @staticmethod
    def languages(options: Any) -> set[str]:
        """The recogniser decides what can be read."""
        return set(options.languages)

    @staticmethod
    def get_orientation(input_file: Path, options: Any) -> OrientationConfidence:
        page = _reader(options).read(input_file)
        # OCRmyPDF turns a page from a confidence of 14 on.
        return OrientationConfidence(round(page.angle / 90) * 90 % 360, min(len(page.text), 100))

    @staticmethod
    def get_deskew(input_file: Path, options: Any) -> float:
        return math.remainder(_reader(options).read(input_file).angle, 90)

    @staticmethod
    def supports_generate_ocr() -> bool:
        return True

    @staticmethod
    def generate_ocr(input_file: Path, options: Any, page_number: int = 0) -> tuple[OcrElement, str]:
        page = _reader(options).read(input_file)
        return _page_element(page, page_number), page.text + "\n"

    @staticmethod
    def generate_hocr(input_file: Path, output_hocr: Path, output_text: Path, options: Any) -> None:
        page = _reader(options).read(input_file)
        output_hocr.write_text("".join(as_hocr([page])), encoding="utf-8")
        output_text.write_text(page.text + "\n", encoding="utf-8")

    @staticmethod
    def generate_pdf(input_file: Path, output_pdf: Path, output_text: Path, options: Any) -> None:
        raise BadArgsError("Sampan writes no PDF of its own; use OCRmyPDF's default renderer")


def _page_element(page: Page, number: int) -> OcrElement:
    blocks = [
        OcrElement(OcrClass.PARAGRAPH, _bounds(block.box), children=list(map(_line_element, block.lines)))
        for block in page.blocks
        if block.lines
    ]
    bounds = BoundingBox(0, 0, page.width, page.height)
    return OcrElement(OcrClass.PAGE, bounds, children=blocks, dpi=page.dpi, page_number=number)


def _line_element(line: Line) -> OcrElement:
    """OCRmyPDF takes the type's size from the line's upright bounds, and its place from their bottom left corner.

    A tilted line's own bounds are far too high for that, so it gets those of a level line that starts where it does.
    """
    (x0, y0), (x1, y1), _, (x3, y3) = line.box
    angle, height = math.atan2(y1 - y0, x1 - x0), math.hypot(x3 - x0, y3 - y0)
    turns = round(angle / (math.pi / 2))
    cos, sin = round(math.cos(turns * math.pi / 2)), round(math.sin(turns * math.pi / 2))
    x, y = x0 + (x3 - x0) * _BASELINE, y0 + (y3 - y0) * _BASELINE
    level = tuple(
        (x + along * cos - down * sin, y + along * sin + down * cos)
        for along, down in ((0, -_BASELINE * height), (math.hypot(x1 - x0, y1 - y0), (1 - _BASELINE) * height))
    )
    words = [
        OcrElement(OcrClass.WORD, _bounds(_middle_line(word.box)), text=harmless(word.text), confidence=word.score)
        for word in line.words
    ]
    baseline = Baseline(math.tan(angle - turns * math.pi / 2), (_BASELINE - 1) * height)
    return OcrElement(OcrClass.LINE, _bounds(level), children=words, baseline=baseline, textangle=-90 * turns % 360)


def _middle_line(box: Box) -> Box:
    """Only where a word starts and ends counts, and the corners of a tilted one would overstate that."""
    return tuple(((box[a][0] + box[b][0]) / 2, (box[a][1] + box[b][1]) / 2) for a, b in ((0, 3), (1, 2)))


def _bounds(points: Box) -> BoundingBox:
    xs, ys = zip(*points, strict=True)
    return BoundingBox(min(xs), min(ys), max(xs), max(ys))
