"""Edited versions of pictures, of the kinds that people make by accident or on purpose. All are seeded."""

from __future__ import annotations

from collections.abc import Callable
from io import BytesIO

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

CROPPED_AREA = 0.6
_SMALLEST_SIDE = 32
_CAPTIONS = "Summer 2019", "FOR SALE", "example.org", "Best day ever!", "Figure 3b", "Do not copy"


def resized(picture: Image.Image, random: Generator) -> Image.Image:
    """To 35-70 % of each side. A picture that would become too small to recognise is enlarged as much instead."""
    factor = random.uniform(0.35, 0.7)
    if factor * min(picture.size) < _SMALLEST_SIDE:
        factor = 1 / factor
    return picture.resize((round(factor * picture.width), round(factor * picture.height)))


def recompressed(picture: Image.Image, random: Generator) -> Image.Image:
    """As a JPEG of quality 20 to 50."""
    file = BytesIO()
    picture.save(file, "JPEG", quality=int(random.integers(20, 51)))
    return Image.open(file).convert("RGB")


def mirrored(picture: Image.Image, _: Generator) -> Image.Image:
    return ImageOps.mirror(picture)


def recoloured(picture: Image.Image, random: Generator) -> Image.Image:
    """Grey, sepia, a turn of the hue by up to 36 degrees, or another exposure, contrast and saturation."""
    match random.integers(4):
        case 0:
            return ImageOps.grayscale(picture).convert("RGB")
        case 1:
            return ImageOps.colorize(ImageOps.grayscale(picture), "#20100a", "#fff0d0")
        case 2:
            hue, *others = picture.convert("HSV").split()
            turn = int(random.integers(10, 26) * random.choice([-1, 1]))
            return Image.merge("HSV", [hue.point(lambda value: (value + turn) % 256), *others]).convert("RGB")
    for enhancer in ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color:
        picture = enhancer(picture).enhance(random.uniform(0.7, 1.3))
    return picture


def captioned(picture: Image.Image, random: Generator) -> Image.Image:
    """A line of text, 12-20 % of the height: over the picture, on a bar that covers it, or on a bar added below it."""
    style, height = random.integers(3), max(round(random.uniform(0.12, 0.2) * picture.height), 4)
    result = ImageOps.expand(picture, (0, 0, 0, height if style == 2 else 0))
    top = result.height - height if style == 2 or random.random() < 0.7 else 0
    draw = ImageDraw.Draw(result)
    if style == 1:
        draw.rectangle((0, top, result.width, top + height), "black")
    place, font = (result.width / 2, top + height / 2), ImageFont.load_default(0.75 * height)
    draw.text(place, str(random.choice(_CAPTIONS)), "white", font, "mm", stroke_width=1, stroke_fill="black")
    return result


def cropped(picture: Image.Image, random: Generator) -> Image.Image:
    """To 60 % of the area, in any shape and at any place."""
    across = CROPPED_AREA ** random.random()
    width, height = round(across * picture.width), round(CROPPED_AREA / across * picture.height)
    left, top = random.integers(np.add(picture.size, 1) - (width, height)).tolist()
    return picture.crop((left, top, left + width, top + height))


EDITS: dict[str, Callable[[Image.Image, Generator], Image.Image]] = {
    edit.__name__: edit for edit in (resized, recompressed, mirrored, recoloured, captioned, cropped)
}
