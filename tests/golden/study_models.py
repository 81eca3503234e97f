"""The models of the study: the families of the benchmarks, and other architectures."""

import dataclasses
import warnings
from functools import partial

import numpy as np
import torch
import torchvision

from bench.families import deform
from bench.families.common import Spec, normalised
from bench.make_models import catalogue, export

# The rule was settled on the first group. The figures in the docs are from the second.
GROUPS = {
    "settling": "yolov5s vitpose_s depthnet_qdq dcnv2_block resnet50 tiny_yolox_s tiny_deform_rpn "
    "tiny_vitpose_s_opset14 tiny_depthnet_float tiny_yolov5s_decode efficientnet_b0 swin_t",
    "held-out": "yolox_s yolov5s_2020 yolov5s_decode yolov5s_kneron vitpose_b vitpose_s_opset14 "
    "depthnet_float tiny_depthnet_qdq wide_dcnv2 tiny_dcnv2_block mobilenet_v2 resnet50_qdq "
    "tiny_vitpose_b tiny_yolov5s_2020 convnext_tiny mobilenet_v3_large regnet_y_400mf",
}

# At their full widths, with smaller pictures.
SHAPES = {"yolo": (1, 3, 320, 320), "dept": (1, 640, 480, 3)}


def is_only_hooked(name):
    """torch_dumping.py lacks some of its operators."""
    return name in torchvision.models.list_models() and name not in catalogue(True)


def spec_of(name):
    if name == "wide_dcnv2":
        return Spec(partial(deform.DcnV2, 64, 2, 4), (2, 64, 48, 160), "x", ["y"], 19, torch.randn)
    if is_only_hooked(name):
        build = partial(torchvision.models.get_model, name)
        return Spec(build, (1, 3, 224, 224), "x", ["y"], 17, normalised)
    if name.startswith("tiny_"):
        return catalogue(False)[name.removeprefix("tiny_")]
    spec = catalogue(True)[name]
    return dataclasses.replace(spec, shape=SHAPES.get(name[:4], spec.shape))


def make(name, folder):
    """Writes model.onnx, input.npz and, if it computes what the file does, module.pt."""
    spec = spec_of(name)
    folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        module, inputs = export(spec, folder / "model.onnx")
    if spec.quant != "static" and "kneron" not in name:  # whose weights do not follow its device
        torch.save(module, folder / "module.pt")
    np.savez(folder / "input.npz", **{spec.input: inputs[0].numpy()})
