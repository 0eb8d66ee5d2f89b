"""The measurements that an engine's own process takes."""

import importlib
import statistics
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sampan._measuring import timings

from .engines import Engine
from .workloads import Arrays

_ROUND_SECONDS = 0.25  # short, so that the engines meet the same spells of noise


@dataclass(frozen=True)
class Start:
    version: str
    seconds: float  # to load the model and get the first result; importing the engine is not counted
    memory_bytes: int  # the most that loading and two passes added to the process


class Trial:
    """One model on one engine. A pass is all of the workload's calls."""

    def start(self, engine: Engine, program: Path, threads: int, calls: list[Arrays]) -> Start:
        module = importlib.import_module(engine.name.split()[0])
        _warm_page_cache(program)
        with suppress(OSError):  # some sandboxes refuse; the peak then includes the import's
            Path("/proc/self/clear_refs").write_text("5")
        resident = _memory("VmRSS")

        began = time.perf_counter()
        self._run, self._calls = engine.load(program, threads), calls
        self._run(calls[0])
        seconds = time.perf_counter() - began

        self._pass()
        self._pass()
        return Start(getattr(module, "__version__", ""), seconds, _memory("VmHWM") - resident)

    def outputs(self) -> Arrays:
        """Every output of a pass, copied because an engine may reuse its buffers."""
        return [np.array(output) for inputs in self._calls for output in self._run(inputs)]

    def time_round(self) -> float:
        """The median seconds of a pass."""
        self._run(self._calls[0])  # the engine before this one has emptied the caches
        return statistics.median(timings(self._pass, seconds=_ROUND_SECONDS))

    def peak_memory(self) -> int:
        """The most bytes that the whole process has held since `start`."""
        return _memory("VmHWM")

    def _pass(self) -> None:
        for inputs in self._calls:
            self._run(inputs)


def _warm_page_cache(program: Path) -> None:
    """Spares the first engine that opens a model from waiting alone for the disk."""
    for path in program.parent.glob(f"{program.stem}.*"):
        with path.open("rb") as file:
            while file.read(1 << 16):
                pass


def _memory(field: str) -> int:
    """In bytes. Sampan's own function is not used, since the build that is raced may lack it."""
    lines = Path("/proc/self/status").read_text(errors="replace").splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))
