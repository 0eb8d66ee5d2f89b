"""An engine's own process. It is stopped between requests, so its idle threads cannot spin beside a rival's."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from sampan._measuring import in_turns

from .engines import NO_TELEMETRY, Engine
from .measure import Trial
from .workloads import Arrays

_P = ParamSpec("_P")
_T = TypeVar("_T")

_REQUEST_TIMEOUT_SECONDS = 600


class EngineError(Exception):
    """The engine raised an error, crashed or hung."""


class Worker:
    def __init__(self, packages: Path | None = None) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would share this process's memory and libraries
        self._connection, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,))
        own_path = sys.path
        sys.path = [str(packages), *own_path] if packages else own_path  # which a spawned process is given
        try:
            self._process.start()
        finally:
            sys.path = own_path
        far_end.close()

    def call(self, method: Callable[Concatenate[Trial, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Calls a method of the process's Trial."""
        try:
            self._signal(signal.SIGCONT)
            self._connection.send((method, args, kwargs))
            if not self._connection.poll(_REQUEST_TIMEOUT_SECONDS):
                raise EngineError(f"no answer in {_REQUEST_TIMEOUT_SECONDS} s")
            answer: _T | EngineError = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise EngineError(f"crashed with exit code {self._process.exitcode}") from None
        finally:
            self._signal(signal.SIGSTOP)
        if isinstance(answer, EngineError):
            raise answer
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def _signal(self, number: signal.Signals) -> None:
        if self._process.pid is not None and self._process.is_alive():
            os.kill(self._process.pid, number)


@contextmanager
def started(
    entrants: Mapping[str, tuple[Engine, Path]], threads: int, calls: list[Arrays]
) -> Iterator[dict[str, Worker]]:
    """For each engine and program, a worker that has loaded it and run the calls."""
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(closing(Worker(engine.packages))) for name, (engine, _) in entrants.items()
        }
        for name, (engine, program) in entrants.items():
            workers[name].call(Trial.start, engine, program, threads, calls)
        yield workers


def time_rounds(workers: Mapping[str, Worker], rounds: int) -> dict[str, list[float]]:
    return in_turns({name: partial(worker.call, Trial.time_round) for name, worker in workers.items()}, rounds)


def _serve(connection: Connection) -> None:
    os.setpgrp()  # the kernel hangs up on an orphaned group that is stopped, so a killed race leaves nothing behind
    os.environ.update(NO_TELEMETRY)
    silence = os.open(os.devnull, os.O_WRONLY)  # the peers log from C++, whatever their settings
    os.dup2(silence, 1)
    os.dup2(silence, 2)

    trial = Trial()
    while True:
        method, args, kwargs = connection.recv()
        try:
            answer = method(trial, *args, **kwargs)
        except Exception as error:
            answer = EngineError(" ".join(f"{type(error).__name__}: {error}".split()))
        connection.send(answer)
