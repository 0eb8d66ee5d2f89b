"""Measures what a change of shape costs Sampan: a new line width, and ten times a page's pixels.

The two sides of each ratio take turns, and the median of the turns' ratios counts.
"""

import argparse
import statistics

import sampan
from sampan._measuring import seconds_of, timings
from sampan._table import format_table
from testbed import models, ocr, pictures

from ..arguments import add_count
from ..workloads import WORKLOADS

_SMALL_PAGE, _LARGE_PAGE = (640, 960), (2016, 3040)


def new_width_cost(threads: int, rounds: int) -> float:
    """The time of rec on a width other than the last one, over its time on that width again."""
    model = sampan.load(models.REC["legacy"](), threads=threads)
    calls = WORKLOADS["rec-widths"].calls()
    model.run(calls[-1])
    return statistics.median(seconds_of(model.run, inputs) / seconds_of(model.run, inputs) for inputs in calls * rounds)


def large_page_cost(threads: int, rounds: int) -> float:
    """The time of det for each pixel of the large page, over that of the small one."""
    small, large = (ocr.page_batch([pictures.page(*size)]) for size in (_SMALL_PAGE, _LARGE_PAGE))
    for_small, for_large = (sampan.load(models.DET["legacy"](), threads=threads) for _ in range(2))
    for_small.run([small])
    for_large.run([large])
    repeats = round(large.size / small.size)
    ratios = [
        seconds_of(for_large.run, [large]) / statistics.mean(timings(lambda: for_small.run([small]), repeats))
        for _ in range(rounds)
    ]
    return statistics.median(ratios) * small.size / large.size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_count(parser, "--threads", [1, 2])
    add_count(parser, "--rounds", 5)


def main(arguments: argparse.Namespace) -> None:
    rows = [
        [str(threads), *(f"{cost(threads, arguments.rounds):.2f}x" for cost in (new_width_cost, large_page_cost))]
        for threads in arguments.threads
    ]
    print(format_table(["threads", "a new width", "a pixel of a large page"], rows))
