"""Element types, between ONNX Runtime's names ("tensor(float)"), ONNX, NumPy and PyTorch."""

from typing import Any

import numpy as np

from karat import _tensor
from karat._library import decode
from karat.errors import BadInputError
from karat.session import InferenceSession


def _dtype(ort_type: str) -> np.dtype[Any]:
    for number in _tensor.ELEMENT_TYPES:
        is_named = ort_type == _tensor.tensor_type_text(decode(_tensor.type_name(number)))
        if is_named and (dtype := _tensor.dtype_of(number)) is not None:
            return dtype
    raise BadInputError(f"NumPy has no dtype for {ort_type}")


def _torch_type(name: str) -> Any:
    import torch

    if not hasattr(torch, name):
        raise BadInputError(f"PyTorch has no dtype for {name}")
    return getattr(torch, name)


def _types(session: InferenceSession) -> dict[str, str]:
    return {value.name: value.type for value in session.get_inputs() + session.get_outputs()}


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        if name not in (types := _types(ort_session)):
            raise BadInputError(f"the model has no input or output named {name!r}")
        return types[name]

    get_output_type = get_input_type

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return _dtype(ort_type).type

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return _tensor.type_of(_dtype(ort_type))

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        is_bfloat16 = ort_type == "tensor(bfloat16)"  # which NumPy may lack
        return _torch_type("bfloat16" if is_bfloat16 else _dtype(ort_type).name)

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return _torch_type(np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return _dtype(_tensor.tensor_type_text(str(torch_type).removeprefix("torch."))).type

    @classmethod
    def get_io_numpy_type_map(cls, ort_session: InferenceSession) -> dict[str, Any]:
        return {name: cls.ort_type_to_numpy_type(t) for name, t in _types(ort_session).items()}

    @classmethod
    def get_io_onnx_type_map(cls, ort_session: InferenceSession) -> dict[str, int]:
        return {name: cls.ort_type_to_onnx_type(t) for name, t in _types(ort_session).items()}

    @classmethod
    def get_io_torch_type_map(cls, ort_session: InferenceSession) -> dict[str, Any]:
        return {name: cls.ort_type_to_torch_type(t) for name, t in _types(ort_session).items()}
