"""The classes that name a kind of memory. Sampan has its own allocator, so they only hold what they are given."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = CPU = -1
    DEFAULT = 0


class OrtDeviceMemoryType(IntEnum):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtMemoryInfoDeviceType(IntEnum):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtDeviceVendorId(IntEnum):
    NONE = 0
    AMD = 0x1002
    NVIDIA = 0x10DE
    ARM = 0x13B5
    MICROSOFT = 0x1414
    HUAWEI = 0x19E5
    QUALCOMM = 0x5143
    INTEL = 0x8086


@dataclass
class OrtMemoryInfo:
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT
    device_mem_type: OrtDeviceMemoryType = OrtDeviceMemoryType.DEFAULT
    device_vendor_id: int = 0

    @staticmethod
    def create_v2(
        name: str,
        device_type: OrtMemoryInfoDeviceType,
        vendor_id: int,
        device_id: int,
        device_mem_type: OrtDeviceMemoryType,
        alignment: int,
        allocator_type: OrtAllocatorType,
        /,
    ) -> "OrtMemoryInfo":
        return OrtMemoryInfo(name, allocator_type, device_id, OrtMemType.DEFAULT, device_mem_type, vendor_id)


class OrtArenaCfg:
    """It takes the first four of its settings in order, or a dict of any."""

    max_mem = 0
    arena_extend_strategy = initial_chunk_size_bytes = max_dead_bytes_per_chunk = -1
    initial_growth_chunk_size_bytes = max_power_of_two_extend_bytes = -1

    def __init__(self, first: int | Mapping[str, int], /, *others: int) -> None:
        order = ("max_mem", "arena_extend_strategy", "initial_chunk_size_bytes", "max_dead_bytes_per_chunk")
        vars(self).update(first if isinstance(first, Mapping) else zip(order, (first, *others), strict=True))


@dataclass(frozen=True)
class OrtDevice:
    _name: str
    _id: int

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        if ort_device_name not in ("cpu", "cuda", "gpu"):
            raise RuntimeError(f"there is no device {ort_device_name!r}; Sampan has 'cpu' and 'cuda'")
        return OrtDevice("cpu" if ort_device_name == "cpu" else "cuda", device_id)

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return int(OrtMemoryInfoDeviceType.CPU if self._name == "cpu" else OrtMemoryInfoDeviceType.GPU)

    def device_vendor_id(self) -> int:
        return int(OrtDeviceVendorId.NONE if self._name == "cpu" else OrtDeviceVendorId.NVIDIA)

    def device_mem_type(self) -> int:
        return int(OrtDeviceMemoryType.DEFAULT)
