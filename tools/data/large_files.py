"""Files as large as a camera's, for timings."""

from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from tools.data import datasets

_WIDTH, _HEIGHT = 4000, 3000


def large_files(count: int) -> list[Path]:
    """12-megapixel JPEGs of Corel photographs side by side, unscaled, so that they are as costly to decode as any."""
    folder = datasets.cache_folder() / "12-megapixels"
    files = [folder / f"{number}.jpg" for number in range(count)]
    if not all(file.exists() for file in files):
        folder.mkdir(exist_ok=True)
        mosaic = Image.new("RGB", (_WIDTH, _HEIGHT))
        corners = product(range(0, _WIDTH, 256), range(0, _HEIGHT, 256))
        for corner, path in zip(corners, datasets.corel1k().paths[::5], strict=False):
            with Image.open(path) as photograph:
                mosaic.paste(photograph, corner)
        pixels = np.asarray(mosaic)
        for number, file in enumerate(files):
            Image.fromarray(np.roll(pixels, 37 * number + 3, axis=(0, 1))).save(file, quality=90)
    return files
