"""Models with a result for each pixel: segmentation, pose and depth. The weights are random."""

from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from bench.exports.common import Recipe, export, photos, quantise
from bench.families.vitpose import ViTPose
from bench.make_models import randomise
from bench.testdata import Feeds


def _two_layers(channels: int, width: int) -> nn.Module:
    block = nn.Sequential()
    for inputs in (channels, width):
        block.append(nn.Conv3d(inputs, width, 3, padding=1))
        block.extend((nn.InstanceNorm3d(width, affine=True), nn.LeakyReLU()))
    return block


class UNet3d(nn.Module):
    """With InstanceNorm and LeakyReLU, as in nnU-Net."""

    def __init__(self, widths: list[int], classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(_two_layers(a, b) for a, b in pairwise([1, *widths]))
        self.up = nn.ModuleList(nn.ConvTranspose3d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.merge = nn.ModuleList(_two_layers(2 * w, w) for w in widths[-2::-1])
        self.head = nn.Conv3d(widths[0], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = F.max_pool3d(skips[-1], 2)
        x = self.down[-1](x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)


def unet3d(path: Path) -> Feeds:
    volume = F.interpolate(torch.randn(1, 1, 16, 16, 16), (64, 64, 64), mode="trilinear")
    return export(UNet3d([16, 32, 64, 128], 3), {"input": volume}, ["logits"], True, path)


def vitpose_hf(path: Path) -> Feeds:
    backbone = transformers.VitPoseBackboneConfig(
        hidden_size=384, num_attention_heads=12, out_indices=[12]
    )
    config = transformers.VitPoseConfig(backbone_config=backbone, num_labels=17)
    feeds = {"pixel_values": photos(256, 192, imagenet=True)[:1]}
    return export(transformers.VitPoseForPoseEstimation(config), feeds, ["heatmaps"], True, path)


def vitpose_hf_qdq(path: Path) -> Feeds:
    feeds = vitpose_hf(path)
    quantise(path, "pixel_values", photos(256, 192, imagenet=True))
    return feeds


def vitpose_h(path: Path) -> Feeds:
    """It takes 2.5 GB, and so has external data."""
    model = ViTPose(dim=1280, depth=32, heads=16, width=256, tokens=192)
    x = photos(256, 192, imagenet=True)[:1]
    randomise(model, [x])
    return export(model, {"input": x}, ["heatmaps"], False, path)


def depth_anything_s(path: Path) -> Feeds:
    model = transformers.DepthAnythingForDepthEstimation(transformers.DepthAnythingConfig())
    for module in [*model.neck.modules(), *model.head.modules()]:
        if isinstance(module, (nn.Conv2d, nn.ConvTranspose2d)):
            module.reset_parameters()
    model.head.conv3.weight.data *= 100  # a range of several units, above the last ReLU's zero
    model.head.conv3.bias.data.fill_(7)
    feeds = {"pixel_values": photos(364, imagenet=True)[:1]}
    return export(model, feeds, ["predicted_depth"], False, path)


RECIPES: dict[str, Recipe] = {
    recipe.__name__: recipe
    for recipe in (unet3d, vitpose_hf, vitpose_hf_qdq, vitpose_h, depth_anything_s)
}
