"""Karat: an ONNX inference engine for CPUs. `import karat as ort` runs ONNX Runtime scripts."""

from ctypes import c_size_t

from karat import export, testing
from karat._library import declare as _declare
from karat._runner import Step
from karat.advising import Advice, Layer, advise
from karat.binding import IOBinding, OrtValue, copy_tensors
from karat.bundles import golden
from karat.devices import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtEpDevice,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    OrtMemoryInfo,
    OrtMemoryInfoDeviceType,
    OrtMemType,
    get_ep_devices,
    register_execution_provider_library,
    unregister_execution_provider_library,
)
from karat.errors import (
    BadInputError,
    CancelledError,
    FileError,
    InvalidModelError,
    KaratError,
    LimitError,
    OutOfMemoryError,
    UnsupportedError,
)
from karat.hooks import diff_module
from karat.judging import (
    DiffReport,
    Fault,
    Loss,
    PrecisionReport,
    TensorDiff,
    check_precision,
    diff,
)
from karat.model import Model, ModelMetadata, Node, NodeArg
from karat.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    create_and_register_allocator,
    create_and_register_allocator_v2,
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    has_collective_ops,
    preload_dlls,
    set_default_logger_callback,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from karat.session import InferenceSession
from karat.switch import ONNXRUNTIME_VERSION as _ONNXRUNTIME_VERSION
from karat.switch import replace_onnxruntime
from karat.vision import Classifier, DepthEstimator, Detector, Finding, PoseEstimator, Skeleton

__version__ = "0.2.0"

__all__ = [
    "Advice",
    "BadInputError",
    "CancelledError",
    "Classifier",
    "DepthEstimator",
    "Detector",
    "DiffReport",
    "ExecutionMode",
    "ExecutionOrder",
    "Fault",
    "FileError",
    "Finding",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidModelError",
    "KaratError",
    "Layer",
    "LimitError",
    "Loss",
    "Model",
    "ModelMetadata",
    "Node",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtDeviceVendorId",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtValue",
    "OutOfMemoryError",
    "PoseEstimator",
    "PrecisionReport",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "Skeleton",
    "Step",
    "TensorDiff",
    "UnsupportedError",
    "advise",
    "check_precision",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "diff",
    "diff_module",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "export",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "golden",
    "has_collective_ops",
    "preload_dlls",
    "print_debug_info",
    "register_execution_provider_library",
    "replace_onnxruntime",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_memory_limit",
    "set_seed",
    "testing",
    "unregister_execution_provider_library",
]

SessionIOBinding = IOBinding


def get_version_string() -> str:
    """The release of ONNX Runtime whose interface Karat offers."""
    return _ONNXRUNTIME_VERSION


def get_build_info() -> str:
    return f"Karat {__version__}, with the interface of ONNX Runtime {_ONNXRUNTIME_VERSION}"


def print_debug_info() -> None:
    print(get_build_info())


def set_memory_limit(size: int) -> None:
    """The most bytes that Karat may hold in this process. 0: what the machine or cgroup has."""
    if not 0 <= size < 2**63:
        raise BadInputError(f"a memory limit of {size} bytes is out of range")
    _declare("set_memory_limit", None, c_size_t)(size)


from karat import capi as capi  # noqa: E402  It offers all of the above again.
