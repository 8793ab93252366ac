"""A picture as its file holds it: a Pillow image where Pillow loses nothing, otherwise an array of samples."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from mimsi_index.images import cicp, jpeg
from mimsi_index.images.colors import is_deep
from mimsi_index.images.formats import MAX_PIXELS, check_size, open_header, stream_format

if TYPE_CHECKING:
    from mimsi_index.images.tiff import TiffRaster

Tags = dict[int, Any]

_HEAD_BYTES = 1 << 20
_PNG_DEPTH_AT = 24
_JPEG2000_CODESTREAM = b"\xff\x4f\xff\x51"


@dataclass(frozen=True)
class Stored:
    """Decoded pixels that are not yet upright, and what the file says about them."""

    pixels: Image.Image | NDArray[Any]
    size: tuple[int, int]  # before any reduction
    tags: Tags  # EXIF: the main and the photo directory together; the GPS directory under its own tag
    profile: bytes | None = None
    code_points: cicp.CodePoints | None = None

    @property
    def orientation(self) -> int:
        value = self.tags.get(ExifTags.Base.Orientation)
        return value if isinstance(value, int) else 1


def of_image(image: Image.Image) -> Stored:
    """A Pillow image, which is loaded and otherwise left as it is."""
    check_size(*image.size)
    image.load()
    return with_header(np.asarray(image) if is_deep(image) else image, image, image.size)


def load(stream: IO[bytes], size: int | None = None, admit: Callable[[int], object] = lambda _: None) -> Stored:
    """Decode a file. As long as both sides keep `size` pixels, a JPEG is reduced and a HEIC gives its own preview.

    `admit` is told the number of pixels before they are decoded, and may wait.
    """
    name = stream_format(stream)
    if name == "TIFF":
        return _load_tiff(stream, admit)
    if name == "HEIF":
        _require_whole_boxes(stream)
    head = stream.read(_HEAD_BYTES) if name in ("PNG", "JPEG2000", "AVIF") else b""
    code_points, image = cicp.in_header(head, name), None
    try:
        image = open_header(stream, name)
        full_size = image.size
        if size and name in ("JPEG", "HEIF"):
            image.draft(None, (size, size))
        admit(image.width * image.height)
        if _pillow_suffices(image, name, head):
            image = _loaded(image, name, stream, size)
            return with_header(np.asarray(image) if is_deep(image) else image, image, full_size, code_points)
    except Image.DecompressionBombError:
        if image is None:
            admit(MAX_PIXELS)
    except (SyntaxError, ValueError):
        if name != "PNG":
            raise
    return _load_without_pillow(stream, name, image.info if image else {}, code_points)


def _pillow_suffices(image: Image.Image, name: str, head: bytes) -> bool:
    if name == "AVIF":  # its decoder stops at half the process-wide limit, which is less than a phone's photo
        return 2 * image.width * image.height <= (Image.MAX_IMAGE_PIXELS or math.inf)
    return _depth(head, name) <= 8 or (name != "PNG" and is_deep(image))  # it keeps only the high byte of colour


def _load_without_pillow(
    stream: IO[bytes], name: str, info: dict[Any, Any], code_points: cicp.CodePoints | None
) -> Stored:
    from mimsi_index.images import other_decoders

    stream.seek(0)
    content = stream.read()
    samples = other_decoders.decode(content, name)
    header = Image.new("1", (1, 1))  # a stand-in that gives the EXIF: asking a PNG itself would decode its pixels
    header.info = info | (other_decoders.webp_info(content) if name == "WEBP" else {})
    return with_header(samples, header, (samples.shape[1], samples.shape[0]), code_points)


def _loaded(image: Any, name: str, stream: IO[bytes], size: int | None) -> Image.Image:
    """Many hosts set Pillow's process-wide LOAD_TRUNCATED_IMAGES, which would fill the rest of a cut file with grey."""
    read = image.load_read if name == "PNG" else lambda count: image.fp.read(count)

    def read_or_fail(count: int) -> bytes:
        with suppress(IndexError, struct.error):
            if content := read(count):
                return content
        raise EOFError("the file is truncated")

    image.load_read = read_or_fail
    try:
        image.load()
    except EOFError:
        if name != "JPEG":
            raise
        stream.seek(0)
        return jpeg.load_without_end(stream.read(), size)
    finally:
        del image.load_read
    return image


def _require_whole_boxes(stream: IO[bytes]) -> None:
    """libheif leaves the missing tiles of a cut file blank. Phones append data of their own, which is no box."""
    end, start = stream.seek(0, os.SEEK_END), 0
    while start + 16 <= end:
        stream.seek(start)
        length, kind, long_length = struct.unpack(">I4sQ", stream.read(16))
        start += max(8, {0: end - start, 1: long_length}.get(length, length))
        if start > end and kind in (b"meta", b"mdat"):
            raise ValueError("the file is truncated")


def _depth(head: bytes, name: str) -> int:
    """The bits a sample in a PNG or JPEG 2000 file, which Pillow does not tell; 8 for other formats."""
    if name == "PNG":
        return head[_PNG_DEPTH_AT]
    if name == "JPEG2000":
        return (int.from_bytes(head.partition(_JPEG2000_CODESTREAM)[2][38:39]) & 0x7F) + 1
    return 8


def with_header(
    pixels: Image.Image | NDArray[Any],
    header: Image.Image,
    size: tuple[int, int],
    code_points: cicp.CodePoints | None = None,
) -> Stored:
    exif, info = Image.Exif(), header.info
    with suppress(Exception):  # viewers show a picture whose EXIF is damaged
        exif = header.getexif()
    if nclx := info.get("nclx_profile"):
        code_points = cicp.CodePoints(nclx["color_primaries"], nclx["transfer_characteristics"])
    tags = _tags(exif) | ({ExifTags.Base.XMLPacket: info["xmp"]} if info.get("xmp") else {})
    profile = info.get("icc_profile")
    return Stored(pixels, size, tags, profile if isinstance(profile, bytes) else None, code_points)


def _tags(exif: Image.Exif) -> Tags:
    tags: Tags = {}
    base = ExifTags.Base
    for tag in (base.Orientation, base.Make, base.Model, base.DateTime, base.DateTimeOriginal, base.XMLPacket):
        with suppress(Exception):
            tags[tag] = exif.get(tag)
    if ExifTags.IFD.Exif in exif:
        with suppress(Exception):
            tags = {**exif.get_ifd(ExifTags.IFD.Exif), **{tag: value for tag, value in tags.items() if value}}
    if ExifTags.IFD.GPSInfo in exif:
        with suppress(Exception):
            tags[ExifTags.IFD.GPSInfo] = exif.get_ifd(ExifTags.IFD.GPSInfo)
    return tags


def tiff_tags(stream: IO[bytes]) -> Tags:
    """The EXIF of a file that is laid out as a TIFF. Empty for any other."""
    exif = Image.Exif()
    with suppress(Exception):
        stream.seek(0)
        exif.load_from_fp(stream)
    return _tags(exif) if exif else {}


def _load_tiff(stream: IO[bytes], admit: Callable[[int], object]) -> Stored:
    from mimsi_index.images.tiff import TiffRaster

    raster = TiffRaster.open(stream)
    size = (raster.width, raster.height)
    check_size(*size)
    admit(raster.width * raster.height)
    tags = tiff_tags(stream)
    if raster.is_plain:
        return Stored(_tiff_samples(raster), size, tags, raster.page.iccprofile)
    try:
        image = open_header(stream, "TIFF")
        image.load()
    except Image.DecompressionBombError:
        return replace(_load_without_pillow(stream, "TIFF", {}, None), tags=tags)
    tags.pop(ExifTags.Base.Orientation, None)  # Pillow turns a TIFF upright as it loads
    pixels = np.asarray(image) if is_deep(image) else image
    if isinstance(pixels, np.ndarray) and raster.page.photometric == 0:  # white is zero, which Pillow ignores here
        pixels = pixels.max() - pixels
    return Stored(pixels, image.size, tags, raster.page.iccprofile)


def _tiff_samples(raster: TiffRaster) -> NDArray[Any]:
    alpha = () if raster.alpha is None else (raster.alpha,)
    samples = raster.read((0, 0, raster.width, raster.height), raster.visible + alpha)
    nodata = raster.nodata
    for top in range(0, len(samples), 64):
        part = samples[top : top + 64]
        if raster.is_premultiplied:
            opaque = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
            part[..., :-1] = np.minimum(part[..., :-1] * (opaque / np.maximum(part[..., -1:], 1e-6)), opaque)
        if nodata is not None and samples.dtype != np.uint8:  # a fill value such as -9999 would swamp the range
            part[part == nodata] = np.nan if samples.dtype.kind == "f" else 0
    return samples
