"""Colour spaces, palettes, colour moments and the colour correlogram."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix
from mimsi_index.encoders.classic.regions import Codes, Regions

Palette = tuple[tuple[float, ...], ...]
"""For each channel, the values at which a new bin starts."""

FINE_LAB: Palette = ((20, 40, 60, 80), (-18, -6, -2, 2, 6, 18), (-20, -7, 0.5, 7, 18, 35))
COARSE_LAB: Palette = ((25, 50, 75), (-6, 4, 18), (-15, -4, 7, 25))
HSV: Palette = (tuple(range(21, 245, 21)), (85, 170), (64, 128, 192))
HUE_TURN = 10  # so that red lies inside a bin

_ENCODED = np.arange(256) / 255
_LINEAR = np.where(_ENCODED > 0.04045, ((_ENCODED + 0.055) / 1.055) ** 2.4, _ENCODED / 12.92).astype(np.float32)
_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]], np.float32)
_XYZ /= _XYZ.sum(1, keepdims=True)
_OPPONENTS = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], np.float32)


def lab_of(rgb: Codes) -> Matrix:
    """(h, w, 3) sRGB bytes as (3, h, w) CIE Lab. Pillow's own conversion rounds to bytes, which hides fine texture."""
    xyz = _XYZ @ _LINEAR.take(rgb).reshape(-1, 3).T
    roots = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return (_OPPONENTS @ (roots - 16 / 116)).reshape(3, *rgb.shape[:2])


def turned(hsv: Codes) -> Codes:
    """Pillow's (h, w, 3) HSV bytes as the (3, h, w) channels that the HSV palette divides."""
    channels = hsv.transpose(2, 0, 1).copy()
    channels[0] += HUE_TURN
    return channels


def size_of(palette: Palette) -> int:
    return int(np.prod([len(edges) + 1 for edges in palette]))


def quantized(channels: Matrix | Codes, palette: Palette) -> Codes:
    """The (h, w) palette entries of (c, h, w) channels."""
    codes = np.zeros(channels.shape[1:], np.uint8)
    for channel, edges in zip(channels, palette, strict=True):
        codes *= len(edges) + 1
        for edge in edges:
            codes += (channel >= edge).view(np.uint8)
    return codes


def correlogram(codes: Codes, colors: int, distance: int, regions: Regions) -> tuple[Matrix, Matrix]:
    """The chance that a region's pixel and the one `distance` below or right of it both have a colour.

    Returns that, and the chance that the pixel has the colour; each (count, colors).
    """
    alike = np.zeros_like(codes)
    alike[:-distance] = codes[:-distance] == codes[distance:]
    alike[:, :-distance] += codes[:, :-distance] == codes[:, distance:]
    shares = regions.histograms(codes * np.uint16(3) + alike, 3 * colors).reshape(-1, colors, 3)
    return shares[..., 1] / 2 + shares[..., 2], shares[..., 0] + shares[..., 1] + shares[..., 2]


def moments(lab: Matrix, regions: Regions) -> Matrix:
    """Each region's mean, deviation and skewness (the cube root of the third moment); (count, 3 moments, 3)."""
    means = regions.means(lab)
    centred = lab - means.T.take(regions.labels, axis=1, mode="clip")
    squares = centred * centred
    return np.stack([means, np.sqrt(regions.means(squares)), np.cbrt(regions.means(squares * centred))], 1)
