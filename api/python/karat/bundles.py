"""Golden bundles: inputs and exact outputs on disk, which `karat verify` checks to the bit."""

import ctypes
import hashlib
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from ctypes import c_char_p, c_size_t, c_void_p
from typing import Any, Literal

from karat._library import Handle, Status, declare, encode, encode_path
from karat._runner import Precision, Runner, Settings
from karat.model import ModelSource, as_model

_create = declare("golden_create", Status, c_void_p, c_char_p, c_char_p, c_void_p, c_void_p)
_include = declare("golden_include", Status, c_void_p, c_char_p)
_add = declare("golden_add", Status, c_void_p, c_char_p)
_finish = declare("golden_finish", Status, c_void_p)
_free = declare("golden_free", None, c_void_p)


def _hash(data: int | None, size: int, digest: int) -> None:
    hashed = hashlib.sha256((ctypes.c_char * size).from_address(data or 0)).digest()
    ctypes.memmove(digest, hashed, len(hashed))


_sha256 = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)(_hash)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """ctypes drops an exception inside a callback, so Ctrl-C there would leave a wrong hash."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    caught = []
    signal.signal(signal.SIGINT, lambda *arguments: caught.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if caught:
            previous(*caught[0])


def golden(
    model: ModelSource,
    inputs: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    folder: str | os.PathLike[str],
    *,
    format: Literal["pb", "npy", "raw"] = "pb",
    precision: Precision | None = None,
    tensors: Iterable[str] = (),
    all_tensors: bool = False,
    seed: int | None = None,
    threads: int = 0,
) -> None:
    """Writes a bundle with a data set for each mapping of inputs. It appears whole or not at all.

    `tensors` names intermediate values to keep as well; `all_tensors` keeps every one.
    """
    runner = Runner(as_model(model), Settings("exact", precision, threads=threads, seed=seed))
    with _interrupts_deferred():
        bundle = Handle(_create, _free, runner, encode_path(folder), encode(format), _sha256)
    try:
        for name in [None] if all_tensors else map(encode, tensors):
            _include(bundle, name)
        for feeds in [inputs] if isinstance(inputs, Mapping) else inputs:
            runner.feed(feeds)
            with _interrupts_deferred():
                _add(bundle, None)
        with _interrupts_deferred():
            _finish(bundle)
    finally:
        bundle._release()  # discards an unfinished bundle now, though a traceback holds the handle
