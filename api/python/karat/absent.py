"""The parts of ONNX Runtime's interface that Karat lacks.

They exist so that a program can import them, and name them in annotations and in `except`.
"""

from typing import Any

from karat.errors import KaratError, UnsupportedError

_CLASSES = (
    "AdapterFormat", "LoraAdapter", "ModelCompiler", "ModelPackage", "ModelPackageComponentContext",
    "ModelPackageContext", "ModelPackageOptions", "ModelPackageWriteMode", "OrtCompileApiFlags",
    "OrtDeviceVendorId", "OrtEpAssignedNode", "OrtEpAssignedSubgraph", "OrtEpContextData",
    "OrtEpContextDataBuffer", "OrtEpDevice", "OrtExternalInitializerInfo", "OrtHardwareDevice",
    "OrtSparseFormat", "OrtSyncStream", "OrtValueVector", "SparseTensor",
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


globals().update({name: _Absent(name, (), {}) for name in _CLASSES})
globals().update({name: type(name, (KaratError,), {}) for name in _EXCEPTIONS})

__all__ = [*_CLASSES, *_EXCEPTIONS]
