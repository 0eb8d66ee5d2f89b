"""Shows where Sampan spends a workload's time: kernel by kernel, then in total for each kind of kernel."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import sampan
from sampan._table import format_table
from sampan.cli._options import positive_int
from testbed.cache import UnavailableError

from .arguments import parser_listing_workloads
from .workloads import WORKLOADS, Arrays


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


def main() -> None:
    parser = parser_listing_workloads("python -m bench.profile", __doc__)
    parser.add_argument("workload", choices=WORKLOADS, metavar="WORKLOAD")
    parser.add_argument("--threads", type=positive_int, default=1, metavar="N", help="default: 1")
    parser.add_argument("--runs", type=positive_int, default=9, metavar="N", help="default: 9")
    arguments = parser.parse_args()

    workload = WORKLOADS[arguments.workload]
    try:
        model = sampan.load(workload.original_program(), threads=arguments.threads)
        steps = median_steps(model, workload.calls(), arguments.runs)
    except (sampan.Error, UnavailableError) as error:
        sys.exit(f"{workload.name}: {error}")

    totals = totals_by_kind(steps)
    print(f"{workload.description}; {sampan.isa()}, threads: {arguments.threads}\n")
    print(format_steps(steps, totals[-1].seconds, "op"), end="\n\n")
    print(format_steps(totals, totals[-1].seconds, "count"))


if __name__ == "__main__":
    main()
