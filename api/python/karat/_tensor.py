"""NumPy arrays to and from karat_tensor."""

import ctypes
import importlib
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from karat._library import Handle, Status, declare
from karat.errors import BadInputError

Array: TypeAlias = NDArray[Any]

_create = declare("tensor_create", Status, c_int, c_int, c_void_p, c_void_p)
_wrap = declare("tensor_wrap", Status, c_int, c_int, c_void_p, c_void_p, c_void_p)
_create_sequence = declare("tensor_create_sequence", Status, c_void_p, c_size_t, c_void_p)
_convert = declare("tensor_convert", Status, c_void_p, c_int, c_void_p)
_free = declare("tensor_free", None, c_void_p)
_type = declare("tensor_type", c_int, c_void_p)
_rank = declare("tensor_rank", c_int, c_void_p)
_dims = declare("tensor_dims", POINTER(c_int64), c_void_p)
_count = declare("tensor_count", c_int64, c_void_p)
_data = declare("tensor_data", c_void_p, c_void_p)
_item = declare("tensor_item", c_void_p, c_void_p, c_int64)
type_name = declare("type_name", c_char_p, c_int)

_SEQUENCE, _NONE = 62, 63

# The number of each karat_type, by the name of its dtype in NumPy or in ml_dtypes.
_NUMPY_TYPES = {
    "float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7,
    "bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13,
}  # fmt: skip
_ML_DTYPES = {
    "bfloat16": 16, "float8_e4m3fn": 17, "float8_e4m3fnuz": 18, "float8_e5m2": 19,
    "float8_e5m2fnuz": 20, "uint4": 21, "int4": 22, "float4_e2m1fn": 23, "float8_e8m0fnu": 24,
    "uint2": 25, "int2": 26, "float6_e2m3fn": 27, "float6_e3m2fn": 28,
}  # fmt: skip
_TYPE_OF_DTYPE = _NUMPY_TYPES | _ML_DTYPES
_DTYPE_OF_TYPE = {number: name for name, number in _TYPE_OF_DTYPE.items()}
ELEMENT_TYPES = tuple(_DTYPE_OF_TYPE)
NUMPY_DTYPE_OF_TYPE = {number: np.dtype(name) for name, number in _NUMPY_TYPES.items()}
TYPE_OF_NUMPY_DTYPE = {dtype: number for number, dtype in NUMPY_DTYPE_OF_TYPE.items()}

# Karat holds these as whole 8-bit integers, whereas ml_dtypes keeps only the low bits.
_HELD_AS = {"int4": "int8", "int2": "int8", "uint4": "uint8", "uint2": "uint8"}


def dtype_of(element_type: int) -> np.dtype[Any] | None:
    """None for a type that NumPy lacks, unless ml_dtypes is installed and has it."""
    if element_type in NUMPY_DTYPE_OF_TYPE:
        return NUMPY_DTYPE_OF_TYPE[element_type]
    name = _DTYPE_OF_TYPE.get(element_type, "")
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        return None
    return np.dtype(scalar)


def tensor_type_text(element: str) -> str:
    """As ONNX writes a type: "tensor(float)" for "float32"."""
    return "tensor({})".format({"float32": "float", "float64": "double"}.get(element, element))


class Tensor(Handle):
    """A karat_tensor that keeps alive the Python objects whose memory it points into."""

    def __init__(self, create: Any, *arguments: Any, memory: object = None) -> None:
        super().__init__(create, _free, *arguments)
        self._memory = memory


def as_numpy(value: Any) -> Array:
    if hasattr(value, "detach"):  # a PyTorch tensor, which may carry a gradient or be on a GPU
        value = value.detach().cpu()
        if str(value.dtype) == "torch.bfloat16":
            return np.asarray(value.float()).astype(dtype_of(_ML_DTYPES["bfloat16"]) or np.float32)
    return np.asarray(value)


Dense: TypeAlias = tuple[Array, int]
"""A contiguous, aligned array in this machine's byte order, and its karat_type."""

Feed: TypeAlias = Dense | Tensor


def type_of(dtype: np.dtype[Any], name: str = "the array") -> int:
    element_type = TYPE_OF_NUMPY_DTYPE.get(dtype) or _TYPE_OF_DTYPE.get(dtype.name)
    if element_type is None:
        raise BadInputError(f"{name} has dtype {dtype}, which is no tensor type of Karat's")
    return element_type


def as_dense(value: Any, name: str = "the array") -> Dense:
    """Copies only what is not dense already."""
    array = as_numpy(value)
    element_type = type_of(array.dtype, name)
    if not (
        array.dtype in TYPE_OF_NUMPY_DTYPE and array.flags.c_contiguous and array.flags.aligned
    ):
        held_as = _HELD_AS.get(array.dtype.name, array.dtype.newbyteorder("="))
        array = np.require(array, held_as, ["C", "A"])
    return array, element_type


def as_tensor(feed: Feed) -> Tensor:
    """Shares an array's memory."""
    if isinstance(feed, Tensor):
        return feed
    array, element_type = feed
    dims = (c_int64 * array.ndim)(*array.shape)
    return Tensor(_wrap, element_type, array.ndim, dims, array.ctypes.data, memory=array)


def from_array(value: Any, name: str = "the array") -> Tensor:
    return as_tensor(as_dense(value, name))


def from_sequence(items: list[Tensor]) -> Tensor:
    pointers = (c_void_p * len(items))(*(item._as_parameter_ for item in items))
    return Tensor(_create_sequence, pointers, len(items), memory=items)


def empty_optional() -> Tensor:
    return Tensor(_create, _NONE, 0, None)


def to_python(tensor: Tensor | int) -> Any:
    """A copy: an array, a list of them for a sequence, or None for an empty optional.

    Without ml_dtypes, a type that NumPy lacks is widened to one that holds every value.
    """
    element_type = _type(tensor)
    if element_type == _NONE:
        return None
    if element_type == _SEQUENCE:
        return [to_python(_item(tensor, index)) for index in range(_count(tensor))]

    dtype, held_as = dtype_of(element_type), _HELD_AS.get(_DTYPE_OF_TYPE[element_type])
    if dtype is None:
        return to_python(Tensor(_convert, tensor, _NUMPY_TYPES[held_as or "float32"]))
    array = np.empty(_dims(tensor)[: _rank(tensor)], held_as or dtype)
    if array.size:
        ctypes.memmove(array.ctypes.data, _data(tensor), array.nbytes)
    return array.astype(dtype, copy=False)
