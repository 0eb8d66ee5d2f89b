"""Times unmodified packages on Sampan and on ONNX Runtime, with their own default settings.

A time is that of one call of the package, with all its work before and after the models. Each engine has a process
of its own in each round, whose first call is left out.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from sampan._measuring import in_turns
from sampan._table import format_table
from testbed import clients, onnx_clients

from ..arguments import add_count
from ..machine import cpu_name

_BY_NAME = {client.name: client for client in onnx_clients.CLIENTS}


def compare(client: clients.Client, folder: Path, calls: int, rounds: int) -> list[str]:
    inputs = [folder / onnx_clients.CLIENTS[client]] * (1 + calls)

    def seconds(on_sampan: bool) -> float:
        return median(clients.read(client, inputs, on_sampan=on_sampan, with_oracles=True).seconds[1:])

    samples = in_turns({"ours": partial(seconds, True), "theirs": partial(seconds, False)}, rounds)
    ours, theirs = median(samples["ours"]), median(samples["theirs"])
    return [client.name, f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{theirs / ours:.1f}"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=_BY_NAME, default=list(_BY_NAME), metavar="CLIENT")
    add_count(parser, "--calls", 7)
    add_count(parser, "--rounds", 3)


def main(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = onnx_clients.write_inputs(Path(scratch))
        rows = [compare(_BY_NAME[name], folder, arguments.calls, arguments.rounds) for name in arguments.only]
    header = ["Package", "Sampan ms", "ONNX Runtime ms", "Speed-up"]
    print(f"{cpu_name()}\n\n{format_table(header, rows, text_columns=(0,))}")
