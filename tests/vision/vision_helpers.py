"""Models with known outputs, and the families' formulas in NumPy."""

import subprocess

import numpy as np
import onnx
from onnx import helper
from PIL import Image

from support import karat_json, make_model, node

P5_ANCHORS = [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]]
P6_ANCHORS = [
    [19, 27, 44, 40, 38, 94],
    [96, 68, 86, 152, 180, 137],
    [140, 301, 303, 264, 238, 542],
    [436, 615, 739, 380, 925, 792],
]
IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def save_model(path, nodes, shape, outputs=None, constants=None, dtype=np.float32, **metadata):
    model = make_model(nodes, {"image": (dtype, shape)}, outputs, constants)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def constant_model(path, outputs, size=(64, 96), last="Identity", **metadata):
    """A model that gives `outputs`, after the operator `last`, whatever it is shown."""
    outputs = {"out": outputs} if isinstance(outputs, np.ndarray) else outputs
    constants = {
        f"{name}_value": value.astype(np.float32) if value.dtype == np.float64 else value
        for name, value in outputs.items()
    }
    nodes = [node(last, [f"{name}_value"], [name]) for name in outputs]
    return save_model(path, nodes, (1, 3, *size), list(outputs), constants, **metadata)


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def save_image(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def resize(pixels, height, width):
    """Bilinear with half-pixel centres and clamped edges, not rounded."""
    result = pixels.astype(float)
    for axis, length in enumerate((height, width)):
        known = np.arange(result.shape[axis])
        wanted = (np.arange(length) + 0.5) * len(known) / length - 0.5
        weights = np.array([np.interp(wanted, known, unit) for unit in np.eye(len(known))])
        result = np.moveaxis(np.tensordot(weights, result, (0, axis)), 0, axis)
    return result


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def cells(height, width):
    """The (x, y) of each cell, row by row."""
    return np.indices((height, width))[::-1].reshape(2, -1).T


def decode_yolov5(maps, anchors, strides=(8, 16, 32, 64)):
    """From raw maps of 1 x anchors x height x width x numbers to decoded rows."""
    rows = []
    for raw, sizes, stride in zip(maps, anchors, strides, strict=False):
        for part, anchor in zip(sigmoid(raw[0]), np.reshape(sizes, (-1, 2)), strict=True):
            s = part.reshape(-1, part.shape[-1])
            centre = (2 * s[:, :2] - 0.5 + cells(*part.shape[:2])) * stride
            rows.append(np.hstack([centre, (2 * s[:, 2:4]) ** 2 * anchor, s[:, 4:]]))
    return np.vstack(rows)


def decode_yolox(rows, size, strides=(8, 16, 32)):
    grids = [cells(size[0] // stride, size[1] // stride) for stride in strides]
    stride = np.repeat(strides, [len(grid) for grid in grids])[:, None]
    centre = (rows[:, :2] + np.vstack(grids)) * stride
    return np.hstack([centre, np.exp(rows[:, 2:4]) * stride, rows[:, 4:]])


def iou(box, others):
    low, high = np.maximum(box[:2], others[:, :2]), np.minimum(box[2:], others[:, 2:])
    both = (high - low).clip(0).prod(1)
    return both / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - both)


def corners_of(boxes):
    return np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])


def final_boxes(
    rows, size, conf=0.25, overlap=0.45, agnostic=False, top_k=300, multi_label=False, most=None
):
    """Rows of x1, y1, x2, y2, score, class from decoded rows, for a photo of the input's size."""
    all_scores = rows[:, 4:5] * rows[:, 5:]
    best = np.arange(len(rows)), all_scores.argmax(1)
    which, classes = np.nonzero(all_scores > conf) if multi_label else best
    boxes, scores = corners_of(rows[which]), all_scores[which, classes]
    kept = np.zeros(0, int)
    for i in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > conf)][:most]:
        rivals = kept[agnostic | (classes[kept] == classes[i])]
        if len(kept) < top_k and not (iou(boxes[i], boxes[rivals]) > overlap).any():
            kept = np.append(kept, i)
    result = np.column_stack([boxes.clip(0, size[::-1] * 2), scores, classes])[kept]
    return result[(result[:, 2:4] > result[:, :2]).all(1)]


def ultralytics(task, head, classes, **more):
    """The metadata that the ultralytics package writes."""
    names = str({index: f"class {index}" for index in range(classes)})
    return {"author": "Ultralytics", "task": task, "head": head, "names": names, **more}


def yolov8_table(*rows, cells=126):
    """1 x numbers x cells, with these predictions in its first cells. 64x96 has 126."""
    table = np.zeros((cells, len(rows[0])))
    table[: len(rows)] = rows
    return table.T[None]


def ffmpeg(*arguments, **options):
    command = ["ffmpeg", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def detect(model, image, *flags):
    """What `karat detect` finds, as rows of x1, y1, x2, y2, score, class."""
    (result,) = karat_json("detect", model, image, "--threads", 1, *flags)
    rows = [[*each["xyxy"], each["score"], each["class"]] for each in result["detections"]]
    return np.reshape(rows, (-1, 6))


def assert_same_boxes(found, expected):
    assert len(expected) > 0
    assert found.shape == expected.shape
    np.testing.assert_allclose(found[:, :4], expected[:, :4], atol=0.02, equal_nan=False)
    np.testing.assert_allclose(found[:, 4:], expected[:, 4:], atol=2e-6, equal_nan=False)
