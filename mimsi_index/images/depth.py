"""Brings samples of more than 8 bits into 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FULL_16_BIT = 1 << 14  # sensors of up to 14 bits never reach this value


def display_range(samples: NDArray[Any]) -> tuple[float, float]:
    """The values to show as black and as white in one (height, width, channels) picture.

    Samples that fill a customary range (0-1, 0-255, 0-65535) keep it. Any others, such as 12-bit data in a
    16-bit file, are stretched from their least to their greatest value.
    """
    low, high = float(np.fmin.reduce(samples, axis=None)), float(np.fmax.reduce(samples, axis=None))
    if not np.isfinite(high - low):
        finite = samples[np.isfinite(samples)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if low >= 0:
        if 1 / 16 < high <= 1:
            return 0.0, 1.0
        if 16 < high <= 255 and samples.dtype != np.uint16:
            return 0.0, 255.0
        if _FULL_16_BIT <= high <= 65535:
            return 0.0, 65535.0
    if high > low:
        return low, high
    return (0.0, 2 * high) if high > 0 else (low, low + 1)  # a constant picture: mid-grey, or black


def to_bytes(samples: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    """The samples mapped linearly from `low`..`high` to 0..255 and clipped. NaN becomes 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = (samples.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low)) + np.float32(0.5)
    return np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)
