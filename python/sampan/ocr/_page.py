"""What is read from a page."""

from typing import NamedTuple

from PIL import Image

Box = tuple[tuple[float, float], ...]
"""Four corners (x, y) in the pixels of the page as it is shown, clockwise from the top left of the text."""


class Word(NamedTuple):
    """`score` is the mean probability of its characters."""

    text: str
    score: float
    box: Box


class Line(NamedTuple):
    """Lines that are read across, such as the cells of an invoice's row, have the same `row`."""

    text: str
    score: float
    box: Box
    words: list[Word]
    row: int


class Cell(NamedTuple):
    """Rows and columns count from 0."""

    text: str
    box: Box
    row: int
    column: int
    row_span: int
    column_span: int


class Block(NamedTuple):
    """Each line of a page is in one block.

    Attributes:
        kind: "paragraph", "title", "caption", "header", "footer", "figure" or "table".
        text: its lines run together; a table's or a figure's has a line of text for each row.
        cells: of a table, row by row.
    """

    kind: str
    text: str
    box: Box
    lines: list[Line]
    cells: list[Cell]


class Page(NamedTuple):
    """The text of a page, with one line for each row, its lines and its blocks, all in reading order.

    Attributes:
        angle: the direction in which most lines run, in degrees clockwise; 90 for a page that lies on its right side.
        source: the file's path, or None for bytes, an image or an array.
        number: in its file, from 1.
        dpi: that at which a PDF's page was drawn, or that a picture states.
        picture: what was read, if `keep_pictures` asked for it.
    """

    text: str
    lines: list[Line]
    blocks: list[Block]
    width: int
    height: int
    angle: float = 0.0
    source: str | None = None
    number: int = 1
    dpi: float | None = None
    picture: Image.Image | None = None
