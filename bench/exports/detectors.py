"""Detectors from Ultralytics, torchvision and transformers. Only DETR is pretrained."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import onnx
import transformers
import ultralytics
from torchvision.models import detection

from bench.exports.common import Recipe, export, photos, quantise, settle
from bench.testdata import Feeds


def from_ultralytics(config: str, path: Path, size: int = 640) -> Feeds:
    ultralytics.settings.update(sync=False)  # its telemetry
    model = (ultralytics.RTDETR if "rtdetr" in config else ultralytics.YOLO)(f"{config}.yaml")
    batch = photos(size)
    settle(model.model, batch)
    for name, module in model.model.model[-1].named_children():
        if name in ("cv3", "one2one_cv3"):  # spreads the class scores, so that some pass 0.25
            for branch in module:
                branch[-1].weight.data *= 3
                branch[-1].bias.data.fill_(-5.5)
    with tempfile.TemporaryDirectory() as folder:
        model.model.pt_path = f"{folder}/{config}.pt"
        shutil.move(model.export(format="onnx", imgsz=size, verbose=False), path)
    return {"images": batch[:1].numpy()}


def yolo11n_qdq(path: Path) -> Feeds:
    """The decoding of boxes stays in float: pixels and scores cannot share one scale."""
    feeds = from_ultralytics("yolo11n", path)
    names = [node.name for node in onnx.load(path).graph.node]
    decoding = (name for name in names if name.startswith("/model.23/") and "/cv" not in name)
    quantise(path, "images", photos(640), decoding)
    return feeds


def ssdlite(path: Path) -> Feeds:
    model = detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=21, detections_per_img=50
    )
    batch, outputs = photos(320), ["boxes", "scores", "labels"]
    return export(settle(model, batch), {"images": batch[:1]}, outputs, False, path)


def maskrcnn(path: Path) -> Feeds:
    model = detection.maskrcnn_resnet50_fpn(
        weights_backbone=None,
        num_classes=5,
        min_size=320,
        max_size=320,
        rpn_post_nms_top_n_test=100,
        box_detections_per_img=10,
    )
    batch, outputs = photos(320), ["boxes", "labels", "scores", "masks"]
    return export(settle(model, batch), {"images": batch[:1]}, outputs, False, path)


def detr(dynamo: bool, path: Path) -> Feeds:
    name = "facebook/detr-resnet-50"
    config = transformers.DetrConfig.from_pretrained(name, use_pretrained_backbone=False)
    model = transformers.DetrForObjectDetection.from_pretrained(name, config=config)
    feeds = {"pixel_values": photos(480, 640, imagenet=True)[:1]}
    return export(model, feeds, ["logits", "pred_boxes"], dynamo, path)


RECIPES: dict[str, Recipe] = {
    "yolo11n": partial(from_ultralytics, "yolo11n"),
    "yolo11n_qdq": yolo11n_qdq,
    "yolo11n_seg": partial(from_ultralytics, "yolo11n-seg"),
    "yolov8s": partial(from_ultralytics, "yolov8s"),
    "yolov8n_pose": partial(from_ultralytics, "yolov8n-pose"),
    "rtdetr_l": partial(from_ultralytics, "rtdetr-l", size=416),
    "ssdlite": ssdlite,
    "maskrcnn": maskrcnn,
    "detr_resnet50": partial(detr, False),
    "detr_dynamo": partial(detr, True),
}
