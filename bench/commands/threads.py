"""Prints the share of 4, 16 and 64 cores' time that the scheduler's cost model expects to be useful.

Nothing is timed, so the machine need not have those cores. The model knows barriers, halos and uneven shares, but not
the bandwidth of memory: real efficiency is lower.
"""

import argparse
import statistics

import sampan
from sampan._table import format_table

from ..arguments import add_count, add_workloads
from ..workloads import WORKLOADS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workloads(parser)
    add_count(parser, "--threads", [4, 16, 64])


def main(arguments: argparse.Namespace) -> None:
    shares = {}
    for name in arguments.workloads:
        model, calls = sampan.load(WORKLOADS[name].original_program()), WORKLOADS[name].calls()
        typical = calls[len(calls) // 2]
        shares[name] = [model.modelled_efficiency(typical, threads) for threads in arguments.threads]
    shares["geometric mean"] = [statistics.geometric_mean(column) for column in zip(*shares.values(), strict=True)]
    rows = [[name, *(f"{share:.0%}" for share in row)] for name, row in shares.items()]
    print(format_table(["workload", *(f"{threads} threads" for threads in arguments.threads)], rows))
