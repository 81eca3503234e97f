"""From a photo to an answer: detection, pose, depth and classes. See docs/vision.md.

An image is an RGB uint8 array of shape (height, width, 3), a grey one of (height, width), or a
Pillow image. Positions are in its pixels.
"""

import ctypes
import importlib
import threading
from collections.abc import Iterable
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from karat import _tensor
from karat._library import Handle, Status, declare, decode, encode
from karat._runner import Mode, Runner, Settings
from karat.errors import BadInputError
from karat.model import ModelSource, as_model


class _Image(ctypes.Structure):
    _fields_ = (("pixels", c_void_p), ("width", c_int), ("height", c_int), ("row_bytes", c_size_t))


class _Setting(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


class _Finding(ctypes.Structure):
    _fields_ = (
        ("class_index", c_int),
        ("score", c_float),
        ("label", c_char_p),
        ("box", c_float * 4),
    )


class _Skeleton(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("keypoint_count", c_size_t),
        ("limb_count", c_size_t),
        ("keypoint_names", POINTER(c_char_p)),
        ("limbs", POINTER(c_int * 2)),
    )


_create = declare("vision_create", Status, c_void_p, c_int, c_void_p, c_size_t, c_void_p)
_free = declare("vision_free", None, c_void_p)
_summary = declare("vision_summary", c_char_p, c_void_p)
_detect = declare("detect", Status, c_void_p, c_void_p, c_void_p)
_classify = declare("classify", Status, c_void_p, c_void_p, c_void_p)
_finding = declare("vision_finding", POINTER(_Finding), c_void_p, c_size_t)
_pose = declare("pose", Status, c_void_p, c_void_p, c_void_p, c_size_t)
_skeleton = declare("vision_skeleton", POINTER(_Skeleton), c_void_p)
_keypoints = declare("vision_keypoints", POINTER(c_float * 3), c_void_p, c_size_t)
_depth = declare("depth", Status, c_void_p, c_void_p, c_void_p)


@dataclass(frozen=True)
class Finding:
    class_index: int
    label: str
    score: float
    xyxy: tuple[float, float, float, float]  # for a classifier, the whole image


@dataclass(frozen=True)
class Skeleton:
    name: str
    keypoint_names: list[str]
    limbs: list[tuple[int, int]]  # pairs of keypoint indices


def _pixels(image: Any) -> _tensor.Array:
    if hasattr(image, "getexif"):  # from Pillow, which leaves a photo as the camera stored it
        image = importlib.import_module("PIL.ImageOps").exif_transpose(image)
        if image.mode.startswith("I;16"):  # Pillow would clip these, not scale them
            image = (np.asarray(image) >> 8).astype(np.uint8)
        else:
            image = image.convert("RGB")
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise BadInputError(
            "an image is a uint8 array of (height, width, 3) or a Pillow image; this is "
            f"{type(image).__name__}, {pixels.dtype} of {pixels.shape}"
        )
    return np.ascontiguousarray(np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels)


def _image(image: Any) -> Any:
    """A karat_image *, which keeps its pixels alive."""
    pixels = _pixels(image)
    described = _Image(pixels.ctypes.data, pixels.shape[1], pixels.shape[0], 0)
    described.memory = pixels
    return byref(described)


def _spelled(name: str, value: Any) -> str:
    """A Python value as the command's flag would give it."""
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    separator = {"labels": "\n", "size": "x"}.get(name, ",")
    return separator.join(_spelled(name, item) for item in value)


class _Task:
    """A session with the steps before and after it. It pickles, and threads take turns on it.

    `settings` override what Karat works out from the model. They are the command's flags:
    conf=0.5, top_k=10, classes=["person", 2], size=(384, 640), labels=["cat", "dog"].
    """

    _TASK: ClassVar[int]  # its karat_task

    def __init__(
        self, model: ModelSource, *, mode: Mode = "fast", threads: int = 0, **settings: Any
    ) -> None:
        self.model = as_model(model)
        self._options = {"mode": mode, "threads": threads, **settings}
        pairs = [
            _Setting(encode(name.replace("_", "-")), encode(_spelled(name, value)))
            for name, value in settings.items()
            if value is not None
        ]
        runner = Runner(self.model, Settings(mode, threads=threads))
        table = (_Setting * len(pairs))(*pairs)
        self._vision = Handle(_create, _free, runner, self._TASK, table, len(pairs))
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._options), (self.model,)

    @property
    def summary(self) -> str:
        """How the model is fed and read, in a line."""
        return decode(_summary(self._vision))

    def _find(self, function: Any, image: Any) -> list[Finding]:
        count = c_size_t()
        with self._lock:
            function(self._vision, _image(image), byref(count))
            found = (_finding(self._vision, index).contents for index in range(count.value))
            return [Finding(f.class_index, decode(f.label), f.score, tuple(f.box)) for f in found]


class Detector(_Task):
    """YOLOv5, YOLOX, YOLOv8 and later, and models with NMS inside."""

    _TASK = 0

    def __call__(self, image: Any) -> list[Finding]:
        """The objects in the image, best first."""
        return self._find(_detect, image)


class PoseEstimator(_Task):
    """Top-down pose from heatmaps, as ViTPose gives them."""

    _TASK = 1

    @property
    def skeleton(self) -> Skeleton:
        skeleton = _skeleton(self._vision).contents
        names = [decode(name) for name in skeleton.keypoint_names[: skeleton.keypoint_count]]
        limbs = [tuple(limb) for limb in skeleton.limbs[: skeleton.limb_count]]
        return Skeleton(decode(skeleton.name), names, limbs)

    def __call__(self, image: Any, boxes: Iterable[Any] | None = None) -> NDArray[np.float32]:
        """(boxes, keypoints, 3): x, y and score. A box is a Finding or (left, top, right, bottom);
        the default is the whole image."""
        pixels = _pixels(image)
        boxes = [(0, 0, pixels.shape[1], pixels.shape[0])] if boxes is None else boxes
        corners = np.array([getattr(box, "xyxy", box) for box in boxes], np.float32)
        if len(corners) and corners.shape[1:] != (4,):
            raise BadInputError("boxes is a list of Findings, or of (left, top, right, bottom)")
        count = _skeleton(self._vision).contents.keypoint_count
        poses = np.empty((len(corners), count, 3), np.float32)
        with self._lock:
            _pose(self._vision, _image(pixels), corners.ctypes.data, len(corners))
            for index, pose in enumerate(poses):
                ctypes.memmove(pose.ctypes.data, _keypoints(self._vision, index), pose.nbytes)
        return poses


class DepthEstimator(_Task):
    _TASK = 2

    def __call__(self, image: Any) -> NDArray[np.float32]:
        """A map of the image's height and width, in the model's own units."""
        with self._lock:
            tensor = _tensor.Tensor(_depth, self._vision, _image(image))
        return np.asarray(_tensor.to_python(tensor))


class Classifier(_Task):
    _TASK = 3

    def __call__(self, image: Any) -> list[Finding]:
        """The likeliest classes, best first."""
        return self._find(_classify, image)
