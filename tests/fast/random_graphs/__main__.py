"""python -m random_graphs FOLDER FIRST COUNT: writes SEED.onnx for each seed from FIRST on."""

import importlib
import sys
from pathlib import Path

import numpy as np

from random_graphs import quantised, windows
from random_graphs.graph import LAYERS, Graph

NAMES = "attention blocks decoders elementwise masks products quantised rounded rows shapes windows"
FAMILIES = [importlib.import_module(f"random_graphs.{name}").__name__ for name in NAMES.split()]


def first_shape(g):
    batch, longest = g.choice(1, 1, 1, 2, 3), 60 if g.large else 22
    sides = [g.choice(g.between(1, 8), g.between(5, longest)) for _ in range(3)]
    image, tokens = (
        (batch, g.channels(), *sides[:2]),
        (batch, sides[0] * g.between(1, 4), g.channels()),
    )
    others = (sides[0], g.channels()), (batch, g.channels(), *sides), (g.channels(),)
    shape = g.choice(*[image] * 12, *[tokens] * 5, *others)
    return shape if g.fits(shape) else first_shape(g)


def make_model(seed):
    g = Graph(seed)
    if g.dtype == np.float32:
        g.style = g.choice(None, None, None, None, "tensorrt", "onnxruntime")
    first = x = g.input(first_shape(g))
    g.floats.append(x)

    # Each graph leans towards one family, so that its layers meet each other.
    favourite = g.choice(*FAMILIES, windows.__name__, windows.__name__)
    weights = [w * (3 if f.__module__ == favourite else 1) for f, w in LAYERS.items()]
    remaining = g.between(1, 9)
    while remaining:
        source = g.choice(*g.floats) if g.chance(0.12) else x
        (add_layer,) = g.random.choices(list(LAYERS), weights)
        if result := add_layer(g, source):
            x = quantised.between_layers(g, result)
            remaining -= 1
    g.outputs += [x, *(value for value in g.floats if g.chance(0.04))]

    open_axes = g.choice((), (), (), (0,), (0,), (0, 2, 3), (1,))[: first.rank]
    sizes = {
        (a, size): size + g.between(1, 3) for a, size in enumerate(first.shape) if a in open_axes
    }
    return g.model(sizes)


def main(folder, first, count):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed in range(int(first), int(first) + int(count)):
        Path(folder, f"{seed}.onnx").write_bytes(make_model(seed).SerializeToString())


if __name__ == "__main__":
    main(*sys.argv[1:])
