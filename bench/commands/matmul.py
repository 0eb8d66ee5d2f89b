"""Races matrix products against oneDNN and OpenBLAS. `make bench-matmul` builds the program that this runs."""

import argparse
import math
import os
import signal
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median
from subprocess import PIPE

from sampan._measuring import in_turns
from sampan._table import format_table

from ..arguments import add_count
from ..machine import cpu_name

PEERS = ("onednn", "openblas")
ENGINES = ("sampan", *PEERS)

Problem = tuple[str, str, int]  # group, name, flops
Times = dict[Problem, dict[str, float]]


class Engine:
    """An engine in a process of its own. It is stopped between requests, since idle pools spin."""

    def __init__(self, program: Path, name: str, dtype: str, threads: int) -> None:
        # OPENBLAS_CORETYPE would pin OpenBLAS to an older kernel.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
        environment["OMP_NUM_THREADS"] = str(threads)
        environment["OPENBLAS_NUM_THREADS"] = str(threads if name == "openblas" else 1)
        command = [str(program), name, dtype, str(threads)]
        self.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=environment, text=True, bufsize=1)

    def ask(self, request: str) -> str:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write(request)
        answer: str = self.process.stdout.readline()
        if not answer and self.process.wait() != 0:
            raise SystemExit("an engine failed")
        self.process.send_signal(signal.SIGSTOP)
        return answer

    def time(self) -> float:
        return float(self.ask("time\n"))


def measure(program: Path, dtype: str, threads: int, rounds: int) -> Times:
    """The engines take turns every few milliseconds, so all meet the same noise. The median round counts."""
    engines = {name: Engine(program, name, dtype, threads) for name in ENGINES}
    times: Times = {}
    try:
        while heading := {engine.ask("\n" if times else "") for engine in engines.values()}.pop():
            group, name, flops = heading.split("\t")
            samples = in_turns({name: engine.time for name, engine in engines.items()}, rounds)
            medians = zip(samples, map(median, samples.values()), strict=True)
            times[group, name, int(flops)] = {engine: seconds for engine, seconds in medians if not math.isnan(seconds)}
    finally:
        for engine in engines.values():
            engine.process.kill()
            engine.process.wait()
    return times


def report(times: Times) -> str:
    rows = []
    ratios: dict[str, list[float]] = defaultdict(list)
    for (group, name, flops), row in times.items():
        fastest_peer = min((row[peer] for peer in PEERS if peer in row), default=None)
        ratio = "-"
        if fastest_peer is not None:
            ratios["large" if group == "large" else "small and fused"].append(fastest_peer / row["sampan"])
            ratio = f"{fastest_peer / row['sampan']:.2f}"
        cells = [f"{row[engine] * 1e6:.2f}" if engine in row else "-" for engine in ENGINES]
        rows.append([group, name, *cells, ratio, f"{flops / row['sampan'] / 1e9:.1f}"])
    header = ["Group", "M x K x N", "Sampan, us", "oneDNN, us", "OpenBLAS, us", "Ratio", "GFLOP/s"]
    means = [
        f"{group}: geometric mean {geometric_mean(values):.2f}, least {min(values):.2f}"
        for group, values in ratios.items()
    ]
    return "\n".join(
        [format_table(header, rows, text_columns=(0, 1)), "", *(means or ["no peer runs this dtype here"])]
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", type=Path, help="the built matmul_bench")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64", "bfloat16", "int8"])
    add_count(parser, "--threads", [1, 2])
    add_count(parser, "--rounds", 11)


def main(arguments: argparse.Namespace) -> None:
    print(f"{cpu_name()}. A ratio is the faster peer's time divided by Sampan's.")
    for dtype in arguments.dtypes:
        for threads in arguments.threads:
            print(f"\n{dtype}, {threads} thread(s)\n", flush=True)
            print(report(measure(arguments.program, dtype, threads, arguments.rounds)), flush=True)
