"""Small exports of each family, made once in a folder. All but DETR have random weights."""

import shutil
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import nn

SIDE = 160
DETR = "facebook/detr-resnet-50"


def photo(width, height, name="docs/detect.jpg"):
    picture = Image.open(Path(__file__).parents[3] / name).convert("RGB")
    return picture.resize((width, height), Image.Resampling.BICUBIC)


# Random weights magnify a difference of one grey level, so these are scaled by 1 or by 2, which
# every package does to the same bytes. Both leave a letterbox with padding. That of WIDE ends
# inside a pixel of YOLO-seg's prototypes. TALL's does not, or Ultralytics would interpolate twice.
WIDE, TALL = photo(SIDE, 118), photo(208, 2 * SIDE, "demo/shapes.png")


def batch_of_photos():
    padded = [ImageOps.pad(each, (SIDE, SIDE), color=(114,) * 3) for each in (WIDE, TALL)]
    pixels = np.stack([photo(SIDE, SIDE), *padded])
    return torch.tensor(pixels).permute(0, 3, 1, 2).contiguous() / 255


def spread_scores(layer, _, logits):
    """Rescales a last layer so that some boxes pass 0.25, and no two tie at a score of 1."""
    low, high = logits.flatten().quantile(torch.tensor([0.5, 1.0]))
    gain = 8 / (high - low)
    layer.weight.data *= gain
    layer.bias.data = (layer.bias.data - low) * gain - (5 if len(layer.bias) > 1 else 3)


def settle(model, batch):
    """Keeps the activations of random weights sane, by measuring BatchNorm's statistics."""
    model.eval()
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
        norm.weight.data.uniform_(0.4, 0.8)
        norm.bias.data.normal_(0.2, 0.2)
    with torch.no_grad():
        model(batch)
    for norm in norms:
        norm.running_var.clamp_(min=1e-3)
    return model.eval()


def ultralytics(config, path, **options):
    from ultralytics import RTDETR, YOLO, settings

    settings.update(sync=False)
    torch.manual_seed(0)
    model = (RTDETR if "rtdetr" in config else YOLO)(f"{config}.yaml")
    settle(model.model, batch_of_photos())
    hooks = []
    for name, branches in model.model.model[-1].named_children():
        if name in ("cv3", "one2one_cv3"):
            for branch in branches:
                branch[-1].bias.data.zero_()
                hooks.append(branch[-1].register_forward_hook(spread_scores))
        if name == "dec_bbox_head":  # starts at zero, which would leave every box on its anchor
            for branch in branches:
                branch.layers[-1].weight.data.normal_(0, 0.03)
    with torch.no_grad():
        model.model(batch_of_photos())
    for hook in hooks:
        hook.remove()
    with tempfile.TemporaryDirectory() as folder:
        model.model.pt_path = f"{folder}/{config}.pt"
        shutil.move(model.export(format="onnx", imgsz=SIDE, **options), path)


class Queries(nn.Module):
    """A transformers detector with the two outputs that Optimum exports."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        result = self.model(*inputs)
        return result.logits, result.pred_boxes


@cache
def detr():
    from transformers import DetrConfig, DetrForObjectDetection

    config = DetrConfig.from_pretrained(DETR, use_pretrained_backbone=False)
    return DetrForObjectDetection.from_pretrained(DETR, config=config).eval()


WIDTHS = [16, 32, 64, 128]


def kin_config(family):
    import transformers as hf

    sizes = {"decoder_layers": 2, "num_queries": 50, "num_labels": 7}
    if family == "RTDetr":
        backbone = hf.RTDetrResNetConfig(
            embedding_size=16, hidden_sizes=WIDTHS, depths=[1] * 4, out_indices=[2, 3, 4]
        )
        return hf.RTDetrConfig(backbone_config=backbone, encoder_in_channels=WIDTHS[1:], **sizes)
    if family == "DFine":
        return hf.DFineConfig(**sizes)
    if family == "Yolos":
        layers = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 2}
        return hf.YolosConfig(image_size=[SIDE, SIDE], num_labels=7, **layers)
    backbone = {"backbone": "resnet18", "use_pretrained_backbone": False}
    return getattr(hf, f"{family}Config")(encoder_layers=1, **backbone, **sizes)


@cache
def kin_of_detr(family):
    """With 7 classes, so that only its graph tells it from the others."""
    import transformers

    torch.manual_seed(0)
    model = getattr(transformers, f"{family}ForObjectDetection")(kin_config(family))
    for module in model.modules():
        if isinstance(module, (nn.Conv2d, nn.Linear)):
            module.reset_parameters()
    return settle(model, batch_of_photos())


class Deployed(nn.Module):
    """The inputs and outputs with which the authors of RT-DETR and D-FINE export their models."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images, sizes):
        result = self.model(images)
        centres, extents = result.pred_boxes.split(2, -1)
        corners = torch.cat([centres - extents / 2, centres + extents / 2], -1)
        scores, pairs = result.logits.sigmoid().flatten(1).topk(corners.shape[1])
        classes = result.logits.shape[2]
        return pairs % classes, corners[:, pairs[0] // classes] * sizes.repeat(1, 2), scores


@cache
def rcnn(kind):
    from torchvision.models import detection

    torch.manual_seed(0)
    backbone = detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet18", weights=None, norm_layer=nn.BatchNorm2d
    )
    model = getattr(detection, kind)(
        backbone,
        num_classes=91,
        min_size=120,
        max_size=SIDE,
        rpn_post_nms_top_n_test=30,
        box_detections_per_img=10,
    )
    model.roi_heads.box_predictor.cls_score.weight.data *= 30
    return settle(model, batch_of_photos())


@cache
def ssdlite():
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    torch.manual_seed(0)
    model = ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=5, detections_per_img=10
    )
    return settle(model, batch_of_photos())


def export(model, inputs, outputs, path, open_size=False):
    axes = {next(iter(inputs)): {2: "height", 3: "width"}} if open_size else None
    with torch.no_grad():
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )


def export_detr(path):
    inputs = {
        "pixel_values": torch.rand(1, 3, 240, 320),
        "pixel_mask": torch.ones(1, 64, 64, dtype=torch.int64),
    }
    export(Queries(detr()), inputs, ["logits", "pred_boxes"], path, open_size=True)


def export_kin(family, path):
    inputs = {"pixel_values": batch_of_photos()[:1]}
    export(Queries(kin_of_detr(family)), inputs, ["logits", "pred_boxes"], path)


def export_deployed(path):
    inputs = {"images": batch_of_photos()[:1], "orig_target_sizes": torch.tensor([[SIDE, SIDE]])}
    export(Deployed(kin_of_detr("RTDetr")), inputs, ["labels", "boxes", "scores"], path)


def export_rcnn(kind, path):
    outputs = ["boxes", "labels", "scores"] + ["masks"] * (kind == "MaskRCNN")
    export(rcnn(kind), {"images": batch_of_photos()[:1]}, outputs, path, open_size=True)


def export_ssdlite(path):
    export(ssdlite(), {"images": torch.rand(1, 3, 320, 320)}, ["boxes", "scores", "labels"], path)


KIN_OF_DETR = ["RTDetr", "DFine", "DeformableDetr", "ConditionalDetr", "Yolos"]
RECIPES = {
    "yolo11n": partial(ultralytics, "yolo11n"),
    "yolo11n_nms": partial(ultralytics, "yolo11n", nms=True),
    "yolov10n": partial(ultralytics, "yolov10n", nms=False),
    "yolo11n_seg": partial(ultralytics, "yolo11n-seg"),
    "yolo11n_seg_nms": partial(ultralytics, "yolo11n-seg", nms=True),
    "yolo26n_seg": partial(ultralytics, "yolo26n-seg", nms=False),
    "yolov8n_pose": partial(ultralytics, "yolov8n-pose", dynamic=True),
    "yolo11n_pose_nms": partial(ultralytics, "yolo11n-pose", nms=True),
    "yolo26n_pose": partial(ultralytics, "yolo26n-pose", nms=False),
    "yolo11n_obb": partial(ultralytics, "yolo11n-obb"),
    "yolo11n_obb_nms": partial(ultralytics, "yolo11n-obb", nms=True),
    "yolo26n_obb": partial(ultralytics, "yolo26n-obb", nms=False),
    "yolo26n_depth": partial(ultralytics, "yolo26n-depth"),
    "rtdetr_l": partial(ultralytics, "rtdetr-l"),
    **{family: partial(export_kin, family) for family in KIN_OF_DETR},
    "ssdlite": export_ssdlite,
    "rtdetr_deployed": export_deployed,
    "detr_resnet50": export_detr,
    **{kind: partial(export_rcnn, kind) for kind in ("MaskRCNN", "FasterRCNN")},
}


def exported(folder, name):
    path = folder / name / "model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        RECIPES[name](path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path
