"""Is a difference rounding or a bug, and in which layer? docs/golden.md explains the figures."""

import ctypes
import math
import os
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from karat import _tensor
from karat._library import Handle, Status, declare, decode, encode, encode_path, members
from karat._runner import Precision, Runner, Settings, by_name, precision_number
from karat.model import ModelSource, as_model

Verdict: TypeAlias = Literal["rounding", "bug", "undecided", "skipped"]
_VERDICTS: tuple[Verdict, ...] = ("rounding", "bug", "undecided", "skipped")


class _TensorInfo(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "their_name", "node", "op", "shape")),
        ("segment_nodes", c_int64),
        ("verdict", c_int),
        *((name, c_double) for name in ("max_error", "rms_error", "relative_error", "cosine")),
        *((name, c_double) for name in ("local_error", "noise", "resolution", "score")),
        ("count", c_int64),
        ("over_limit", c_int64),
        ("precision", c_char_p),
        ("drift", c_double),
        ("clipped", c_double),
    )


class _Fault(ctypes.Structure):
    _fields_ = (
        ("tensor", POINTER(_TensorInfo)),
        *((name, c_char_p) for name in ("node", "op", "segment", "worst_at")),
        ("worst_theirs", c_double),
        ("worst_expected", c_double),
        ("hint_count", c_size_t),
        ("hints", POINTER(c_char_p)),
        ("scores", c_void_p),
        ("cause", c_char_p),
    )


class _Report(ctypes.Structure):
    _fields_ = (
        ("verdict", c_int),
        ("precision", c_char_p),
        ("precision_reason", c_char_p),
        ("limit", c_double),
        ("first_fault", POINTER(_Fault)),
        *((f"{name}_count", c_size_t) for name in ("tensor", "unmatched", "dump_next", "note")),
        *((name, POINTER(c_char_p)) for name in ("unmatched", "dump_next", "notes")),
        ("candidate_count", c_size_t),
        ("candidate_precisions", POINTER(c_char_p)),
        ("candidate_verdicts", POINTER(c_int)),
        *((name, c_char_p) for name in ("text", "headline", "remedy")),
        ("worst_fault", POINTER(_Fault)),
        ("fault_count", c_size_t),
        ("faults", POINTER(POINTER(_TensorInfo))),
        ("task", c_char_p),
        ("answer_changed", c_int),
        ("answer_count", c_size_t),
        ("answer", POINTER(c_char_p)),
    )


class _Loss(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "node", "op")),
        *((name, c_double) for name in ("largest", "local_error", "accumulated_error")),
        ("overflow", c_char_p),
    )


class _PrecisionReport(ctypes.Structure):
    _fields_ = (
        ("first_overflow", POINTER(_Loss)),
        ("loss_count", c_size_t),
        ("losses", POINTER(POINTER(_Loss))),
        ("text", c_char_p),
    )


_create = declare("diff_create", Status, c_void_p, c_void_p)
_free = declare("diff_free", None, c_void_p)
_add = declare("diff_add", Status, c_void_p, c_char_p, c_void_p, c_int)
_add_fast = declare("diff_add_fast", Status, c_void_p)
_map = declare("diff_map", Status, c_void_p, c_char_p, c_char_p)
_set_precision = declare("diff_set_precision", Status, c_void_p, c_char_p)
_set_tolerance = declare("diff_set_tolerance", Status, c_void_p, c_double, c_double)
_set_task = declare("diff_set_task", Status, c_void_p, c_char_p)
_set_decoding = declare("diff_set_decoding", Status, c_void_p, c_char_p, c_char_p)
_run = declare("diff_run", Status, c_void_p, c_void_p)
_tensor_info = declare("diff_tensor", POINTER(_TensorInfo), c_void_p, c_size_t)
_extract = declare("diff_extract", Status, c_void_p, c_char_p)
_check_precision = declare("precision_check", Status, c_void_p, c_int, c_void_p)
_free_precision_report = declare("precision_report_free", None, c_void_p)


@dataclass(frozen=True)
class TensorDiff:
    """One of their tensors. Its segment is the nodes that make it from the nearest others."""

    name: str
    their_name: str
    node: str
    op: str
    shape: str
    segment_nodes: int
    verdict: Verdict
    # Accumulated: against the whole model in float64.
    max_error: float
    rms_error: float
    relative_error: float
    cosine: float
    # Local: against the segment in float64, fed with their tensors.
    local_error: float
    noise: float
    resolution: float
    score: float
    count: int
    over_limit: int
    precision: str = ""  # the narrowest arithmetic that explains it
    drift: float = math.nan
    clipped: float = 0


@dataclass(frozen=True)
class Fault:
    """A tensor with a bug."""

    tensor: str
    node: str
    op: str
    segment: str
    worst_at: str
    worst_theirs: float
    worst_expected: float
    hints: list[str]
    scores: _tensor.Array | None = field(repr=False)  # of each element; None if the shapes differ
    cause: str = ""


@dataclass(frozen=True)
class DiffReport:
    """Printing it gives the report of `karat diff`."""

    verdict: Verdict
    first_fault: Fault | None
    precision: str
    precision_reason: str
    limit: float
    unmatched: list[str]
    dump_next: list[str]
    notes: list[str]
    candidates: dict[str, Verdict]  # by precision, where theirs could not be guessed
    tensors: list[TensorDiff] = field(repr=False)
    text: str = field(repr=False)
    headline: str = ""
    remedy: str = ""  # what would decide an undecided verdict
    worst_fault: Fault | None = field(default=None, repr=False)
    faults: list[str] = field(default_factory=list)  # the tensors with a bug, the worst first
    task: str = ""
    answer_changed: bool = False
    answer: list[str] = field(default_factory=list)  # a summary, then a line for each change

    def __str__(self) -> str:
        return self.text


def _strings(pointer: Any, count: int) -> list[str]:
    return [decode(text) for text in pointer[:count]]


def _read_fault(fault: _Fault) -> Fault:
    values = members(fault, Fault)
    values["tensor"] = decode(fault.tensor.contents.name)
    values["hints"] = _strings(fault.hints, fault.hint_count)
    values["scores"] = _tensor.to_python(fault.scores) if fault.scores else None
    return Fault(**values)


def _read_report(handle: Handle, report: _Report) -> DiffReport:
    infos = (_tensor_info(handle, index).contents for index in range(report.tensor_count))
    precisions = _strings(report.candidate_precisions, report.candidate_count)
    return DiffReport(
        verdict=_VERDICTS[report.verdict],
        first_fault=_read_fault(report.first_fault.contents) if report.first_fault else None,
        precision=decode(report.precision),
        precision_reason=decode(report.precision_reason),
        limit=report.limit,
        unmatched=_strings(report.unmatched, report.unmatched_count),
        dump_next=_strings(report.dump_next, report.dump_next_count),
        notes=_strings(report.notes, report.note_count),
        candidates={p: _VERDICTS[report.candidate_verdicts[i]] for i, p in enumerate(precisions)},
        tensors=[
            TensorDiff(**members(info, TensorDiff) | {"verdict": _VERDICTS[info.verdict]})
            for info in infos
        ],
        text=decode(report.text),
        headline=decode(report.headline),
        remedy=decode(report.remedy),
        worst_fault=_read_fault(report.worst_fault.contents) if report.worst_fault else None,
        faults=[decode(info.contents.name) for info in report.faults[: report.fault_count]],
        task=decode(report.task),
        answer_changed=bool(report.answer_changed),
        answer=_strings(report.answer, report.answer_count),
    )


def _fed_runner(model: ModelSource, inputs: Any, threads: int) -> Runner:
    opened = as_model(model)
    runner = Runner(opened, Settings(threads=threads))
    runner.feed(by_name(inputs, opened.inputs, "input"))
    return runner


def diff(
    model: ModelSource,
    inputs: Any,
    theirs: Mapping[str, Any] | None = None,
    *,
    precision: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    name_map: Mapping[str, str] | None = None,
    extract: str | os.PathLike[str] | None = None,
    threads: int = 0,
    task: str | None = None,
    decode_with: Mapping[str, object] | None = None,
) -> DiffReport:
    """Judges the tensors that another runtime computed from `inputs`; with none, Karat's "fast".

    inputs: by name, or in the model's order.
    precision: the coarsest that a layer of theirs may use: f64, f32, tf32, f16, f16acc, bf16 or
        int8. None allows any for which the dump holds evidence.
    rtol, atol: judge by a plain threshold instead; the one left out is 0.
    name_map: from their names to the model's, for those that Karat cannot match itself.
    extract: a folder that receives the faulty segment, if there is one, as an ONNX test case.
    task: how to decode the answer: detect, pose, classify or none. None: by the outputs' shapes.
    decode_with: options of that task's command, such as {"conf": 0.5}.
    """
    runner = _fed_runner(model, inputs, threads)
    handle = Handle(_create, _free, runner)
    for their_name, name in (name_map or {}).items():
        _map(handle, encode(their_name), encode(name))
    if precision is not None:
        _set_precision(handle, encode(precision))
    if task is not None:
        _set_task(handle, encode(task))
    for option, choice in (decode_with or {}).items():
        _set_decoding(handle, encode(option), encode(str(choice)))
    if rtol is not None or atol is not None:
        _set_tolerance(handle, rtol or 0, atol or 0)
    if theirs is None:
        with runner.interruptible():
            _add_fast(handle)
    for name, value in (theirs or {}).items():
        _add(handle, encode(name), _tensor.from_array(value, f'tensor "{name}"'), 0)

    report = POINTER(_Report)()
    with runner.interruptible():
        _run(handle, byref(report))
    if extract is not None and report.contents.first_fault:
        _extract(handle, encode_path(extract))
    return _read_report(handle, report.contents)


@dataclass(frozen=True)
class Loss:
    """What a lower precision costs one tensor, as relative RMS errors against float64."""

    name: str
    node: str
    op: str
    largest: float  # magnitude
    local_error: float  # with this node alone in the lower precision
    accumulated_error: float  # with the whole model in it
    overflow: str = ""  # what passes the type's range: the result, a weight, or a norm's square


@dataclass(frozen=True)
class PrecisionReport:
    first_overflow: Loss | None
    losses: list[Loss] = field(repr=False)  # the greatest local error first
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def check_precision(
    model: ModelSource, inputs: Any, precision: Precision, *, threads: int = 0
) -> PrecisionReport:
    """Which tensor first overflows in `precision`, and which layers lose most."""
    runner = _fed_runner(model, inputs, threads)
    number = precision_number(precision)
    with runner.interruptible():
        handle = Handle(_check_precision, _free_precision_report, runner, number)
    report = ctypes.cast(handle._as_parameter_, POINTER(_PrecisionReport)).contents

    def read(loss: Any) -> Loss:
        return Loss(**members(loss.contents, Loss))

    return PrecisionReport(
        first_overflow=read(report.first_overflow) if report.first_overflow else None,
        losses=[read(loss) for loss in report.losses[: report.loss_count]],
        text=decode(report.text),
    )
