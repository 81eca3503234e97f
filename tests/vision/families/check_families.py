"""Karat's findings beside those of each family's own package, on the same model and photo.

`make check-families` runs this. Each test prints the largest differences that it saw.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import transformers
from exports import (
    DETR,
    KIN_OF_DETR,
    SIDE,
    TALL,
    WIDE,
    detr,
    exported,
    kin_of_detr,
    photo,
    rcnn,
    ssdlite,
)
from scipy.optimize import linear_sum_assignment

import karat

FOLDER = Path(os.environ.get("KARAT_FAMILY_MODELS", "build/families/models"))

each_photo = pytest.mark.parametrize("image", [WIDE, TALL], ids=["wide", "tall"])


def ultralytics(name, image, **options):
    from ultralytics import RTDETR, YOLO

    model = (RTDETR if "rtdetr" in name else YOLO)(str(exported(FOLDER, name)))
    return model.predict(image, imgsz=SIDE, iou=0.45, rect=False, verbose=False, **options)[0]


def karat_detector(name, **settings):
    return karat.Detector(exported(FOLDER, name), threads=1, **settings)


def pair_up(found, boxes, scores, classes, keypoints=None):
    """Our finding for each of their boxes. Nearly equal scores may come in either order, and
    only their keypoints may tell apart two boxes that cover the photo."""
    assert len(found) == len(boxes) > 0
    ours = np.array([[*f.xyxy, f.score, f.class_index] for f in found])
    theirs = np.column_stack([boxes, scores, classes])
    weights = [1, 1, 1, 1, 1000, 1000]
    costs = (np.abs(theirs[:, None] - ours) * weights).sum(2)
    if keypoints is not None:
        costs += np.abs(keypoints[:, None] - [f.keypoints for f in found]).mean((2, 3))
    order = linear_sum_assignment(costs)[1]
    errors = np.abs(ours[order] - theirs).max(0)
    print(f" {len(order)} boxes within {errors[:-2].max():.4f} px, scores {errors[-2]:.1e}", end="")
    assert errors[:-2].max() <= 0.05 and errors[-2] <= 1e-3 and errors[-1] == 0
    return [found[i] for i in order]


def on_photo(boxes, image):
    """Karat clips boxes to the photo, and drops those that then have no area."""
    boxes = np.asarray(boxes).clip(0, image.size * 2)
    return boxes, (boxes[:, 2:] > boxes[:, :2]).all(1)


def pair_with_result(found, result, image):
    boxes, kept = on_photo(result.boxes.xyxy, image)
    scores, classes = result.boxes.conf[kept], result.boxes.cls[kept]
    keypoints = result.keypoints.data[kept].numpy() if result.keypoints else None
    return pair_up(found, boxes[kept], scores, classes, keypoints), kept


def assert_same_masks(found, masks):
    ours, theirs = np.array([finding.mask for finding in found]), np.asarray(masks, bool)
    differing = (ours != theirs).sum() / (ours | theirs).sum()
    print(f"; masks differ in {differing:.3%} of their pixels", end="")
    assert differing <= 0.005


@each_photo
@pytest.mark.parametrize("name", ["yolo11n", "yolo11n_nms", "yolov10n", "rtdetr_l"])
def test_boxes(name, image):
    if name == "rtdetr_l":  # it is stretched
        image = image.resize((SIDE, 2 * SIDE) if image.width > image.height else (SIDE, SIDE))
    conf = 0.01 if name == "rtdetr_l" else 0.25
    pair_with_result(
        karat_detector(name, conf=conf)(image), ultralytics(name, image, conf=conf), image
    )


@pytest.mark.parametrize("limit", [30000, 500])
def test_the_detections_of_ultralytics_validator(limit):
    import onnxruntime
    from ultralytics.utils.nms import non_max_suppression

    image = photo(SIDE, SIDE)
    session = onnxruntime.InferenceSession(exported(FOLDER, "yolo11n"))
    pixels = np.asarray(image, np.float32).transpose(2, 0, 1)[None] / 255
    raw = torch.tensor(session.run(None, {"images": pixels})[0])
    rows = non_max_suppression(raw, 0.001, 0.7, multi_label=True, max_nms=limit, max_time_img=60)[0]
    found = karat_detector("yolo11n", evaluation=True, max_candidates=limit)(image)
    pair_up(found, on_photo(rows[:, :4], image)[0], rows[:, 4], rows[:, 5])


@each_photo
@pytest.mark.parametrize("name", ["yolo11n_seg", "yolo11n_seg_nms", "yolo26n_seg"])
def test_yolo_masks(name, image):
    result = ultralytics(name, image, retina_masks=True)
    found = [each for each in karat_detector(name)(image) if each.mask.any()]  # as they choose
    found, kept = pair_with_result(found, result, image)
    assert_same_masks(found, result.masks.data[kept])


@each_photo
@pytest.mark.parametrize("name", ["yolov8n_pose", "yolo11n_pose_nms", "yolo26n_pose"])
def test_yolo_keypoints(name, image):
    result = ultralytics(name, image)
    detector = karat_detector(name)
    found, kept = pair_with_result(detector(image), result, image)
    errors = np.abs([each.keypoints for each in found] - result.keypoints.data[kept].numpy())
    print(f"; keypoints within {errors[..., :2].max():.4f} px", end="")
    assert errors[..., :2].max() <= 0.05 and errors[..., 2].max() <= 1e-3
    poses = karat.PoseEstimator(exported(FOLDER, name), threads=1)(image)
    np.testing.assert_array_equal(poses, [each.keypoints for each in detector(image)])


@each_photo
@pytest.mark.parametrize("name", ["yolo11n_obb", "yolo11n_obb_nms", "yolo26n_obb"])
def test_oriented_boxes(name, image):
    boxes = ultralytics(name, image).obb
    kept = on_photo(boxes.xyxy, image)[1] & (boxes.xywhr[:, 2:4] >= 0).all(1).numpy()
    boxes = boxes[kept]
    corners = boxes.xyxyxyxy.numpy()
    found = karat_detector(name)(image)
    found = pair_up(found, on_photo(boxes.xyxy, image)[0], boxes.conf, boxes.cls)
    np.testing.assert_allclose([each.corners for each in found], corners, atol=0.05)
    np.testing.assert_allclose([each.xywhr[:4] for each in found], boxes.xywhr[:, :4], atol=0.05)


def test_ultralytics_depth():
    image = photo(2 * SIDE, SIDE)
    theirs = ultralytics("yolo26n_depth", image).depth.data.numpy()
    ours = karat.DepthEstimator(exported(FOLDER, "yolo26n_depth"), threads=1)(image)
    print(f" within {np.abs(ours / theirs - 1).max():.1e} of each value", end="")
    assert theirs.std() > 1e-3 * theirs.mean()
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def pair_with_transformers(found, model, processor, image, conf):
    with torch.no_grad():
        outputs = model(processor(images=image, return_tensors="pt").pixel_values)
    sizes = [image.size[::-1]]
    (result,) = processor.post_process_object_detection(outputs, conf, sizes)
    boxes = on_photo(result["boxes"], image)[0]
    return pair_up(found, boxes, result["scores"], result["labels"]), result["labels"]


@pytest.mark.parametrize("size", [(600, 400), (1500, 700)], ids=["enlarged", "reduced"])
def test_pretrained_detr(size):
    image, processor = photo(*size), transformers.DetrImageProcessor.from_pretrained(DETR)
    found = karat_detector("detr_resnet50")(image)
    found, classes = pair_with_transformers(found, detr(), processor, image, 0.25)
    assert [each.label for each in found] == [detr().config.id2label[int(i)] for i in classes]


@pytest.mark.parametrize("name", [*KIN_OF_DETR, "rtdetr_deployed"])
def test_the_kin_of_detr(name):
    family = "RTDetr" if name == "rtdetr_deployed" else name
    like_rtdetr = family in ("RTDetr", "DFine")
    processor = getattr(transformers, f"{'RTDetr' if like_rtdetr else family}ImageProcessor")
    processor = processor(size={"height": SIDE, "width": SIDE})
    image, conf = photo(2 * SIDE, SIDE), 0.1
    # RT-DETR keeps as many pairs as it has queries, and Deformable DETR keeps 100.
    found = karat_detector(name, conf=conf, top_k=50 if like_rtdetr else 100)(image)
    pair_with_transformers(found, kin_of_detr(family), processor, image, conf)


@each_photo
@pytest.mark.parametrize("kind", ["MaskRCNN", "FasterRCNN"])
def test_torchvision(kind, image):
    with torch.no_grad():
        (result,) = rcnn(kind)([torch.tensor(np.array(image)).permute(2, 0, 1) / 255])
    found = karat_detector(kind, conf=0.05)(image)
    found = pair_up(found, result["boxes"], result["scores"], result["labels"])
    if kind == "MaskRCNN":
        assert_same_masks(found, result["masks"][:, 0] > 0.5)


def test_ssd_is_stretched():
    pixels = np.array(photo(320, 320)).repeat(2, 1)  # which it reduces without rounding
    with torch.no_grad():
        (result,) = ssdlite()([torch.tensor(pixels).permute(2, 0, 1) / 255])
    found = karat_detector("ssdlite", conf=0.001)(pixels)
    pair_up(found, result["boxes"], result["scores"], result["labels"])


@pytest.mark.parametrize(
    "name", ["yolo11n_seg", "yolo26n_seg", "yolo11n_seg_nms", "yolo26n_obb", "rtdetr_l"]
)
def test_without_its_metadata_a_model_gives_the_same_findings_or_stops(tmp_path, name):
    model = onnx.load(exported(FOLDER, name))
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "bare.onnx")
    expected = karat_detector(name, conf=0.01)(WIDE)
    settings = {"threads": 1, "conf": 0.01}
    if name == "rtdetr_l":
        for advice in ({}, {"box_units": "fractions"}):
            with pytest.raises(karat.BadInputError, match="--head rtdetr"):
                karat.Detector(tmp_path / "bare.onnx", **settings, **advice)(WIDE)
        settings["head"] = "rtdetr"
    found = karat.Detector(tmp_path / "bare.onnx", **settings)(WIDE)
    assert [(f.xyxy, f.xywhr, f.class_index) for f in found] == [
        (f.xyxy, f.xywhr, f.class_index) for f in expected
    ]
