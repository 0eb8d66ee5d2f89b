"""Races engines on one workload: start each, check their outputs, then time them in turn."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from sampan._measuring import in_turns
from testbed.cache import UnavailableError
from testbed.models import Format

from .agreement import disagreement, distance
from .engines import Engine
from .measure import Start, Trial
from .results import Failure, Measurement, Result
from .worker import EngineError, Worker
from .workloads import Arrays, Workload

# The first of these that runs a workload defines its right answer. Sampan never does.
_ORACLES = ("paddle", "onnxruntime", "openvino")


@dataclass(eq=False)
class _Entrant:
    """An engine that has run the workload from one of the model's formats."""

    engine: str
    model_format: Format
    worker: Worker
    start: Start
    outputs: Arrays
    is_exact: bool
    has_failed: bool = False

    def measurement(self, round_seconds: list[float], exact: "_Entrant") -> Measurement:
        start = self.start
        error = None if self.is_exact else distance(self.outputs, exact.outputs)
        return Measurement(start.version, self.model_format, round_seconds, start.seconds, start.memory_bytes, error)


def race(workload: Workload, engines: Sequence[Engine], threads: int, rounds: int) -> Result:
    failures: list[Failure] = []
    with ExitStack() as workers:
        entrants = _start(workload, engines, threads, workers, failures)
        oracle = next((entrant for name in _ORACLES for entrant in entrants if entrant.engine == name), None)
        if oracle is not None:
            entrants = _agreeing(entrants, oracle, failures)
        times = in_turns({each: partial(_time_round, each, failures) for each in entrants}, rounds)

    # Slowest first, so that an engine which entered twice keeps its faster format.
    finished = sorted((each for each in entrants if not each.has_failed), key=lambda each: -min(times[each]))
    measurements = {each.engine: each.measurement(times[each], oracle or entrants[0]) for each in finished}
    return Result(workload.name, threads, workload.gflop, oracle.engine if oracle else None, measurements, failures)


def _start(
    workload: Workload, engines: Sequence[Engine], threads: int, workers: ExitStack, failures: list[Failure]
) -> list[_Entrant]:
    calls = workload.calls()
    entrants = []
    for engine in engines:
        formats = engine.formats_for(workload.model)
        if not formats:
            failures.append(Failure(engine.name, None, f"does not read {' or '.join(workload.model)} files"))
        for model_format in formats:
            try:
                program = engine.convert(workload.model[model_format]())
                worker = workers.enter_context(closing(Worker()))
                start = worker.call(Trial.start, engine, program, threads, calls)
                entrants.append(
                    _Entrant(engine.name, model_format, worker, start, worker.call(Trial.outputs), engine.is_exact)
                )
            except (UnavailableError, EngineError) as error:
                failures.append(Failure(engine.name, model_format, str(error)))
    return entrants


def _agreeing(entrants: list[_Entrant], oracle: _Entrant, failures: list[Failure]) -> list[_Entrant]:
    agreeing = []
    for entrant in entrants:
        if entrant.is_exact and (difference := disagreement(entrant.outputs, oracle.outputs)):
            reason = f"disagrees with {oracle.engine}: {difference}"
            failures.append(Failure(entrant.engine, entrant.model_format, reason, wrong_output=True))
        else:
            agreeing.append(entrant)
    return agreeing


def _time_round(entrant: _Entrant, failures: list[Failure]) -> float:
    try:
        return math.nan if entrant.has_failed else entrant.worker.call(Trial.time_round)
    except EngineError as error:
        failures.append(Failure(entrant.engine, entrant.model_format, str(error)))
        entrant.has_failed = True
        return math.nan
