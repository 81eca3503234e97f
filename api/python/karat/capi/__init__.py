"""`onnxruntime.capi`: the modules in which ONNX Runtime defines its classes and exceptions."""

from . import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
