"""The small pretrained models of the benchmark, downloaded. Each keeps its own licence."""

import hashlib
import urllib.request
from pathlib import Path

import numpy as np
from PIL import Image

from bench.testdata import run_onnxruntime, write_data_set

NAME = "yolox_nano"
SOURCES = {
    NAME: (
        "Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
        "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    ),
    "mnist_cntk": (
        "microsoft/onnxruntime-inference-examples/raw/HEAD/c_cxx/MNIST/mnist.onnx",
        "2f06e72de813a8635c9bc0397ac447a601bdbfa7df4bebc278723b958831c9bf",
    ),
    "ppocr_v3_det": (
        "Kahsolt/CCF-BDCI-2024-TPU-ocr-deploy/raw/HEAD/models/ch_PP-OCRv3_det_infer.onnx",
        "01c414b39144bf1d1238c5e8ee1e23d5c5b96b231cea0b71ceba16c05434e5cc",
    ),
    "silero_vad": (
        "snakers4/silero-vad/raw/HEAD/src/silero_vad/data/silero_vad.onnx",
        "1a153a22f4509e292a94e67d6f9b85e8deb25b4988682b7e174c65279d8788e3",
    ),
}
SIDE = 416
PHOTO = Path(__file__).resolve().parents[1] / "docs/detect.jpg"


def write_test_data(folder: Path) -> None:
    """A photo as the model takes it, BGR from 0 to 255, and ONNX Runtime's result for it."""
    with Image.open(PHOTO) as photo:
        pixels = np.asarray(photo.convert("RGB").resize((SIDE, SIDE)), np.float32)
    feeds = {"images": np.ascontiguousarray(pixels[None, :, :, ::-1].transpose(0, 3, 1, 2))}
    (output,) = run_onnxruntime(folder / "model.onnx", feeds)
    write_data_set(folder, 0, feeds, {"output": output})


def download(folder: Path, name: str = NAME) -> None:
    """Fills an empty folder with the model. Only YOLOX-Nano needs test data."""
    url, checksum = f"https://github.com/{SOURCES[name][0]}", SOURCES[name][1]
    with urllib.request.urlopen(url, timeout=60) as response:
        model = response.read()
    if hashlib.sha256(model).hexdigest() != checksum:
        raise OSError(f"{url} does not have the SHA-256 {checksum}")
    (folder / "model.onnx").write_bytes(model)
    if name == NAME:
        write_test_data(folder)
