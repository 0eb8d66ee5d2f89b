"""The API of `paddle.inference`, as a thin layer over `sampan.Model`."""

from typing import NoReturn

from sampan import _core
from sampan.errors import UnsupportedError
from sampan.paddle._accelerators import InternalUtils, XpuConfig
from sampan.paddle._config import Config
from sampan.paddle._enums import DataType, PlaceType, PrecisionType
from sampan.paddle._predictor import Predictor, PredictorPool, create_predictor
from sampan.paddle._tensor import Tensor

__all__ = [
    "Config",
    "DataType",
    "InternalUtils",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "XpuConfig",
    "convert_to_mixed_precision",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_trt_compile_version",
    "get_trt_runtime_version",
    "get_version",
]

PADDLE_VERSION = "3.2.2"  # the release whose API this follows


def get_version() -> str:
    return f"version: {PADDLE_VERSION}\nsampan: {_core.version()}\n"


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    """As in Paddle, -1 for all but four types."""
    return {DataType.FLOAT32: 4, DataType.INT64: 8, DataType.INT32: 4, DataType.UINT8: 1}.get(dtype, -1)


def get_trt_compile_version() -> tuple[int, int, int]:
    return 0, 0, 0


get_trt_runtime_version = get_trt_compile_version


def convert_to_mixed_precision(*arguments: object, **keywords: object) -> NoReturn:
    raise UnsupportedError("Sampan chooses a precision when it loads a model, and writes no mixed-precision files")
