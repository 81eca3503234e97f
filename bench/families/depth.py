"""A depth network with a channels-last input, in float and with TensorRT-style int8 QDQ.

It is a stand-in: only its input, output names, opset and quantisation are those of a real export.
"""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench.families.common import Shape, Spec, normalised


class QuantConv(nn.Module):
    """Symmetric int8 fake quantisation: input per tensor, float weight per output channel.

    Training mode runs in float and records the input range.
    """

    def __init__(self, conv: nn.Conv2d | nn.ConvTranspose2d, enabled: bool) -> None:
        super().__init__()
        self.conv, self.enabled, self.amax = conv, enabled, 0.0

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        axis = int(conv.transposed)
        if self.training:
            self.amax = max(self.amax, 0.9 * float(x.abs().max()))  # 0.9: some inputs saturate
            self.scales = conv.weight.detach().abs().amax((1 - axis, 2, 3)) / 127
            self.zeros = torch.zeros_like(self.scales, dtype=torch.int32)
        if self.training or not self.enabled:
            return conv(x)
        x = torch.fake_quantize_per_tensor_affine(x, self.amax / 127, 0, -128, 127)
        w = torch.fake_quantize_per_channel_affine(
            conv.weight, self.scales, self.zeros, axis, -128, 127
        )
        run = F.conv_transpose2d if conv.transposed else F.conv2d
        return run(x, w, conv.bias, conv.stride, conv.padding)


def quant_block(
    in_channels: int, out_channels: int, kernel: int, stride: int, quant: bool
) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(QuantConv(conv, quant), nn.BatchNorm2d(out_channels))


class Residual(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, stride: int, quant: bool) -> None:
        super().__init__()
        self.body = nn.Sequential(
            quant_block(in_channels, out_channels, 3, stride, quant),
            nn.ReLU(),
            quant_block(out_channels, out_channels, 3, 1, quant),
        )
        self.skip = (
            nn.Identity()
            if stride == 1
            else quant_block(in_channels, out_channels, 1, stride, quant)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.body(x) + self.skip(x))


class DepthNet(nn.Module):
    """NHWC image to depth and error at full resolution and features at a quarter of it."""

    def __init__(self, width: int, quant: bool) -> None:
        super().__init__()
        self.stem = nn.Sequential(quant_block(3, width, 7, 2, quant), nn.ReLU())
        self.down = nn.ModuleList(
            [nn.Sequential(nn.MaxPool2d(3, 2, 1), Residual(width, width, 1, quant))]
        )
        self.down.extend(Residual(m * width, 2 * m * width, 2, quant) for m in (1, 2, 4))
        self.up = nn.ModuleList(
            nn.Sequential(quant_block(3 * m * width, m * width, 3, 1, quant), nn.ReLU())
            for m in (4, 2, 1)
        )
        deconv = QuantConv(nn.ConvTranspose2d(width, width // 2, 4, 2, 1, bias=False), quant)
        self.last = nn.Sequential(deconv, nn.BatchNorm2d(width // 2), nn.ReLU())
        self.depth, self.error = (
            QuantConv(nn.Conv2d(width // 2, 1, 3, 1, 1), quant) for _ in range(2)
        )
        self.feats = QuantConv(nn.Conv2d(width, width, 1), quant)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, skips = self.stem(image.permute(0, 3, 1, 2)), []
        for stage in self.down:
            x = stage(x)
            skips.append(x)
        for stage, skip in zip(self.up, skips[-2::-1], strict=True):
            x = stage(torch.cat((F.interpolate(x, scale_factor=2.0), skip), 1))
        half, grow = self.last(x), partial(F.interpolate, scale_factor=2.0, mode="bilinear")
        return grow(self.depth(half).sigmoid()), grow(F.softplus(self.error(half))), self.feats(x)


def channels_last(shape: Shape) -> Tensor:
    return normalised((shape[0], shape[3], *shape[1:3])).permute(0, 2, 3, 1).contiguous()


def specs(full: bool) -> dict[str, Spec]:
    width, shape = (32, (1, 3456, 480, 3)) if full else (8, (1, 160, 64, 3))

    def depth(quant: str) -> Spec:
        build, outputs = partial(DepthNet, width, bool(quant)), ["depth", "error", "rgb_feats"]
        return Spec(build, shape, "im_data", outputs, 13, channels_last, quant=quant)

    return {"depthnet_qdq": depth("qat"), "depthnet_float": depth("")}
