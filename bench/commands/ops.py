"""Races single ops against ONNX Runtime or Paddle, in each form and dtype, small and large, and lists the worst first.

A time is that of a whole call from Python on row-major arrays, so it includes any change of layout that a model would
pay for only at its ends. What the peer cannot run is left out. The exit status is 1 if any results disagree.
"""

import argparse
import math
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

import sampan
from sampan._measuring import in_turns, timings
from sampan._table import format_table

from ..agreement import disagreement
from ..arguments import add_count
from ..engines import ENGINES, NO_TELEMETRY, Run
from ..machine import cpu_name
from ..op_cases import CASES, SIZES, Case
from ..workloads import Arrays

_ROUND_SECONDS = 0.002


@dataclass(frozen=True)
class Result:
    name: str
    own: float  # seconds
    peer: float
    note: str
    agrees: bool

    @property
    def ratio(self) -> float:
        return self.peer / self.own


def _written(pattern: str, folder: Path) -> Iterator[tuple[str, str, Path, Arrays]]:
    """The name, peer, file and inputs of each case that matches."""
    from .. import paddle_cases  # importing Paddle takes seconds

    cases: list[Case | paddle_cases.PaddleCase] = [*CASES, *paddle_cases.CASES]
    for case in cases:
        for dtype in case.dtypes:
            for size in SIZES:
                if re.search(pattern, name := f"{case.name}, {dtype}, {size}"):
                    yield name, case.peer, *case.write(folder, dtype, size)


def _seconds(run: Run, inputs: Arrays) -> float:
    return median(timings(lambda: run(inputs), seconds=_ROUND_SECONDS))


def _race(name: str, engine: str, path: Path, inputs: Arrays, threads: int, rounds: int) -> Result | None:
    try:
        peer = ENGINES[engine].load(path, threads)
        expected = peer(inputs)
    except Exception:  # its errors have no common base
        return None
    try:
        model = sampan.load(path, threads=threads)
    except sampan.Error as error:
        return Result(name, math.inf, 1, f"refused: {error}", False)
    got = model.run(inputs)
    is_rounded = expected[0].dtype in (np.float16, np.uint8) and got[0].shape == expected[0].shape
    is_one_step_off = is_rounded and np.allclose(got[0], expected[0], rtol=2e-3, atol=got[0].dtype == np.uint8 or 2e-3)
    fault = None if is_one_step_off else disagreement(got, expected)
    slow = sorted({op.op for op in model.placement() if op.device == "reference"})
    times = in_turns({"own": partial(_seconds, model.run, inputs), "peer": partial(_seconds, peer, inputs)}, rounds)
    note = fault or (f"on the reference: {', '.join(slow)}" if slow else "")
    return Result(name, median(times["own"]), median(times["peer"]), note, fault is None)


def _summary(results: list[Result], size: str) -> str:
    ratios = [result.ratio for result in results if result.name.endswith(size) and result.agrees]
    if not ratios:
        return f"{size}: none"
    slow = sum(ratio < 0.5 for ratio in ratios)
    return f"{size}: geometric mean {geometric_mean(ratios):.2f} over {len(ratios)}, of which {slow} are below 0.5"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", default="", metavar="REGEX", help='only the cases that match, as "Conv 3-D.*large" does')
    add_count(parser, "--threads", 1)
    add_count(parser, "--rounds", 5)
    add_count(parser, "--rows", 40)


def main(arguments: argparse.Namespace) -> int:
    os.environ.update(NO_TELEMETRY)
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for written in _written(arguments.k, Path(folder)):
            if result := _race(*written, arguments.threads, arguments.rounds):
                results.append(result)
    results.sort(key=lambda result: (result.agrees, result.ratio))
    rows = [
        [result.name, f"{result.own * 1e6:.1f}", f"{result.peer * 1e6:.1f}", f"{result.ratio:.2f}", result.note]
        for result in results[: arguments.rows]
    ]
    print(f"{cpu_name()}, {arguments.threads} thread(s). A ratio is the peer's time divided by Sampan's.\n")
    print(format_table(["case", "Sampan, us", "peer, us", "ratio", ""], rows, text_columns=(0, 4)))
    print("", *(_summary(results, size) for size in SIZES), sep="\n")
    return not all(result.agrees for result in results)
