"""Arrays in a device's own memory, which come and go through DLPack without a copy."""

import sys
from contextlib import nullcontext
from typing import Any, Protocol

import numpy as np

from sampan import _core
from sampan._arrays import numpy_dtype

_CUDA = 2
_HOST_MEMORY = (1, 3, 11)  # ordinary, and pinned for CUDA or for ROCm
_CUDA_DEFAULT_STREAM = 1


class SupportsDLPack(Protocol):
    def __dlpack__(self, *, stream: Any = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class DeviceArray:
    """An output that was left in the device's memory. Give it to a model, or to any library's `from_dlpack`."""

    def __init__(self, native: "_core.PlacedTensor") -> None:
        self._native = native

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._native.dtype())

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._native.place()

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The elements are complete, so any stream may read them at once."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a DeviceArray can only be shared where it lies; copy it after from_dlpack")
        return self._native.capsule()

    def __repr__(self) -> str:
        return f"<sampan.DeviceArray {self.dtype}{list(self.shape)} on DLPack device {self.__dlpack_device__()}>"


def needs_capsule(value: Any) -> bool:
    """Whether NumPy cannot stand in between: it reads only the host's memory, and has no bfloat16 of its own."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return False
    return value.__dlpack_device__()[0] not in _HOST_MEMORY or "bfloat16" in str(getattr(value, "dtype", ""))


def capsule_of(value: SupportsDLPack) -> Any:
    """A CUDA producer orders its work ahead of the default stream, which the device's own streams follow."""
    kind, card = value.__dlpack_device__()
    if kind != _CUDA:
        return value.__dlpack__()
    torch = sys.modules.get("torch")  # which exports only from the current card
    with torch.cuda.device(card) if torch and isinstance(value, torch.Tensor) else nullcontext():
        return value.__dlpack__(stream=_CUDA_DEFAULT_STREAM)
