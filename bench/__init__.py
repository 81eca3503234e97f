"""The benchmarks and their models."""

import os

# ONNX Runtime otherwise reports its use to its maker, over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
