"""The last line of an export script: does the file compute what the module computed?"""

from collections.abc import Mapping
from typing import Any

from karat._runner import by_name
from karat._tensor import as_numpy
from karat.judging import diff
from karat.model import Model, ModelSource, as_model
from karat.session import InferenceSession

_PRECISION_OF_DTYPE = {"float16": "f16", "bfloat16": "bf16", "float64": "f64"}


def _precision(model: Model, outputs: Mapping[str, Any]) -> str:
    """What a framework computed in, judging by the graph and by the types of its results."""
    if any("Quantize" in node.op_type for node in model.nodes):
        return "int8"
    dtypes = {str(getattr(value, "dtype", "")).removeprefix("torch.") for value in outputs.values()}
    if "float32" in dtypes:
        dtypes.discard("float64")
    return next((name for dtype, name in _PRECISION_OF_DTYPE.items() if dtype in dtypes), "f32")


def assert_matches(
    model: ModelSource,
    inputs: Any,
    outputs: Any,
    *,
    precision: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Raises AssertionError unless `outputs` differ from the model's by no more than rounding.

    `inputs` and `outputs` are arrays or PyTorch tensors: one, several in the model's order, or a
    mapping by name, which may add intermediate values. The judge is `karat.diff`, so no tolerance
    has to be guessed; `rtol` and `atol` give a plain threshold instead.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    opened = as_model(model)
    feeds = by_name(inputs, opened.inputs, "input")
    expected = by_name(outputs, opened.outputs, "output")

    # diff takes flat and reordered dumps, but an export must keep each shape.
    results = InferenceSession(opened).run(list(expected), feeds)
    for (name, value), result in zip(expected.items(), results, strict=False):
        if (shape := as_numpy(value).shape) != result.shape:
            raise AssertionError(f"the model gives {name!r} the shape {result.shape}, not {shape}")

    precision = precision or _precision(opened, expected)
    report = diff(opened, feeds, expected, precision=precision, rtol=rtol, atol=atol)
    if report.verdict == "undecided":
        raise AssertionError(
            f"rounding in {precision} is so large here that a bug could hide under it: add "
            f"intermediate values to the outputs, or give rtol and atol\n{report}"
        )
    if report.verdict != "rounding":
        raise AssertionError(f"the model does not compute these outputs\n{report}")
