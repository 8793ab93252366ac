"""Opens a picture by its first bytes, whatever its name says.

The decoder classes are used directly: `Image.open` would try formats that run other programs, and know HEIC only once
a plugin is registered for the whole process.
"""

import functools
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import IO, Any

from numpy.typing import NDArray
from PIL import Image

from mimsi_index.errors import InvalidInput
from mimsi_index.images.kinds import SIGNATURE_BYTES, format_of

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | NDArray[Any]

MAX_PIXELS = 300_000_000

_DECODERS = {
    "JPEG": "mimsi_index.images.jpeg:open_header",
    "PNG": "PIL.PngImagePlugin:PngImageFile",
    "TIFF": "PIL.TiffImagePlugin:TiffImageFile",
    "WEBP": "PIL.WebPImagePlugin:WebPImageFile",
    "GIF": "PIL.GifImagePlugin:GifImageFile",
    "AVIF": "PIL.AvifImagePlugin:AvifImageFile",
    "HEIF": "pillow_heif:HeifImageFile",
    "JPEG2000": "PIL.Jpeg2KImagePlugin:Jpeg2KImageFile",
    "BMP": "PIL.BmpImagePlugin:BmpImageFile",
    "PPM": "PIL.PpmImagePlugin:PpmImageFile",
}


def stream_format(stream: IO[bytes]) -> str:
    """The format of a stream that can be decoded. Leaves the stream at its start."""
    stream.seek(0)
    head = stream.read(SIGNATURE_BYTES)
    stream.seek(0)
    if not head:
        raise ValueError("it is empty")
    name = format_of(head)
    if name is None:
        raise ValueError(
            "it is not a JPEG, PNG, TIFF, WebP, GIF, AVIF, HEIC, JPEG 2000, JPEG XL, BMP, PNM or RAW picture"
        )
    return name


def has_header(name: str) -> bool:
    """Whether `open_header` knows a format. Films, most RAW files and JPEG XL have decoders of their own."""
    return name in _DECODERS


def open_header(stream: IO[bytes], name: str) -> Image.Image:
    """A picture of format `name` with its header read and its pixels not yet decoded."""
    stream.seek(0)
    if not has_header(name):
        raise ValueError("it is a film, a RAW file or JPEG XL, which can only be read as a whole picture")
    image: Image.Image = _decoder(name)(stream)
    check_size(*image.size)
    return image


@functools.cache
def _decoder(name: str) -> Callable[[IO[bytes]], Image.Image]:
    return resolve_name(_DECODERS[name])


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"its {width} x {height} pixels are past the limit of {MAX_PIXELS // 10**6} megapixels")
    if width * height == 0:
        raise ValueError("it has no pixels")


def name_of(source: Source) -> str:
    """What to call a source in a message."""
    return printable(source) if isinstance(source, str | os.PathLike) else "The picture"


def printable(path: str | os.PathLike[str]) -> str:
    """A path as text that any stream accepts: bytes that are not UTF-8 become escapes."""
    return os.fsencode(path).decode(errors="backslashreplace")


@contextmanager
def stream_of(source: Source) -> Iterator[IO[bytes]]:
    """A seekable stream over a path, bytes or a file object. The host's file object stays open."""
    if isinstance(source, str | os.PathLike):
        path = os.path.expanduser(source)  # noqa: PTH111 (pathlib would cost more than a small picture's decoding)
        if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116 (opening a pipe would block)
            raise ValueError("it is not a file")
        with open(path, "rb") as stream:  # noqa: PTH123
            yield stream
    else:
        yield io.BytesIO(bytes_of(source))


def bytes_of(source: object) -> bytes:
    """The content of a buffer, or of a binary file object from its start."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        kind = type(source).__name__
        raise InvalidInput(f"A picture is a path, bytes, a binary file object, a PIL image or an array, not {kind}.")
    stream: Any = source
    if hasattr(stream, "seekable") and stream.seekable():
        stream.seek(0)
    return bytes(stream.read())
