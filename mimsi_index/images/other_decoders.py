"""Decoding through imagecodecs, for files that Pillow refuses or would reduce to 8 bits.

Pillow refuses a picture past its process-wide pixel limit, which belongs to the host, and a PNG with a long or
damaged comment.
"""

import io
import struct
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from mimsi_index.images.formats import check_size
from mimsi_index.images.tiff import TiffRaster

_WEBP_INFO = {b"EXIF": "exif", b"ICCP": "icc_profile", b"XMP ": "xmp"}


def decode(content: bytes, name: str) -> NDArray[Any]:
    """The samples of the first frame, as stored."""
    if name == "PNG":
        check_size(*struct.unpack_from(">II", content, 16))
    if name == "GIF":
        check_size(*struct.unpack_from("<HH", content, 6))
    if name == "WEBP" and content[12:16] == b"VP8X":  # the other kinds of WebP cannot pass the limit
        check_size(*(1 + int.from_bytes(content[at : at + 3], "little") for at in (24, 27)))
    decoders: dict[str, Callable[[], NDArray[Any]]] = {
        "PNG": lambda: imagecodecs.png_decode(content),
        "JPEG2000": lambda: imagecodecs.jpeg2k_decode(content),
        "GIF": lambda: imagecodecs.gif_decode(content, index=0),
        "WEBP": lambda: imagecodecs.webp_decode(content, index=0),
        "TIFF": lambda: _tiff_as_stored(content),
        "AVIF": lambda: _avif_as_bytes(content),
    }
    return decoders[name]()


def webp_info(content: bytes) -> dict[Any, Any]:
    """What Pillow would have put in `Image.info`."""
    info, at = {}, 12
    while at + 8 <= len(content):
        kind, length = struct.unpack_from("<4sI", content, at)
        if kind in _WEBP_INFO:
            info[_WEBP_INFO[kind]] = content[at + 8 : at + 8 + length]
        at += 8 + length + length % 2
    return info


def _tiff_as_stored(content: bytes) -> NDArray[Any]:
    """libtiff mirrors a picture that its orientation tag calls mirrored or turned. Callers do that themselves."""
    orientation = TiffRaster.open(io.BytesIO(content)).orientation
    mirrored_axes = [(), (1,), (0, 1), (0,)][(orientation - 1) % 4]
    return np.flip(imagecodecs.tiff_decode(content, asrgb=True), mirrored_axes)


def _avif_as_bytes(content: bytes) -> NDArray[Any]:
    samples = imagecodecs.avif_decode(content, index=0)
    if samples.dtype == np.uint8:
        return samples
    has_twelve_bits = content[content.index(b"av1C") + 6] & 0x20
    return (samples >> (4 if has_twelve_bits else 2)).astype(np.uint8)
