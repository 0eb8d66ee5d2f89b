"""NumPy arrays on their way into and out of the native layer, where bfloat16 travels as uint16."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sampan.errors import DTypeError

Array = NDArray[Any]

_NATIVE = frozenset(
    np.dtype(name)
    for name in ("bool", "int8", "uint8", "int16", "uint16", "int32", "int64", "float16", "float32", "float64")
)


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The NumPy dtype for one of Sampan's. Without ml_dtypes, bfloat16 is its bits as uint16, as in Paddle."""
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        return np.dtype(np.uint16)
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def dtype_name(dtype: DTypeLike) -> str:
    """Sampan's name for a NumPy dtype, or for "bfloat16"."""
    name = dtype if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype).name
    if name != "bfloat16" and np.dtype(dtype).newbyteorder("=") not in _NATIVE:
        raise DTypeError(f"Sampan has no dtype {name}")
    return "bfloat16" if name == "uint16" else name


def known_sizes(shape: list[int]) -> tuple[int | None, ...]:
    return tuple(None if size < 0 else size for size in shape)


def is_native(value: Any) -> bool:
    """Whether the native layer takes it as it is."""
    return (
        type(value) is np.ndarray and value.dtype in _NATIVE and (flags := value.flags).c_contiguous and flags.aligned
    )


def to_native(value: Any) -> Array:
    """A row-major, aligned array in this machine's byte order; `value` itself where it is one already."""
    try:
        has_only_dlpack = not hasattr(value, "__array__") and hasattr(value, "__dlpack__")
        array = np.from_dlpack(value) if has_only_dlpack else np.asarray(value)
    except (ValueError, BufferError, RuntimeError) as error:
        raise DTypeError(f"is not an array: {error}") from None
    if array.dtype not in _NATIVE:
        if array.dtype.name == "bfloat16":
            array = array.view(np.uint16)
        elif array.dtype.kind in "iuf" and array.dtype.newbyteorder("=") in _NATIVE:
            array = array.astype(array.dtype.newbyteorder("="))
        else:
            raise DTypeError(f"has dtype {array.dtype}")
    return array if is_native(array) else array.copy()


def from_native(array: Array) -> Array:
    return array.view(numpy_dtype("bfloat16")) if array.dtype == np.uint16 else array


def as_float64(array: Array) -> Array:
    if dtype_name(array.dtype) == "bfloat16":
        array = (array.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)
    return np.asarray(array, np.float64)
