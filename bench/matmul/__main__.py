"""Print the matmul table. `make bench-matmul` builds the program that this runs."""

import argparse
import os
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from bench.machine import cpu_name
from bench.table import format_table

PEERS = ("onednn", "openblas")
ENGINES = ("sampan", *PEERS)

Problem = tuple[str, str, int]  # group, name, flops
Times = dict[Problem, dict[str, float]]


def measure(program: Path, dtype: str, threads: int, rounds: int) -> Times:
    """Each engine has its own process, since idle pools spin. They alternate, and the best round counts."""
    # OPENBLAS_CORETYPE would pin OpenBLAS to an older kernel.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    times: Times = defaultdict(dict)
    for engine in ENGINES * rounds:
        counts = {
            "OMP_NUM_THREADS": str(threads if engine != "sampan" else 1),
            "OPENBLAS_NUM_THREADS": str(threads if engine == "openblas" else 1),
        }
        output = subprocess.check_output([program, engine, dtype, str(threads)], env=environment | counts, text=True)
        for line in output.splitlines():
            group, name, flops, seconds = line.split("\t")
            row = times[group, name, int(flops)]
            row[engine] = min(float(seconds), row.get(engine, float("inf")))
    return times


def report(times: Times) -> str:
    rows = []
    ratios: dict[str, list[float]] = defaultdict(list)
    for (group, name, flops), row in times.items():
        fastest_peer = min((row[peer] for peer in PEERS if peer in row), default=None)
        ratio = "-"
        if fastest_peer is not None:
            ratios["large" if group == "large" else "small and fused"].append(fastest_peer / row["sampan"])
            ratio = f"{fastest_peer / row['sampan']:.2f}"
        cells = [f"{row[engine] * 1e6:.2f}" if engine in row else "-" for engine in ENGINES]
        rows.append([group, name, *cells, ratio, f"{flops / row['sampan'] / 1e9:.1f}"])
    header = ["Group", "M x K x N", "Sampan, us", "oneDNN, us", "OpenBLAS, us", "Ratio", "GFLOP/s"]
    means = [
        f"{group}: geometric mean {geometric_mean(values):.2f}, least {min(values):.2f}"
        for group, values in ratios.items()
    ]
    return "\n".join([format_table(header, rows, text_columns=(0, 1)), "", *(means or ["no peer runs this dtype here"])])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.matmul", description=__doc__)
    parser.add_argument("program", type=Path, help="the built matmul_bench")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64", "bfloat16", "int8"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(f"{cpu_name()}. A ratio is the faster peer's time divided by Sampan's.")
    for dtype in args.dtypes:
        for threads in args.threads:
            print(f"\n{dtype}, {threads} thread(s)\n", flush=True)
            print(report(measure(args.program, dtype, threads, args.rounds)), flush=True)


if __name__ == "__main__":
    main()
