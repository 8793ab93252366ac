"""Wavelet texture and grey-level co-occurrence statistics."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Vector
from mimsi_index.encoders.classic.color import quantized
from mimsi_index.encoders.classic.regions import Regions, padded

LEVELS = 4
GREYS = 32
FAINTEST = 0.02
STRENGTHS = tuple(2.0 ** np.arange(-1.5, 4))
_GREY, _OTHER = np.indices((GREYS, GREYS)).reshape(2, -1)
_GAP = np.abs(_GREY - _OTHER)


def haar_bands(channels: Matrix) -> Matrix:
    """The Haar details of (c, h, w) channels, all on the half-size grid: (LEVELS, 3 directions, c, h / 2, w / 2).

    Only the first level is decimated, so that a region of any shape has coefficients at every level.
    """
    count, height, width = channels.shape
    bands = np.empty((LEVELS, 3, count, height // 2, width // 2), np.float32)
    smooth = channels
    for level, (across, down, diagonal) in enumerate(bands):
        if level:
            step = 1 << (level - 1)
            smooth = padded(smooth, step // 2, step - step // 2)
            first, second = slice(None, -step), slice(step, None)
        else:
            first, second = slice(0, None, 2), slice(1, None, 2)
        smooth = smooth / 4
        low, high = smooth[:, second] + smooth[:, first], smooth[:, second] - smooth[:, first]
        np.subtract(low[..., second], low[..., first], out=across)
        np.add(high[..., second], high[..., first], out=down)
        np.subtract(high[..., second], high[..., first], out=diagonal)
        smooth = low[..., second] + low[..., first]
    return bands


def log_energies(bands: Matrix) -> Matrix:
    """The logarithm of each band's root mean square, which follows the strong edges; (LEVELS, 3, c)."""
    flat = bands.reshape(*bands.shape[:3], -1)
    return np.log(np.sqrt(np.vecdot(flat, flat) / flat.shape[-1]) + FAINTEST)


def log_grains(bands: Matrix, regions: Regions) -> tuple[Matrix, Matrix]:
    """The logarithm of each band's squared mean root, which follows the grain.

    Returns (LEVELS, 3, c) for the picture and (count, LEVELS, 3, c) for its regions.
    """
    roots = np.abs(bands)
    np.sqrt(roots, out=roots)
    return np.log(roots.mean((-2, -1)) ** 2 + FAINTEST), np.log(regions.means(roots) ** 2 + FAINTEST)


def edge_histogram(across: Matrix, down: Matrix) -> Vector:
    """The share of one level's coefficients at each of 7 strengths and 7 slopes, the same for a mirror image."""
    strength = quantized(np.sqrt(across * across + down * down)[None], (STRENGTHS,))
    slope = (np.arctan2(down, np.abs(across)) * (6 / np.pi) + 3.5).astype(np.uint8)
    return (np.bincount((strength * 7 + slope).ravel(), minlength=49) / strength.size).astype(np.float32)


def cooccurrences(values: Matrix, distance: int) -> np.ndarray:
    """The flat, symmetric GLCM of an (h, w) map from 0 to 100, for pixels `distance` apart in a row or a column."""
    greys = (values * (GREYS / 100)).clip(0, GREYS - 1).astype(np.uint16)
    rows = greys * GREYS
    pairs = np.concatenate([rows[distance:] + greys[:-distance], rows[:, distance:] + greys[:, :-distance]], axis=None)
    counts = np.bincount(pairs, minlength=GREYS * GREYS).reshape(GREYS, GREYS)
    return (counts + counts.T).ravel() / (2 * len(pairs))


def cooccurrence_features(lab: Matrix) -> Vector:
    """Inertia, energy, entropy, contrast, homogeneity, correlation and difference moment; (7,).

    Taken from one matrix, all seven would say the same: how busy the picture is. So they come from four: lightness
    at two distances, and each colour axis. Those with a long tail are logarithms.
    """
    near, far = cooccurrences(lab[0], 1), cooccurrences(lab[0], 4)
    green_red, blue_yellow = (cooccurrences(axis[::2, ::2] * 1.5 + 51.5, 1) for axis in lab[1:])
    variance = near @ (_GREY - near @ _GREY) ** 2
    return np.array(
        [
            np.log(blue_yellow @ _GAP**2 + 0.1),
            np.log(far @ far),
            -near @ np.log(near + 1e-12),
            np.log(near @ _GAP + 0.05),
            green_red @ (10 / (1 + _GAP**2)),
            np.log(near @ _GAP**2 / (2 * variance + 1e-12) + 0.005),  # 1 - correlation
            np.log(far @ _GAP**2 - (far @ _GAP) ** 2 + 0.1),
        ],
        np.float32,
    )
