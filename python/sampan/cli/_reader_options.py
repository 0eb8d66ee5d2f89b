"""The flags that configure a page reader, for `ocr`, `serve` and the plug-in for OCRmyPDF."""

import argparse
from typing import Any

from sampan.cli._options import positive_int

_MODEL = {"metavar": "MODEL"}
_FLAGS: dict[str, dict[str, Any]] = {
    "size": {"choices": ["tiny", "small", "medium"], "help": "of the official models; default: small"},
    "det": _MODEL | {"help": "another detector: a folder, program file, .onnx file or hf:// name"},
    "rec": _MODEL | {"help": "another recogniser"},
    "keys": {"metavar": "FILE", "help": "its alphabet, one character on each line, if it comes without one"},
    "layout": _MODEL | {"help": "a PicoDet or PP-DocLayout model, to find titles, tables and figures"},
    "table": _MODEL | {"help": "a SLANet model, to find cells; without --layout, each picture is one table"},
    "accurate": {"action": "store_true", "help": "take no shortcut; this is about half as fast"},
    "min_score": {"type": float, "metavar": "P", "help": "leave out lines that score less; default: 0.5"},
    "device": {"help": "one that `sampan devices` lists; default: cpu"},
    "threads": {"type": positive_int, "metavar": "N", "help": "default: the cores that this process may use"},
}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add_reader_arguments(parser: argparse.ArgumentParser, title: str = "reading", prefix: str = "") -> None:
    group = parser.add_argument_group(title)
    for name, settings in _FLAGS.items():
        group.add_argument(_flag(prefix + name), **settings)


def reader_options(arguments: object, prefix: str = "") -> dict[str, Any]:
    """Those that were given, as `Reader` takes them."""
    values = {name: getattr(arguments, prefix + name, None) for name in _FLAGS}
    return {name: value for name, value in values.items() if value is not None and value is not False}


def as_flags(options: dict[str, Any]) -> list[str]:
    return [_flag(name) if value is True else f"{_flag(name)}={value}" for name, value in options.items()]
