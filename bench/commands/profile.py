"""Shows where Sampan spends a workload's time: kernel by kernel, then in total for each kind of kernel."""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import sampan
from sampan._table import format_table

from ..arguments import add_count, list_workloads
from ..workloads import WORKLOADS, Arrays


@dataclass(frozen=True)
class Step:
    kernel: str
    op: str
    seconds: float
    flops: float

    @property
    def kind(self) -> str:
        """The kernel without its fused epilogues: "conv 3x3" for "conv 3x3+bias+relu"."""
        return self.kernel.partition("+")[0].strip()


def median_steps(model: sampan.Model, calls: Sequence[Arrays], runs: int) -> list[Step]:
    """Each kernel's median time over the runs, summed over the workload's calls."""
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    flops: dict[tuple[str, str], float] = defaultdict(float)
    for inputs in calls:
        model.run(inputs)  # the first run of a shape also pays for its memory
        for samples in zip(*(model.profile(inputs) for _ in range(runs)), strict=True):
            key = samples[0].kernel, f"{samples[0].op_type} {samples[0].name}"
            seconds[key] += statistics.median(sample.seconds for sample in samples)
            flops[key] += samples[0].flops
    return [Step(*key, seconds[key], flops[key]) for key in seconds]


def totals_by_kind(steps: Sequence[Step]) -> list[Step]:
    """One step for each kind of kernel, slowest first, and a last one for everything."""
    groups = {step.kind: [other for other in steps if other.kind == step.kind] for step in steps}
    groups["total"] = list(steps)
    *kinds, total = (
        Step(kind, str(len(group)), sum(step.seconds for step in group), sum(step.flops for step in group))
        for kind, group in groups.items()
    )
    return [*sorted(kinds, key=lambda step: -step.seconds), total]


def format_steps(steps: Sequence[Step], total_seconds: float, last_title: str) -> str:
    def row(step: Step) -> list[str]:
        rate = f"{step.flops / step.seconds / 1e9:.1f}" if step.flops and step.seconds else "-"
        return [f"{step.seconds * 1e3:.3f}", f"{step.seconds / total_seconds:.1%}", rate, step.kernel, step.op]

    return format_table(["ms", "share", "GFLOP/s", "kernel", last_title], list(map(row, steps)), text_columns=(3, 4))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workload", choices=WORKLOADS, metavar="WORKLOAD")
    list_workloads(parser)
    add_count(parser, "--threads", 1)
    add_count(parser, "--runs", 9)


def main(arguments: argparse.Namespace) -> None:
    workload = WORKLOADS[arguments.workload]
    model = sampan.load(workload.original_program(), threads=arguments.threads)
    steps = median_steps(model, workload.calls(), arguments.runs)
    totals = totals_by_kind(steps)
    print(f"{workload.description}; {sampan.isa()}, threads: {arguments.threads}\n")
    print(format_steps(steps, totals[-1].seconds, "op"), end="\n\n")
    print(format_steps(totals, totals[-1].seconds, "count"))
