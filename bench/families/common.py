"""What the families share: the description of a model, sample inputs and a building block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Activation = Callable[[], nn.Module]
Shape = tuple[int, ...]


def picture(shape: Shape) -> Tensor:
    """NCHW noise in [0, 1] with structure at several scales, as a photograph has."""
    batch, channels, height, width = shape
    octaves = (
        torch.randn(batch, channels, max(height // scale, 2), max(width // scale, 2))
        for scale in (1, 4, 16, 64)
    )
    return torch.sigmoid(
        sum(F.interpolate(octave, (height, width), mode="bilinear") for octave in octaves)
    )


def normalised(shape: Shape) -> Tensor:
    return (picture(shape) - 0.45) / 0.225


def conv_block(
    in_channels: int,
    out_channels: int,
    kernel: int = 1,
    stride: int = 1,
    activation: Activation = nn.SiLU,
) -> nn.Sequential:
    """Convolution, BatchNorm, activation."""
    conv = nn.Conv2d(in_channels, out_channels, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels, eps=1e-3), activation())


@dataclass
class Spec:
    """How to build, feed and export one model."""

    build: Callable[[], nn.Module]
    shape: Shape
    input: str
    outputs: Sequence[str]
    opset: int
    sample: Callable[[Shape], Tensor] = picture
    options: dict[str, Any] = field(default_factory=dict)
    batches: Sequence[int] = (1,)  # one test data set for each
    quant: str = ""  # "qat": Q/DQ come from the module; "static": from onnxruntime.quantization
    randomise: bool = True
