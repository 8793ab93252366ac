"""Reads windows of a TIFF's samples, of any depth and number of bands, without decoding the rest."""

import math
from collections.abc import Sequence
from itertools import islice, product
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray

Window = tuple[int, int, int, int]  # left, top, right, bottom in pixels

_MAX_SEGMENT_BYTES = 1_200_000_000
_RAW_ROWS = 64
_KEPT_ROWS = 1024
_ORIENTATION, _PIXEL_SCALE, _TIE_POINT, _TRANSFORMATION, _GDAL_NODATA = 274, 33550, 33922, 34264, 42113


class TiffRaster:
    """One page of a TIFF. Not safe to share between threads."""

    def __init__(self, page: Any) -> None:
        self.page = page
        self.width, self.height, self.bands = int(page.imagewidth), int(page.imagelength), int(page.samplesperpixel)
        self.dtype = np.dtype(page.dtype)
        self._planar = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
        if page.is_final:  # uncompressed and in one piece, often as a single huge strip: any rows can be read
            self._segment = (_RAW_ROWS, self.width)
        elif page.is_tiled:
            self._segment = (page.tilelength, page.tilewidth)
        else:
            self._segment = (min(page.rowsperstrip, self.height), self.width)
        self._kept: dict[tuple[int, int, tuple[int, ...]], NDArray[Any]] = {}
        if math.prod(self._segment) * (1 if self._planar else self.bands) * self.dtype.itemsize > _MAX_SEGMENT_BYTES:
            raise ValueError("it is stored in pieces of over 1.2 GB; save it as a tiled TIFF")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > page.parent.filehandle.size:
            raise ValueError("the file is truncated")

    @classmethod
    def open(cls, stream: IO[bytes]) -> "TiffRaster":
        stream.seek(0)
        pages = tifffile.TiffFile(stream, name="picture").pages
        if not pages:
            raise ValueError("the file is truncated")
        return cls(pages.first)

    @property
    def is_plain(self) -> bool:
        """Whether its samples are grey levels, bands or RGB as they stand, with no palette or inks to interpret."""
        kind, page = tifffile.PHOTOMETRIC, self.page
        as_rgb = page.photometric == kind.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
        return page.bitspersample in range(8, 65) and (as_rgb or page.photometric in (kind.MINISBLACK, kind.RGB))

    @property
    def alpha(self) -> int | None:
        """The band that holds opacity, if any."""
        extra = self.page.extrasamples
        kinds = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
        return next((self.bands - len(extra) + place for place, kind in enumerate(extra) if kind in kinds), None)

    @property
    def orientation(self) -> int:
        return int(self.page.tags.valueof(_ORIENTATION) or 1)

    @property
    def is_premultiplied(self) -> bool:
        return tifffile.EXTRASAMPLE.ASSOCALPHA in self.page.extrasamples

    @property
    def visible(self) -> tuple[int, ...]:
        """The bands that a viewer shows: the first three, or the first alone."""
        return (0, 1, 2) if self.bands - (self.alpha is not None) >= 3 else (0,)

    @property
    def nodata(self) -> float | None:
        value = self.page.tags.valueof(_GDAL_NODATA)
        return None if value is None else float(value.replace(",", "."))

    @property
    def mask(self) -> "TiffRaster | None":
        """The page that GDAL writes to mark the valid pixels, if any."""
        for page in islice(self.page.parent.pages, 1, 16):
            if page.is_mask and page.shape == (self.height, self.width):
                return TiffRaster(page)
        return None

    @property
    def transform(self) -> tuple[float, ...] | None:
        """(a, b, c, d, e, f) such that pixel corner (x, y) lies at (a x + b y + c, d x + e y + f) on the map."""
        matrix, scale, tie = map(self.page.tags.valueof, (_TRANSFORMATION, _PIXEL_SCALE, _TIE_POINT))
        if matrix is not None:
            a, b, _, c, d, e, _, f = np.ravel(matrix)[:8]
        elif scale is not None and tie is not None:
            a, b, c, d, e, f = scale[0], 0, tie[3] - tie[0] * scale[0], 0, -scale[1], tie[4] + tie[1] * scale[1]
        else:
            return None
        if (self.page.geotiff_tags or {}).get("GTRasterTypeGeoKey") == 2:  # the tie point is a pixel's centre
            c, f = c - (a + b) / 2, f - (d + e) / 2
        return tuple(map(float, (a, b, c, d, e, f)))

    def read(self, window: Window, bands: Sequence[int]) -> NDArray[Any]:
        """The (rows, columns, len(bands)) samples in a window.

        The segments near its lower edge are kept for the next call, so going down a scene decodes each
        segment about once.
        """
        left, top, right, bottom = window
        height, width = self._segment
        samples = np.empty((bottom - top, right - left, len(bands)), self.dtype)
        earlier, self._kept = self._kept, {}
        rows, columns = range(top // height, -(-bottom // height)), range(left // width, -(-right // width))
        for row, column in product(rows, columns):
            key = (row, column, tuple(bands))
            segment = earlier.pop(key) if key in earlier else self._bands(row, column, bands)
            y, x = row * height, column * width
            if y + height >= bottom - _KEPT_ROWS:
                self._kept[key] = segment
            part = segment[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
            y, x = max(y - top, 0), max(x - left, 0)
            samples[y : y + part.shape[0], x : x + part.shape[1]] = part
        return samples

    def _bands(self, row: int, column: int, bands: Sequence[int]) -> NDArray[Any]:
        if self._planar:
            return np.concatenate([self._decode(band, row, column) for band in bands], axis=2)
        segment = self._decode(0, row, column)
        return segment if list(bands) == list(range(self.bands)) else segment[..., list(bands)]

    def _decode(self, plane: int, row: int, column: int) -> NDArray[Any]:
        page, (height, width) = self.page, self._segment
        file, depth = page.parent.filehandle, 1 if self._planar else self.bands
        if page.is_final:
            rows = min(height, self.height - row * height)
            file.seek(page.dataoffsets[0] + (plane * self.height + row * height) * width * depth * self.dtype.itemsize)
            return file.read_array(page.parent.byteorder + self.dtype.char, rows * width * depth).reshape(
                rows, -1, depth
            )
        place = (plane * -(-self.height // height) + row) * -(-self.width // width) + column
        if not page.databytecounts[place]:  # a sparse file leaves empty segments out
            return np.full((height, width, depth), self.nodata or 0, self.dtype)
        file.seek(page.dataoffsets[place])
        data = file.read(page.databytecounts[place])
        return page.decode(data, place, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0][0]
