"""Races this build of Sampan against another, and compares their outputs bit by bit.

Each build has a process of its own, and they take turns. The speed-up is the median of the rounds' ratios: above 1,
this build is ahead. The exit status is 1 if the outputs differ by more than rounding, or with --same-bits at all.
"""

import argparse
import shutil
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sampan import _measuring
from sampan._table import format_table

from ..agreement import disagreement, distance
from ..arguments import add_count, add_workloads
from ..engines import sampan_in
from ..machine import cpu_name
from ..measure import Trial
from ..worker import started, time_rounds
from ..workloads import WORKLOADS, Workload


class Pairing(NamedTuple):
    seconds: float
    other_seconds: float
    speed_up: float
    has_same_bits: bool
    agrees: bool
    distance: float


def pair(workload: Workload, other: Path, threads: int, rounds: int, precision: str = "fp32") -> Pairing:
    engine, program = sampan_in(precision), workload.original_program()
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(other / "sampan", Path(copy, "sampan"))
        shutil.copy(_measuring.__file__, Path(copy, "sampan"))  # both are timed by this build's loop
        entrants = {"this": (engine, program), "other": (replace(engine, packages=Path(copy)), program)}
        with started(entrants, threads, workload.calls()) as workers:
            ours, theirs = (worker.call(Trial.outputs) for worker in workers.values())
            our_times, their_times = time_rounds(workers, rounds).values()
    speed_up = statistics.median(before / after for before, after in zip(their_times, our_times, strict=True))
    agrees = disagreement(ours, theirs) is None
    has_same_bits = agrees and [array.tobytes() for array in ours] == [array.tobytes() for array in theirs]
    return Pairing(min(our_times), min(their_times), speed_up, has_same_bits, agrees, distance(ours, theirs))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("other", type=Path, metavar="FOLDER", help="the other build's python/ or site-packages")
    add_workloads(parser)
    add_count(parser, "--threads", [1, 2])
    add_count(parser, "--rounds", 5)
    parser.add_argument("--precision", default="fp32", help="default: fp32")
    parser.add_argument("--same-bits", action="store_true", help="fail if any bit differs")


def main(arguments: argparse.Namespace) -> bool:
    def row(name: str, each: Pairing) -> list[str]:
        outputs = "same bits" if each.has_same_bits else f"{'' if each.agrees else 'WRONG: '}{each.distance:.1e} apart"
        return [name, f"{each.seconds * 1e3:.2f}", f"{each.other_seconds * 1e3:.2f}", f"{each.speed_up:.3f}", outputs]

    print(cpu_name())
    has_failed = False
    for threads in arguments.threads:
        pairings = {
            name: pair(WORKLOADS[name], arguments.other, threads, arguments.rounds, arguments.precision)
            for name in arguments.workloads
        }
        mean = statistics.geometric_mean(each.speed_up for each in pairings.values())
        rows = [*map(row, pairings, pairings.values()), ["geometric mean", "", "", f"{mean:.3f}", ""]]
        header = [f"threads: {threads}", "this, ms", "other, ms", "speed-up", "outputs"]
        print(f"\n{format_table(header, rows, text_columns=(0, 4))}", flush=True)
        has_failed |= not all(each.has_same_bits if arguments.same_bits else each.agrees for each in pairings.values())
    return has_failed
