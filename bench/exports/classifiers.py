"""Convolutional classifiers with random weights, and two pretrained vision transformers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import timm
import transformers
from torch import nn
from torchvision.models import get_model

from bench.exports.common import Recipe, export, photos, settle
from bench.testdata import Feeds


def classifier(make: Callable[[str], nn.Module], name: str, dynamo: bool, path: Path) -> Feeds:
    model = make(name)
    for key, value in model.named_parameters():
        if key.endswith("layer_scale"):  # ConvNeXt's start at 1e-6, which would hide its blocks
            value.data.uniform_(0.1, 0.5)
    batch = photos(224, imagenet=True)
    return export(settle(model, batch), {"input": batch[:1]}, ["logits"], dynamo, path)


def transformer(name: str, dynamo: bool, path: Path) -> Feeds:
    model = transformers.AutoModel.from_pretrained(name)
    feeds = {"pixel_values": photos(224, imagenet=True)[:1]}
    return export(model, feeds, ["last_hidden_state", "pooler_output"], dynamo, path)


RECIPES: dict[str, Recipe] = {
    "efficientnet_b0": partial(classifier, timm.create_model, "efficientnet_b0", True),
    "convnext_tiny": partial(classifier, get_model, "convnext_tiny", True),
    "densenet121": partial(classifier, get_model, "densenet121", False),
    "regnet_y_800mf": partial(classifier, get_model, "regnet_y_800mf", False),
    "shufflenet_v2": partial(classifier, get_model, "shufflenet_v2_x1_0", False),
    "swin_tiny": partial(classifier, timm.create_model, "swin_tiny_patch4_window7_224", True),
    "vit_torchscript": partial(transformer, "google/vit-base-patch16-224", False),
    "vit_dynamo": partial(transformer, "google/vit-base-patch16-224", True),
    "dinov2_torchscript": partial(transformer, "facebook/dinov2-small", False),
    "dinov2_dynamo": partial(transformer, "facebook/dinov2-small", True),
}
