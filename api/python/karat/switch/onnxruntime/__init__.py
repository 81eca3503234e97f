"""Karat under the name of ONNX Runtime: see `karat.replace_onnxruntime`."""

import importlib
from pathlib import Path

import karat
from karat import *
from karat._library import library_path
from karat.absent import *
from karat.switch import ONNXRUNTIME_VERSION, installed_folders

__version__ = version = ONNXRUNTIME_VERSION
package_name, cuda_version = "onnxruntime", ""

# Karat has `backend`, `capi` and `transformers`, and this folder a last resort for `quantization`.
__path__ = [*karat.__path__, *installed_folders(), str(Path(__file__).parent)]
capi = importlib.import_module(f"{__name__}.capi")

# Packages written in C++ or Rust load capi/libonnxruntime.so from this package's folder. A wheel
# has the shim there. In a checkout, they are led to the build.
if (_built := Path(library_path()).parent / "onnxruntime").is_dir() and __spec__:
    __spec__.submodule_search_locations = [str(_built)]
    __file__ = str(_built / "__init__.py")
