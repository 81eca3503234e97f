"""Karat under the name of ONNX Runtime: see `karat.replace_onnxruntime`."""

import importlib
from pathlib import Path

import karat
from karat import *
from karat.absent import *
from karat.switch import ONNXRUNTIME_VERSION, installed_folders

__version__ = version = ONNXRUNTIME_VERSION
package_name, cuda_version = "onnxruntime", ""

# Karat has `backend`, `capi` and `transformers`, and this folder a last resort for `quantization`.
__path__ = [*karat.__path__, *installed_folders(), str(Path(__file__).parent)]
capi = importlib.import_module(f"{__name__}.capi")
