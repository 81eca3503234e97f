"""Judges a PyTorch module against its ONNX export, through forward hooks.

It imports torch only when it is called.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from karat.errors import BadInputError
from karat.judging import DiffReport, diff
from karat.model import Model, ModelSource, as_model


def _tensors_in(value: Any) -> Iterator[Any]:
    """In the order in which an export lists them."""
    import torch

    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)


def _copy_of(tensor: Any) -> Any:
    """A NumPy array that no later in-place operation changes. NumPy has no bfloat16."""
    import torch

    dtype = torch.float32 if tensor.dtype == torch.bfloat16 else tensor.dtype
    return tensor.detach().to("cpu", dtype, copy=True).contiguous().numpy()


def _placed(module: Any, value: Any) -> Any:
    """On the module's device, and with floats in its type."""
    import numpy as np
    import torch

    weights = (w for w in (*module.parameters(), *module.buffers()) if w.is_floating_point())
    value = torch.tensor(value) if isinstance(value, np.ndarray) else value
    if not isinstance(value, torch.Tensor) or (weight := next(weights, None)) is None:
        return value
    return value.to(weight.device, weight.dtype if value.is_floating_point() else None)


def _feeds(model: Model, inputs: Any) -> dict[str, Any]:
    names = [declared.name for declared in model.inputs]
    if isinstance(inputs, Mapping) and inputs.keys() >= set(names):
        tensors = [inputs[name] for name in names]
    else:
        tensors = list(_tensors_in(inputs))
    if len(tensors) != len(names):
        raise BadInputError(f"the model takes the inputs {names}, and got {len(tensors)} tensors")
    arrays = (_copy_of(tensor) for tensor in tensors)
    return {
        declared.name: array.astype(_FLOATS[declared.type]) if declared.type in _FLOATS else array
        for declared, array in zip(model.inputs, arrays, strict=True)
    }


_FLOATS = {"tensor(float16)": "float16", "tensor(float)": "float32", "tensor(double)": "float64"}


def _record(module: Any, inputs: Any) -> tuple[dict[str, Any], list[Any]]:
    """What each submodule gives, and the module itself."""
    import torch

    dump: dict[str, Any] = {}
    calls: Counter[str] = Counter()

    def keep(name: str, _module: Any, _arguments: Any, result: Any) -> None:
        label = f"{name}@{calls[name]}" if calls[name] else name
        calls[name] += 1
        for index, tensor in enumerate(_tensors_in(result)):
            if tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested):
                dump[f"{label}[{index}]" if index else label] = _copy_of(tensor)

    with ExitStack() as hooks, torch.no_grad():
        for name, part in module.named_modules():
            if name and not isinstance(part, torch.jit.ScriptModule):
                hooks.enter_context(part.register_forward_hook(partial(keep, name)))
        result = module(**inputs) if isinstance(inputs, Mapping) else module(*inputs)
    return dump, [_copy_of(tensor) for tensor in _tensors_in(result)]


def diff_module(module: Any, model: ModelSource, inputs: Any, **options: Any) -> DiffReport:
    """Runs `module` with a hook on each submodule, and judges what it computes against `model`.

    It runs where it is, in its own type, and under any `torch.autocast` that surrounds this call.

    model: the module's ONNX export.
    inputs: a tensor or an array, a tuple of the module's arguments, or a mapping of its keywords.
    options: those of `karat.diff`.
    """
    if module.training:
        raise BadInputError("the module is in training mode: call its eval() first")
    opened = as_model(model)
    if isinstance(inputs, Mapping):
        placed: Any = {name: _placed(module, value) for name, value in inputs.items()}
    else:
        arguments = inputs if isinstance(inputs, tuple | list) else (inputs,)
        placed = tuple(_placed(module, value) for value in arguments)
    feeds = _feeds(opened, placed)
    dump, results = _record(module, placed)

    names = [declared.name for declared in opened.outputs]
    if len(results) < len(names):
        raise BadInputError(f"the model has the outputs {names}, and the module {len(results)}")
    taken = {*feeds, *(name for node in opened.nodes for name in node.outputs)}
    for name in dump.keys() & taken:  # a submodule may be called "output" or "relu" too
        dump[f"{name}@0"] = dump.pop(name)
    return diff(opened, feeds, dump | dict(zip(names, results, strict=False)), **options)
