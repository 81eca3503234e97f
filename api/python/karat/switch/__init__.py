"""Puts Karat in the place of ONNX Runtime.

This folder holds a package named onnxruntime, with its metadata. Once the folder is early in
sys.path, imports, version checks and the workers of multiprocessing all find it in the usual way.
"""

import importlib
import sys
import warnings
from importlib.machinery import PathFinder
from pathlib import Path

FOLDER = str(Path(__file__).resolve().parent)

ONNXRUNTIME_VERSION = "1.32.0"  # the release whose interface Karat offers; also in the metadata


def replace_onnxruntime() -> None:
    """Makes `import onnxruntime` give Karat. Call it before importing anything that does so."""
    if "onnxruntime.capi._ld_preload" in sys.modules:  # which only the real one has
        warnings.warn(
            "ONNX Runtime is imported already, and the modules that did so will go on using it",
            stacklevel=2,
        )
    present = getattr(sys.modules.get("onnxruntime"), "__spec__", None)
    if not present or present.origin != str(Path(FOLDER, "onnxruntime", "__init__.py")):
        for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
            del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    # Scripts take the first entry for their own folder, so it stays first if it can.
    sys.path.insert(0 if PathFinder.find_spec("onnxruntime", sys.path[:1]) else 1, FOLDER)
    importlib.import_module("onnxruntime")


def installed_folders(*below: str) -> list[str]:
    """The folder of a real ONNX Runtime, if there is one. Its quantiser and its other tools are
    written in Python, and so can run on Karat."""
    elsewhere = [entry for entry in sys.path if Path(entry).resolve() != Path(FOLDER)]
    spec = PathFinder.find_spec("onnxruntime", elsewhere)
    return [str(Path(spec.origin).parent.joinpath(*below))] if spec and spec.origin else []
