"""What a subcommand prints. Names come from files, so nothing reaches the terminal without being made printable."""

import enum
import json
import math
import sys
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sampan._table import format_table
from sampan._text import printable


class Status(enum.IntEnum):
    SUCCESS = 0
    FAILED = 1
    USAGE = 2
    MODEL = 3
    INPUT = 4
    DEVICE = 5
    INTERRUPTED = 130
    BROKEN_PIPE = 141


@dataclass(frozen=True)
class Report:
    """One result in two forms: `data` for `--json`, and `lines` for people."""

    data: dict[str, Any]
    lines: Sequence[str]
    status: Status = Status.SUCCESS

    def json(self) -> str:
        return json_text(self.data, indent=2)

    def text(self) -> str:
        return "\n".join(map(printable, self.lines))


class Progress:
    """Says on standard error how far a long job has come. A short job prints nothing."""

    QUIET_SECONDS = 2.0

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + self.QUIET_SECONDS
        self._is_showing = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._is_showing:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._is_showing = False

    def say(self, message: str) -> None:
        """A line that stays."""
        self.clear()
        print(printable(message), file=sys.stderr, flush=True)

    def show(self, message: str) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (0.2 if self._on_terminal else 10)
        self._is_showing = self._on_terminal
        before, after = ("\r\x1b[K", "") if self._on_terminal else ("", "\n")
        print(before + printable(message), end=after, file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Sequence[Sequence[object]], text_columns: Collection[int] = (0,)) -> list[str]:
    """The lines of a table. Columns other than `text_columns` are aligned right."""
    return format_table(header, [[printable(str(cell)) for cell in row] for row in rows], text_columns).split("\n")


def json_text(data: Any, indent: int | None = None) -> str:
    """Strict JSON in printable ASCII, which is also safe inside an HTML script element."""
    return json.dumps(_strict(data), indent=indent, allow_nan=False).replace("<", "\\u003c")


def _strict(value: Any) -> Any:
    """NaN and the infinities become strings. A path's bytes that are not UTF-8 are escaped, as in a model's names."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, str):
        return value.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
