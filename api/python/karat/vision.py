"""From a photo to an answer: detection, pose, depth and classes. See docs/vision.md.

An image is an RGB array of shape (height, width, 3) or a grey one of (height, width), in uint8 or
uint16; or a Pillow image. Positions are in its pixels.
"""

import ctypes
import importlib
import threading
import warnings
from collections.abc import Iterable
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from dataclasses import dataclass, field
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


class _OrientedBox(ctypes.Structure):
    _fields_ = (
        *((name, c_float) for name in ("x", "y", "width", "height", "angle")),
        ("corners", c_float * 2 * 4),
    )


class _Mask(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("left", "top", "width", "height")),
        ("pixels", POINTER(ctypes.c_uint8)),
    )


_GIVES_BOXES = 1

_create = declare("vision_create", Status, c_void_p, c_int, c_void_p, c_size_t, c_void_p)
_free = declare("vision_free", None, c_void_p)
_summary = declare("vision_summary", c_char_p, c_void_p)
_gives = declare("vision_gives", c_uint, c_void_p)
_set_bits = declare("vision_set_bits", Status, c_void_p, c_int)
_warning = declare("vision_warning", c_char_p, c_void_p)
_detect = declare("detect", Status, c_void_p, c_void_p, c_void_p)
_classify = declare("classify", Status, c_void_p, c_void_p, c_void_p)
_finding = declare("vision_finding", POINTER(_Finding), c_void_p, c_size_t)
_oriented_box = declare("vision_oriented_box", POINTER(_OrientedBox), c_void_p, c_size_t)
_mask = declare("vision_mask", Status, c_void_p, c_size_t, c_void_p)
_pose = declare("pose", Status, c_void_p, c_void_p, c_void_p, c_size_t)
_skeleton = declare("vision_skeleton", POINTER(_Skeleton), c_void_p)
_keypoints = declare("vision_keypoints", POINTER(c_float * 3), c_void_p, c_size_t)
_depth = declare("depth", Status, c_void_p, c_void_p, c_void_p)


@dataclass(frozen=True)
class Finding:
    """The members after `xyxy` are None unless the model gives them."""

    class_index: int
    label: str
    score: float
    xyxy: tuple[float, float, float, float]  # for a classifier, the whole image
    # An oriented box: its centre, its size and its clockwise angle in radians; and its corners.
    xywhr: tuple[float, float, float, float, float] | None = None
    corners: tuple[tuple[float, float], ...] | None = None
    # (height, width) of the image; and (keypoints, 3), with x, y and score.
    mask: NDArray[np.bool_] | None = field(default=None, compare=False, repr=False)
    keypoints: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Skeleton:
    name: str
    keypoint_names: list[str]
    limbs: list[tuple[int, int]]  # pairs of keypoint indices


def _pixels(image: Any) -> _tensor.Array:
    if hasattr(image, "getexif"):  # from Pillow, which leaves a photo as the camera stored it
        image = importlib.import_module("PIL.ImageOps").exif_transpose(image)
        if not image.mode.startswith("I;16"):  # Pillow would clip those to 8 bits
            image = image.convert("RGB")
    pixels = np.asarray(image)
    is_unsigned = pixels.dtype.kind == "u" and pixels.itemsize <= 2
    if not is_unsigned or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise BadInputError(
            "an image is a uint8 or uint16 array of (height, width, 3) or a Pillow image; this is "
            f"{type(image).__name__}, {pixels.dtype} of {pixels.shape}"
        )
    pixels = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels
    return np.require(pixels, f"=u{pixels.itemsize}", ["C_CONTIGUOUS", "ALIGNED"])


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

    def _image(self, pixels: _tensor.Array) -> Any:
        """A karat_image * for the next call, which `pixels` must outlive."""
        _set_bits(self._vision, 8 * pixels.itemsize)
        return byref(_Image(pixels.ctypes.data, pixels.shape[1], pixels.shape[0], 0))

    def _warn(self, stacklevel: int) -> None:
        if text := _warning(self._vision):
            warnings.warn(repr(decode(text))[1:-1], RuntimeWarning, stacklevel + 1)

    def _skeleton(self) -> Skeleton | None:
        if not (pointer := _skeleton(self._vision)):
            return None
        skeleton = pointer.contents
        names = [decode(name) for name in skeleton.keypoint_names[: skeleton.keypoint_count]]
        limbs = [tuple(limb) for limb in skeleton.limbs[: skeleton.limb_count]]
        return Skeleton(decode(skeleton.name), names, limbs)

    def _keypoints(self, index: int) -> NDArray[np.float32] | None:
        if not (points := _keypoints(self._vision, index)):
            return None
        count = _skeleton(self._vision).contents.keypoint_count
        return np.array(np.ctypeslib.as_array(points, (count,)), np.float32)

    def _mask(self, index: int, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
        pointer = POINTER(_Mask)()
        _mask(self._vision, index, byref(pointer))
        if not pointer:
            return None
        window, mask = pointer.contents, np.zeros(shape, np.bool_)
        if window.width and window.height:
            part = mask[window.top :, window.left :][: window.height, : window.width]
            part[...] = np.ctypeslib.as_array(window.pixels, part.shape)
        return mask

    def _finding(self, index: int, shape: tuple[int, ...]) -> Finding:
        found = _finding(self._vision, index).contents
        extras: dict[str, Any] = {
            "mask": self._mask(index, shape),
            "keypoints": self._keypoints(index),
        }
        if oriented := _oriented_box(self._vision, index):
            box = oriented.contents
            extras["xywhr"] = (box.x, box.y, box.width, box.height, box.angle)
            extras["corners"] = tuple(tuple(corner) for corner in box.corners)
        xyxy = tuple(found.box)
        return Finding(found.class_index, decode(found.label), found.score, xyxy, **extras)

    def _find(self, function: Any, image: Any) -> list[Finding]:
        pixels, count = _pixels(image), c_size_t()
        with self._lock:
            function(self._vision, self._image(pixels), byref(count))
            self._warn(stacklevel=3)
            return [self._finding(index, pixels.shape[:2]) for index in range(count.value)]


class Detector(_Task):
    """The YOLOs, DETR, RT-DETR, Mask R-CNN and other models with NMS inside."""

    _TASK = 0

    @property
    def skeleton(self) -> Skeleton | None:
        """That of the findings' keypoints, if they have any."""
        return self._skeleton()

    def __call__(self, image: Any) -> list[Finding]:
        """The objects in the image, best first."""
        return self._find(_detect, image)


class PoseEstimator(_Task):
    """Top-down pose from heatmaps, as ViTPose gives them; or YOLO-pose, which needs no boxes."""

    _TASK = 1

    @property
    def skeleton(self) -> Skeleton:
        skeleton = self._skeleton()
        assert skeleton
        return skeleton

    def __call__(self, image: Any, boxes: Iterable[Any] | None = None) -> NDArray[np.float32]:
        """(boxes, keypoints, 3): x, y and score. A box is a Finding or (left, top, right, bottom);
        the default is the whole image. YOLO-pose gives all the poses that it finds, best first."""
        shape = (-1, _skeleton(self._vision).contents.keypoint_count, 3)
        if boxes is None and _gives(self._vision) & _GIVES_BOXES:
            poses = [finding.keypoints for finding in self._find(_detect, image)]
            return np.array(poses, np.float32).reshape(shape)
        pixels = _pixels(image)
        boxes = [(0, 0, pixels.shape[1], pixels.shape[0])] if boxes is None else boxes
        corners = np.array([getattr(box, "xyxy", box) for box in boxes], np.float32)
        if len(corners) and corners.shape[1:] != (4,):
            raise BadInputError("boxes is a list of Findings, or of (left, top, right, bottom)")
        with self._lock:
            _pose(self._vision, self._image(pixels), corners.ctypes.data, len(corners))
            self._warn(stacklevel=2)
            poses = [self._keypoints(index) for index in range(len(corners))]
        return np.array(poses, np.float32).reshape(shape)


class DepthEstimator(_Task):
    _TASK = 2

    def __call__(self, image: Any) -> NDArray[np.float32]:
        """A map of the image's height and width, in the model's own units."""
        pixels = _pixels(image)
        with self._lock:
            tensor = _tensor.Tensor(_depth, self._vision, self._image(pixels))
            self._warn(stacklevel=2)
        return np.asarray(_tensor.to_python(tensor))


class Classifier(_Task):
    _TASK = 3

    def __call__(self, image: Any) -> list[Finding]:
        """The likeliest classes, best first."""
        return self._find(_classify, image)
