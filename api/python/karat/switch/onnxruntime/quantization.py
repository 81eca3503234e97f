"""`onnxruntime.quantization` where ONNX Runtime is not installed.

Clients import it beside the code that runs a model. They can, but they cannot quantise.
"""

import enum
from typing import Any

from karat.absent import absent_class

CalibrationMethod = enum.Enum(
    "CalibrationMethod", "MinMax Entropy Percentile Distribution", start=0
)
QuantFormat = enum.Enum("QuantFormat", "QOperator QDQ", start=0)
QuantizationMode = enum.Enum("QuantizationMode", "IntegerOps QLinearOps", start=0)
QuantType = enum.Enum(
    "QuantType", "QInt8 QUInt8 QFLOAT8E4M3FN QInt16 QUInt16 QInt4 QUInt4", start=0
)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return absent_class(f"{name}: install onnxruntime for its quantiser")
