"""Camera RAW files, through the preview that the camera embedded."""

import io
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any, BinaryIO, cast

from PIL import Image
from PIL.ExifTags import Base

from mimsi_index.images import kinds, stored
from mimsi_index.images.formats import check_size
from mimsi_index.images.stored import Stored

_ORIENTATIONS = {1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # EXIF's, by LibRaw's `flip`
_LEAST_PREVIEW = 200  # pixels on the longer side; the 160 of a mere thumbnail are too few
_SENSOR_DATA = (32803, 34892)  # TIFF's photometric interpretations for it


def is_raw_tiff(stream: IO[bytes]) -> bool:
    """Whether a file that begins like a TIFF holds a sensor's data. Its first page is then often a tiny preview."""
    return any(page.photometric in _SENSOR_DATA for page in _tiff_pages(stream))


def load(stream: IO[bytes], size: int | None) -> Stored:
    """A file without a usable preview is developed at half its size, with the camera's white balance."""
    kinds.require(kinds.RAW)
    import rawpy

    stream.seek(0)
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(cast(BinaryIO, stream))
            sizes = raw.sizes
            check_size(sizes.width, sizes.height)
            picture = _preview(raw, size)
            if picture is None or max(picture.size) < min(_LEAST_PREVIEW, sizes.width // 2):
                _require_whole(stream)
                samples = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
                picture = Stored(samples, (sizes.width, sizes.height), picture.tags if picture else {})
    except rawpy.LibRawError as error:
        raise ValueError("it is damaged, or a kind of RAW file that LibRaw does not know") from error
    tags = stored.tiff_tags(stream) or picture.tags
    orientation = {Base.Orientation: _ORIENTATIONS.get(sizes.flip, 1)}
    return replace(picture, size=(sizes.width, sizes.height), tags=tags | orientation)


def _tiff_pages(stream: IO[bytes]) -> list[Any]:
    """The first page of a TIFF and the pages below it. Nothing for another file, whose decoder says what is wrong."""
    import tifffile

    stream.seek(0)
    with suppress(Exception):
        first = tifffile.TiffFile(stream, name="picture").pages.first
        return [first, *(first.pages or ())]
    return []


def _require_whole(stream: IO[bytes]) -> None:
    """LibRaw would print a complaint."""
    ends = [
        sum(part) for page in _tiff_pages(stream) for part in zip(page.dataoffsets, page.databytecounts, strict=False)
    ]
    if max(ends, default=0) > stream.seek(0, io.SEEK_END):
        raise ValueError("the file is truncated")


def _preview(raw: Any, size: int | None) -> Stored | None:
    import rawpy

    try:
        preview = raw.extract_thumb()
    except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
        return None
    if preview.format == rawpy.ThumbFormat.JPEG:
        return stored.load(io.BytesIO(preview.data), size)
    return stored.of_image(Image.fromarray(preview.data))
