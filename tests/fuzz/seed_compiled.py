"""Writes the compiled models that fuzz_compiled.c starts from:
KARAT=build/karat python seed_compiled.py FOLDER"""

import os
import subprocess
import sys
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "data"


def main(destination):
    models = {path.parent.name: path for path in DATA.glob("cases/*/model.onnx")}
    models |= {name: DATA / f"api/{name}.onnx" for name in ("image", "state")}
    for name, path in models.items():
        subprocess.run([os.environ["KARAT"], "compile", path, "-o", destination / name], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
