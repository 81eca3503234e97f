"""ONNX Runtime's names for devices and their memory. There is only the CPU."""

import enum
from dataclasses import dataclass
from typing import Any

from karat.errors import UnsupportedError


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

    def __post_init__(self) -> None:
        check_device(self.name)


class OrtArenaCfg:
    def __init__(self, *settings: Any) -> None:
        """Has no effect: see `set_memory_limit`."""


class OrtDevice:
    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        check_device(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    device_type = device_vendor_id = device_mem_type = device_id


def get_ep_devices() -> list[Any]:
    """There are no providers to plug in, so a program goes on to the default one."""
    return []


def register_execution_provider_library(registration_name: str, library_path: str) -> None:
    raise UnsupportedError(f"Karat runs on the CPU, not on {registration_name}")


def unregister_execution_provider_library(registration_name: str) -> None:
    raise UnsupportedError(f"no provider is registered as {registration_name}")
