"""The one pretrained model of the benchmark: Megvii's YOLOX-Nano (Apache-2.0), downloaded."""

import hashlib
import urllib.request
from pathlib import Path

import numpy as np
from PIL import Image

from bench.testdata import run_onnxruntime, write_data_set

NAME = "yolox_nano"
URL = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx"
SHA256 = "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d"
SIDE = 416
PHOTO = Path(__file__).resolve().parents[1] / "docs/detect.jpg"


def write_test_data(folder: Path) -> None:
    """A photo as the model takes it, BGR from 0 to 255, and ONNX Runtime's result for it."""
    with Image.open(PHOTO) as photo:
        pixels = np.asarray(photo.convert("RGB").resize((SIDE, SIDE)), np.float32)
    feeds = {"images": np.ascontiguousarray(pixels[None, :, :, ::-1].transpose(0, 3, 1, 2))}
    (output,) = run_onnxruntime(folder / "model.onnx", feeds)
    write_data_set(folder, 0, feeds, {"output": output})


def download(folder: Path) -> None:
    """Fills an empty folder with the model and its test data."""
    with urllib.request.urlopen(URL, timeout=60) as response:
        model = response.read()
    if hashlib.sha256(model).hexdigest() != SHA256:
        raise OSError(f"{URL} does not have the SHA-256 {SHA256}")
    (folder / "model.onnx").write_bytes(model)
    write_test_data(folder)
