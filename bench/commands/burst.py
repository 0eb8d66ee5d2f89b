"""Measures the memory that det keeps after several pages at once, and what trimming after every run costs."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import sampan
from sampan._core import resident_bytes
from sampan._measuring import seconds_of
from sampan._table import format_table
from testbed import models

from ..arguments import add_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_count(parser, "--pages", 8)
    add_count(parser, "--side", 1280)
    add_count(parser, "--seconds", 5)


def main(arguments: argparse.Namespace) -> None:
    model = sampan.load(models.DET["legacy"]())
    page = np.random.default_rng(0).random((1, 3, arguments.side, arguments.side), np.float32)
    rows = []

    def note(when: str) -> None:
        rows.append([when, f"{resident_bytes() / 1e6:.0f}"])

    def read(trims: bool = False) -> None:
        model.run([page])
        if trims:
            model.trim()

    read()
    note("after one page")
    with ThreadPoolExecutor(arguments.pages) as pool:
        list(pool.map(read, [False] * arguments.pages))
        note(f"after {arguments.pages} at once")
        time.sleep(arguments.seconds)
        note(f"{arguments.seconds} s later")
    model.trim()
    note("after trim()")
    print(format_table(["the process", "MB"], rows))
    plain, trimmed = (statistics.mean(seconds_of(read, trims) for _ in range(20)) for trims in (False, True))
    print(f"\nWith trim() after each, a run takes {trimmed / plain:.2f} times as long.")
