"""Times the same work through each interface: a call of a tiny model, and a folder of pages.

The pages are PPM files, since C++ takes pixels, and each reader is a whole process. With several counts of pages, the
table also shows whether a long job keeps its pace and its memory. `make bench-interfaces` builds the C++ program.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import sampan.onnxruntime
import sampan.paddle.inference
from sampan._measuring import in_turns, timings
from sampan._table import format_table
from testbed import models, pages

from ..arguments import add_count
from ..engines import ENGINES, NO_TELEMETRY, Run, load_session
from ..machine import cpu_name
from ..op_cases import Operand, one
from ..worker import EngineError
from ..workloads import Arrays

_CALLS = 20_000
_PYTHON_READER = """
import sys, sampan.ocr
det, rec, threads, *files = sys.argv[1:]
for page in sampan.ocr.Reader(det, rec, int(threads)).read_all(files):
    print(page.text)
"""


def _seconds_per_call(run: Run, inputs: Arrays) -> float:
    return median(timings(lambda: run(inputs), _CALLS))


def _native_seconds(program: Path, language: str, model: Path) -> float:
    return float(subprocess.check_output([program, language, model, str(_CALLS)]))


def call_rows(program: Path, folder: Path, rounds: int) -> list[list[str]]:
    import paddle

    from testbed.oracle import PaddleModel

    from ..paddle_cases import PaddleCase

    row = Operand((1, 16))
    onnx, inputs = one("Relu", x=row).write(folder, "float32", "small")
    pir, _ = PaddleCase("relu", paddle.nn.functional.relu, [row]).write(folder, "float32", "small")
    runs = {
        "Python": ENGINES["sampan"].load(onnx, 1),
        "sampan.onnxruntime": load_session(sampan.onnxruntime, onnx, 1),
        "ONNX Runtime itself": ENGINES["onnxruntime"].load(onnx, 1),
        "sampan.paddle.inference": PaddleModel(pir, tuned=True, inference=sampan.paddle.inference).run,
        "Paddle itself": ENGINES["paddle"].load(pir, 1),
    }
    measures = {name: partial(_native_seconds, program, word, onnx) for name, word in (("C++", "cpp"), ("C", "c"))}
    measures |= {name: partial(_seconds_per_call, run, inputs) for name, run in runs.items()}
    return [[name, f"{median(times) * 1e6:.2f}"] for name, times in in_turns(measures, rounds).items()]


def page_rows(program: Path, folder: Path, counts: Sequence[int], threads: int, rounds: int) -> Iterator[list[str]]:
    originals = [folder / f"{kind}.ppm" for kind in pages.KINDS]
    for file, render in zip(originals, pages.KINDS.values(), strict=True):
        render(0).picture.convert("RGB").save(file)
    files = [folder / f"{number}.ppm" for number in range(max(counts))]
    for number, file in enumerate(files):
        os.link(originals[number % len(originals)], file)
    det, rec = models.DET_V6["onnx"](), models.REC_V6["onnx"]()
    commands: dict[str, list[str | Path]] = {
        "C++": [program, "pages", det, rec, str(threads)],
        "Python": [sys.executable, "-c", _PYTHON_READER, det, rec, str(threads)],
        "sampan ocr": [sys.executable, "-m", "sampan", "ocr", "--det", det, "--rec", rec, "--threads", str(threads)],
    }
    peaks: dict[str, int] = {}

    def seconds(name: str, count: int) -> float:
        began = time.perf_counter()
        # GNU time is a small parent. A child of this process would count this one's memory as its own.
        command = ["/usr/bin/time", "--format=%M", *commands[name], *files[:count]]
        run = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if run.returncode != 0:
            raise EngineError(f"{name} failed: {run.stderr.strip()}")
        peaks[name] = int(run.stderr.split()[-1])
        return time.perf_counter() - began

    for count in counts:
        for name, times in in_turns({name: partial(seconds, name, count) for name in commands}, rounds).items():
            yield [name, str(count), f"{count / median(times):.2f}", f"{peaks[name] / 1024:.0f}"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", type=Path, help="native_bench")
    add_count(parser, "--pages", [50])
    add_count(parser, "--threads", 2)
    add_count(parser, "--rounds", 3)


def main(arguments: argparse.Namespace) -> None:
    os.environ.update(NO_TELEMETRY)
    with tempfile.TemporaryDirectory() as scratch:
        rows = call_rows(arguments.program, Path(scratch), arguments.rounds)
        print(f"{cpu_name()}, one ReLU of 16 numbers\n")
        print(format_table(["Interface", "A call, us"], rows, text_columns=(0,)), flush=True)
        rows = list(page_rows(arguments.program, Path(scratch), arguments.pages, arguments.threads, arguments.rounds))
        print(f"\nPP-OCRv6 small, threads: {arguments.threads}\n")
        print(format_table(["Interface", "Pages", "Pages a second", "Peak MiB"], rows, text_columns=(0,)))
