"""Reads a whole page with the unmodified rapidocr-paddle, on Sampan and on Paddle in turn."""

import argparse
import importlib
import statistics
import sys
import sysconfig
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from sampan._table import format_table
from sampan.pictures import read_picture
from testbed import clients, models, pictures

from ..arguments import add_count
from ..engines import SAMPAN, Engine, Run
from ..machine import cpu_name
from ..measure import Trial
from ..worker import started, time_rounds


def _load_client(engine: str, packages: Path, program: Path, threads: int) -> Run:
    """On Sampan, this Python's packages go out of sight, as for a user who has uninstalled Paddle."""
    sys.path.append(str(packages))
    if engine == SAMPAN:
        importlib.import_module("sampan.paddle").install()
        sys.path.remove(sysconfig.get_path("purelib"))
    importlib.import_module("cv2").setNumThreads(threads)
    ocr = importlib.import_module("rapidocr_paddle").RapidOCR(cpu_math_library_num_threads=threads)
    return lambda inputs: [np.array([text for _, text, _ in ocr(inputs[0])[0] or []])]


def compare(page: Image.Image, threads: int, rounds: int) -> list[str]:
    """A row of the table. Each engine has a process of its own, which is stopped while the other runs."""
    packages = clients.packages_of(clients.rapidocr_python())
    calls = [[np.ascontiguousarray(np.asarray(page.convert("RGB"))[..., ::-1])]]
    engines = (Engine(name, partial(_load_client, name, packages), reads=()) for name in (SAMPAN, "paddle"))
    with started({engine.name: (engine, models.DET["legacy"]()) for engine in engines}, threads, calls) as workers:
        ours, theirs = (worker.call(Trial.outputs)[0].tolist() for worker in workers.values())
        if ours != theirs:
            sys.exit(f"Sampan read {ours}, but Paddle read {theirs}")
        seconds = time_rounds(workers, rounds)
        our_peak, their_peak = (worker.call(Trial.peak_memory) / 2**20 for worker in workers.values())
    our_time, their_time = (statistics.median(times) * 1e3 for times in seconds.values())
    speed = f"{our_time:.0f}", f"{their_time:.0f}", f"{their_time / our_time:.2f}"
    memory = f"{our_peak:.0f}", f"{their_peak:.0f}", f"{our_peak / their_peak:.2f}"
    return [str(threads), str(len(ours)), *speed, *memory]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--picture", type=Path, help="default: a rendered page of 18 lines, 736 by 832")
    add_count(parser, "--threads", [1, 2])
    add_count(parser, "--rounds", 5)


def main(arguments: argparse.Namespace) -> None:
    page = pictures.page(832, 736) if arguments.picture is None else read_picture(arguments.picture)
    rows = [compare(page, threads, arguments.rounds) for threads in arguments.threads]
    header = ["Threads", "Lines", "Sampan ms", "Paddle ms", "Speed-up", "Sampan peak MiB", "Paddle peak MiB", "Share"]
    print(f"{cpu_name()}, a page of {page.width} by {page.height}\n\n{format_table(header, rows, text_columns=())}")
