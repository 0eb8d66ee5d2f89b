"""Measures what `import sampan` adds to NumPy's import, in new processes."""

import argparse
import statistics
import subprocess
import sys

RUNS = 15
PROGRAM = "import numpy, time; start = time.perf_counter(); import sampan; print(time.perf_counter() - start)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("python", nargs="?", default=sys.executable, help="the interpreter; default: this one")


def main(arguments: argparse.Namespace) -> None:
    milliseconds = [float(subprocess.check_output([arguments.python, "-c", PROGRAM])) * 1e3 for _ in range(RUNS)]
    print(f"import sampan adds {statistics.median(milliseconds):.1f} ms to NumPy's (the median of {RUNS} processes)")
