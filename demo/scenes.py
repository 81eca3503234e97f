"""Generated scenes for the demo detector: coloured shapes on a shaded ground.

`python demo/scenes.py FOLDER` writes some with their YOLO labels, as a data set for `karat eval`.
"""

import math
import random
import sys
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom

OVERSAMPLING = 2  # drawn this much larger and reduced, for smooth edges
SMALLEST_RADIUS, LARGEST_RADIUS = 13, 32


def around(corners: int, radius: Callable[[int], float] = lambda _: 1) -> list[Point]:
    angles = [2 * math.pi * i / corners for i in range(corners)]
    return [(radius(i) * math.sin(a), -radius(i) * math.cos(a)) for i, a in enumerate(angles)]


def heart() -> list[Point]:
    angles = [2 * math.pi * i / 48 for i in range(48)]
    return [
        (math.sin(a) ** 3, (5 * math.cos(2 * a) + 2 * math.cos(3 * a) - 13 * math.cos(a)) / 16)
        for a in angles
    ]


OUTLINES: dict[str, list[Point]] = {
    "circle": around(48),
    "triangle": around(3),
    "star": around(10, lambda i: 0.45 if i % 2 else 1),
    "heart": heart(),
    "diamond": [(-0.55, -0.7), (0.55, -0.7), (1, -0.2), (0, 0.9), (-1, -0.2)],
}
NAMES = list(OUTLINES)


def colour(rng: random.Random, bright: bool) -> tuple[int, int, int]:
    low, high = (150, 255) if bright else (0, 105)
    channels = [rng.randint(low, high), rng.randint(low, high), rng.randint(0, 255)]
    rng.shuffle(channels)
    return channels[0], channels[1], channels[2]


def ground(rng: random.Random, width: int, height: int, bright: bool) -> Image.Image:
    corners = Image.new("RGB", (2, 2))
    corners.putdata([colour(rng, bright) for _ in range(4)])
    return corners.resize((width, height), Image.Resampling.BILINEAR)


def scene(
    rng: random.Random, width: int, height: int, attempts: int, zoom: int = 1
) -> tuple[Image.Image, list[tuple[int, Box]]]:
    """A picture `zoom` times width by height, and each shape's class and box before the zoom."""
    scale = zoom * OVERSAMPLING
    bright = rng.random() < 0.5
    picture = ground(rng, width * scale, height * scale, bright)
    pen = ImageDraw.Draw(picture)
    placed: list[tuple[Point, float]] = []
    objects = []
    for _ in range(attempts):
        radius = rng.uniform(SMALLEST_RADIUS, LARGEST_RADIUS)
        x, y = rng.uniform(radius, width - radius), rng.uniform(radius, height - radius)
        if any(math.dist((x, y), centre) < radius + other for centre, other in placed):
            continue
        placed.append(((x, y), radius))
        kind = rng.randrange(len(NAMES))
        angle = rng.uniform(-0.5, 0.5)
        cos, sin = radius * math.cos(angle), radius * math.sin(angle)
        points = [(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in OUTLINES[NAMES[kind]]]
        pen.polygon([(u * scale, v * scale) for u, v in points], colour(rng, not bright))
        xs, ys = zip(*points, strict=True)
        objects.append((kind, (min(xs), min(ys), max(xs), max(ys))))
    return picture.reduce(OVERSAMPLING), objects


def write_data_set(folder: Path, count: int = 100, width: int = 320, height: int = 240) -> None:
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    rng = random.Random("evaluation")  # not the scenes that the detector was trained on
    for index in range(count):
        picture, objects = scene(rng, width, height, attempts=12)
        picture.save(folder / f"images/{index:03}.png")
        with (folder / f"labels/{index:03}.txt").open("w") as labels:
            for kind, (left, top, right, bottom) in objects:
                x, y = (left + right) / 2 / width, (top + bottom) / 2 / height
                print(kind, x, y, (right - left) / width, (bottom - top) / height, file=labels)


if __name__ == "__main__":
    write_data_set(Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
