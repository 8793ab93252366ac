"""A large picture, read a window at a time and cut into tiles in memory."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mimsi_index.arrays import Mask, Vector
from mimsi_index.images import colors, stored
from mimsi_index.images.decoding import cut, turned
from mimsi_index.images.depth import to_bytes
from mimsi_index.images.formats import stream_format
from mimsi_index.images.quiet import reading
from mimsi_index.images.tiff import TiffRaster, Window
from mimsi_index.images.tiling import Tiling

ValueRange = tuple[float, float]

_MAX_STRIP_PIXELS = 100_000_000
_SAMPLE_ROWS = 64
_SAMPLE_COLUMNS = 512


class _LoadedRaster:
    """A scene in a format that can only be decoded whole, with the interface of `TiffRaster`."""

    nodata = mask = transform = None

    def __init__(self, picture: stored.Stored) -> None:
        pixels = picture.pixels
        if isinstance(pixels, Image.Image):
            pixels = turned(pixels, picture.orientation)
            self.width, self.height = pixels.size
            self.bands, self.dtype = 3 + pixels.has_transparency_data, np.dtype(np.uint8)
        else:
            pixels = np.atleast_3d(pixels)
            self.height, self.width, self.bands = pixels.shape
            self.dtype = pixels.dtype
        self._pixels, self._profile = pixels, picture.profile
        self.alpha = self.bands - 1 if self.bands in (2, 4) else None
        self.visible = (0, 1, 2) if self.bands >= 3 else (0,)

    def read(self, window: Window, bands: Sequence[int]) -> NDArray[Any]:
        left, top, right, bottom = window
        if isinstance(self._pixels, np.ndarray):
            return self._pixels[top:bottom, left:right][..., list(bands)]
        part = cut(self._pixels, window)
        samples = np.asarray(colors.to_srgb(colors.flatten(part), self._profile))
        if self.alpha is not None:
            samples = np.dstack([samples, part.convert("RGBA").getchannel("A")])
        return samples[..., list(bands)]


class Scene:
    """A scene's chosen bands. The stream stays open while it is in use. Not safe to share between threads.

    A TIFF is never held whole: memory follows the width of the scene times the height of a tile.
    """

    def __init__(self, stream: IO[bytes], name: str, tiling: Tiling) -> None:
        self._name, self._size = name, tiling.size
        with reading(name):
            tiff = TiffRaster.open(stream) if stream_format(stream) == "TIFF" else None
            if tiff and tiff.is_plain and (tiff.transform or tiff.orientation == 1):
                raster: TiffRaster | _LoadedRaster = tiff
            else:
                raster = _LoadedRaster(stored.load(stream))
            self._raster, self._mask = raster, raster.mask
            self.width, self.height = raster.width, raster.height
            self.transform = tiff and tiff.transform
            self._lefts, self._tops = tiling.grid(self.width, self.height)
            if self.width * tiling.size > _MAX_STRIP_PIXELS:
                raise ValueError(f"a row of its tiles is past the limit of {_MAX_STRIP_PIXELS // 10**6} megapixels")
            self._bands = _chosen_bands(raster, tiling.bands)
            self._nodata = raster.nodata if tiling.nodata is None else tiling.nodata

    @property
    def is_deep(self) -> bool:
        """Whether it needs a value range, having other samples than bytes."""
        return bool(self._raster.dtype != np.uint8)

    @property
    def tile_count(self) -> int:
        """The number of tiles, those without data included."""
        return len(self._lefts) * len(self._tops)

    def sample(self) -> Vector:
        """Up to about 100,000 valid values from evenly spaced rows, to choose a value range from."""
        values = []
        step = max(1, self.width // _SAMPLE_COLUMNS)
        with reading(self._name):
            for row in np.unique(np.linspace(0, self.height - 1, _SAMPLE_ROWS).astype(int)).tolist():
                samples, valid = self._read((0, row, self.width, row + 1))
                values.append(samples[0, ::step][(valid & samples.any(axis=2))[0, ::step]].ravel())
        return np.concatenate(values).astype(np.float32)

    def tiles(
        self, value_range: ValueRange | None, known: Container[Window] = ()
    ) -> Iterator[tuple[Window, Image.Image | None]]:
        """Every window, row by row, with its RGB picture; with None if it is `known` or has too little data.

        A tile needs data in half of its pixels. One that is zero throughout is the undeclared fill of a border.
        """
        size = self._size
        for top in self._tops:
            windows = [(left, top, left + size, top + size) for left in self._lefts]
            if all(window in known for window in windows):
                yield from ((window, None) for window in windows)
                continue
            with reading(self._name):
                samples, valid = self._read((0, top, self.width, top + size))
                pixels = self._as_bytes(samples, valid, value_range)
            for window in windows:
                part = np.s_[:, window[0] : window[2]]
                wanted = window not in known and 2 * np.count_nonzero(valid[part]) >= size**2 and samples[part].any()
                yield window, _as_image(pixels[part]) if wanted else None

    def picture(self, window: Window, value_range: ValueRange | None) -> Image.Image:
        """The pixels that `tiles` gives for this window."""
        with reading(self._name):
            return _as_image(self._as_bytes(*self._read(window), value_range))

    def _read(self, window: Window) -> tuple[NDArray[Any], Mask]:
        alpha = self._raster.alpha
        if alpha is None or alpha in self._bands:  # a chosen band is data, though files often call a fourth band alpha
            samples = self._raster.read(window, self._bands)
            valid = np.ones(samples.shape[:2], bool)
        else:
            both = self._raster.read(window, (*self._bands, alpha))
            samples, valid = both[..., :-1], both[..., -1] != 0
        bands = np.moveaxis(samples, 2, 0)
        if self._nodata is not None:
            valid &= np.logical_or.reduce([band != self._nodata for band in bands])
        if samples.dtype.kind == "f":
            valid &= np.logical_and.reduce([np.isfinite(band) for band in bands])
        if self._mask is not None:
            valid &= self._mask.read(window, (0,))[..., 0] != 0
        return samples, valid

    def _as_bytes(self, samples: NDArray[Any], valid: Mask, value_range: ValueRange | None) -> NDArray[np.uint8]:
        pixels = np.empty(samples.shape, np.uint8)
        for top in range(0, len(samples), 32):  # in slices, which bounds the float temporaries
            part = samples[top : top + 32]
            pixels[top : top + 32] = to_bytes(part, *value_range) if self.is_deep and value_range else part
        pixels[~valid] = 0
        return pixels


def range_of(samples: Sequence[Vector]) -> ValueRange | None:
    """The range that shows all but the darkest and the brightest 1 % of the values; None if there are none."""
    values = np.concatenate([np.empty(0, np.float32), *samples])
    if not values.size:
        return None
    low, high = map(float, np.percentile(values, [1, 99]))
    return (low, high) if low < high else (low - (abs(low) or 1), high + (abs(high) or 1))


def _chosen_bands(raster: TiffRaster | _LoadedRaster, bands: Sequence[int] | None) -> tuple[int, ...]:
    if bands is None:
        if raster.bands > 4:
            raise ValueError(f"it has {raster.bands} bands; choose one or three of them, such as bands 4, 3, 2")
        return raster.visible
    if max(bands) > raster.bands:
        raise ValueError(f"it has no band {max(bands)}, only {raster.bands}")
    return tuple(band - 1 for band in bands)


def _as_image(pixels: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(pixels) if pixels.shape[2] == 3 else Image.fromarray(pixels[..., 0]).convert("RGB")
