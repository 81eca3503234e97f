"""ResNet-50, in float and quantised by ONNX Runtime, and MobileNetV2."""

from collections.abc import Callable
from functools import partial

import torchvision
from torch import nn

from bench.families.common import Spec, conv_block, normalised


def resnet(full: bool) -> nn.Module:
    """torchvision's ResNet-50, or its blocks at an eighth of the width, two to a stage."""
    if full:
        return torchvision.models.resnet50()
    net = nn.Sequential(conv_block(3, 8, 7, 2, nn.ReLU), nn.MaxPool2d(3, 2, 1))
    block, in_channels = torchvision.models.resnet.Bottleneck, 8
    for width, stride in ((8, 1), (16, 2), (32, 2), (64, 2)):
        net.extend(
            (
                block(
                    in_channels,
                    width,
                    stride,
                    conv_block(in_channels, 4 * width, 1, stride, nn.Identity),
                ),
                block(4 * width, width),
            )
        )
        in_channels = 4 * width
    return net.extend((nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(in_channels, 10)))


def mobilenet(full: bool) -> nn.Module:
    return torchvision.models.mobilenet_v2(
        **({} if full else {"width_mult": 0.25, "num_classes": 10})
    )


def specs(full: bool) -> dict[str, Spec]:
    def classifier(build: Callable[[bool], nn.Module], quant: str = "") -> Spec:
        shape = (1, 3, 224, 224) if full else (1, 3, 96, 96)
        return Spec(partial(build, full), shape, "input", ["output"], 17, normalised, quant=quant)

    return {
        "resnet50": classifier(resnet),
        "resnet50_qdq": classifier(resnet, "static"),
        "mobilenet_v2": classifier(mobilenet),
    }
