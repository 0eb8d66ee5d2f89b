"""Loads `sampan serve` from many clients on the loopback, and compares it with `sampan ocr` on the same files.

One request in ten is damaged or abandoned. The exit status is 1 if any answer is wrong.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx

from sampan._measuring import seconds_of
from testbed import models, pages
from testbed.service import Service, serving

from ..arguments import add_count
from ..machine import cpu_name

_MEMORY = "process_resident_memory_bytes"


def write_files(folder: Path) -> list[Path]:
    files = []
    for seed, (kind, draw) in itertools.product(range(8), pages.KINDS.items()):
        files.append(folder / f"{kind}-{seed}.{('png', 'jpg', 'pdf', 'tif')[seed % 4]}")
        draw(seed).picture.save(files[-1])
    return files


def ask(service: Service, number: int, file: bytes, truth: str) -> str:
    if number % 20 == 0:
        is_refused = service.client.post("/ocr", content=file[: len(file) // 3]).status_code == 400
        return "refused" if is_refused else "wrong"
    if number % 20 == 10:
        with suppress(httpx.TimeoutException):
            service.client.post("/ocr", content=file, timeout=0.2)
        return "abandoned"
    return "right" if service.client.post("/ocr?format=text", content=file).text == truth else "wrong"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_count(parser, "--clients", 32)
    add_count(parser, "--seconds", 300)


def main(arguments: argparse.Namespace) -> bool:
    det, rec, _ = models.page_reader("v6-small")
    flags = "--det", det, "--rec", rec
    with tempfile.TemporaryDirectory() as scratch:
        files, out = write_files(Path(scratch)), Path(scratch, "out")
        command = [sys.executable, "-m", "sampan", "ocr", *map(str, (*files, *flags, "-o", out))]
        own_rate = len(files) / seconds_of(lambda: subprocess.run(command, check=True, stderr=subprocess.DEVNULL))
        jobs = [(file.read_bytes(), (out / f"{file.name}.txt").read_text(encoding="utf-8")) for file in files]

    with serving(*flags) as service, ThreadPoolExecutor(arguments.clients) as pool:
        memory, numbers, began = [service.metric(_MEMORY)], itertools.count(1), time.monotonic()

        def client() -> list[str]:
            due = itertools.takewhile(lambda _: time.monotonic() < began + arguments.seconds, numbers)
            return [ask(service, number, *jobs[(number + number // len(jobs)) % len(jobs)]) for number in due]

        clients = [pool.submit(client) for _ in range(arguments.clients)]
        for _ in range(10):
            time.sleep(arguments.seconds / 10)
            memory.append(service.metric(_MEMORY))
        outcomes = Counter(outcome for each in clients for outcome in each.result())
        rate = outcomes["right"] / (time.monotonic() - began)
        time.sleep(8)
        after = service.metric(_MEMORY)

    print(f"{cpu_name()}, {arguments.clients} clients for {arguments.seconds} s: {dict(outcomes)}")
    print(f"Pages per second: {rate:.2f}, and {own_rate:.2f} with `sampan ocr`")
    print("MB at the start and after each tenth:", *(round(each / 1e6) for each in memory))
    print(f"MB once idle: {after / 1e6:.0f}")
    return outcomes["wrong"] > 0
