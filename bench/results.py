"""What a race found, and the ratios drawn from it."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .engines import SAMPAN, is_peer


@dataclass(frozen=True)
class Measurement:
    version: str
    model_format: str
    round_seconds: list[float]  # each round's median
    cold_start_seconds: float
    memory_bytes: int
    error: float | None = None  # in a narrow precision, the relative distance from fp32

    @property
    def seconds(self) -> float:
        """The best round: other work on the machine can only add time."""
        return min(self.round_seconds)


@dataclass(frozen=True)
class Failure:
    engine: str
    model_format: str | None
    reason: str
    wrong_output: bool = False


Cost = Callable[[Measurement], float]


@dataclass(frozen=True)
class Result:
    """One workload at one thread count."""

    workload: str
    threads: int
    gflop: float
    checked_against: str | None  # the peer whose outputs the others had to match
    measurements: dict[str, Measurement]  # by engine
    failures: list[Failure]

    def ratio(self, cost: Cost, peer: str | None = None, of: str = SAMPAN) -> float | None:
        """A peer's cost over Sampan's, by default the best peer's. None unless both sides ran."""
        rivals = [cost(m) for name, m in self.measurements.items() if (name == peer if peer else is_peer(name))]
        ours = cost(self.measurements[of]) if of in self.measurements else 0
        return min(rivals) / ours if rivals and ours > 0 and min(rivals) > 0 else None

    def share_of_peak(self, engine: str, peak_gflops: float | None) -> float | None:
        if engine not in self.measurements or peak_gflops is None:
            return None
        return self.gflop / self.measurements[engine].seconds / peak_gflops


def geometric_mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that exist."""
    present = [value for value in values if value is not None]
    return statistics.geometric_mean(present) if present else None
