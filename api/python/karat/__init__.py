"""Karat: an ONNX inference engine for CPUs. `import karat as ort` runs ONNX Runtime scripts."""

from ctypes import c_size_t

from karat._library import declare as _declare
from karat._runner import Step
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
from karat.model import Model, ModelMetadata, Node, NodeArg
from karat.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from karat.session import InferenceSession

__version__ = "0.1.0"

__all__ = [
    "BadInputError",
    "CancelledError",
    "ExecutionMode",
    "ExecutionOrder",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidModelError",
    "KaratError",
    "LimitError",
    "Model",
    "ModelMetadata",
    "Node",
    "NodeArg",
    "OutOfMemoryError",
    "RunOptions",
    "SessionOptions",
    "Step",
    "UnsupportedError",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_memory_limit",
]


def set_memory_limit(size: int) -> None:
    """The most bytes that Karat may hold in this process. 0: what the machine or cgroup has."""
    if not 0 <= size < 2**63:
        raise BadInputError(f"a memory limit of {size} bytes is out of range")
    _declare("set_memory_limit", None, c_size_t)(size)
