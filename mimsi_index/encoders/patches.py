"""A picture -> the rows of pixel bytes that an image tower takes, framed as the model was trained."""

from __future__ import annotations

import numpy as np
from PIL import Image

from mimsi_index.arrays import Matrix
from mimsi_index.encoders.architecture import Framing
from mimsi_index.errors import InvalidInput

Box = tuple[float, float, float, float]


def frame(framing: Framing, image: Image.Image) -> Box:
    """The box of the picture that the model sees, in fractions."""
    if not isinstance(image, Image.Image) or image.mode != "RGB":
        raise InvalidInput("encode takes a Pillow image in the mode RGB. To encode a file, add it to an index.")
    if framing.shorter_side is None:
        return 0.0, 0.0, 1.0, 1.0
    wide, high = (framing.shorter_side * side // min(image.size) for side in image.size)
    left, top = (wide - framing.side) // 2, (high - framing.side) // 2
    return left / wide, top / high, (left + framing.side) / wide, (top + framing.side) / high


def crops(count: int) -> list[Box]:
    """`count` boxes a side that cover a picture. Neighbours overlap by a fifth, so a small thing is whole in one."""
    size = 1 / (0.8 * count + 0.2)
    starts = np.linspace(0, 1 - size, count).tolist()
    return [(left, top, min(left + size, 1), min(top + size, 1)) for top in starts for left in starts]


def rows(framing: Framing, image: Image.Image, box: Box) -> Matrix:
    """A box of the picture at the model's size; (1, leading + grid * grid, bytes of a patch), in reading order."""
    left, top, right, bottom = box
    pixels = (left * image.width, top * image.height, right * image.width, bottom * image.height)
    square = image.resize((framing.side, framing.side), framing.resampling, pixels)
    grid, side = framing.grid, framing.patch
    covered = np.asarray(square)[: grid * side, : grid * side]  # 384 pixels hold 27 patches of 14, and some more
    patches = covered.reshape(grid, side, grid, side * 3).transpose(0, 2, 1, 3)
    result = np.zeros((1, framing.leading + grid**2, side * side * 3), np.float32)
    result[0, framing.leading :] = patches.reshape(grid**2, -1)
    return result
