"""Small Paddle programs, written in the legacy file format without Paddle."""

import os
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Attribute = bool | int | float | str | Sequence[bool] | Sequence[int] | Sequence[float] | Sequence[str]
Slots = Mapping[str, str | Sequence[str]]

DTYPE_CODES = {
    "bool": 0,
    "int16": 1,
    "int32": 2,
    "int64": 3,
    "float16": 4,
    "float32": 5,
    "float64": 6,
    "uint8": 20,
    "int8": 21,
    "bfloat16": 22,
}
"""Paddle's numbers for element types, as attributes such as `out_dtype` take them."""

_TENSOR, _FEED_LIST, _FETCH_LIST, _TENSOR_ARRAY = 7, 9, 10, 13
_BLOCK_ATTRIBUTE = 8


class Op(NamedTuple):
    """One op, under Paddle's legacy names. A slot maps to the names of its variables."""

    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attributes: dict[str, Attribute]
    block: "list[Op] | None" = None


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
        results = _written(self.ops)
        variables = [_variable("feed", _field(1, _FEED_LIST), True), _variable("fetch", _field(1, _FETCH_LIST), True)]
        variables += [self._tensor_variable(name) for name in dict.fromkeys([*self.declarations, *results])]
        blocks: list[bytes] = []
        _add_block(blocks, -1, [*feeds, *self.ops, *fetches], variables)
        program = _repeated(1, blocks)
        if self.version is not None:
            major, minor, patch = self.version
            program += _field(4, _field(1, major * 1_000_000 + minor * 1000 + patch))
        return program, b"".join(record(self.weights[name]) for name in sorted(self.weights, key=str.encode))

    def save(self, folder: str | os.PathLike[str], prefix: str = "inference") -> Path:
        """Write `prefix.pdmodel`, and `prefix.pdiparams` if there are weights, and return the folder."""
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        program, parameters = self.serialize()
        (path / f"{prefix}.pdmodel").write_bytes(program)
        if self.weights:
            (path / f"{prefix}.pdiparams").write_bytes(parameters)
        return path

    def _tensor_variable(self, name: str) -> bytes:
        description = _description(*self.declarations.get(name, ("float32", ())))
        kind, number = (_TENSOR_ARRAY, 4) if name in self.arrays else (_TENSOR, 3)
        return _variable(name, _field(1, kind) + _field(number, _field(1, description)), name in self.weights)


def record(array: NDArray[Any]) -> bytes:
    """One tensor as a parameter file holds it."""
    description = _description(array.dtype.name, array.shape)
    elements = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return struct.pack("<IQIi", 0, 0, 0, len(description)) + description + elements


def _as_lists(slots: Slots) -> dict[str, list[str]]:
    return {slot: [names] if isinstance(names, str) else list(names) for slot, names in slots.items()}


def _written(ops: Iterable[Op]) -> list[str]:
    return list(dict.fromkeys(name for op in ops for names in op.outputs.values() for name in names))


def _varint(value: int) -> bytes:
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, np.float64):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _repeated(number: int, values: Iterable[int | float | str | bytes]) -> bytes:
    return b"".join(_field(number, value) for value in values)


def _description(dtype: str, shape: Iterable[int | None]) -> bytes:
    return _field(1, DTYPE_CODES[dtype]) + _repeated(2, (-1 if size is None else int(size) for size in shape))


def _variable(name: str, variable_type: bytes, persistable: bool) -> bytes:
    return _field(1, name) + _field(2, variable_type) + _field(3, persistable)


# For each kind of item: the AttrType and the field number of a single one, then those of a list.
_ATTRIBUTE_ENCODINGS = {
    "bool": ((6, 10), (7, 11)),
    "int32": ((0, 3), (3, 6)),
    "int64": ((9, 13), (11, 15)),
    "float32": ((1, 4), (4, 7)),
    "float64": ((15, 19), (12, 16)),
    "string": ((2, 5), (5, 8)),
}


def _attribute_items(given: list[Any]) -> tuple[str, list[Any]]:
    """The kind that holds all the items, and the items as that kind."""
    if given and all(isinstance(item, np.float64) for item in given):
        return "float64", given
    if given and all(isinstance(item, bool | np.bool_) for item in given):
        return "bool", [bool(item) for item in given]
    if any(isinstance(item, str) for item in given):
        return "string", given
    if any(isinstance(item, float | np.floating) for item in given):
        return "float32", [float(item) for item in given]
    integers = [int(item) for item in given]
    return "int32" if all(-(2**31) <= item < 2**31 for item in integers) else "int64", integers


def _attribute(name: str, value: Any) -> bytes:
    is_list = np.ndim(value) > 0
    kind, items = _attribute_items(list(value) if is_list else [value])
    attribute_type, number = _ATTRIBUTE_ENCODINGS[kind][is_list]
    return _field(1, name) + _field(2, attribute_type) + _repeated(number, items)


def _add_block(blocks: list[bytes], parent: int, ops: Iterable[Op], variables: Iterable[bytes] = ()) -> int:
    """Append a block and those inside it, and return its index."""
    index = len(blocks)
    blocks.append(b"")
    encoded = [_op(op, None if op.block is None else _add_block(blocks, index, op.block)) for op in ops]
    blocks[index] = _field(1, index) + _field(2, parent) + _repeated(3, variables) + _repeated(4, encoded)
    return index


def _op(op: Op, block_index: int | None) -> bytes:
    inputs, outputs = (
        [_field(1, slot) + _repeated(2, names) for slot, names in slots.items()] for slots in (op.inputs, op.outputs)
    )
    attributes = [_attribute(name, value) for name, value in op.attributes.items()]
    if block_index is not None:
        attributes.append(_field(1, "sub_block") + _field(2, _BLOCK_ATTRIBUTE) + _field(12, block_index))
    return _repeated(1, inputs) + _repeated(2, outputs) + _field(3, op.type) + _repeated(4, attributes)
