"""Races Sampan against OpenVINO, ONNX Runtime, Paddle and MNN.

Each engine has a process of its own, and only one runs at a time. Whole outputs are compared before anything is
timed. A time is the best of the rounds' medians. The exit status is 1 if Sampan gave a wrong output.
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from sampan._files import write_file
from testbed.cache import UnavailableError

from ..arguments import add_count, add_workloads
from ..chart import chart
from ..engines import ENGINES, SAMPAN, sampan_in
from ..machine import cpu_name, fma_peaks
from ..race import race
from ..report import report
from ..results import Result
from ..workloads import WORKLOADS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workloads(parser)
    add = parser.add_argument
    add("--engines", nargs="+", choices=ENGINES, default=list(ENGINES), help="default: all")
    add("--precisions", nargs="+", default=[], metavar="NAME", help="also race Sampan in these, such as bf16")
    add_count(parser, "--threads", [1, 2])
    add_count(parser, "--rounds", 5)
    add("--json", type=Path, metavar="FILE", help="also write every measurement to this file")
    add("--chart", type=Path, metavar="FILE", help="also draw the speeds in this SVG file")


def main(arguments: argparse.Namespace) -> bool:
    for file in (arguments.json, arguments.chart):
        if file and not file.parent.is_dir():  # better now than after the race
            raise OSError(f"no folder {file.parent} to write {file.name} in")
    engines = [*(ENGINES[name] for name in arguments.engines), *map(sampan_in, arguments.precisions)]
    names = [engine.name for engine in engines]
    try:
        peaks = fma_peaks(arguments.threads)
    except UnavailableError as error:
        print(f"The FMA peak is unknown: {error}", file=sys.stderr)
        peaks = {}

    results: list[Result] = []
    for name in arguments.workloads:
        for threads in arguments.threads:
            print(f"racing {name}, threads: {threads}", file=sys.stderr)
            results.append(race(WORKLOADS[name], engines, threads, arguments.rounds))

    versions = {
        f"{name.split()[0]} {m.version}".strip() for result in results for name, m in result.measurements.items()
    }
    print(f"{cpu_name()}; {', '.join(sorted(versions))}")
    print("A ratio is a peer's figure divided by Sampan's: above 1, Sampan is ahead.")
    for threads in arguments.threads:
        print(f"\n## Threads: {threads}\n")
        print(report([r for r in results if r.threads == threads], names, peaks.get(threads)))

    if arguments.json:
        record = {"cpu": cpu_name(), "fma_peak_gflops": peaks, "results": [asdict(result) for result in results]}
        write_file(arguments.json, json.dumps(record, indent=2) + "\n")
    if arguments.chart:
        write_file(arguments.chart, chart(results))
    return any(f.engine == SAMPAN and f.wrong_output for result in results for f in result.failures)
