"""The arguments that name a model and say how to load it."""

import argparse
import contextlib
import math
from typing import Any

import sampan
from sampan import _core
from sampan.model import load_options

# `sampan check` chooses outputs itself, and `--outputs` would make the abbreviations of `--output` ambiguous.
_OPTIONS = [row for row in _core.option_table() if row[0] != "outputs"]


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """MODEL and `--parameters`."""
    parser.add_argument("model", metavar="MODEL", help="a folder, program file, path prefix, .onnx file or hf:// name")
    parser.add_argument("--parameters", metavar="FILE", help="the parameter file, if not named like the program file")


def add_load_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `load_model` reads."""
    add = parser.add_argument_group("loading").add_argument
    forms: dict[str, dict[str, Any]] = {
        "count": {"type": positive_int},
        "bytes": {"type": positive_int},
        "names": {"type": names, "action": "extend"},
    }
    for name, kind, value, about in _OPTIONS:
        if kind == "flag":
            add(f"--no-{name}", dest=name, action="store_false", help=about)
        else:
            default = [] if kind == "names" else load_options()[name]
            add(f"--{name.replace('_', '-')}", metavar=value, default=default, help=about, **forms.get(kind, {}))


def load_model(arguments: argparse.Namespace, **overrides: Any) -> sampan.Model:
    """Load MODEL as the command line says, but for `overrides`, which are arguments of `sampan.load`."""
    given = {name: getattr(arguments, name) for name, *_ in _OPTIONS}
    return sampan.load(arguments.model, **{"parameters": arguments.parameters} | given | overrides)


def file_ops(arguments: argparse.Namespace) -> dict[str, str]:
    """The type of each op of MODEL that computes, outside branches and loops, by its first output, in running order."""
    ops: dict[str, str] = {}
    for node in sampan.Graph.load(arguments.model, parameters=arguments.parameters).nodes():
        ops.pop(node.origin_name, None)  # a name that is written twice means its last value
        ops[node.origin_name] = node.origin_type
    ops.pop("", None)
    return ops


def positive_float(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f'"{text}" is not a positive number')


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f'"{text}" is not a positive whole number')
    return int(text)


def names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]
