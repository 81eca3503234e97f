"""`onnxruntime.transformers`. Karat has the one part that clients need to run a model."""

import sys

from karat.switch import installed_folders

# The rest comes from a real ONNX Runtime, whose modules import each other by their bare names.
_installed = installed_folders("transformers")
__path__ = [*_installed, *__path__]
sys.path.extend(_installed)
