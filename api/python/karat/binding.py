"""ONNX Runtime's OrtValue and IOBinding. Every value is a NumPy array: there is only the CPU."""

import copy
import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from karat._tensor import Array, dtype_of, tensor_type_text, type_of
from karat.devices import check_device
from karat.errors import BadInputError, UnsupportedError


def _dtype(element_type: Any) -> np.dtype[Any]:
    """From a NumPy type, or from ONNX's number for it."""
    dtype = dtype_of(element_type) if isinstance(element_type, int) else np.dtype(element_type)
    if dtype is None:
        raise BadInputError(f"NumPy has no dtype for ONNX's element type {element_type}")
    return dtype


def _dtype_in_memory(element_type: Any) -> np.dtype[Any]:
    """For reading a caller's bytes, in which ONNX Runtime would pack a type under 8 bits."""
    dtype = _dtype(element_type)
    if dtype.name.removeprefix("u").startswith(("int4", "int2", "float4", "float6")):
        raise UnsupportedError(f"packed {dtype} is not supported: pass an array of ml_dtypes")
    return dtype


def _array_at(address: int, element_type: Any, shape: Sequence[int] | None) -> Array:
    if element_type is None or shape is None or (not address and 0 not in shape):
        raise BadInputError("a buffer needs an address, an element type and a shape")
    dtype = _dtype_in_memory(element_type)
    if not address:
        return np.empty(shape, dtype)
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
    """A tensor, a sequence or an empty optional. It shares a contiguous array's memory."""

    def __init__(self, array: Array | list[Array] | None) -> None:
        is_tensor = array is not None and not isinstance(array, list)
        self._content: Any = np.require(array, requirements="C") if is_tensor else array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        check_device(device_type)
        return cls(np.asarray(numpy_obj))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, onnx_element_type: int) -> "OrtValue":
        """The same bytes, as elements of another type of the same size."""
        dtype = _dtype_in_memory(onnx_element_type)
        if dtype.itemsize != data.dtype.itemsize:
            raise BadInputError(f"elements of {data.dtype} do not have the size of {dtype}")
        return cls(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: Any) -> "OrtValue":
        return cls(np.from_dlpack(data))

    @property
    def _ortvalue(self) -> "OrtValue":
        """ONNX Runtime wraps an inner object, which its clients reach for."""
        return self

    def _get_c_value(self) -> "OrtValue":
        return self

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.numpy().astype(dtype or self.numpy().dtype, copy=bool(copy))

    def numpy(self) -> Array:
        if not isinstance(self._content, np.ndarray):
            raise UnsupportedError("this value is not a tensor: ask for it with `run`")
        return self._content

    def update_inplace(self, np_arr: Any = None, *, data: Any = None) -> None:
        """From an array or an OrtValue. ONNX Runtime has used both names for it."""
        _overwrite(self.numpy(), np.asarray(np_arr if data is None else data), "the array")

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        if self.is_tensor_sequence() and self._content:
            return f"seq({tensor_type_text(self._content[0].dtype.name)})"
        return tensor_type_text(self.numpy().dtype.name)

    def element_type(self) -> int:
        """ONNX's number for it."""
        return type_of(self.numpy().dtype)

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list)

    def is_sparse_tensor(self) -> bool:
        return False


class OrtValueVector(list[OrtValue]):
    push_back = list.append

    def reserve(self, count: int) -> None:
        """Has no effect."""


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)


class IOBinding:
    """The inputs and outputs of `InferenceSession.run_with_iobinding`.

    An input's memory is read at each run. An output's buffer is written at the end of it.
    """

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, OrtValue | None] = {}  # None: a new array for each run
        self._results: list[OrtValue] = []

    @property
    def _iobinding(self) -> "IOBinding":
        """As `OrtValue._ortvalue`."""
        return self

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
        check_device(device_type)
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
        check_device(device_type)
        self._buffers[name] = (
            None if buffer_ptr is None else OrtValue(_array_at(buffer_ptr, element_type, shape))
        )

    def get_outputs(self) -> list[OrtValue]:
        """The results of the last run, or before one the buffers, in the order of binding."""
        return list(self._results or (each or OrtValue(None) for each in self._buffers.values()))

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(value._content) for value in self._results]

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
            value = OrtValue(result)
            if buffer:
                _overwrite(buffer.numpy(), value.numpy(), f'output "{name}"')
            self._results.append(buffer or value)
