"""ONNX Runtime's names for devices and their memory. There is only the CPU."""

import enum
from dataclasses import dataclass, field
from typing import Any

from karat.errors import UnsupportedError

CPU_PROVIDER = "CPUExecutionProvider"


def check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise UnsupportedError(f"Karat keeps values on the CPU, not on {device_type!r}")


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtDeviceMemoryType(enum.IntEnum):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtDeviceVendorId(enum.IntEnum):
    NONE = 0
    AMD = 0x1002
    NVIDIA = 0x10DE
    ARM = 0x13B5
    MICROSOFT = 0x1414
    HUAWEI = 0x19E5
    QUALCOMM = 0x5143
    INTEL = 0x8086


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtMemoryInfoDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_DEVICE_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT
    device_mem_type: OrtDeviceMemoryType = OrtDeviceMemoryType.DEFAULT
    device_vendor_id: int = 0

    def __post_init__(self) -> None:
        check_device(self.name)

    @classmethod
    def create_v2(cls, name: str, device_type: int, *details: Any) -> "OrtMemoryInfo":
        check_device(OrtMemoryInfoDeviceType(device_type).name)
        return cls()


class OrtArenaCfg:
    """Has no effect: see `set_memory_limit`."""

    max_mem = 0
    arena_extend_strategy = initial_chunk_size_bytes = initial_growth_chunk_size_bytes = -1
    max_dead_bytes_per_chunk = max_power_of_two_extend_bytes = -1

    def __init__(self, *settings: Any) -> None:
        pass


class OrtDevice:
    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        check_device(ort_device_name)
        return OrtDevice()

    def _get_c_device(self) -> "OrtDevice":
        return self

    def device_id(self) -> int:
        return 0

    device_type = device_vendor_id = device_mem_type = device_id


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str = CPU_PROVIDER
    ep_vendor: str = "Karat"
    device: OrtHardwareDevice = field(default_factory=OrtHardwareDevice)
    ep_metadata: dict[str, str] = field(default_factory=dict, hash=False)
    ep_options: dict[str, str] = field(default_factory=dict, hash=False)

    def memory_info(self, memory_type: OrtDeviceMemoryType) -> OrtMemoryInfo:
        return OrtMemoryInfo()


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]


def register_execution_provider_library(registration_name: str, library_path: str) -> None:
    raise UnsupportedError(f"Karat runs on the CPU, not on {registration_name}")


def unregister_execution_provider_library(registration_name: str) -> None:
    raise UnsupportedError(f"no provider is registered as {registration_name}")
