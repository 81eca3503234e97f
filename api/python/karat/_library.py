"""Finds libkarat, and turns its C functions into Python ones that raise on failure."""

import ctypes
import dataclasses
import functools
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from karat import errors

_SONAME = {"win32": "karat.dll", "darwin": "libkarat.0.dylib"}.get(sys.platform, "libkarat.so.0")

_ERROR_OF_STATUS = {
    1: errors.InvalidModelError,
    2: errors.UnsupportedError,
    3: errors.BadInputError,
    4: errors.LimitError,
    5: errors.OutOfMemoryError,
    6: errors.FileError,
    7: errors.CancelledError,
}


class Status(ctypes.c_int):
    """As the result type of a function: a karat_status, raised unless it is KARAT_OK."""


def library_path() -> str:
    """$KARAT_LIBRARY, else the copy in the package, else a checkout's build, else the system's."""
    if chosen := os.environ.get("KARAT_LIBRARY"):
        return chosen
    package = Path(__file__).resolve().parent
    places = [package / _SONAME]
    if package.parts[-3:-1] == ("api", "python"):
        places.append(package.parents[2] / "build" / _SONAME)
    return next((str(place) for place in places if place.exists()), _SONAME)


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(library_path())  # CDLL releases the GIL around each call
    except OSError as error:
        raise ImportError(
            f"cannot load Karat's library (in a checkout, run make): {error}"
        ) from None


def declare(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """The C function `karat_<name>`. The library is loaded at the first call, not at import."""

    @functools.cache
    def resolve() -> Any:
        return ctypes.CFUNCTYPE(result, *arguments)((f"karat_{name}", _library()))

    def call(*values: Any) -> Any:
        answer = resolve()(*values)
        if result is Status and answer.value:
            raise error_of(answer.value)
        return answer

    return call


def raw_function(name: str, result: Any) -> Any:
    """`karat_<name>` with nothing around it. Its arguments must be ctypes objects already."""
    function = _library()[f"karat_{name}"]
    function.restype = result
    return function


def error_of(status: int) -> errors.KaratError:
    """The exception for a failure that this thread has just had."""
    return _ERROR_OF_STATUS.get(status, errors.KaratError)(_printable(_last_error()))


_last_error = declare("last_error", ctypes.c_char_p)


def _printable(message: bytes) -> str:
    """A message quotes names from the model, which must not steer the terminal of a traceback."""
    text = message.decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def encode(text: str) -> bytes:
    """Names in a model are opaque bytes: surrogates carry those that are not UTF-8."""
    if not isinstance(text, str):
        raise TypeError(f"expected a name, and got {text!r}")
    if "\0" in text:
        raise errors.BadInputError(f"{text!r} holds a NUL character")
    return text.encode(errors="surrogateescape")


def decode(text: bytes | None) -> str:
    """The reverse of `encode`. NULL gives an empty string."""
    return (text or b"").decode(errors="surrogateescape")


def encode_path(path: str | os.PathLike[str]) -> bytes:
    return encode(os.fsdecode(path))


def members(structure: ctypes.Structure, record: Any) -> dict[str, Any]:
    """The members of a C structure that the dataclass `record` names, with strings decoded."""
    values = {field.name: getattr(structure, field.name) for field in dataclasses.fields(record)}
    return {name: decode(v) if isinstance(v, bytes) else v for name, v in values.items()}


class Handle:
    """Owns the object made by `create(*arguments, &object)`, and passes as a pointer to it.

    The handles among `arguments` outlive it.
    """

    def __init__(
        self, create: Callable[..., Any], free: Callable[..., Any], *arguments: Any
    ) -> None:
        self._as_parameter_ = pointer = ctypes.c_void_p()
        create(*arguments, ctypes.byref(pointer))
        needed = [argument for argument in arguments if isinstance(argument, Handle)]
        self._release = weakref.finalize(self, lambda _needed: free(pointer), needed)
        self._release.atexit = False  # a daemon thread may still be inside a run then
