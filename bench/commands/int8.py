"""Races int8 against Sampan's own fp32, and against ONNX Runtime and OpenVINO on the same QDQ files.

The QDQ files come from ONNX Runtime's tool, and "calibrated" is the float model with precision="int8". Both are made
from the workload's own input on the first run, and cached. Roundings pile up, so no two engines agree element by
element; an error is the relative distance from the fp32 output. The exit status is 1 if an engine failed, or if
Sampan's error on a QDQ file is far above that of the more accurate peer.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from sampan._table import format_table
from testbed.cache import UnavailableError
from testbed.quantized import calibration_of_every_layer, onnx_to_qdq

from ..agreement import distance
from ..arguments import add_count, add_workloads
from ..engines import ENGINES, SAMPAN, Engine, sampan_in
from ..machine import cpu_name
from ..measure import Trial
from ..worker import EngineError, started, time_rounds
from ..workloads import WORKLOADS, Arrays, Workload

FP32, CALIBRATED, QDQ, ONNX_RUNTIME, OPENVINO = ENTRANTS = ("fp32", "calibrated", "QDQ", "ONNX Runtime", "OpenVINO")

_MOST_ERROR_OVER_PEERS = 1.5


@dataclass(frozen=True)
class Standing:
    seconds: float  # the best of the rounds' medians
    error: float


Standings = dict[str, Standing]  # by entrant


def _entrants(workload: Workload, calls: list[Arrays]) -> dict[str, tuple[Engine, Path]]:
    samples = [inputs[0] for inputs in calls]
    original = workload.original_program()
    calibration = calibration_of_every_layer(workload.name, original, samples)
    qdq = onnx_to_qdq(workload.name, workload.model["onnx"](), samples)
    return {
        FP32: (ENGINES[SAMPAN], original),
        CALIBRATED: (sampan_in("int8", calibration=calibration), original),
        QDQ: (ENGINES[SAMPAN], qdq),
        ONNX_RUNTIME: (ENGINES["onnxruntime"], qdq),
        OPENVINO: (ENGINES["openvino"], qdq),
    }


def race(workload: Workload, threads: int, rounds: int) -> Standings:
    calls = workload.calls()
    with started(_entrants(workload, calls), threads, calls) as workers:
        outputs = {name: worker.call(Trial.outputs) for name, worker in workers.items()}
        times = time_rounds(workers, rounds)
    return {name: Standing(min(times[name]), distance(outputs[name], outputs[FP32])) for name in workers}


def is_as_accurate_as_peers(standings: Standings) -> bool:
    return standings[QDQ].error <= _MOST_ERROR_OVER_PEERS * min(
        standings[ONNX_RUNTIME].error, standings[OPENVINO].error
    )


def report(races: dict[str, Standings]) -> str:
    ratios = ((FP32, CALIBRATED), (FP32, QDQ), (ONNX_RUNTIME, QDQ), (OPENVINO, QDQ))
    times, speedups, errors = [], [], []
    for workload, standings in races.items():
        times.append([workload, *(f"{standings[name].seconds * 1e3:.1f}" for name in ENTRANTS)])
        speedups.append([workload, *(f"{standings[a].seconds / standings[b].seconds:.2f}x" for a, b in ratios)])
        errors.append([workload, *(f"{standings[name].error:.3f}" for name in ENTRANTS[1:])])
    tables = (
        format_table(["Time, ms", *ENTRANTS], times),
        format_table(["Ratio", *(f"{a} / {b}" for a, b in ratios)], speedups),
        format_table(["Error", *ENTRANTS[1:]], errors),
    )
    return "\n\n".join(tables)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workloads(parser, ["encoder", "resnet50", "rec"])
    add_count(parser, "--threads", 1)
    add_count(parser, "--rounds", 3)


def main(arguments: argparse.Namespace) -> int:
    races = {}
    for name in arguments.workloads:
        print(f"racing {name}", file=sys.stderr)
        try:
            races[name] = race(WORKLOADS[name], arguments.threads, arguments.rounds)
        except (UnavailableError, EngineError) as error:
            print(f"{name}: {error}", file=sys.stderr)
    print(f"{cpu_name()}; threads: {arguments.threads}\n\n{report(races)}")
    inaccurate = [name for name, standings in races.items() if not is_as_accurate_as_peers(standings)]
    if inaccurate:
        print(f"Sampan's error is far above its peers' on: {', '.join(inaccurate)}", file=sys.stderr)
    return int(bool(inaccurate) or len(races) < len(set(arguments.workloads)))
