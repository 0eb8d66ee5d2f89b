"""Sampan runs PaddlePaddle inference models on the CPU, small and fast."""

from sampan._core import isa, rule_names, version
from sampan.errors import (
    CancelledError,
    DeviceError,
    DTypeError,
    Error,
    InputError,
    ModelError,
    OperandError,
    UnsupportedError,
)
from sampan.model import Model, ProfileEntry, TensorInfo, load, load_memory

__version__ = version()

__all__ = [
    "CancelledError",
    "DTypeError",
    "DeviceError",
    "Error",
    "InputError",
    "Model",
    "ModelError",
    "OperandError",
    "ProfileEntry",
    "TensorInfo",
    "UnsupportedError",
    "isa",
    "load",
    "load_memory",
    "rule_names",
]
