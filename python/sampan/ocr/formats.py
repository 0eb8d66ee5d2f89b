"""Pages as a document. Each format gives its pieces as the pages come, so none is held for long."""

import html
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import sampan
from sampan._text import harmless, printable
from sampan.ocr._markdown import as_markdown
from sampan.ocr._page import Block, Box, Line, Page, Word

__all__ = ["FORMATS", "Format", "as_hocr", "as_json", "as_markdown", "as_text", "page_data"]


def as_text(pages: Iterable[Page]) -> Iterator[str]:
    """A form feed stands between pages, as it does for pdftotext."""
    for index, page in enumerate(pages):
        yield "\f" * (index > 0) + "".join(f"{harmless(row)}\n" for row in page.text.split("\n") if row)


def page_data(page: Page) -> dict[str, Any]:
    """A page as plain data, with rounded numbers."""

    def corners(box: Box) -> list[list[float]]:
        return [[round(x, 1), round(y, 1)] for x, y in box]

    def piece(piece: Word | Line) -> dict[str, Any]:
        return {"text": piece.text, "score": round(piece.score, 4), "box": corners(piece.box)}

    def block(block: Block) -> dict[str, Any]:
        cells = [cell._asdict() | {"box": corners(cell.box)} for cell in block.cells]
        lines = [next(numbers) for _ in block.lines]
        return {"kind": block.kind, "text": block.text, "box": corners(block.box), "lines": lines, "cells": cells}

    numbers = itertools.count()
    return {
        "source": page.source and page.source.encode(errors="surrogateescape").decode(errors="backslashreplace"),
        "number": page.number,
        "width": page.width,
        "height": page.height,
        "dpi": page.dpi and round(page.dpi, 2),
        "angle": round(page.angle, 2) + 0.0,
        "text": page.text,
        "lines": [piece(line) | {"row": line.row, "words": list(map(piece, line.words))} for line in page.lines],
        "blocks": list(map(block, page.blocks)),
    }


def as_json(pages: Iterable[Page], data: Callable[[Page], object] = page_data) -> Iterator[str]:
    """{"pages": [...]} with a page on each line, in ASCII that is also safe inside an HTML script element."""
    yield '{"pages": ['
    for index, page in enumerate(pages):
        yield "," * (index > 0) + "\n" + json.dumps(data(page)).replace("<", "\\u003c")
    yield "\n]}\n"


def as_hocr(pages: Iterable[Page]) -> Iterator[str]:
    """hOCR 1.2, as XHTML."""
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml">\n<head>\n'
        '<title>OCR</title>\n<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>\n'
        f'<meta name="ocr-system" content="sampan {sampan.__version__}"/>\n'
        '<meta name="ocr-capabilities" content="ocr_page ocr_par ocr_line ocrx_word ocrp_wconf"/>\n</head>\n<body>\n'
    )
    for index, page in enumerate(pages, 1):
        yield "".join(_hocr_page(page, index))
    yield "</body>\n</html>\n"


def _hocr_page(page: Page, index: int) -> Iterator[str]:
    # Within a title, a quotation mark would end the name and a semicolon the property.
    name = printable(page.source or "").replace('"', "%22").replace(";", "%3B")
    properties = [f'image "{name}"', f"bbox 0 0 {page.width} {page.height}", f"ppageno {page.number - 1}"]
    properties += [f"scan_res {page.dpi:.0f} {page.dpi:.0f}"] if page.dpi else []
    yield f'<div class="ocr_page" id="page_{index}" title="{html.escape("; ".join(properties))}">\n'
    numbers = itertools.count(1)
    for block in page.blocks:
        if block.lines:
            lines = (_hocr_line(line, f"line_{index}_{next(numbers)}") for line in block.lines)
            yield f'<p class="ocr_par" title="{_bbox(block.box)}">\n{"".join(lines)}</p>\n'
    yield "</div>\n"


def _hocr_line(line: Line, name: str) -> str:
    turn = f"; textangle {angle}" if (angle := _quarter_turns(line.box) * 90) else ""
    words = " ".join(
        f'<span class="ocrx_word" title="{_bbox(word.box)}; x_wconf {round(100 * word.score)}">'
        f"{html.escape(harmless(word.text))}</span>"
        for word in line.words
    )
    return f'<span class="ocr_line" id="{name}" title="{_bbox(line.box)}{turn}">{words}</span>\n'


def _quarter_turns(box: Box) -> int:
    """Anticlockwise, as hOCR counts them."""
    x, y = box[1][0] - box[0][0], box[1][1] - box[0][1]
    return (0 if x >= 0 else 2) if abs(x) >= abs(y) else (3 if y > 0 else 1)


def _bbox(box: Box) -> str:
    xs, ys = zip(*box, strict=True)
    return f"bbox {min(xs):.0f} {min(ys):.0f} {max(xs):.0f} {max(ys):.0f}"


class Format(NamedTuple):
    suffix: str
    media_type: str
    write: Callable[[Iterable[Page]], Iterator[str]]


FORMATS = {
    "text": Format(".txt", "text/plain", as_text),
    "json": Format(".json", "application/json", as_json),
    "hocr": Format(".hocr", "application/xhtml+xml", as_hocr),
    "markdown": Format(".md", "text/markdown", as_markdown),
}
