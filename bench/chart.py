"""Draws each engine's speed on each workload, as a share of the fastest peer's, in one SVG picture."""

from collections.abc import Iterator, Sequence
from html import escape

from .engines import SAMPAN, is_peer
from .results import Result

_COLOURS = {SAMPAN: "#c2410c", "openvino": "#334155", "onnxruntime": "#7c8ba1", "paddle": "#cbd5e1", "MNN": "#5b8c85"}
_LABEL_WIDTH, _PANEL_WIDTH, _VALUE_WIDTH = 100, 330, 50
_TOP, _BAR, _GAP = 64, 7, 10


def chart(results: Sequence[Result]) -> str:
    """One panel for each thread count."""
    workloads = list(dict.fromkeys(result.workload for result in results))
    thread_counts = list(dict.fromkeys(result.threads for result in results))
    row = len(_COLOURS) * _BAR + _GAP
    width, height = _LABEL_WIDTH + len(thread_counts) * _PANEL_WIDTH, _TOP + len(workloads) * row
    fastest = max((speed for result in results for speed in _speeds(result).values()), default=1)
    unit = (_PANEL_WIDTH - _VALUE_WIDTH) / max(fastest, 1)

    parts = [f'<rect width="{width}" height="{height}" fill="white"/>', *_legend()]
    parts += [_text(8, _TOP + i * row + 2 * _BAR + 4, name) for i, name in enumerate(workloads)]
    for panel, threads in enumerate(thread_counts):
        left = _LABEL_WIDTH + panel * _PANEL_WIDTH
        parts.append(_text(left, _TOP - 16, f"{threads} thread{'s' * (threads > 1)}: speed, fastest peer = 1"))
        for result in results:
            if result.threads == threads:
                parts += _bars(result, left, _TOP + workloads.index(result.workload) * row, unit)
        parts.append(f'<path d="M{left + unit:.1f} {_TOP - 6}V{height - 4}" stroke="black" stroke-dasharray="2 3"/>')
    style = 'font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" {style}>'
    return "\n".join([opening, *parts, "</svg>\n"])


def _speeds(result: Result) -> dict[str, float]:
    peers = [m.seconds for engine, m in result.measurements.items() if is_peer(engine)]
    return {name: min(peers) / m.seconds for name, m in result.measurements.items() if peers and name in _COLOURS}


def _bars(result: Result, left: float, top: float, unit: float) -> Iterator[str]:
    speeds = _speeds(result)
    for i, (engine, colour) in enumerate(_COLOURS.items()):
        if engine in speeds:
            yield _box(left, top + i * _BAR, speeds[engine] * unit, _BAR - 1, colour)
    if SAMPAN in speeds:
        yield _text(left + max(speeds[SAMPAN], 1) * unit + 5, top + _BAR, f"{speeds[SAMPAN]:.2f}")


def _legend() -> Iterator[str]:
    for i, (engine, colour) in enumerate(_COLOURS.items()):
        yield _box(_LABEL_WIDTH + i * 110, 12, 12, 12, colour)
        yield _text(_LABEL_WIDTH + i * 110 + 18, 22, engine)


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _text(x: float, y: float, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y}">{escape(words)}</text>'
