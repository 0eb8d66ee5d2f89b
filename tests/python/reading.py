"""What the tests of the page reader share."""

from functools import cache

from sampan.ocr import Reader
from testbed import models, pages

LINES = [
    "The ferry left the northern quay at seven",
    "with 3377 barrels of green tea on board",
    "and came back in March",
]
TEXT = "\n".join(LINES)


@cache
def tiny_reader(**options):
    return Reader(*models.page_reader("v6-tiny")[:2], **options)


def tiny_flags():
    det, rec, _ = models.page_reader("v6-tiny")
    return "--det", det, "--rec", rec


def structure_models():
    return {"layout": models.LAYOUT["onnx"](), "table": models.SLANET["legacy"]()}


def note(lines=LINES, size=24, **colours):
    sheet = pages.Sheet(26 * size, 2 * size * (len(lines) + 1), **colours)
    for row, line in enumerate(lines):
        sheet.write(size, size + 2 * size * row, line, size)
    return sheet.picture
