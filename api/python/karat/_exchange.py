"""The arguments of karat_session_exchange, which feeds, runs and describes the outputs in one call.

A tiny model runs in less time than one call through ctypes takes, so this file counts calls.
"""

import ctypes
import struct
import sys
from collections.abc import Callable, Mapping
from ctypes import addressof, c_char, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from threading import get_ident, main_thread
from typing import Any

import numpy as np

from karat import _tensor
from karat._library import Handle, declare, encode, error_of, raw_function

_MAX_RANK = 12

# Copying an array under this size takes less time than sharing it.
_COPY_BELOW = 16384


class ArrayRecord(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("tensor", c_void_p),
        ("data", c_void_p),
        ("type", c_int),
        ("rank", c_int),
        ("dims", c_int64 * _MAX_RANK),
    )


class _Exchange(ctypes.Structure):
    _fields_ = (
        ("inputs", c_void_p),
        ("input_count", c_size_t),
        ("outputs", c_void_p),
        ("lend_below", c_size_t),
        ("interruptible", c_int),
        ("run_number", c_uint64),
    )


_output = declare("session_output", c_void_p, c_void_p, c_size_t)
_output_count = declare("session_output_count", c_size_t, c_void_p)

# `struct` reads and writes a whole ArrayRecord in the time that ctypes takes for one member.
_ARRAY_BYTES, _AFTER_NAME = ctypes.sizeof(ArrayRecord), ArrayRecord.tensor.offset
_WRITERS = [struct.Struct(f"PPii{rank}q").pack_into for rank in range(_MAX_RANK + 1)]
_read_all = struct.Struct(f"{_AFTER_NAME}xPPii{_MAX_RANK}q").iter_unpack

_first_byte = c_char.from_buffer  # it refuses what is empty, read-only or not contiguous
_memory_from: Any = (c_char * (sys.maxsize // 2)).from_address  # one type for all sizes
_view, _copy = np.ndarray, np.ndarray.copy
_TYPE_STRINGS = {number: dtype.str for number, dtype in _tensor.NUMPY_DTYPE_OF_TYPE.items()}


class _Result:
    """Owns the karat_tensor that an array's elements lie in, as that array's base."""

    __slots__ = ("__array_interface__", "_free", "_tensor")

    def __init__(self, tensor: int, interface: dict[str, Any], free: Any) -> None:
        self._tensor, self._free, self.__array_interface__ = tensor, free, interface

    def __del__(self) -> None:
        self._free(c_void_p(self._tensor))


class Exchange:
    """Runs one session. `convert(value, name)` makes a feed of what is not a plain array."""

    def __init__(self, session: Handle, convert: Callable[[Any, str], _tensor.Feed]) -> None:
        self._session = session._as_parameter_
        self._convert = convert
        self._arguments = _Exchange(lend_below=_COPY_BELOW)
        self._pointer = ctypes.byref(self._arguments)
        self._call = raw_function("session_exchange", c_int)
        self._free = raw_function("tensor_free", None)
        self._name_inputs(())
        self.count_outputs()

    def _name_inputs(self, names: tuple[str, ...]) -> None:
        self._names: tuple[str, ...] | None = None  # unknown, should this fail
        self._inputs = (ArrayRecord * len(names))(*(ArrayRecord(encode(name)) for name in names))
        self._arguments.inputs, self._arguments.input_count = addressof(self._inputs), len(names)
        self._names = names

    def count_outputs(self) -> None:
        """Follows a change in the selection."""
        self._outputs = (ArrayRecord * _output_count(self._session))()
        self._arguments.outputs = addressof(self._outputs)
        # The last run's description of its outputs, and views of them, if all were lent.
        self._lent: tuple[bytes, list[_tensor.Array]] = (b"", [])

    def _write_converted(self, value: Any, offset: int) -> _tensor.Feed:
        feed = self._convert(value, (self._names or ())[offset // _ARRAY_BYTES])
        if isinstance(feed, _tensor.Tensor):
            _WRITERS[0](self._inputs, offset, feed._as_parameter_.value, 0, 0, 0)
        else:
            array, element_type = feed
            write, dims = _WRITERS[min(array.ndim, _MAX_RANK)], array.shape[:_MAX_RANK]
            write(self._inputs, offset, 0, array.ctypes.data, element_type, array.ndim, *dims)
        return feed

    def run(self, feeds: Mapping[str, Any], run_number: int) -> list[Any]:
        names = tuple(feeds)
        if names != self._names:
            self._name_inputs(names)
        alive: list[Any] = list(feeds.values())  # all that the library is to point into
        inputs, offset, types = self._inputs, _AFTER_NAME, _tensor.TYPE_OF_NUMPY_DTYPE
        for value in alive[:]:
            try:
                if not value.flags.carray and value.nbytes < _COPY_BELOW:
                    alive.append(value := value.copy())  # the quickest way to an address
                rank, address = value.ndim, addressof(_first_byte(value))
                _WRITERS[rank](inputs, offset, 0, address, types[value.dtype], rank, *value.shape)
            except (AttributeError, BufferError, LookupError, TypeError, ValueError):
                rank = None
            if rank is None:
                alive.append(self._write_converted(value, offset))
            offset += _ARRAY_BYTES

        # Python runs its signal handlers in the main thread alone.
        self._arguments.interruptible = get_ident() == main_thread().ident
        self._arguments.run_number = run_number
        if status := self._call(self._session, self._pointer):
            self._lent = (b"", [])
            raise error_of(status)
        description = bytes(self._outputs)
        if description == self._lent[0]:
            return list(map(_copy, self._lent[1]))
        return self._read_outputs(description)

    def _read_outputs(self, description: bytes) -> list[Any]:
        results: list[Any] = []
        lent, dtypes = [], _tensor.NUMPY_DTYPE_OF_TYPE
        for record in _read_all(description):
            tensor, data, element_type = record[0], record[1], record[2]
            shape = record[4 : 4 + record[3]]
            if element_type not in dtypes:
                self._free(c_void_p(tensor))
                results.append(_tensor.to_python(_output(self._session, len(results))))
            elif tensor:
                typestr = _TYPE_STRINGS[element_type]
                layout = {"data": (data, False), "shape": shape, "typestr": typestr, "version": 3}
                results.append(np.asarray(_Result(tensor, layout, self._free)))
            else:
                lent.append(view := _view(shape, dtypes[element_type], _memory_from(data)))
                results.append(view.copy())
        self._lent = (description, lent) if len(lent) == len(results) else (b"", [])
        return results
