"""Karat: an ONNX inference engine for CPUs. `import karat as ort` runs ONNX Runtime scripts."""

from ctypes import c_size_t

from karat import export, testing
from karat._library import declare as _declare
from karat._runner import Step
from karat.binding import IOBinding, OrtValue
from karat.bundles import golden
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
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from karat.session import InferenceSession
from karat.vision import Classifier, DepthEstimator, Detector, Finding, PoseEstimator, Skeleton

__version__ = "0.1.0"

__all__ = [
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
    "LimitError",
    "Loss",
    "Model",
    "ModelMetadata",
    "Node",
    "NodeArg",
    "OrtValue",
    "OutOfMemoryError",
    "PoseEstimator",
    "PrecisionReport",
    "RunOptions",
    "SessionOptions",
    "Skeleton",
    "Step",
    "TensorDiff",
    "UnsupportedError",
    "check_precision",
    "diff",
    "export",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "golden",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_memory_limit",
    "testing",
]


def set_memory_limit(size: int) -> None:
    """The most bytes that Karat may hold in this process. 0: what the machine or cgroup has."""
    if not 0 <= size < 2**63:
        raise BadInputError(f"a memory limit of {size} bytes is out of range")
    _declare("set_memory_limit", None, c_size_t)(size)
