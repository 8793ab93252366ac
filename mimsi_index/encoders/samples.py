"""Made-up inputs that show which channels of a model run large. No data set takes part in quantisation."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw

_SIDE = 448

TEXTS = (
    "",
    "lamp",
    "a photo of a bicycle",
    "two children fly a kite on a windy beach",
    "receipt 2041 total 18 50",
    "vieux pont sur la rivière",
    "aerial view of a harbour with cranes and containers at dawn",
    "x7 qz",
    "the quick brown fox jumps over the lazy dog while " * 7,
)


def pictures() -> list[Image.Image]:
    """Eight heaps of overlapping shapes, coarse to fine, with the spread of sizes that photographs have."""
    return [_heap(seed, *grain) for seed, grain in enumerate([(30, 24), (120, 12), (480, 6), (1920, 4.5)] * 2)]


def _heap(seed: int, count: int, smallest: float) -> Image.Image:
    random = np.random.RandomState(seed)  # the one numpy generator whose stream never changes
    picture = Image.new("RGB", (_SIDE, _SIDE), tuple(random.randint(0, 256, 3)))
    draw = ImageDraw.Draw(picture)
    tint = random.uniform(40, 215, 3)
    for size in np.sort(smallest / np.sqrt(random.uniform(2e-4, 1, count)))[::-1]:
        left, top = random.uniform(0, _SIDE, 2)
        colour = np.clip(tint + random.normal(0, 50) + random.normal(0, 25, 3), 0, 255).astype(int)
        shape = draw.ellipse if random.rand() < 0.6 else draw.rectangle
        shape((left, top, left + size * random.uniform(0.3, 3), top + size * random.uniform(0.3, 3)), tuple(colour))
    return picture.resize((224, 224), Image.Resampling.BICUBIC)
