"""Writes the regression cases: in tests/, run `python -m make_cases data/cases`.

Needs PyTorch and torchvision. Expected values come from NumPy or PyTorch in float64, never from an
ONNX engine.
"""

import sys
import zlib
from pathlib import Path

import numpy as np

from make_cases import files, operators, quantised  # noqa: F401 - importing registers the cases
from make_cases.case import CASES, write

if len(sys.argv) != 2:
    sys.exit(__doc__)
for make in CASES:
    rng = np.random.default_rng(zlib.crc32(make.__name__.encode()))
    write(Path(sys.argv[1], make.__name__), make(rng))
print(len(CASES), "cases written")
