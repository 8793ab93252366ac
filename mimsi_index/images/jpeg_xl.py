"""JPEG XL, through imagecodecs. That gives only upright samples, so the size, colours and EXIF are read here.

The layout of the header is that of ISO/IEC 18181-1, and the boxes are those of 18181-2.
"""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO

import imagecodecs
from PIL import Image
from PIL.ExifTags import Base

from mimsi_index.images import cicp, stored
from mimsi_index.images.formats import check_size
from mimsi_index.images.stored import Stored

_CODESTREAM = b"\xff\x0a"
_HEADER_BYTES = 1 << 16
_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}
_GREY, _XYB, _CUSTOM, _SRGB_PRIMARIES, _DISPLAY_P3 = 1, 2, 2, 1, 12
_D65, _CINEMA_P3, _LINEAR, _SRGB_CURVE = 1, 11, 8, 13
_ALPHA, _SPOT_COLOR, _FILTER_ARRAY = 0, 2, 5


def load(stream: IO[bytes], size: int | None, admit: Callable[[int], object]) -> Stored:
    """A JPEG that was repacked without loss is read as that JPEG."""
    stream.seek(0)
    content = stream.read()
    boxes = {b"jxlc": memoryview(content)} if content.startswith(_CODESTREAM) else dict(reversed([*_boxes(content)]))
    bits = _Bits(bytes((boxes.get(b"jxlc") or boxes.get(b"jxlp", memoryview(b""))[4:])[2:_HEADER_BYTES]))
    width, height = _size(bits)
    check_size(width, height)
    if b"jbrd" in boxes:
        return stored.load(io.BytesIO(imagecodecs.jpegxl_decode_jpeg(content, numthreads=1)), size, admit)
    admit(width * height)
    try:
        samples = imagecodecs.jpegxl_decode(content, index=0, numthreads=1)
    except imagecodecs.JpegxlError as error:
        raise ValueError("the file is damaged or truncated") from error
    points, depth = _colors(bits)
    if samples.dtype.kind == "u" and samples.dtype.itemsize == 2:  # a curve needs the levels as they are
        samples = (samples >> (depth - 8)).clip(0, 255).astype("uint8")
    header = Image.new("1", (1, 1))
    if exif := boxes.get(b"Exif"):
        header.info["exif"] = bytes(exif[4 + int.from_bytes(exif[:4]) :])
    header.info["xmp"] = bytes(boxes.get(b"xml ", b""))
    picture = stored.with_header(samples, header, (samples.shape[1], samples.shape[0]), points)
    return replace(picture, tags=picture.tags | {Base.Orientation: 1})


def _boxes(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at = 0
    while at + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, at)
        start = at + (16 if length == 1 else 8)
        at = max(start, {0: len(content), 1: at + int.from_bytes(content[at + 8 : at + 16])}.get(length, at + length))
        body = memoryview(content)[start:at]
        if kind != b"brob":
            yield kind, body
        elif body[:4] in (b"Exif", b"xml "):
            with suppress(imagecodecs.BrotliError, RuntimeError):
                yield bytes(body[:4]), memoryview(imagecodecs.brotli_decode(bytes(body[4:]), out=1 << 20))


class _Bits:
    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def take(self, count: int) -> int:
        start, self._at = self._at, self._at + count
        if self._at > 8 * len(self._content):
            raise ValueError("the file is damaged or truncated")
        return int.from_bytes(self._content[start // 8 : self._at // 8 + 1], "little") >> start % 8 & (1 << count) - 1

    def number(self, *choices: tuple[int, int]) -> int:
        """Two bits choose among four pairs of a count of bits and an offset."""
        count, offset = choices[self.take(2)]
        return self.take(count) + offset

    def enumerated(self) -> int:
        return self.number((0, 0), (0, 1), (4, 2), (6, 18))


def _size(bits: _Bits) -> tuple[int, int]:
    is_small = bits.take(1)

    def side() -> int:
        return 8 * (bits.take(5) + 1) if is_small else bits.number((9, 1), (13, 1), (18, 1), (30, 1))

    height, ratio = side(), bits.take(3)
    return (height * _RATIOS[ratio][0] // _RATIOS[ratio][1] if ratio else side()), height


def _colors(bits: _Bits) -> tuple[cicp.CodePoints | None, int]:
    """The colours of the samples that the decoder gives, and their bits. Reads on from the end of the size."""
    if bits.take(1):  # everything has its default
        return None, 8
    if bits.take(1):
        _skip_display_fields(bits)
    depth = _depth(bits)
    bits.take(1)
    for _ in range(bits.number((0, 0), (0, 1), (4, 2), (12, 1))):
        _skip_extra_channel(bits)
    is_xyb = bits.take(1)
    if bits.take(1):
        return None, depth
    has_profile, space = bits.take(1), bits.enumerated()
    if has_profile or space == _XYB:  # the decoder cannot apply a profile, and gives lossy pictures in linear light
        return cicp.CodePoints(_SRGB_PRIMARIES, _LINEAR) if is_xyb else None, depth
    white = _named_or_custom(bits, 1)
    primaries = _SRGB_PRIMARIES if space == _GREY else _named_or_custom(bits, 3)
    primaries = _DISPLAY_P3 if (primaries, white) == (_CINEMA_P3, _D65) else primaries
    return cicp.CodePoints(primaries, _SRGB_CURVE if bits.take(1) else bits.enumerated()), depth


def _named_or_custom(bits: _Bits, points: int) -> int:
    name = bits.enumerated()
    for _ in range(2 * points if name == _CUSTOM else 0):
        bits.number((19, 0), (19, 0), (20, 0), (21, 0))
    return name


def _depth(bits: _Bits) -> int:
    if not bits.take(1):
        return bits.number((0, 8), (0, 10), (0, 12), (6, 1))
    depth = bits.number((0, 32), (0, 16), (0, 24), (6, 1))
    bits.take(4)
    return depth


def _skip_display_fields(bits: _Bits) -> None:
    """The orientation, and the sizes and timing of an optional display size, preview and animation."""
    bits.take(3)
    if bits.take(1):
        _size(bits)
    if bits.take(1):
        sides = ((0, 16), (0, 32), (5, 1), (9, 33)) if bits.take(1) else ((6, 1), (8, 65), (10, 321), (12, 1345))
        bits.number(*sides)
        if not bits.take(3):
            bits.number(*sides)
    if bits.take(1):
        bits.number((0, 100), (0, 1000), (10, 1), (30, 1))
        bits.number((0, 1), (0, 1001), (8, 1), (10, 1))
        bits.number((0, 0), (3, 0), (16, 0), (32, 0))
        bits.take(1)


def _skip_extra_channel(bits: _Bits) -> None:
    if bits.take(1):
        return
    kind = bits.enumerated()
    _depth(bits)
    bits.number((0, 0), (0, 3), (0, 4), (3, 1))
    bits.take(8 * bits.number((0, 0), (4, 0), (5, 16), (10, 48)))
    bits.take({_ALPHA: 1, _SPOT_COLOR: 64}.get(kind, 0))
    if kind == _FILTER_ARRAY:
        bits.number((0, 1), (2, 0), (4, 3), (8, 19))
