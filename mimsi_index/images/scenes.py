"""A large picture, read a window at a time and cut into tiles in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mimsi_index.arrays import Mask, Vector
from mimsi_index.images import colors, stored
from mimsi_index.images.decoding import cut, turned
from mimsi_index.images.depth import to_bytes
from mimsi_index.images.fingerprint import fingerprint
from mimsi_index.images.formats import stream_format
from mimsi_index.images.quiet import reading
from mimsi_index.images.tiff import TiffRaster, Window
from mimsi_index.images.tiling import Tiling

ValueRange = Sequence[float]  # the values shown as black and as white

_MAX_STRIP_PIXELS = 100_000_000
_PIXELS_A_READ = 1 << 16
_SAMPLE_ROWS = 128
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
        self._pixels, self._colors = pixels, (picture.profile, picture.code_points)
        self.alpha = self.bands - 1 if self.bands in (2, 4) else None
        self.visible = (0, 1, 2) if self.bands >= 3 else (0,)

    def read(self, window: Window, bands: Sequence[int]) -> NDArray[Any]:
        left, top, right, bottom = window
        if isinstance(self._pixels, np.ndarray):
            return self._pixels[top:bottom, left:right][..., list(bands)]
        part = cut(self._pixels, window)
        samples = np.asarray(colors.to_srgb(colors.flatten(part), *self._colors))
        if self.alpha is not None:
            samples = np.dstack([samples, np.asarray(part.convert("RGBA").getchannel("A"))])
        return samples[..., list(bands)]


class Scene:
    """A scene's chosen bands. The stream stays open while it is in use. Not safe to share between threads.

    A TIFF is never held whole: memory follows the width of the scene times the height of a tile.
    """

    def __init__(self, stream: IO[bytes], name: str, tiling: Tiling, mask: IO[bytes] | None = None) -> None:
        """`mask` is the TIFF in which GDAL marks the valid pixels of a scene, if it keeps that in a file of its own."""
        self._name, self._size = name, tiling.size
        with reading(name):
            tiff = TiffRaster.open(stream) if stream_format(stream) == "TIFF" else None
            if tiff and tiff.is_plain and (tiff.transform or tiff.orientation == 1):
                raster: TiffRaster | _LoadedRaster = tiff
            else:
                raster = _LoadedRaster(stored.load(stream))
            self._raster, self._mask = raster, raster.mask or (_external_mask(mask, raster) if mask else None)
            self.width, self.height = raster.width, raster.height
            self.transform = tiff.transform if tiff else None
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
    def in_memory(self) -> bool:
        """Whether it was decoded whole, and so needs its stream no longer."""
        return isinstance(self._raster, _LoadedRaster)

    @property
    def windows(self) -> list[Window]:
        """The tiles' places, those without data included."""
        size = self._size
        return [(left, top, left + size, top + size) for top in self._tops for left in self._lefts]

    def sample(self) -> Vector:
        """Up to about 200,000 valid values from evenly spaced rows, to choose a value range from."""
        samples, valid = self._coarse
        return samples[valid & samples.any(axis=2)].ravel().astype(np.float32)

    def fingerprint(self) -> bytes:
        return fingerprint(_as_image(self._as_bytes(*self._coarse, range_of([self.sample()]))))

    def overview(self, side: int, value_range: ValueRange | None) -> Image.Image:
        """The whole scene from evenly spaced pixels, at most `side` of them a side."""
        scale = min(1, side / max(self.width, self.height))
        rows, columns = (max(1, round(length * scale)) for length in (self.height, self.width))
        return _as_image(self._as_bytes(*self._spaced(rows, columns), value_range))

    def tiles(
        self, windows: Iterable[Window], value_range: ValueRange | None
    ) -> Iterator[tuple[Window, Image.Image | None]]:
        """The windows, row by row, each with its RGB picture, or with None if it has too little data.

        A tile needs data in half of its pixels. One that is zero throughout is the undeclared fill of a border.
        """
        for (top, bottom), row in groupby(sorted(windows, key=itemgetter(1, 3, 0)), itemgetter(1, 3)):
            with reading(self._name):
                samples, valid = self._read((0, top, self.width, bottom))
                pixels = self._as_bytes(samples, valid, value_range)
            for window in row:
                part = np.s_[:, window[0] : window[2]]
                wanted = 2 * np.count_nonzero(valid[part]) >= valid[part].size and samples[part].any()
                yield window, _as_image(pixels[part]) if wanted else None

    def picture(self, window: Window, value_range: ValueRange | None) -> Image.Image:
        """The pixels that `tiles` gives for this window."""
        with reading(self._name):
            return _as_image(self._as_bytes(*self._read(window), value_range))

    @cached_property
    def _coarse(self) -> tuple[NDArray[Any], Mask]:
        return self._spaced(min(self.height, _SAMPLE_ROWS), min(self.width, _SAMPLE_COLUMNS))

    def _spaced(self, rows: int, columns: int) -> tuple[NDArray[Any], Mask]:
        across = ((np.arange(columns) + 0.5) * (self.width / columns)).astype(int)
        down = ((np.arange(rows) + 0.5) * (self.height / rows)).astype(int)
        parts = []
        with reading(self._name):
            for _, group in groupby(down.tolist(), lambda row: row * self.width // _PIXELS_A_READ):
                near = np.array(list(group))
                read = self._read((0, int(near[0]), self.width, int(near[-1]) + 1))
                parts.append([part[np.ix_(near - near[0], across)] for part in read])
        return np.concatenate([samples for samples, _ in parts]), np.concatenate([valid for _, valid in parts])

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
            valid &= self._mask.read(window, self._bands if self._mask.bands > 1 else (0,)).any(axis=2)
        return samples, valid

    def _as_bytes(self, samples: NDArray[Any], valid: Mask, value_range: ValueRange | None) -> NDArray[np.uint8]:
        pixels = np.empty(samples.shape, np.uint8)
        for top in range(0, len(samples), 32):  # in slices, which bounds the float temporaries
            part = samples[top : top + 32]
            pixels[top : top + 32] = (
                to_bytes(part, value_range[0], value_range[1]) if self.is_deep and value_range else part
            )
        pixels[~valid] = 0
        return pixels


def range_of(samples: Sequence[Vector]) -> ValueRange | None:
    """The range that shows all but the darkest and the brightest 1 % of the values; None if there are none."""
    values = np.concatenate([np.empty(0, np.float32), *samples])
    if not values.size:
        return None
    low, high = map(float, np.percentile(values, [1, 99]))
    return (low, high) if low < high else (low - (abs(low) or 1), high + (abs(high) or 1))


def _external_mask(stream: IO[bytes], raster: TiffRaster | _LoadedRaster) -> TiffRaster:
    try:
        mask = TiffRaster.open(stream)
    except ValueError as error:
        raise ValueError(f"its .msk file is damaged ({error})") from error
    if (mask.width, mask.height) != (raster.width, raster.height) or mask.bands not in (1, raster.bands):
        raise ValueError("its .msk file is for a scene of another size")
    return mask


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
