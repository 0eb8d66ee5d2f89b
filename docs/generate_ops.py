"""Writes ops.md from the importers' tables: `python docs/generate_ops.py`."""

import textwrap
from pathlib import Path

import sampan
from sampan._files import write_file

PAGE = Path(__file__).with_name("ops.md")

INTRODUCTION = """\
# Supported ops

`python docs/generate_ops.py` writes this page from the importers' tables, which `sampan.supported_ops()` returns.

A model with other ops is refused at loading, with one `UnsupportedError` that lists them all. A supported op with an
attribute value that is not implemented is refused too.
"""

SECTIONS = {
    "legacy": ("Paddle, legacy format", "The op types of `.pdmodel` and `__model__` files."),
    "pir": ("Paddle, PIR", "The op types of `.json` files, each also in its in-place form (`relu_`)."),
    "onnx": ("ONNX", "Domains but the default are spelled out. See [ONNX models](onnx.md) for their limits."),
}


def page() -> str:
    parts = [INTRODUCTION]
    for name, (title, lead) in SECTIONS.items():
        types = sampan.supported_ops()[name]
        listing = textwrap.fill(", ".join(f"`{op}`" for op in types), 120, break_on_hyphens=False)
        parts.append(f"## {title} ({len(types)})\n\n{lead}\n\n{listing}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    write_file(PAGE, page())
