"""Exports PyTorch modules that use torchvision's deformable convolution.

PyTorch's TorchScript exporter has no mapping for `deform_conv2d`, and its dynamo exporter has one
only with a recent onnxscript. This module maps it to ONNX's DeformConv for both. It imports torch
only when it is called.
"""

import os
from collections.abc import Callable
from typing import Any

from karat.errors import BadInputError

DEFORM_CONV_OPSET = 19


def _check_opset(opset: int) -> None:
    if opset < DEFORM_CONV_OPSET:
        raise BadInputError(
            f"DeformConv needs opset_version={DEFORM_CONV_OPSET} or later, not {opset}"
        )


def _attributes(*settings: int) -> dict[str, Any]:
    """DeformConv's attributes, from the eight integers that follow deform_conv2d's tensors."""
    return {
        "strides": list(settings[0:2]),
        "pads": list(settings[2:4]) * 2,
        "dilations": list(settings[4:6]),
        "group": settings[6],
        "offset_group": settings[7],
    }


def _symbolic(
    graph: Any, x: Any, weight: Any, offset: Any, mask: Any, bias: Any, *rest: Any
) -> Any:
    _check_opset(graph.opset)
    *settings, use_mask = (int(value.node().t("value")) for value in rest)
    attributes = {f"{name}_i": value for name, value in _attributes(*settings).items()}
    return graph.op("DeformConv", x, weight, offset, bias, *([mask] * use_mask), **attributes)


def register() -> None:
    """Teaches `torch.onnx.export(..., dynamo=False)` to write DeformConv."""
    import torch

    # Registered from opset 9, so that an export below 19 is told why it fails.
    torch.onnx.register_custom_op_symbolic("torchvision::deform_conv2d", _symbolic, 9)


def translation_table(opset_version: int = DEFORM_CONV_OPSET) -> dict[Any, Callable[..., Any]]:
    """The `custom_translation_table` that teaches the dynamo exporter to write DeformConv."""
    import torch
    import torchvision  # noqa: F401 - it defines the operator
    from onnxscript import opset19

    def deform_conv2d(x: Any, weight: Any, offset: Any, mask: Any, bias: Any, *rest: int) -> Any:
        _check_opset(opset_version)
        *settings, use_mask = rest
        mask = mask if use_mask else None
        return opset19.DeformConv(x, weight, offset, bias, mask, **_attributes(*settings))

    return {torch.ops.torchvision.deform_conv2d.default: deform_conv2d}


def to_onnx(
    module: Any,
    inputs: tuple[Any, ...],
    path: str | os.PathLike[str],
    *,
    dynamo: bool = False,
    opset_version: int = DEFORM_CONV_OPSET,
    **options: Any,
) -> None:
    """torch.onnx.export with the mapping in place. `options` are passed on to it."""
    import torch

    if dynamo:
        table = translation_table(opset_version) | (options.get("custom_translation_table") or {})
        options["custom_translation_table"] = table
    else:
        register()
    torch.onnx.export(
        module, inputs, os.fspath(path), dynamo=dynamo, opset_version=opset_version, **options
    )
