"""Graph variables, and the operands and attributes of an op on their way into the native layer."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from sampan import _core
from sampan._arrays import Array, from_native, known_sizes, numpy_dtype, to_native
from sampan.errors import DTypeError, OperandError


class Variable:
    """A value of a `Graph`. Once that graph is rewritten or gone, any use of it raises `OperandError`."""

    __array_ufunc__ = None  # makes `array + variable` come here

    def __init__(self, native: _core.Variable) -> None:
        self._native = native

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._native.dtype())

    @property
    def shape(self) -> tuple[int | None, ...]:
        """A size that is not fixed is None."""
        return known_sizes(self._native.shape())

    def __repr__(self) -> str:
        try:
            return f"<sampan.Variable {self.dtype}{list(self.shape)}>"
        except OperandError as error:
            return f"<sampan.Variable: {error}>"

    def __add__(self, other: "Operand") -> "Variable":
        return _combine("elementwise_add", self, other)

    def __radd__(self, other: "Operand") -> "Variable":
        return _combine("elementwise_add", other, self)

    def __sub__(self, other: "Operand") -> "Variable":
        return _combine("elementwise_sub", self, other)

    def __rsub__(self, other: "Operand") -> "Variable":
        return _combine("elementwise_sub", other, self)

    def __mul__(self, other: "Operand") -> "Variable":
        return _combine("elementwise_mul", self, other)

    def __rmul__(self, other: "Operand") -> "Variable":
        return _combine("elementwise_mul", other, self)

    def __truediv__(self, other: "Operand") -> "Variable":
        return _combine("elementwise_div", self, other)

    def __rtruediv__(self, other: "Operand") -> "Variable":
        return _combine("elementwise_div", other, self)

    def __matmul__(self, other: "Tensor") -> "Variable":
        return _combine("matmul_v2", self, other)

    def __rmatmul__(self, other: "Tensor") -> "Variable":
        return _combine("matmul_v2", other, self)

    def __neg__(self) -> "Variable":
        return self * -1


Tensor: TypeAlias = Variable | Array
Operand: TypeAlias = Tensor | float
Slots: TypeAlias = Mapping[str, Operand | Sequence[Operand] | None]


def is_tensor(value: object) -> bool:
    return isinstance(value, Variable | np.ndarray)


def call(op_type: str, inputs: Slots, attributes: Mapping[str, object]) -> Any:
    """The op's first output: a Variable if any operand is one, else an array."""
    slots = native_slots(op_type, inputs)
    settings = native_attributes(op_type, attributes)
    if any(isinstance(operand, _core.Variable) for operands in slots.values() for operand in operands):
        return Variable(_core.add_paddle_op(op_type, slots, settings)[0])
    return from_native(_core.run_paddle_op(op_type, slots, settings)[0])


def native_slots(op_type: str, inputs: Slots) -> dict[str, list[Any]]:
    slots = {}
    for slot, connected in inputs.items():
        operands = [] if connected is None else connected if isinstance(connected, list | tuple) else [connected]
        try:
            slots[slot] = [_native_operand(operand) for operand in operands]
        except DTypeError as error:
            raise DTypeError(f'"{op_type}": operand {slot} {error}') from None
    return slots


def native_attributes(op_type: str, attributes: Mapping[str, object]) -> dict[str, list[Any]]:
    """Paddle's table reads a single value as a list of one, and a bool as 0 or 1."""
    settings: dict[str, list[Any]] = {}
    for name, setting in attributes.items():
        listed = setting.tolist() if isinstance(setting, np.ndarray | np.generic) else setting
        items: list[Any] = list(listed) if isinstance(listed, list | tuple | range) else [listed]
        if all(isinstance(item, Integral | np.bool_) for item in items):
            settings[name] = [as_int64(item) for item in items]
        elif all(isinstance(item, Real) for item in items):
            settings[name] = [float(item) for item in items]
        elif all(isinstance(item, str) for item in items):
            settings[name] = items
        else:
            raise DTypeError(f'"{op_type}": attribute {name} must be numbers or strings, not {setting!r}')
    return settings


def as_int64(number: Any) -> int:
    if not -(2**63) <= int(number) < 2**63:
        raise OperandError(f"{number} does not fit into 64 bits")
    return int(number)


def _native_operand(operand: object) -> Any:
    if isinstance(operand, Variable):
        return operand._native
    if isinstance(operand, np.ndarray):
        return to_native(operand)
    if isinstance(operand, Real):
        return as_int64(operand) if isinstance(operand, Integral) else float(operand)
    raise DTypeError(f"is no tensor, but {type(operand).__name__}")


def _combine(op_type: str, x: Operand, y: Operand) -> Variable:
    if op_type == "matmul_v2" and not (is_tensor(x) and is_tensor(y)):
        raise DTypeError("both operands of @ must be tensors")
    result: Variable = call(op_type, {"X": [x], "Y": [y]}, {})
    return result
