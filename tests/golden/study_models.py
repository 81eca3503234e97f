"""The models of the study: the families of the benchmarks, and other architectures."""

import dataclasses
import warnings
from functools import partial

import numpy as np
import torch
import torchvision

from bench.families import deform, depth, vitpose, yolo
from bench.families.common import Spec, normalised
from bench.make_models import catalogue, export

# The rule was settled on the first group. The figures in the docs are from the second, whose
# models differ from those in their widths, depths, weights and pictures.
GROUPS = {
    "settling": "yolov5s yolov5s_decode yolov5s_2020 yolov5s_kneron yolox_s vitpose_s vitpose_b "
    "vitpose_s_opset14 depthnet_qdq depthnet_float dcnv2_block resnet50 resnet50_qdq mobilenet_v2 "
    "tiny_yolox_s tiny_yolov5s_decode tiny_yolov5s_2020 tiny_vitpose_s tiny_vitpose_b "
    "tiny_vitpose_s_opset14 tiny_depthnet_qdq tiny_depthnet_float tiny_dcnv2_block tiny_deform_rpn "
    "dcnv2-64 efficientnet_b0 swin_t convnext_tiny mobilenet_v3_large regnet_y_400mf",
    "held-out": "yolov5-48 yolov5-16 yolov5_decode-24 yolov5_2020-16 yolox-24 yolox-16 yolox-8 "
    "vitpose-512 vitpose-192 vitpose_opset14-256 vitpose_opset14-128 depthnet-24 depthnet-12 "
    "depthnet_qdq-48 depthnet_qdq-16 dcnv2-128 dcnv2-48 dcnv2-24 resnet18_qdq mnasnet1_0 "
    "shufflenet_v2_x1_0 squeezenet1_1",
}

# At their full widths, with smaller pictures.
SHAPES = {"yolo": (1, 3, 320, 320), "dept": (1, 640, 480, 3)}


def is_only_hooked(name):
    """torch_dumping.py lacks some of its operators."""
    return name in torchvision.models.list_models() and name not in catalogue(True)


def of_width(family, width):
    """A model of one of the benchmarks' families, at a width that they do not have."""
    full = catalogue(True)
    if family == "dcnv2":
        build = partial(deform.DcnV2, width, 2, 4)
        return Spec(build, (2, width, 40, 120), "x", ["y"], 19, torch.randn)
    if family.startswith("vitpose"):
        build = partial(vitpose.ViTPose, width, 6, width // 64, 128, 192)
        return dataclasses.replace(full[family.replace("vitpose", "vitpose_s")], build=build)
    if family.startswith("depthnet"):
        spec = full["depthnet_qdq" if "qdq" in family else "depthnet_float"]
        build = partial(depth.DepthNet, width, bool(spec.quant))
        return dataclasses.replace(spec, build=build, shape=(1, 384, 256, 3))
    if family == "yolox":
        spec, build = full["yolox_s"], partial(yolo.YoloX, width, 20)
    else:
        spec, form = full["yolov5s"], "2020" if "2020" in family else "v6"
        build = partial(yolo.YoloV5, width, 20, form, "decode" in family)
    return dataclasses.replace(spec, build=build, shape=(1, 3, 192, 256))


def spec_of(name):
    if "-" in name:
        family, width = name.split("-")
        return of_width(family, int(width))
    if name == "resnet18_qdq":
        return dataclasses.replace(
            catalogue(True)["resnet50_qdq"], build=torchvision.models.resnet18
        )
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
