"""A page of a report, with its true Markdown."""

from itertools import product
from random import Random

from .documents import font
from .pages import PROSE, Sheet

_FACE, _SIZE, _PITCH = "LiberationSerif-Regular", 24, 32
_GOODS = ["Green tea", "Rope", "Brass bell", "Wool blanket", "Roofing slate", "Anchor chain", "Rice"]
_TITLES = ["Report on the harbour", "The ferry in winter", "Trade between the islands"]


def _paragraph(sheet: Sheet, x: int, y: int, width: int, text: str) -> int:
    """Gives where the next one starts."""
    lines = [""]
    for word in text.split():
        if font(_FACE, _SIZE).getlength(f"{lines[-1]} {word}") > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    for row, line in enumerate(lines):
        sheet.write(x, y + row * _PITCH, line, _SIZE, _FACE)
    return y + len(lines) * _PITCH + 24


def _table(sheet: Sheet, top: int, draw: Random, has_span: bool) -> str:
    head = ["Goods", "Barrels shipped", "Value"] if has_span else ["Goods", "Spring", "Autumn", "Value"]
    rows = [head, *([name, *(str(draw.randint(12, 989)) for _ in range(3))] for name in draw.sample(_GOODS, 5))]
    for y, x in product(range(len(rows)), range(4)):
        is_head = has_span and y == 0
        if is_head and x == 2:
            continue
        span, text = (2 if is_head and x == 1 else 1), rows[y][x - (is_head and x > 2)]
        left, upper = 140 + 240 * x, top + 52 * y
        sheet.pen.rectangle((left, upper, left + 240 * span, upper + 52), outline="black", width=2)
        sheet.write(left + 120 * span, upper + 26, text, _SIZE, _FACE, "mm")
    if not has_span:
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * 4, *rows[1:]))
    tags = ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    tags[0] = tags[0].replace("<td>Barrels", '<td colspan="2">Barrels')
    return "\n".join(["<table>", *(f"<tr>{row}</tr>" for row in tags), "</table>"])


def report(seed: int = 0) -> tuple[Sheet, str]:
    """A4 at 150 dpi: a title, two columns, and a table, which for even seeds has a spanning cell."""
    sheet, draw = Sheet(1240, 1754), Random(f"report {seed}")
    sentences = draw.sample(PROSE.strip().splitlines(), 12)
    blocks = [f"# {_TITLES[seed % 3]}"]
    sheet.write(620, 130, blocks[0][2:], 48, "LiberationSerif-Bold", "ma")
    bottom = 0
    for x in (110, 645):
        y = 260
        for _ in range(2):
            blocks.append(" ".join(sentences.pop() for _ in range(3)))
            y = _paragraph(sheet, x, y, 485, blocks[-1])
        bottom = max(bottom, y)
    blocks.append(f"Table {seed + 2}. Goods that left the harbour")
    sheet.write(620, bottom + 50, blocks[-1], _SIZE, _FACE, "ma")
    blocks.append(_table(sheet, bottom + 100, draw, has_span=seed % 2 == 0))
    return sheet, "\n\n".join(blocks) + "\n"
