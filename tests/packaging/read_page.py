"""read_page.py ENGINE IMAGE: prints what rapidocr reads when ENGINE stands in for onnxruntime."""

import importlib
import json
import sys
from pathlib import Path

sys.modules["onnxruntime"] = importlib.import_module(sys.argv[1])

import rapidocr  # noqa: E402

# Given the paths of the models in its wheel, it has no reason to look for them on the network.
models = Path(rapidocr.__file__).parent / "models"
settings = {
    f"{stage}.model_path": str(next(models.glob(f"*_{stage.lower()}_*.onnx")))
    for stage in ("Det", "Cls", "Rec")
}
reader = rapidocr.RapidOCR(params=settings | {"Det.limit_side_len": 160})
page = reader(sys.argv[2])
engine = type(reader.text_rec.session.session).__module__.split(".")[0]
answer = {"engine": engine, "lines": page.txts, "boxes": page.boxes.tolist(), "scores": page.scores}
print(json.dumps(answer))
