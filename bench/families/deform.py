"""Deformable convolution: under an RPN head, and as a modulated block."""

from functools import partial

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

from bench.families.common import Spec


class DeformRpn(nn.Module):
    """A padded 1x1 deformable convolution and an RPN head with one score overwritten."""

    def __init__(self) -> None:
        super().__init__()
        self.offset = nn.Conv2d(3, 2, 1, padding=1)
        self.deform = torchvision.ops.DeformConv2d(3, 3, 1, padding=1, bias=False)
        self.scores, self.boxes = nn.Conv2d(3, 10, 1), nn.Conv2d(3, 20, 1)
        self.register_buffer("forced", torch.tensor([[-10.0, 10.0]]))
        self.anchor = torch.rand(5).argmax()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self.deform(x, self.offset(x))
        scores = self.scores(x).reshape(x.shape[0], 2, -1).transpose(1, 2)
        scores[:, self.anchor, :] = self.forced
        return x, scores, self.boxes(x).reshape(x.shape[0], 4, -1).transpose(1, 2)


class DcnV2(nn.Module):
    """Modulated 3x3 deformable convolution, BatchNorm, ReLU. Offsets: about 3 pixels RMS."""

    def __init__(self, width: int, groups: int, offset_groups: int) -> None:
        super().__init__()
        self.taps = 9 * offset_groups
        self.guide = nn.Conv2d(width, 3 * self.taps, 3, padding=1)
        self.deform = torchvision.ops.DeformConv2d(width, width, 3, padding=1, groups=groups)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        offset, mask = self.guide(x).split((2 * self.taps, self.taps), 1)
        return F.relu(self.norm(self.deform(x, 3 * offset, mask.sigmoid())))


def specs(full: bool) -> dict[str, Spec]:
    sizes, shape = ((256, 1, 1), (1, 256, 64, 64)) if full else ((16, 2, 4), (1, 16, 13, 10))
    outputs = ["features", "scores", "boxes"]
    return {
        "deform_rpn": Spec(
            DeformRpn, (1, 3, 4, 4), "input", outputs, 19, torch.randn, randomise=False
        ),
        "dcnv2_block": Spec(partial(DcnV2, *sizes), shape, "input", ["output"], 19, torch.randn),
    }
