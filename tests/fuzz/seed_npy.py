"""Writes the files that fuzz_npy.c starts from: python seed_npy.py FOLDER"""

import itertools
import sys
from pathlib import Path

import numpy as np

TYPES = ["<f4", ">f8", "<f2", "|b1", "|u1", ">i2", "<i8", "<c8", "<U2", "O", "<i4,<f4"]
SHAPES = [(), (0, 3), (2, 3, 2), (1,) * 12]


def main(destination):
    forms = itertools.product(TYPES, SHAPES, "CF", (1, 2, 3))
    for index, (dtype, shape, order, version) in enumerate(forms):
        with (destination / f"{index}.npy").open("wb") as file:
            np.lib.format.write_array(file, np.ones(shape, dtype, order), version=(version, 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
