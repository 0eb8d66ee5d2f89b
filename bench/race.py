"""Races engines on one workload: start each, check their outputs, then time them in turn."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from testbed.cache import UnavailableError
from testbed.models import Format

from .agreement import disagreement
from .engines import Engine
from .measure import Start, Trial
from .results import Failure, Measurement, Result
from .worker import EngineError, Worker
from .workloads import Arrays, Workload

# The first of these that runs a workload defines its right answer. Sampan never does.
_ORACLES = ("paddle", "onnxruntime", "openvino")


@dataclass
class _Entrant:
    """An engine that has run the workload from one of the model's formats."""

    engine: str
    model_format: Format
    worker: Worker
    start: Start
    outputs: Arrays
    round_seconds: list[float] = field(default_factory=list)

    def measurement(self) -> Measurement:
        start = self.start
        return Measurement(start.version, self.model_format, self.round_seconds, start.seconds, start.memory_bytes)


def race(workload: Workload, engines: Sequence[Engine], threads: int, rounds: int) -> Result:
    failures: list[Failure] = []
    with ExitStack() as workers:
        entrants = _start(workload, engines, threads, workers, failures)
        oracle = next((entrant for name in _ORACLES for entrant in entrants if entrant.engine == name), None)
        if oracle is not None:
            entrants = _agreeing(entrants, oracle, failures)
        for _ in range(rounds):
            entrants = _time_round(entrants, failures)

    # Slowest first, so that an engine which entered twice keeps its faster format.
    entrants.sort(key=lambda entrant: entrant.measurement().seconds, reverse=True)
    measurements = {entrant.engine: entrant.measurement() for entrant in entrants}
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
                program = workload.model[model_format]()
                worker = workers.enter_context(closing(Worker()))
                start = worker.call(Trial.start, engine, program, threads, calls)
                entrants.append(_Entrant(engine.name, model_format, worker, start, worker.call(Trial.outputs)))
            except (UnavailableError, EngineError) as error:
                failures.append(Failure(engine.name, model_format, str(error)))
    return entrants


def _agreeing(entrants: list[_Entrant], oracle: _Entrant, failures: list[Failure]) -> list[_Entrant]:
    agreeing = []
    for entrant in entrants:
        if difference := disagreement(entrant.outputs, oracle.outputs):
            reason = f"disagrees with {oracle.engine}: {difference}"
            failures.append(Failure(entrant.engine, entrant.model_format, reason, wrong_output=True))
        else:
            agreeing.append(entrant)
    return agreeing


def _time_round(entrants: list[_Entrant], failures: list[Failure]) -> list[_Entrant]:
    """Times each entrant once, and returns those still running in the next round's order."""
    running = []
    for entrant in entrants:
        try:
            entrant.round_seconds.append(entrant.worker.call(Trial.time_round))
            running.append(entrant)
        except EngineError as error:
            failures.append(Failure(entrant.engine, entrant.model_format, str(error)))
    return running[1:] + running[:1]
