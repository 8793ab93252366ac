"""One upright RGB picture from any source."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image

from mimsi_index.errors import InvalidInput
from mimsi_index.images import colors, kinds, raw, stored
from mimsi_index.images.formats import Source, name_of, stream_of
from mimsi_index.images.metadata import Metadata, photo_metadata
from mimsi_index.images.quiet import reading
from mimsi_index.images.stored import Stored

Box = tuple[float, float, float, float]

_STRIP_PIXELS = 1 << 22
_HUGE = 64_000_000  # pixels
_turns: dict[int, threading.Semaphore] = {}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Picture:
    """A decoded picture and its `photo.` metadata."""

    image: Image.Image
    metadata: Metadata


def decode(source: Source, size: int | None = None, *, box: Sequence[float] | None = None) -> Image.Image:
    """The picture as a viewer shows it: upright, in sRGB, on a plain ground; of an animation, the first frame.

    With `size`, it may come back smaller, but never with a shorter side below `size`. With `box`, in fractions
    of the upright picture, only that part comes back, and `size` applies to the part. Raises `UnreadableImage`.
    """
    if box is None:
        return read(source, size).image
    left, top, right, bottom = box = checked_box(box)
    return crop(read(source, size and math.ceil(size / min(right - left, bottom - top))).image, box)


def read(source: Source, size: int | None = None, *, gps: bool = False, name: str | None = None) -> Picture:
    """What `decode` returns, with its metadata. `name` is what an error calls the source."""
    with reading(name or name_of(source)), ExitStack() as turn:
        if isinstance(source, np.ndarray):
            picture = Stored(source, (source.shape[1], source.shape[0]) if source.ndim > 1 else (0, 0), {})
        elif isinstance(source, Image.Image):
            picture = stored.of_image(source)
        else:
            with stream_of(source) as stream:
                picture = _load(stream, size, lambda pixels: pixels > _HUGE and turn.enter_context(_huge_turns()))
        return shown(picture, size, gps)


def shown(picture: Stored, size: int | None = None, gps: bool = False) -> Picture:
    """What `read` makes of the pixels that a file holds."""
    width, height = picture.size
    upright = (height, width) if picture.orientation in range(5, 9) else (width, height)
    return Picture(_shown(picture, size), photo_metadata(picture.tags, upright, gps))


def thumbnail(source: Source, side: int, *, box: Sequence[float] | None = None) -> Image.Image:
    """The picture, or a box of it, with its longer side at most `side` pixels."""
    image = decode(source, side, box=box)
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return image


def checked_box(box: Sequence[float]) -> Box:
    try:
        left, top, right, bottom = map(float, box)
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return left, top, right, bottom
    except (TypeError, ValueError):
        pass
    raise InvalidInput(
        f"A box is (left, top, right, bottom) as fractions of 1, with left < right and top < bottom, not {box!r}."
    )


def crop(image: Image.Image, box: Sequence[float]) -> Image.Image:
    """The part of a picture in a box of fractions; at least one pixel."""
    width, height = image.size
    x0, y0, x1, y1 = checked_box(box)
    left, top = min(round(x0 * width), width - 1), min(round(y0 * height), height - 1)
    right, bottom = max(round(x1 * width), left + 1), max(round(y1 * height), top + 1)
    return cut(image, (left, top, right, bottom))


def cut(image: Image.Image, window: tuple[int, int, int, int]) -> Image.Image:
    """`Image.crop` without Pillow's process-wide pixel limit."""
    left, top, right, bottom = window
    return image.resize((right - left, bottom - top), Image.Resampling.NEAREST, window)


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """A picture with this EXIF orientation, upright."""
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


def _load(stream: IO[bytes], size: int | None, admit: Callable[[int], object]) -> Stored:
    """Of a film, the frame in the middle."""
    is_named_raw = kinds.extension_of(os.fsencode(getattr(stream, "name", ""))) in kinds.RAW_FILES
    name = kinds.format_of(stream.read(kinds.SIGNATURE_BYTES))
    if name == kinds.RAW or (is_named_raw and name in ("TIFF", None)) or (name == "TIFF" and raw.is_raw_tiff(stream)):
        return raw.load(stream, size)
    if name == kinds.FILM:
        from mimsi_index.images import films

        return films.poster(stream, size)
    if name == "JPEGXL":
        from mimsi_index.images import jpeg_xl

        return jpeg_xl.load(stream, size, admit)
    return stored.load(stream, size, admit)


def _huge_turns() -> threading.Semaphore:
    """Two huge pictures at a time, however many threads decode. A forked child must not wait for its parent's."""
    return _turns.setdefault(os.getpid(), threading.Semaphore(2))


def _shown(picture: Stored, size: int | None) -> Image.Image:
    """Works in strips, so that a huge picture is never copied whole before it is reduced."""
    source = picture.pixels if isinstance(picture.pixels, Image.Image) else colors.Samples(picture.pixels)
    width, height = source.size
    factor = max(1, min(width, height) // (2 * size)) if size else 1
    rows = factor * max(1, _STRIP_PIXELS // (width * factor))
    shown = Image.new("RGB", (-(-width // factor), -(-height // factor)), None)
    ground = colors.ground_for(source)
    for top in range(0, height, rows):
        bottom = min(top + rows, height)
        strip = cut(source, (0, top, width, bottom)) if isinstance(source, Image.Image) else source.rows(top, bottom)
        strip = colors.flatten(strip, ground)
        strip = colors.to_srgb(strip.reduce(factor) if factor > 1 else strip, picture.profile, picture.code_points)
        shown.paste(strip, (0, top // factor))
    return turned(shown, picture.orientation)
