"""One upright RGB picture from any source."""

import numpy as np
from PIL import ExifTags, Image

from mimsi_index.images import colors
from mimsi_index.images.formats import Source, name_of, open_header, stream_format, stream_of
from mimsi_index.images.quiet import reading

_STRIP_PIXELS = 1 << 22
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(source: Source, size: int | None = None) -> Image.Image:
    """The picture as a viewer shows it: upright, in sRGB, on white; of an animation, the first frame."""
    with reading(name_of(source)):
        if isinstance(source, np.ndarray):
            return _shown(colors.from_array(source), size)
        if isinstance(source, Image.Image):
            return _shown(source, size).copy()
        with stream_of(source) as stream:
            image = open_header(stream, stream_format(stream))
            if size and image.format == "JPEG":
                image.draft(None, (size, size))
            return _shown(image, size)


def _shown(image: Image.Image, size: int | None) -> Image.Image:
    image.load()
    turn, profile = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1)), image.info.get("icc_profile")
    if colors.is_deep(image):
        image = colors.from_array(np.asarray(image))
    image = colors.flatten(image)
    factor = min(image.size) // (2 * size) if size else 1
    image = colors.to_srgb(image.reduce(factor) if factor > 1 else image, profile)
    image = image.copy() if turn is None else image.transpose(turn)
    image.info = {}
    return image
