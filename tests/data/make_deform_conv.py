"""Writes deform_conv.npz beside itself: operands, and what torchvision makes of them in float64.

It needs torch and torchvision. tests/ops/test_deform_conv_spellings.py states the same settings.
"""

from pathlib import Path

import numpy as np
import torch
from torchvision.ops import deform_conv2d

# No two axes share a setting, so that a pair which is read in the wrong order shows.
SETTINGS = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)}


def main() -> None:
    torch.manual_seed(0)
    shapes = {
        "x": (2, 8, 5, 4),
        "weights": (6, 8, 3, 3),
        "grouped_weights": (6, 4, 3, 3),  # 2 groups
        "bias": (6,),
        "offset": (2, 4 * 18, 3, 4),  # 4 offset groups
        "logits": (2, 4 * 9, 3, 4),
        "plain_packed": (2, 27, 5, 4),
    }
    # Multiples of 1/16 are exact in float32, and compress well.
    given = {
        name: (torch.randn(shape) * 16).round().double() / 16 for name, shape in shapes.items()
    }
    x, weights, grouped, bias, offset, logits, packed = given.values()
    mask = logits.sigmoid()

    results = {
        "mask": mask,
        "version_1": deform_conv2d(x, offset, grouped, **SETTINGS),
        "version_2": deform_conv2d(x, offset, grouped, bias, mask=mask, **SETTINGS),
        "version_2_unbiased": deform_conv2d(x, offset, grouped, mask=mask, **SETTINGS),
        "ungrouped": deform_conv2d(x, offset, weights, bias, mask=mask, **SETTINGS),
        "plain": deform_conv2d(
            x, packed[:, :18], weights, bias, padding=1, mask=packed[:, 18:].sigmoid()
        ),
    }
    arrays = {name: value.float().numpy() for name, value in (given | results).items()}
    np.savez_compressed(Path(__file__).with_name("deform_conv.npz"), **arrays)


if __name__ == "__main__":
    main()
