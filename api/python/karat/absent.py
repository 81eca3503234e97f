"""The parts of ONNX Runtime's interface that Karat lacks.

They exist so that a program can import them, and name them in annotations and in `except`.
"""

from typing import Any

from karat.errors import KaratError, UnsupportedError

_CLASSES = (
    "AdapterFormat", "LoraAdapter", "ModelCompiler", "ModelPackage", "ModelPackageComponentContext",
    "ModelPackageContext", "ModelPackageOptions", "ModelPackageWriteMode", "OrtCompileApiFlags",
    "OrtEpAssignedNode", "OrtEpAssignedSubgraph", "OrtEpContextData", "OrtEpContextDataBuffer",
    "OrtExternalInitializerInfo", "OrtSparseFormat", "OrtSyncStream", "SparseTensor",
)  # fmt: skip

# The parts of its tools that are not written in Python.
_FUNCTIONS = (
    "get_all_operator_schema", "get_all_opkernel_def", "quantize_matmul_2bits",
    "quantize_matmul_4bits", "quantize_matmul_8bits", "quantize_matmul_bnb4",
    "quantize_qdq_matmul_2bits", "quantize_qdq_matmul_4bits",
)  # fmt: skip

# Karat never raises these.
_EXCEPTIONS = (
    "DeviceReset", "EPFail", "EngineError", "ModelLoadCanceled", "ModelLoaded",
    "ModelRequiresCompilation", "NoModel", "NotFound",
)  # fmt: skip


class _Absent(type):
    """A class that cannot be used, and says so."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        raise UnsupportedError(f"Karat does not have ONNX Runtime's {cls.__name__}")

    def __getattr__(cls, name: str) -> Any:
        raise AttributeError(f"Karat does not have ONNX Runtime's {cls.__name__}.{name}")


def absent_class(name: str) -> Any:
    """It also stands for a function."""
    return _Absent(name, (), {})


globals().update({name: absent_class(name) for name in _CLASSES + _FUNCTIONS})
globals().update({name: type(name, (KaratError,), {}) for name in _EXCEPTIONS})

__all__ = [*_CLASSES, *_FUNCTIONS, *_EXCEPTIONS]
