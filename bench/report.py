"""Lays out the results of one thread count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sampan._table import format_table

from .engines import SAMPAN, is_peer
from .results import Cost, Result, geometric_mean

_REASON_LENGTH = 300


@dataclass(frozen=True)
class _Column:
    title: str
    value: Callable[[Result], float | None]
    style: str
    has_mean: bool = True

    def cell(self, value: float | None) -> str:
        return "-" if value is None else self.style.format(value)


def report(results: Sequence[Result], engines: Sequence[str], peak_gflops: float | None) -> str:
    def costs(cost: Cost, ratios_to: Sequence[str] = ()) -> list[_Column]:
        def of(engine: str, result: Result) -> float | None:
            return cost(result.measurements[engine]) if engine in result.measurements else None

        return [
            # A mean of raw costs would invite comparing engines over different workloads.
            *(_Column(engine, partial(of, engine), "{:.1f}", has_mean=False) for engine in engines),
            _Column("vs best", partial(Result.ratio, cost=cost), "{:.2f}x"),
            *(_Column(f"vs {peer}", partial(Result.ratio, cost=cost, peer=peer), "{:.2f}x") for peer in ratios_to),
        ]

    peers = [engine for engine in engines if is_peer(engine)]
    tables = {
        "Time, ms": costs(lambda m: m.seconds * 1e3, ratios_to=peers),
        "Load and first result, ms": costs(lambda m: m.cold_start_seconds * 1e3),
        "Peak memory added, MB": costs(lambda m: m.memory_bytes / 1e6),
    }
    for narrow in (engine for engine in engines if engine != SAMPAN and not is_peer(engine)):
        gain = partial(Result.ratio, cost=lambda m: m.seconds, of=narrow)
        tables[f"Speed of {narrow}, and its outputs' distance from fp32"] = [
            _Column("vs own fp32", partial(gain, peer=SAMPAN), "{:.2f}x"),
            _Column("vs best peer", gain, "{:.2f}x"),
            _Column("distance", partial(_error, narrow), "{:.3f}", has_mean=False),
        ]
    if peak_gflops is not None:
        tables[f"Share of the FMA peak of {peak_gflops:.0f} GFLOP/s"] = [
            _Column(engine, partial(Result.share_of_peak, engine=engine, peak_gflops=peak_gflops), "{:.0%}")
            for engine in engines
        ]
    sections = [f"{title}\n\n{_table(results, columns)}" for title, columns in tables.items()]
    if notes := _notes(results):
        sections.append("\n".join(notes))
    return "\n\n".join(sections)


def _error(engine: str, result: Result) -> float | None:
    return result.measurements[engine].error if engine in result.measurements else None


def _table(results: Sequence[Result], columns: Sequence[_Column]) -> str:
    def mean(column: _Column) -> str:
        values = [column.value(result) for result in results]
        counted = len(values) - values.count(None)
        coverage = f" ({counted} of {len(values)})" if 0 < counted < len(values) else ""
        return column.cell(geometric_mean(values)) + coverage if column.has_mean else ""

    rows = [[result.workload, *(column.cell(column.value(result)) for column in columns)] for result in results]
    rows.append(["geometric mean", *map(mean, columns)])
    return format_table(["workload", *(column.title for column in columns)], rows)


def _notes(results: Sequence[Result]) -> list[str]:
    """Accounts for every gap in the tables."""
    notes = []
    for result in results:
        for failure in result.failures:
            entrant = failure.engine + (f" ({failure.model_format})" if failure.model_format else "")
            notes.append(f"- {result.workload}, {entrant}: {failure.reason.splitlines()[0][:_REASON_LENGTH]}")
        if result.measurements and result.checked_against is None:
            notes.append(f"- {result.workload}: no peer ran, so the outputs are unchecked")
    return notes
