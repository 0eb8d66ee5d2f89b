"""Measure a model's latency, memory and time per op.

examples:
  sampan bench MODEL --shape 1,3,640,640 --threads 1
  sampan bench MODEL page.png --size 960x736 --trace trace.json
"""

import argparse
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

import sampan
from sampan._core import peak_resident_bytes, resident_bytes
from sampan._files import replacing
from sampan._measuring import seconds_of, timings
from sampan._text import type_text
from sampan.cli._folding import add_folding_arguments, folding_options
from sampan.cli._inputs import add_input_arguments, gather_inputs
from sampan.cli._options import add_load_arguments, add_model_arguments, load_model, positive_float, positive_int
from sampan.cli._report import Progress, Report, json_text, table

Profile = Sequence[sampan.ProfileEntry]

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}
_LEAST_RUNS = 3
_MOST_PROFILED_RUNS = 9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_input_arguments(parser, or_random=True)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--seconds", type=positive_float, default=3.0, metavar="S", help="how long to time for; default: 3")
    add("--runs", type=positive_int, metavar="N", help="time exactly this many runs")
    parser.add_argument("--top", type=positive_int, default=15, metavar="N", help="rows of the op table; default: 15")
    parser.add_argument("--trace", type=Path, metavar="FILE", help="write one run for chrome://tracing or Perfetto")
    add_load_arguments(parser)
    add_folding_arguments(parser)


def main(arguments: argparse.Namespace) -> Report:
    # Opened first, since a bad path should not cost a whole measurement.
    with replacing(arguments.trace) if arguments.trace else nullcontext() as trace:
        data, profile = _measure(arguments)
        if trace:
            trace.write(json_text(_chrome_trace(profile)).encode())
    return Report(data, _summary_lines(data) + _op_lines(data["ops"], arguments.top))


def _measure(arguments: argparse.Namespace) -> tuple[dict[str, Any], Profile]:
    before = resident_bytes()
    start = time.perf_counter()
    model = load_model(arguments, **folding_options(arguments))
    load_ms = (time.perf_counter() - start) * 1e3
    loaded = resident_bytes()
    inputs = gather_inputs(model.inputs, arguments)

    with Progress() as progress:
        first_ms = seconds_of(model.run, inputs) * 1e3
        samples = _timed_runs(lambda: model.run(inputs), arguments, progress)
        peak = peak_resident_bytes()
        profiles = []
        for done in range(count := min(_MOST_PROFILED_RUNS, math.ceil(len(samples) / 3))):
            progress.show(f"profiling: run {done + 1} of {count}")
            profiles.append(model.profile(inputs))

    latency = {name: float(np.percentile(samples, share)) for name, share in _PERCENTILES.items()}
    data = {
        "device": arguments.device,
        "isa": sampan.isa(),
        "threads": arguments.threads,
        "precision": arguments.precision,
        "inputs": {name: type_text(array.dtype, array.shape) for name, array in inputs.items()},
        "load_ms": load_ms,
        "first_run_ms": first_ms,
        "runs": len(samples),
        "latency_ms": latency | {"mean": statistics.fmean(samples)},
        "memory_bytes": {"before_load": before, "after_load": loaded, "peak": peak},
        "ops": _slowest_first(profiles),
    }
    return data, profiles[-1]


def _timed_runs(run: Callable[[], object], arguments: argparse.Namespace, progress: Progress) -> list[float]:
    least, seconds = (arguments.runs, 0) if arguments.runs else (_LEAST_RUNS, arguments.seconds)
    samples: list[float] = []
    for last in timings(run, least, seconds):
        samples.append(last * 1e3)
        seconds -= last
        left = max((least - len(samples)) * last, seconds, 0)
        progress.show(f"timing: run {len(samples)} took {samples[-1]:.2f} ms; about {left:.0f} s left")
    return samples


def _slowest_first(profiles: Sequence[Profile]) -> list[dict[str, Any]]:
    """Each kernel's median time in a run. The calls that a loop makes of one kernel count together."""
    calls: dict[tuple[str, str, str], list[list[sampan.ProfileEntry]]] = defaultdict(lambda: [[] for _ in profiles])
    for run, profile in enumerate(profiles):
        for entry in profile:
            calls[entry.op_type, entry.name, entry.kernel][run].append(entry)
    ops: list[dict[str, Any]] = []
    for (op_type, name, kernel), runs in calls.items():
        seconds = statistics.median(sum(entry.seconds for entry in entries) for entries in runs)
        flops = sum(entry.flops for entry in runs[0])
        rate = flops / seconds / 1e9 if flops and seconds else None
        op = {"op_type": op_type, "name": name, "kernel": kernel}
        ops.append(op | {"calls": len(runs[0]), "ms": seconds * 1e3, "gflops_per_second": rate})
    return sorted(ops, key=lambda op: -op["ms"])


def _chrome_trace(profile: Profile) -> dict[str, Any]:
    """The kernels end to end. A profile has no start times, since banded kernels take turns."""
    events = []
    start = 0.0
    for entry in profile:
        about = {"op_type": entry.op_type, "name": entry.name, "flops": entry.flops}
        span = {"ph": "X", "ts": start, "dur": entry.seconds * 1e6, "pid": 0, "tid": 0}
        events.append({"name": entry.kernel, "cat": entry.op_type, **span, "args": about})
        start += entry.seconds * 1e6
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _summary_lines(data: dict[str, Any]) -> list[str]:
    memory = {name: size / 1e6 for name, size in data["memory_bytes"].items()}
    return [
        f"device   {data['device']}, {data['precision']}, {data['isa']}, threads: {data['threads'] or 'all'}",
        "inputs   " + ", ".join(f"{name}: {kind}" for name, kind in data["inputs"].items()),
        f"start    {data['load_ms']:.1f} ms to load, {data['first_run_ms']:.1f} ms for the first run",
        f"latency  {', '.join(f'{name} {ms:.3f}' for name, ms in data['latency_ms'].items())} ms; {data['runs']} runs",
        f"memory   {memory['before_load']:.0f} MB before loading, {memory['after_load']:.0f} MB after, "
        f"{memory['peak']:.0f} MB at the peak",
        "",
    ]


def _op_lines(ops: Sequence[dict[str, Any]], top: int) -> list[str]:
    total = sum(op["ms"] for op in ops) or 1

    def row(ms: float, rate: float | None, *rest: object) -> list[object]:
        return [f"{ms:.3f}", f"{ms / total:.1%}", "-" if rate is None else f"{rate:.1f}", *rest]

    rows = [
        row(op["ms"], op["gflops_per_second"], op["calls"], op["kernel"], f"{op['op_type']} {op['name']}")
        for op in ops[:top]
    ]
    if rest := ops[top:]:
        rows.append(row(sum(op["ms"] for op in rest), None, sum(op["calls"] for op in rest), f"{len(rest)} more", ""))
    return table(["ms", "share", "GFLOP/s", "calls", "kernel", "op"], rows, text_columns=(4, 5))
