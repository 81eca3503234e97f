"""ViTPose: a plain vision transformer under a deconvolution head."""

from functools import partial

import torch
from torch import Tensor, nn

from bench.families.common import Shape, Spec, normalised


class EncoderLayer(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads, self.scale = heads, (dim // heads) ** -0.5
        self.norm = nn.LayerNorm(dim, 1e-6)
        self.qkv, self.proj = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        self.mlp = nn.Sequential(
            nn.LayerNorm(dim, 1e-6), nn.Linear(dim, 4 * dim), nn.GELU(), nn.Linear(4 * dim, dim)
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(x)
        b, n = y.shape[:2]
        qkv = self.qkv(y).reshape(b, n, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        weights = ((qkv[0] * self.scale) @ qkv[1].transpose(2, 3)).softmax(-1)
        x = x + self.proj((weights @ qkv[2]).transpose(1, 2).reshape(b, n, -1))
        return x + self.mlp(x)


class ViTPose(nn.Module):
    """Plain ViT (16x16 patches, padding 2) and a two-deconvolution head: 17 heat maps."""

    def __init__(self, dim: int, depth: int, heads: int, width: int, tokens: int) -> None:
        super().__init__()
        self.patch = nn.Conv2d(3, dim, 16, 16, 2)
        self.pos = nn.Parameter(0.2 * torch.randn(1, tokens + 1, dim))
        self.layers = nn.Sequential(*(EncoderLayer(dim, heads) for _ in range(depth)))
        self.norm = nn.LayerNorm(dim, 1e-6)
        self.head = nn.Sequential()
        for in_channels in (dim, width):
            up = nn.ConvTranspose2d(in_channels, width, 4, 2, 1, bias=False)
            self.head.extend((up, nn.BatchNorm2d(width), nn.ReLU()))
        self.head.append(nn.Conv2d(width, 17, 1))

    def forward(self, x: Tensor) -> Tensor:
        b = x.shape[0]
        x = self.patch(x)
        n, dim, h, w = x.shape
        x = x.view(n, dim, h * w).transpose(1, 2) + self.pos[:, 1:] + self.pos[:, :1]
        return self.head(self.norm(self.layers(x)).permute(0, 2, 1).reshape(b, -1, h, w))


def specs(full: bool) -> dict[str, Spec]:
    def pose(big: Shape, tiny: Shape, opset: int) -> Spec:
        """`big` and `tiny` are the width, depth and heads of the encoder."""
        build = partial(ViTPose, *((*big, 256, 192) if full else (*tiny, 16, 12)))
        axes = {"dynamic_axes": {name: {0: "batch_size"} for name in ("input_0", "output_0")}}
        shape = (1, 3, 256, 192) if full else (1, 3, 64, 48)
        return Spec(build, shape, "input_0", ["output_0"], opset, normalised, axes, (1, 3))

    # The usual export script names no opset: torch 2.10 defaults to 20, torch 1.13 and 2.0 to 14.
    return {
        "vitpose_s": pose((384, 12, 12), (48, 3, 4), 20),
        "vitpose_s_opset14": pose((384, 12, 12), (48, 3, 4), 14),
        "vitpose_b": pose((768, 12, 12), (64, 4, 2), 20),
    }
