"""A picture -> the rows of pixel bytes that an image tower takes, framed as the model was trained."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import Image

from mimsi_index.arrays import Matrix
from mimsi_index.errors import InvalidInput

SIDE = 224


@dataclass(frozen=True)
class Patches:
    """`grid` patches a side, after `leading` rows of zeros for tokens that are no patch.

    With `shorter_side`, the model sees the middle of the picture scaled to that size; without, all of it, squeezed.
    """

    grid: int
    leading: int = 0
    shorter_side: int | None = None

    def frame(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The box of a picture of this size that the model sees."""
        if self.shorter_side is None:
            return 0.0, 0.0, 1.0, 1.0
        wide, high = (self.shorter_side * side // min(width, height) for side in (width, height))
        left, top = (wide - SIDE) // 2, (high - SIDE) // 2
        return left / wide, top / high, (left + SIDE) / wide, (top + SIDE) / high

    def square(self, image: Image.Image) -> Image.Image:
        """The frame, at the model's size."""
        if not isinstance(image, Image.Image) or image.mode != "RGB":
            raise InvalidInput("encode takes a Pillow image in the mode RGB. To encode a file, add it to an index.")
        left, top, right, bottom = self.frame(*image.size)
        box = (left * image.width, top * image.height, right * image.width, bottom * image.height)
        return image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box)

    def rows(self, square: Image.Image) -> Matrix:
        """(1, leading + grid * grid, bytes of a patch), in reading order."""
        side = SIDE // self.grid
        patches = np.asarray(square).reshape(self.grid, side, self.grid, side * 3).transpose(0, 2, 1, 3)
        rows = np.zeros((1, self.leading + self.grid**2, side * side * 3), np.float32)
        rows[0, self.leading :] = patches.reshape(self.grid**2, -1)
        return rows


SIGLIP = Patches(grid=14)
DINOV2 = Patches(grid=16, leading=1, shorter_side=256)
