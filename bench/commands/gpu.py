"""Races the cuda device against PyTorch with CUDA graphs and against ONNX Runtime, where those are installed.

Outputs are compared with the cpu device's before anything is timed. A time is the median of whole passes, by the
host's clock. The exit status is 1 if Sampan failed or gave a wrong output.
"""

import argparse
import importlib.util
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import sampan
from sampan._measuring import timings
from sampan._table import format_table
from testbed.cache import UnavailableError

from ..agreement import disagreement
from ..arguments import add_workloads
from ..gpu.programs import first_available
from ..gpu.runners import Runner, onnxruntime_runner, sampan_runner, torch_runner
from ..workloads import WORKLOADS, Arrays, Workload

SAMPAN = "Sampan"
_WARM_PASSES = 5
_LEAST_PASSES = 10
_SECONDS = 0.5


def _milliseconds(run: Callable[[Any], object], calls: Sequence[Any]) -> str:
    def one_pass() -> None:
        for inputs in calls:
            run(inputs)

    for _ in range(_WARM_PASSES):
        one_pass()
    return f"{statistics.median(timings(one_pass, _LEAST_PASSES, _SECONDS)) * 1e3:.3f}"


def _entrants(
    workload: Workload, example: Any, device: str, precision: str, scratch: Path
) -> tuple[Path, dict[str, Callable[[], Runner]]]:
    """The file that Sampan runs, and how to start each engine."""
    network = None
    if importlib.util.find_spec("torch") and importlib.util.find_spec("torchvision"):
        from ..gpu import torch_networks

        if workload.name in torch_networks.NETWORKS:
            program = scratch / f"{workload.name}.onnx"
            network = torch_networks.export(workload.name, example, program)
    if network is None:
        program = first_available(workload.model)
    onnx_file = workload.model["onnx"] if network is None else lambda: program

    def torch_peer() -> Runner:
        if network is None:
            raise UnavailableError("it needs PyTorch, torchvision and a network of theirs")
        return torch_runner(network.cuda(), precision)

    return program, {
        SAMPAN: lambda: sampan_runner(program, device, precision),
        "PyTorch": torch_peer,
        "ONNX Runtime": lambda: onnxruntime_runner(onnx_file, precision),
    }


def _measure(runner: Runner, calls: list[Arrays], expected: Arrays, precision: str) -> list[str]:
    """Half precision has no tolerance that suits every model, so its error is only shown."""
    outputs = [output for inputs in calls for output in runner.run(inputs)]
    if precision == "fp32" and (fault := disagreement(outputs, expected)):
        raise ValueError(fault)
    error = max(np.abs(got - want).max() for got, want in zip(outputs, expected, strict=True))
    on_card = "-"
    if runner.to_card and runner.run_on_card:
        on_card = _milliseconds(runner.run_on_card, [list(map(runner.to_card, inputs)) for inputs in calls])
    return [_milliseconds(runner.run, calls), on_card, f"{error:.1e}"]


def race(workload: Workload, device: str, precision: str) -> tuple[list[list[str]], bool]:
    """A row for each engine, and whether Sampan failed."""
    rows, has_failed = [], False
    with tempfile.TemporaryDirectory() as scratch:
        try:
            calls = workload.calls()
            program, entrants = _entrants(workload, calls[0][0], device, precision, Path(scratch))
        except (UnavailableError, OSError) as fault:
            return [[workload.name, "all", "-", "-", "-", f"skipped: {fault}"]], False
        cpu = sampan.load(program)
        expected = [output for inputs in calls for output in cpu.run(inputs)]
        for engine, start in entrants.items():
            try:
                cells = [*_measure(start(), calls, expected, precision), ""]
            except Exception as fault:
                is_missing = isinstance(fault, ImportError | UnavailableError)
                has_failed |= engine == SAMPAN
                cells = ["-", "-", "-", f"{'skipped' if is_missing else 'FAILED'}: {fault}".splitlines()[0][:120]]
            rows.append([workload.name, engine, *cells])
    return rows, has_failed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workloads(parser)
    parser.add_argument("--precision", choices=["fp32", "fp16", "bf16"], default="fp32", help="default: fp32, no TF32")


def main(arguments: argparse.Namespace) -> int:
    card = next(device for device in sampan.devices() if device.name in ("cuda", "cuda:0"))
    if card.problem:
        print(card.problem, file=sys.stderr)
        return 1

    results = [race(WORKLOADS[name], card.name, arguments.precision) for name in arguments.workloads]
    header = ["Workload", "Engine", "Host to host, ms", "On the card, ms", "Largest error", "Notes"]
    print(f"{card.description}; {arguments.precision}\n")
    print(format_table(header, [row for rows, _ in results for row in rows], text_columns=(0, 1, 5)))
    return int(any(has_failed for _, has_failed in results))
