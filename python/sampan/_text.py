"""Text for people. Names come from files, so nothing is shown without being made printable."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """`text` on one line, with its control characters escaped, those that turn the writing direction included."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def harmless(text: str) -> str:
    """As `printable`, but it keeps the non-joiner that Persian and Indic words are spelt with."""
    return "\u200c".join(map(printable, text.split("\u200c")))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def quote(name: str) -> str:
    return f'"{printable(name)}"'


def type_text(dtype: object, shape: Sequence[int | None]) -> str:
    return f"{dtype}[{','.join('?' if size is None else str(size) for size in shape)}]"
