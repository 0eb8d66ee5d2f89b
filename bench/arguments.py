"""The arguments that several commands take."""

import argparse
from collections.abc import Sequence

from sampan.cli._options import positive_int

from .workloads import SUITE, WORKLOADS


def add_count(parser: argparse.ArgumentParser, flag: str, default: int | list[int]) -> None:
    """A positive number, or several if the default is a list."""
    how_many = "+" if isinstance(default, list) else None
    parser.add_argument(
        flag, type=positive_int, nargs=how_many, default=default, metavar="N", help=f"default: {default}"
    )


def add_workloads(parser: argparse.ArgumentParser, default: Sequence[str] = tuple(SUITE)) -> None:
    about = f"default: {' '.join(default)}"
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=default, metavar="NAME", help=about)
    list_workloads(parser)


def list_workloads(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "workloads:" + "".join(f"\n  {each.name:<13}{each.description}" for each in WORKLOADS.values())
