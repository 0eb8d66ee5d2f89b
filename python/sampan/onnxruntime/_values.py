"""`onnxruntime.OrtValue`, over a NumPy array."""

import ctypes
import math
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sampan._arrays import Array, numpy_dtype
from sampan._stand_in import switches
from sampan.onnxruntime._memory import OrtDevice, OrtMemoryInfo

# NumPy's names, in the order of ONNX's numbers.
_ELEMENTS = (
    *("", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "object", "bool", "float16", "float64"),
    *("uint32", "uint64", "complex64", "complex128", "bfloat16"),
)
_SPELLINGS = {"float32": "float", "float64": "double", "object": "string"}
_HOST = (1, 0)  # in DLPack's numbers

ElementType = int | DTypeLike


def element_number(element_type: ElementType) -> int:
    """ONNX's number for that number, or for a NumPy dtype."""
    if isinstance(element_type, int):
        if 0 < element_type < len(_ELEMENTS):
            return element_type
    elif (name := "object" if np.dtype(element_type).kind in "SU" else np.dtype(element_type).name) in _ELEMENTS:
        return _ELEMENTS.index(name)
    raise RuntimeError(f"the element type {element_type} is not supported")


def tensor_type(element_type: ElementType) -> str:
    name = _ELEMENTS[element_number(element_type)]
    return f"tensor({_SPELLINGS.get(name, name)})"


def _dtype(element_type: ElementType) -> np.dtype[Any]:
    return numpy_dtype(_ELEMENTS[element_number(element_type)])


@cache
def dtype_of_type(type_name: str) -> np.dtype[Any]:
    """The inverse of `tensor_type`."""
    return _dtype(next(number for number in range(1, len(_ELEMENTS)) if tensor_type(number) == type_name))


def checked_device(device_type: str, device_id: int) -> str:
    name = OrtDevice.make(device_type, device_id)._name
    if name != "cpu" and not 0 <= device_id < switches.usable_gpus():
        raise RuntimeError(f"cannot allocate memory on cuda:{device_id}; `sampan devices` says why")
    return name


class OrtValue:
    """One that is made for "cuda" waits in the host's memory, and each run copies it to the card."""

    def __init__(self, contents: Any, device: str = "cpu", element_type: ElementType | None = None) -> None:
        self._contents = contents  # an array, or what else the real engine has given for an output
        self._device = device
        self._element_type = element_type

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        """On the CPU it shares the elements of a row-major array."""
        if not isinstance(numpy_obj, np.ndarray):
            raise TypeError(f"an OrtValue is made from a NumPy array, not {type(numpy_obj).__name__}")
        device = checked_device(device_type, device_id)
        return cls(np.asarray(numpy_obj, order="C") if device == "cpu" else numpy_obj.copy(), device)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> "OrtValue":
        return cls(np.asarray(data, order="C").view(_dtype(onnx_element_type)), "cpu", onnx_element_type)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        return cls(np.zeros(shape, _dtype(element_type)), checked_device(device_type, device_id), element_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        """It takes an array or a capsule in the host's memory, and shares its elements."""
        if hasattr(data, "__dlpack__"):
            return cls(np.from_dlpack(data))
        capsule: Any = SimpleNamespace(__dlpack__=lambda **_: data, __dlpack_device__=lambda: _HOST)
        return cls(np.from_dlpack(capsule))

    @classmethod
    def _at_address(cls, device_type: str, element_type: ElementType, shape: Sequence[int], address: int) -> "OrtValue":
        if device_type != "cpu":
            raise RuntimeError(f"Sampan binds no address on {device_type}; give session.run the array that owns it")
        dtype = _dtype(element_type)
        count: int = math.prod(shape)
        if dtype.hasobject or min(shape, default=0) < 0 or (count > 0 and not address):
            raise RuntimeError(f"cannot bind a {tensor_type(element_type)} of shape {list(shape)} at address {address}")
        memory: Any = (ctypes.c_byte * (count * dtype.itemsize)).from_address(address)
        return cls(np.ndarray(shape, dtype, memory), "cpu", element_type)

    def numpy(self) -> Array:
        return self._array() if self._device == "cpu" else self._array().copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, *, stream: Any = None) -> Any:
        return self._array().__dlpack__()

    def __dlpack_device__(self) -> tuple[int, int]:
        return _HOST

    def data_ptr(self) -> int:
        if self._device != "cpu":
            raise RuntimeError("this OrtValue waits in the host's memory, so it has no address on the card")
        return self._array().ctypes.data if self._array().size else 0

    def device_name(self) -> str:
        return self._device

    def shape(self) -> list[int]:
        return list(self._array().shape)

    def element_type(self) -> int:
        return element_number(self._array().dtype if self._element_type is None else self._element_type)

    def data_type(self) -> str:
        return tensor_type(self.element_type())

    def tensor_size_in_bytes(self) -> int:
        return self._array().nbytes

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._contents, list) and all(isinstance(item, np.ndarray) for item in self._contents)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "Array | OrtValue") -> None:
        """The shapes may differ, but not the number of elements."""
        source, target = data._array() if isinstance(data, OrtValue) else data, self._array()
        if not isinstance(source, np.ndarray):
            raise TypeError(f"an OrtValue is updated from a NumPy array or an OrtValue, not {type(data).__name__}")
        if (source.size, source.dtype) != (target.size, target.dtype):
            raise RuntimeError(f"it holds {target.size} of {target.dtype}, not {source.size} of {source.dtype}")
        target[...] = source.reshape(target.shape)

    def _array(self) -> Array:
        if not isinstance(self._contents, np.ndarray):
            raise RuntimeError("this OrtValue holds no tensor")
        return self._contents


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, target in list(zip(src, dst, strict=True)):
        target.update_inplace(source)
