"""The JPEG files that Pillow refuses and viewers show: huge ones, and those without their end marker."""

import io
import struct
from typing import IO, Any

from PIL import Image, ImageChops, JpegImagePlugin

_END = b"\xff\xd9"
_FILLER = bytes(range(255))  # no 0xFF, which would start a marker
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class _HugeJpeg(JpegImagePlugin.JpegImageFile):
    """Pillow 13 applies its process-wide pixel limit to the header, so it is shown the header of a single pixel."""

    def _open(self) -> None:
        stream: Any = self.fp
        content = stream.read()
        at = _size_offset(content)
        height, width = struct.unpack_from(">HH", content, at)
        self.fp = io.BytesIO(content[:at] + struct.pack(">HH", 1, 1) + content[at + 4 :])
        super()._open()
        self.fp, self._size = stream, (width, height)
        self.tile = [tile._replace(extents=tile.extents and (0, 0, width, height)) for tile in self.tile]


def open_header(stream: IO[bytes]) -> Image.Image:
    try:
        return JpegImagePlugin.JpegImageFile(stream)
    except Image.DecompressionBombError:
        stream.seek(0)
        return _HugeJpeg(stream)


def load_without_end(content: bytes, size: int | None) -> Image.Image:
    """Decode a file that has no end marker, if no pixel is missing: then what follows its data changes nothing."""
    if content.endswith(bytes(64)):  # a download that reserved its space
        content = content.rstrip(b"\0")
    ended, padded = (open_header(io.BytesIO(content + tail)) for tail in (_END, _FILLER + _END))
    for image in ended, padded:
        image.draft(None, (size, size) if size else None)
    if ImageChops.difference(ended, padded).getbbox():
        raise EOFError("the file is truncated")
    return ended


def _size_offset(content: bytes) -> int:
    at = 2
    while True:
        at = content.index(b"\xff", at) + 1
        if content[at] in _FRAME_MARKERS:
            return at + 4
        if content[at] != 0xFF:
            at += 1 + int.from_bytes(content[at + 1 : at + 3])
