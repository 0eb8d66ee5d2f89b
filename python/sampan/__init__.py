"""Sampan runs PaddlePaddle inference models on the CPU, small and fast."""

import importlib
from typing import TYPE_CHECKING, Any

from sampan import ops
from sampan._core import has_bfloat16_arithmetic, isa, rule_names, supported_ops, version, wide_bfloat16_op_types
from sampan._devices import DeviceInfo, devices
from sampan._dlpack import DeviceArray
from sampan._operands import Variable
from sampan.errors import (
    CancelledError,
    DeviceError,
    DTypeError,
    Error,
    InputError,
    ModelError,
    OperandError,
    PrecisionWarning,
    UnsupportedError,
)
from sampan.graph import Graph, NodeInfo
from sampan.model import Model, OpPlacement, ProfileEntry, TensorInfo, load, load_memory
from sampan.processing import Argmax, Picture

if TYPE_CHECKING:
    from sampan.quantization import quantize

__version__ = version()

__all__ = [
    "Argmax",
    "CancelledError",
    "DTypeError",
    "DeviceArray",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "Graph",
    "InputError",
    "Model",
    "ModelError",
    "NodeInfo",
    "OpPlacement",
    "OperandError",
    "Picture",
    "PrecisionWarning",
    "ProfileEntry",
    "TensorInfo",
    "UnsupportedError",
    "Variable",
    "devices",
    "has_bfloat16_arithmetic",
    "isa",
    "load",
    "load_memory",
    "ops",
    "quantize",
    "rule_names",
    "supported_ops",
    "wide_bfloat16_op_types",
]


def __getattr__(name: str) -> Any:
    """These are imported on first use, so that `import sampan` stays quick."""
    if name == "quantize":
        return importlib.import_module("sampan.quantization").quantize
    if name not in ("hub", "ocr", "onnxruntime", "paddle", "pictures", "quantization", "ray"):
        raise AttributeError(f"module 'sampan' has no attribute {name!r}")
    return importlib.import_module(f"sampan.{name}")
