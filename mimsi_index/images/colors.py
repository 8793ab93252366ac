"""Turns any Pillow mode and any array into the sRGB colours that a viewer shows."""

import io
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from mimsi_index.images import cicp
from mimsi_index.images.depth import display_range, to_bytes
from mimsi_index.images.formats import check_size

_WHITE, _GREY = 255, 96  # white, black and coloured artwork all stand out from this grey
_NEARLY_WHITE = 215
_VANISHING_SHARE = 1 / 3
_OUTLINE_SIDE = 512


class Samples:
    """A (height, width) or (height, width, channels) array of any real type. Two or four channels end in alpha."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = samples = array[..., None] if array.ndim == 2 else array
        if samples.ndim != 3 or not 1 <= samples.shape[2] <= 4 or samples.dtype.kind not in "buif":
            raise ValueError(
                f"it is a {array.dtype} array of shape {array.shape}; give numbers as (height, width) or "
                "(height, width, 1 to 4 channels)"
            )
        self.size = (samples.shape[1], samples.shape[0])
        check_size(*self.size)
        self.has_transparency_data = samples.shape[2] in (2, 4)
        self._ranges: list[tuple[float, float]] = []
        if samples.dtype != np.uint8:
            colors = 1 if samples.shape[2] < 3 else 3
            self._ranges = [display_range(samples[..., :colors])] * colors
            if samples.shape[2] > colors:
                most = samples[..., colors].max()
                self._ranges.append((0, next((top for top in (1, 255) if most <= top), 65535)))

    def rows(self, top: int, bottom: int, step: int = 1) -> Image.Image:
        """Those rows as an 8-bit picture, of every `step`-th pixel."""
        samples = self._array[top:bottom:step, ::step]
        if self._ranges:
            samples = np.dstack([to_bytes(samples[..., band], *limits) for band, limits in enumerate(self._ranges)])
        return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def is_deep(image: Image.Image) -> bool:
    """Whether the picture has more than 8 bits a sample, which `Image.convert` would clip."""
    return image.mode[0] in "IF"


def ground_for(source: Image.Image | Samples) -> int:
    """The grey level to show through a picture's clear parts: white, unless much of its outline would vanish on it."""
    if not source.has_transparency_data:
        return _WHITE
    step = -(-max(source.size) // _OUTLINE_SIDE)
    if isinstance(source, Samples):
        small = source.rows(0, source.size[1], step)
    else:
        small = source.resize((-(-source.width // step), -(-source.height // step)), Image.Resampling.NEAREST)
    red, green, blue, alpha = map(
        np.asarray, small.convert("LA" if small.mode == "La" else "RGBA").convert("RGBA").split()
    )
    whiteness = np.where(alpha > 0, np.minimum.reduce([red, green, blue]), 255)
    is_white = _least_nearby(_least_nearby(whiteness)) > _NEARLY_WHITE  # and no mere fringe of something darker
    outline = alpha * (255.0 - _least_nearby(alpha))  # visible, and beside a pixel where the ground shows
    return _GREY if outline[is_white].sum() > _VANISHING_SHARE * outline.sum() else _WHITE


def _least_nearby(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The least of each pixel and its four neighbours."""
    around = np.pad(levels, 1, "edge")
    return np.minimum.reduce([levels, around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]])


def flatten(image: Image.Image, ground: int = _WHITE) -> Image.Image:
    """An 8-bit picture without palette or transparency, so that it can be smoothed."""
    if image.has_transparency_data:
        grey = image.mode in ("1", "L", "LA", "La")
        layer = image.convert("LA" if grey else "RGBA")
        flat = Image.new("L", image.size, ground).convert("L" if grey else "RGB")
        flat.paste(layer, mask=layer)
        return flat
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def to_srgb(image: Image.Image, profile: bytes | None, code_points: cicp.CodePoints | None) -> Image.Image:
    """A flattened picture in RGB mode, through its code points or its ICC profile if it has usable ones."""
    if points := cicp.chosen(code_points, profile):
        return cicp.to_srgb(image.convert("RGB"), points)
    transform = _transform(profile, image.mode) if profile else None
    if transform is not None:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB IEC61966"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):  # viewers ignore a damaged profile, or one for another colour space
        return None
