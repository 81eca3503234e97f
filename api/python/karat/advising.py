"""Which layers to keep in float32, or which cost most in int8. See docs/golden.md."""

import ctypes
from collections.abc import Iterable
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from dataclasses import dataclass, field
from typing import Any, Literal

from karat._library import Handle, Status, declare, encode, members
from karat._runner import Runner, Settings, by_name
from karat.model import ModelSource, as_model


class _Layer(ctypes.Structure):
    _fields_ = (("node", c_char_p), ("op", c_char_p), ("cost", c_double))


class _Report(ctypes.Structure):
    _fields_ = (
        *((name, c_double) for name in ("tolerance", "error_before", "error_after")),
        ("reached", c_int),
        ("layer_count", c_size_t),
        ("layers", POINTER(POINTER(_Layer))),
        ("trtexec", c_char_p),
        ("text", c_char_p),
    )


_create = declare("advice_create", Status, c_void_p, c_char_p, c_void_p)
_free = declare("advice_free", None, c_void_p)
_set_tolerance = declare("advice_set_tolerance", Status, c_void_p, c_double, c_double, c_double)
_add = declare("advice_add", Status, c_void_p)
_run = declare("advice_run", Status, c_void_p, c_void_p)


@dataclass(frozen=True)
class Layer:
    node: str
    op: str
    cost: float  # the outputs' error with this layer alone in the lower precision, or NaN


@dataclass(frozen=True)
class Advice:
    """An error is the worst output's RMS error over its RMS, on the worst set of inputs."""

    tolerance: float
    error_before: float
    error_after: float  # with `layers` kept in float32
    reached: bool
    layers: list[Layer]  # to keep, in graph order; for int8, all of them, the costliest first
    trtexec: str = field(repr=False)  # its flags for that list
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def advise(
    model: ModelSource,
    input_sets: Iterable[Any],
    precision: Literal["f16", "bf16", "int8"],
    *,
    tolerance: float = 0.01,
    rtol: float = 0,
    atol: float = 0,
    threads: int = 0,
) -> Advice:
    """The layers to keep in float32, or for int8 what each layer of a QDQ model costs.

    input_sets: each holds the inputs by name, or in the model's order.
    rtol, atol: hold each element of the outputs to these, instead of the whole to `tolerance`.
    """
    opened = as_model(model)
    runner = Runner(opened, Settings(threads=threads))
    handle = Handle(_create, _free, runner, encode(precision))
    _set_tolerance(handle, tolerance, rtol, atol)
    for inputs in input_sets:
        runner.feed(by_name(inputs, opened.inputs, "input"))
        _add(handle)
    pointer = POINTER(_Report)()
    with runner.interruptible():
        _run(handle, byref(pointer))
    report = pointer.contents
    values: dict[str, Any] = members(report, Advice) | {"reached": bool(report.reached)}
    layers = report.layers[: report.layer_count]
    values["layers"] = [Layer(**members(layer.contents, Layer)) for layer in layers]
    return Advice(**values)
