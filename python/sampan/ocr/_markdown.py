"""Pages as GitHub's Markdown, in which a page's own text never becomes markup."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from sampan._text import harmless
from sampan.ocr._page import Block, Cell, Page

# A dollar sign starts a formula only if another can end it, and an ampersand an entity only if a name follows.
_INLINE_MARKUP = re.compile(r"[\\`*_\[\]<>|~#]|\$(?=.*\$)|&(?=#?\w+;)")
_LEADING_MARKUP = re.compile(r"^(?=[-+=])|^\d+(?=[.)](?: |$))")


def as_markdown(pages: Iterable[Page]) -> Iterator[str]:
    """A blank line stands between blocks, and so between pages."""
    is_first = True
    for page in pages:
        if blocks := [markup for block in page.blocks for markup in _marked_up(block)]:
            yield "\n" * (not is_first) + "\n\n".join(blocks) + "\n"
            is_first = False


def _marked_up(block: Block) -> list[str]:
    if block.cells:
        has_spans = any(cell.row_span > 1 or cell.column_span > 1 for cell in block.cells)
        return [(_html_table if has_spans else _pipe_table)(_rows(block.cells))]
    rows = [_escaped(row) for row in block.text.split("\n") if row]
    return [f"# {row}" if block.kind == "title" else _LEADING_MARKUP.sub(r"\g<0>\\", row, count=1) for row in rows]


def _escaped(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", harmless(text).strip())


def _rows(cells: Sequence[Cell]) -> list[list[Cell]]:
    """With an empty cell at each place that no other covers."""
    covered = {
        (cell.row + down, cell.column + across)
        for cell in cells
        for down in range(cell.row_span)
        for across in range(cell.column_span)
    }
    height, width = (1 + max(places) for places in zip(*covered, strict=True))
    gaps = (Cell("", (), y, x, 1, 1) for y in range(height) for x in range(width) if (y, x) not in covered)
    rows: list[list[Cell]] = [[] for _ in range(height)]
    for cell in sorted([*cells, *gaps], key=lambda cell: cell.column):
        rows[cell.row].append(cell)
    return rows


def _pipe_table(rows: Sequence[Sequence[Cell]]) -> str:
    head, *body = ([_escaped(cell.text) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def _html_table(rows: Sequence[Sequence[Cell]]) -> str:
    def tag(cell: Cell) -> str:
        spans = {"rowspan": cell.row_span, "colspan": cell.column_span}
        attributes = "".join(f' {name}="{count}"' for name, count in spans.items() if count > 1)
        return f"<td{attributes}>{html.escape(harmless(cell.text), quote=False)}</td>"

    return "\n".join(["<table>", *(f"<tr>{''.join(map(tag, row))}</tr>" for row in rows), "</table>"])
