"""Writes the manifests that fuzz_bundle.c starts from: python seed_bundle.py FOLDER"""

import json
import sys
from pathlib import Path

MANIFEST = Path(__file__).resolve().parents[1] / "data/golden/version_1/manifest.json"


def main(destination):
    (destination / "whole").write_bytes(MANIFEST.read_bytes())
    manifest = json.loads(MANIFEST.read_text())
    del manifest["data_sets"][1:], manifest["data_sets"][0]["intermediates"][1:]
    short = json.dumps(manifest, separators=(",", ":"))
    variants = [('"precision":"model"', f'"precision":"{p}"') for p in ("f64", "f16", "tf32")]
    variants += [("float32", name) for name in ("bfloat16", "int4", "sequence", "none", "float32")]
    variants += [('"format":"npy"', f'"format":"{name}"') for name in ("pb", "raw")]
    variants += [('"images"', '"w1"'), ('"images"', '"/stem/Mul_output_0"')]
    variants += [('"external_data":[]', '"external_data":[{"file":"model.onnx","sha256":""}]')]
    for number, (old, new) in enumerate(variants):
        (destination / f"short_{number}").write_text(short.replace(old, new))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
