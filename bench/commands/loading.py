"""Shows how the time to load a model and run it once grows with its number of ops."""

import argparse
import time
from collections.abc import Callable

import numpy as np

import sampan
from sampan._table import format_table
from sampan.testing import Program

from ..arguments import add_count

_CHANNELS = 8
_WEIGHTS = np.full((_CHANNELS, _CHANNELS, 1, 1), 0.01, np.float32)


def _conv(program: Program, x: str, weights: str) -> str:
    return program.add("conv2d", {"Input": x, "Filter": weights}, "Output")


def _residual_blocks(program: Program, x: str, ops: int) -> str:
    for i in range(ops // 4):
        y = program.add("scale", {"X": _conv(program, x, program.weight(f"w{i}", _WEIGHTS))}, scale=0.5, bias=0.1)
        x = program.add("elementwise_add", {"X": x, "Y": program.add("relu", {"X": y})})
    return x


def _shared_weights(program: Program, x: str, ops: int) -> str:
    weights = program.weight("w", _WEIGHTS)
    for _ in range(ops // 2):
        x = program.add("relu", {"X": _conv(program, x, weights)})
    return x


def _shape_arithmetic(program: Program, x: str, ops: int) -> str:
    for _ in range(ops // 3):
        shape = program.add("shape", {"Input": x})
        x = program.add("reshape2", {"X": program.add("tanh", {"X": x}), "Shape": shape})
    return x


def _one_value_read_by_all(program: Program, x: str, ops: int) -> str:
    y = x = program.add("tanh", {"X": x})
    for _ in range(ops // 2):
        y = program.add("tanh", {"X": program.add("elementwise_mul", {"X": y, "Y": x})})
    return y


_GRAPHS: dict[str, Callable[[Program, str, int], str]] = {
    "residual blocks": _residual_blocks,
    "shared weights": _shared_weights,
    "shape arithmetic": _shape_arithmetic,
    "one value read by all": _one_value_read_by_all,
}


def _microseconds_per_op(build: Callable[[Program, str, int], str], ops: int) -> str:
    program = Program()
    program.output(build(program, program.input("x", (None, _CHANNELS, None, None)), ops))
    files = program.serialize()
    began = time.process_time()
    model = sampan.load_memory(*files, threads=1)
    loaded = time.process_time()
    model.run([np.ones((1, _CHANNELS, 4, 4), np.float32)])
    return f"{1e6 * (loaded - began) / ops:.0f} + {1e6 * (time.process_time() - loaded) / ops:.0f}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_count(parser, "--ops", [3500, 35_000])


def main(arguments: argparse.Namespace) -> None:
    sizes = arguments.ops
    rows = [[name, *(_microseconds_per_op(build, ops) for ops in sizes)] for name, build in _GRAPHS.items()]
    print("CPU microseconds for each op: loading + first run")
    print(format_table(["Graph", *(f"{ops:,} ops" for ops in sizes)], rows))
