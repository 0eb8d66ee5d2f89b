"""Races two voices, and models as ONNX Runtime's own tools rewrite them, against ONNX Runtime.

Each has a short input and a long one. The tests check that the results agree.
"""

import argparse
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import sampan
from sampan._measuring import in_turns, timings
from sampan._table import format_table
from testbed import models

from ..arguments import add_count
from ..engines import NO_TELEMETRY
from ..machine import cpu_name

if TYPE_CHECKING:
    from testbed.published import Feed


def _cases(pattern: str, folder: Path) -> Iterator[tuple[str, Path, list["Feed"]]]:
    from testbed import published as own

    for name, model, inputs in (("Piper", models.PIPER, own.phonemes), ("Kokoro", models.KOKORO, own.kokoro_inputs)):
        if re.search(pattern, name):
            yield name, model["onnx"](), [inputs(12), inputs(80)]
    for name, model, feeds in (
        ("MiniLM", models.MINILM, [own.sentences(1, 16), own.sentences(8, 128)]),
        ("PP-OCRv6 rec", models.REC_V6, [own.lines(1, 160), own.lines(6, 640)]),
    ):
        for tool in (own.in_float16, own.as_optimised, own.as_transformer, own.in_four_bits):
            if re.search(pattern, form := f"{name} {tool.__name__.replace('_', ' ')}"):
                tool(model["onnx"](), folder / "model.onnx")
                yield form, folder / "model.onnx", feeds


def _ratios(path: Path, feeds: list["Feed"], threads: int, rounds: int) -> Iterator[str]:
    from testbed.published import as_declared, session

    model, peer = sampan.load(path, threads=threads), session(path, intra_op_num_threads=threads)
    for given in feeds:
        feed = as_declared(given, peer)
        runs = {"own": partial(model.run, feed), "peer": partial(peer.run, None, feed)}
        times = in_turns({name: partial(_settled_seconds, run) for name, run in runs.items()}, rounds)
        yield f"{median(times['own']) * 1e3:.1f}"
        yield f"{median(times['peer']) / median(times['own']):.2f}"


def _settled_seconds(run: "partial[object]") -> float:
    """After one engine's turn its threads go on spinning for a while, and the caches hold its weights."""
    return min(timings(run, least=2, seconds=0.3))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", default="", metavar="REGEX", help='only the models that match, as "MiniLM" does')
    add_count(parser, "--threads", 1)
    add_count(parser, "--rounds", 3)


def main(arguments: argparse.Namespace) -> None:
    os.environ.update(NO_TELEMETRY)
    logging.disable(logging.WARNING)  # the tools report every node
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [name, *_ratios(path, feeds, arguments.threads, arguments.rounds)]
            for name, path, feeds in _cases(arguments.k, Path(folder))
        ]
    print(f"{cpu_name()}, {arguments.threads} thread(s). A ratio is ONNX Runtime's time divided by Sampan's.\n")
    print(format_table(["Model", "Short, ms", "Ratio", "Long, ms", "Ratio"], rows, text_columns=(0,)))
