"""Writes the dumps that fuzz_dump.c starts from: python seed_dump.py FOLDER"""

import io
import json
import sys
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[1] / "data/golden"
JSON, NPZ, NPY, PB, RAW, MAP = range(6)
UNFED = 132  # added to a kind: the dump must bring the input


def archive(**arrays):
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


def trtexec(**arrays):
    entries = [
        {
            "name": name,
            "dimensions": "x".join(map(str, x.shape)),
            "values": x.round().ravel().tolist(),
        }
        for name, x in arrays.items()
    ]
    return json.dumps(entries).replace("1.0", "-nan", 1).replace(".0,", ",").encode()


def seeds():
    stored = DATA / "version_1/test_data_set_0"
    images, scores = np.load(stored / "input_0.npy"), np.load(stored / "output_0.npy")
    stem = np.load(stored / "tensors/0000__stem_Conv_output_0.npy")
    for path in DATA.glob("polygraphy/**/*.json"):
        yield JSON, json.dumps(json.loads(path.read_text())).encode()
    yield JSON, trtexec(scores=scores)
    yield JSON, trtexec(w1=np.ones((1, 2)), output_0=np.float32(3), stem_Conv=stem.ravel())
    yield JSON + UNFED, trtexec(input_0=images.ravel(), scores=scores)
    yield NPZ + UNFED, archive(images=images, stem_Conv=stem.transpose(0, 2, 3, 1), scores=scores)
    yield NPZ, archive(scores=scores.astype(np.float16), b1=np.zeros((0, 4), bool))
    yield NPY, (stored / "output_0.npy").read_bytes()
    yield PB, (stored / "output_0.pb").read_bytes()
    for dtype in (np.float16, np.float32, np.float64):
        yield RAW, scores.astype(dtype).tobytes()
    yield MAP, b"# theirs = ours\r\noutput_0 = onnx::Relu_7\n"
    yield MAP, b'{"output_0": "w2", "other": "scores"}'


if __name__ == "__main__":
    for number, (kind, content) in enumerate(seeds()):
        Path(sys.argv[1], f"seed_{number}").write_bytes(bytes([kind]) + content)
