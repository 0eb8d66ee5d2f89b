"""Measuring time, for `sampan bench`, `quantize` and the benchmarks."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

_Key = TypeVar("_Key")


def timings(work: Callable[[], object], least: int = 1, seconds: float = 0) -> Iterator[float]:
    """The seconds that each call takes, until `least` calls are made and `seconds` have passed."""
    end = time.perf_counter() + seconds
    while least > 0 or time.perf_counter() < end:
        began = time.perf_counter()
        work()
        yield time.perf_counter() - began
        least -= 1


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    return next(timings(lambda: work(*arguments)))


def in_turns(measures: Mapping[_Key, Callable[[], float]], rounds: int) -> dict[_Key, list[float]]:
    """Takes every measure in each round, so that all meet the same disturbances. Who goes first changes."""
    order = list(measures)
    results: dict[_Key, list[float]] = {key: [] for key in order}
    for _ in range(rounds):
        for key in order:
            results[key].append(measures[key]())
        order = order[1:] + order[:1]
    return results
