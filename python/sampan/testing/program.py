"""Small Paddle programs, written in the legacy file format without Paddle."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sampan._files import write_file
from sampan.testing._legacy_format import DTYPE_CODES, Attribute, Op, program_file, record, tensor_variable

__all__ = ["DTYPE_CODES", "Attribute", "Op", "Program", "Slots", "record"]

Slots = Mapping[str, str | Sequence[str]]


@dataclass
class Program:
    """A list of Paddle ops with inputs, stored weights and outputs. Variables are names.

    >>> program = Program()
    >>> x = program.input("x", (None, 4))
    >>> w = program.weight("w", np.ones((4, 2), np.float32))
    >>> program.output(program.add("matmul", {"X": x, "Y": w}, alpha=2.0))
    >>> model = sampan.load_memory(*program.serialize())

    Nothing is checked here, so that tests can write faulty programs too.

    Attributes:
        version: the Paddle release that the file claims to come from, such as (2, 6, 2). None counts as the newest.
    """

    version: tuple[int, int, int] | None = None
    inputs: list[str] = field(default_factory=list)
    weights: dict[str, NDArray[Any]] = field(default_factory=dict)
    ops: list[Op] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    declarations: dict[str, tuple[str, tuple[int | None, ...]]] = field(default_factory=dict)
    arrays: set[str] = field(default_factory=set)
    _op_count: int = field(default=0, init=False, repr=False)

    def declare(self, name: str, shape: Iterable[int | None], dtype: DTypeLike = "float32") -> str:
        """Record a variable's dtype and shape, with None for an unknown size. For an op's result that is optional."""
        is_known_name = isinstance(dtype, str) and dtype in DTYPE_CODES  # NumPy alone has no bfloat16
        self.declarations[name] = (str(dtype) if is_known_name else np.dtype(dtype).name, tuple(shape))
        return name

    def input(self, name: str, shape: Iterable[int | None], dtype: DTypeLike = "float32") -> str:
        """Add a model input and return its name."""
        self.inputs.append(name)
        return self.declare(name, shape, dtype)

    def weight(self, name: str, values: ArrayLike) -> str:
        """Add a stored tensor and return its name."""
        array = self.weights[name] = np.asarray(values)
        return self.declare(name, array.shape, array.dtype)

    def array(self, name: str, shape: Iterable[int | None] = (), dtype: DTypeLike = "float32") -> str:
        """Declare a tensor array, which starts empty, and return its name."""
        self.arrays.add(name)
        return self.declare(name, shape, dtype)

    @contextmanager
    def block(self, op_type: str, inputs: Slots, /, **attributes: Attribute) -> Iterator[None]:
        """Add a `while` or a `conditional_block`. The ops added inside the `with` statement are its block."""
        outer, self.ops = self.ops, []
        yield
        block, self.ops = self.ops, outer
        self.ops.append(Op(op_type, _as_lists(inputs), {"Out": _written(block)}, attributes, block))

    def add(self, op_type: str, inputs: Slots, outputs: Slots | str = "Out", /, **attributes: Attribute) -> str:
        """Add an op and return the name of its first output.

        `outputs` maps slots to variables, or is the name of one slot, which gets a new variable. A float attribute is
        stored as float32, as Paddle stores most, unless it is a `np.float64`.
        """
        if isinstance(outputs, str):
            outputs = {outputs: f"{op_type}_{self._op_count}.tmp_0"}
        self._op_count += 1
        op = Op(op_type, _as_lists(inputs), _as_lists(outputs), attributes)
        self.ops.append(op)
        return next(iter(op.outputs.values()))[0]

    def output(self, *names: str) -> None:
        """Add model outputs."""
        self.outputs.extend(names)

    def serialize(self) -> tuple[bytes, bytes]:
        """The contents of the program file and of the combined parameter file."""
        feeds = [Op("feed", {"X": ["feed"]}, {"Out": [name]}, {"col": i}) for i, name in enumerate(self.inputs)]
        fetches = [Op("fetch", {"X": [name]}, {"Out": ["fetch"]}, {"col": i}) for i, name in enumerate(self.outputs)]
        variables = map(self._variable, dict.fromkeys([*self.declarations, *_written(self.ops)]))
        program = program_file([*feeds, *self.ops, *fetches], variables, self.version)
        return program, b"".join(record(self.weights[name]) for name in sorted(self.weights, key=str.encode))

    def save(self, folder: str | os.PathLike[str], prefix: str = "inference") -> Path:
        """Write `prefix.pdmodel`, and `prefix.pdiparams` if there are weights, and return the folder."""
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        program, parameters = self.serialize()
        write_file(path / f"{prefix}.pdmodel", program)
        if self.weights:
            write_file(path / f"{prefix}.pdiparams", parameters)
        return path

    def _variable(self, name: str) -> bytes:
        dtype, shape = self.declarations.get(name, ("float32", ()))
        return tensor_variable(name, dtype, shape, is_array=name in self.arrays, is_stored=name in self.weights)


def _as_lists(slots: Slots) -> dict[str, list[str]]:
    return {slot: [names] if isinstance(names, str) else list(names) for slot, names in slots.items()}


def _written(ops: Iterable[Op]) -> list[str]:
    return list(dict.fromkeys(name for op in ops for names in op.outputs.values() for name in names))
