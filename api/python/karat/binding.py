"""ONNX Runtime's OrtValue and IOBinding. Every value is a NumPy array: there is only the CPU."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from karat._tensor import Array, dtype_of, tensor_type_text
from karat.errors import BadInputError, UnsupportedError


def _check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"Karat keeps values on the CPU, not on {device_type!r}")


def _dtype(element_type: Any) -> np.dtype[Any]:
    """From a NumPy type, or from ONNX's number for it."""
    dtype = dtype_of(element_type) if isinstance(element_type, int) else np.dtype(element_type)
    if dtype is None:
        raise BadInputError(f"NumPy has no dtype for ONNX's element type {element_type}")
    return dtype


def _array_at(address: int, element_type: Any, shape: Sequence[int] | None) -> Array:
    if not address or element_type is None or shape is None:
        raise BadInputError("a buffer needs an address, an element type and a shape")
    dtype = _dtype(element_type)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


def _overwrite(array: Array, value: Array, name: str) -> None:
    if (array.dtype, array.shape) != (value.dtype, value.shape):
        raise BadInputError(
            f"{name} is {value.dtype} of {value.shape}, "
            f"but its buffer is {array.dtype} of {array.shape}"
        )
    array[...] = value


class OrtValue:
    """A tensor. It shares the memory of the array that it is made from, if that is contiguous."""

    def __init__(self, array: Array) -> None:
        self._array: Array = np.require(array, requirements="C")

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _check_device(device_type)
        return cls(numpy_obj)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype(element_type)), device_type)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._array.astype(dtype or self._array.dtype, copy=bool(copy))

    def numpy(self) -> Array:
        return self._array

    def update_inplace(self, np_arr: Array) -> None:
        _overwrite(self._array, np_arr, "the array")

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return tensor_type_text(self._array.dtype.name)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True


def as_ort_value(result: Any, name: str) -> OrtValue:
    if not isinstance(result, np.ndarray):
        raise UnsupportedError(f'output "{name}" is not a tensor: ask for it with `run`')
    return OrtValue(result)


class IOBinding:
    """The inputs and outputs of `InferenceSession.run_with_iobinding`.

    An input's memory is read at each run. An output's buffer is written at the end of it.
    """

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, OrtValue | None] = {}  # None: a new array for each run
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _check_device(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        self._buffers[name] = (
            None if buffer_ptr is None else OrtValue(_array_at(buffer_ptr, element_type, shape))
        )

    def get_outputs(self) -> list[OrtValue]:
        """The results of the last run, in the order in which the outputs were bound."""
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect: there is no device to wait for."""

    synchronize_outputs = synchronize_inputs

    def _request(self) -> tuple[list[str], Mapping[str, Any]]:
        if not self._buffers:
            raise BadInputError("no output is bound: call bind_output first")
        return list(self._buffers), self._inputs

    def _deliver(self, results: Sequence[Any]) -> None:
        self._results = []
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            value = as_ort_value(result, name)
            if buffer:
                _overwrite(buffer.numpy(), result, f'output "{name}"')
            self._results.append(buffer or value)
