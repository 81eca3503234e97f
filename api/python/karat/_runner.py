"""One karat_session, which belongs to one thread at a time."""

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from karat import _tensor
from karat._exchange import Exchange
from karat._library import Handle, Status, declare, decode, encode
from karat.binding import OrtValue
from karat.errors import BadInputError
from karat.model import Model, NodeArg

Mode: TypeAlias = Literal["fast", "exact"]
Precision: TypeAlias = Literal["f64", "f32", "tf32", "f16", "bf16"]

# In the order of karat_mode and karat_precision.
_MODES = ("fast", "exact")
_PRECISIONS = (None, "f64", "f32", "tf32", "f16", "bf16")


class _StepInfo(ctypes.Structure):
    _fields_ = (
        ("node_name", c_char_p),
        ("op_type", c_char_p),
        ("kernel", c_char_p),
        ("reference", c_int),
        ("flops", c_double),
        ("seconds", c_double),
    )


_Profiler = ctypes.CFUNCTYPE(None, c_void_p, POINTER(_StepInfo))

_create = declare("session_create", Status, c_void_p, c_void_p)
_free = declare("session_free", None, c_void_p)
_set_mode = declare("session_set_mode", Status, c_void_p, c_int)
_set_precision = declare("session_set_precision", Status, c_void_p, c_int)
_set_threads = declare("session_set_threads", Status, c_void_p, c_int)
_set_isa = declare("session_set_isa", Status, c_void_p, c_char_p)
_set_seed = declare("session_set_seed", None, c_void_p, c_uint64)
_set_winograd = declare("session_set_winograd", None, c_void_p, c_int)
_set_time_limit = declare("session_set_time_limit", None, c_void_p, c_double)
_threads = declare("session_threads", c_int, c_void_p)
_isa = declare("session_isa", c_char_p, c_void_p)
_set_input = declare("session_set_input", Status, c_void_p, c_char_p, c_void_p)
_select_outputs = declare("session_select_outputs", Status, c_void_p, c_void_p, c_size_t)
_cancel = declare("session_cancel", None, c_void_p)
_interrupt_begin = declare("interrupt_begin", None, c_void_p)
_interrupt_end = declare("interrupt_end", None)
_profile = declare("session_profile", None, c_void_p, c_void_p, c_void_p)
_count_macs = declare("session_count_macs", Status, c_void_p, POINTER(c_double))


@dataclass(frozen=True)
class Step:
    """One step of a run, as `InferenceSession.profile` reports it."""

    node: str
    op_type: str
    kernel: str
    reference: bool  # it ran on the reference kernel
    flops: float
    seconds: float


@dataclass(frozen=True)
class Settings:
    mode: Mode = "fast"
    precision: Precision | None = None
    isa: str | None = None
    threads: int = 0
    seed: int | None = None
    time_limit: float = 0
    winograd: bool = True


def _choice(kind: str, value: str | None, choices: Sequence[str | None]) -> int:
    """The number that a C enumeration gives to `value`."""
    if value not in choices:
        raise BadInputError(f"{kind} is {value!r}; choose from {', '.join(filter(None, choices))}")
    return choices.index(value)


def precision_number(precision: Precision | None) -> int:
    return _choice("precision", precision, _PRECISIONS)


def by_name(values: Any, declared: Sequence[NodeArg], kind: str) -> Mapping[str, Any]:
    """Names `values`: a mapping already, a list or tuple in the declared order, or a single one."""
    if isinstance(values, Mapping):
        return values
    names = [value.name for value in declared]
    values = values if isinstance(values, list | tuple) else [values]
    if len(values) != len(names):
        raise BadInputError(f"the model's {kind}s are {names}, but {len(values)} were given")
    return dict(zip(names, values, strict=True))


def _as_feed(inputs: Mapping[str, NodeArg], value: Any, name: str) -> _tensor.Feed:
    declared = inputs.get(name)
    if isinstance(value, OrtValue):
        value = value._content
    if value is None:
        return _tensor.empty_optional()
    if isinstance(value, list | tuple) and declared and "seq(" in declared.type:
        items = [_tensor.as_tensor(_as_array(item, name, declared)) for item in value]
        return _tensor.from_sequence(items)
    return _as_array(value, name, declared)


def _as_array(value: Any, name: str, declared: NodeArg | None) -> _tensor.Dense:
    if declared and declared.dtype is not None and not hasattr(value, "__array__"):
        # Python's numbers and lists have no element type: they take the input's, if they fit it.
        value = np.asarray(value)
        if value.dtype.kind in "biuf":
            with np.errstate(invalid="ignore"):
                typed = value.astype(declared.dtype)
            value = typed if "float" in typed.dtype.name or np.array_equal(typed, value) else value
    return _tensor.as_dense(value, f'input "{name}"')


class Runner(Handle):
    # A second Ctrl-C can skip the end of `interruptible`, and the library would still point here.
    _last_interruptible: ClassVar["Runner | None"] = None

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(_create, _free, model)
        declared = {value.name: value for value in model.inputs + model.default_inputs}
        self._as_feed = partial(_as_feed, declared)
        self._exchange = Exchange(self, self._as_feed)
        self.run: Callable[[Mapping[str, Any], int], list[Any]] = self._exchange.run
        self._fed: dict[str, _tensor.Tensor] = {}
        self._selected: tuple[str, ...] | None = ()

        _set_mode(self, _choice("mode", settings.mode, _MODES))
        _set_precision(self, precision_number(settings.precision))
        _set_threads(self, max(-1, min(settings.threads, 2**31 - 1)))  # ctypes would wrap around
        _set_time_limit(self, settings.time_limit)
        if settings.isa is not None:
            _set_isa(self, encode(settings.isa))
        _set_winograd(self, bool(settings.winograd))
        self.set_seed(settings.seed or 0)

    def set_seed(self, seed: int) -> None:
        _set_seed(self, seed)
        self.seed = seed

    @property
    def threads(self) -> int:
        return int(_threads(self))

    @property
    def isa(self) -> str:
        return decode(_isa(self))

    def feed(self, feeds: Mapping[str, Any]) -> None:
        """Makes `feeds` all that is fed, for anything but `run`, which takes its own."""
        for name in self._fed.keys() - feeds.keys():
            _set_input(self, encode(name), None)
            del self._fed[name]
        for name, value in feeds.items():
            tensor = _tensor.as_tensor(self._as_feed(value, name))
            _set_input(self, encode(name), tensor)
            self._fed[name] = tensor

    def select(self, names: tuple[str, ...]) -> None:
        """No names select the model's outputs."""
        if names != self._selected:
            self._selected = None  # unknown, should the call fail
            _select_outputs(self, (c_char_p * len(names))(*map(encode, names)), len(names))
            self._exchange.count_outputs()
            self._selected = names

    def cancel(self) -> None:
        _cancel(self)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Has Ctrl-C stop the session's work inside, if it is sure to raise KeyboardInterrupt."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        Runner._last_interruptible = self
        _interrupt_begin(self)
        try:
            yield
        finally:
            _interrupt_end()
            Runner._last_interruptible = None

    @contextmanager
    def reporting(self, listener: Callable[[Step], None]) -> Iterator[None]:
        """Tells `listener` of each step of the runs inside."""

        def report(_user: int, pointer: Any) -> None:
            step = pointer.contents
            node, op_type, kernel = map(decode, (step.node_name, step.op_type, step.kernel))
            listener(Step(node, op_type, kernel, bool(step.reference), step.flops, step.seconds))

        self._profiler = _Profiler(report)
        try:
            _profile(self, self._profiler, None)
            yield
        finally:
            _profile(self, None, None)

    def count_macs(self) -> float:
        macs = c_double()
        _count_macs(self, ctypes.byref(macs))
        return macs.value
