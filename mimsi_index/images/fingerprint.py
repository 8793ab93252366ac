"""A few hundred bytes that tell an edited picture from another picture."""

from functools import cache

import numpy as np
from PIL import Image

from mimsi_index.arrays import Matrix, unit

_SIDE = 16
_COLOR_SIDE = 2
_FLAT = 0.75  # grey levels of detail below which there is no pattern to compare
_SAME_WHOLE = 0.70
_SAME_CROPPED = 0.85  # higher, because trying many crops finds chance matches
_VIVID = 25


def fingerprint(image: Image.Image) -> bytes:
    """An RGB picture's brightness at 16 x 16 and its colour at 2 x 2: 264 bytes."""
    brightness, *color = (
        image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=3).convert("YCbCr").split()
    )
    return brightness.tobytes() + b"".join(band.reduce(_SIDE // _COLOR_SIDE).tobytes() for band in color)


def same_picture(old: bytes, new: bytes) -> bool:
    """Whether two fingerprints recognisably show one picture.

    Allows for changes of size, compression, exposure and saturation, small retouches, quarter turns, mirroring,
    and a crop that keeps 70 % of each side. Costs a few milliseconds.
    """
    (first, first_color), (second, second_color) = _parts(old), _parts(new)
    if min(_detail(first).std(), _detail(second).std()) < _FLAT:
        return bool(np.abs(first - second).max() <= 12 and np.abs(first_color - second_color).max() <= 8)
    if _colors_clash(first_color, second_color):
        return False
    whole, cropped = _likeness(first, second)
    return whole >= _SAME_WHOLE or max(cropped, _likeness(second, first)[1]) >= _SAME_CROPPED


def _parts(data: bytes) -> tuple[Matrix, Matrix]:
    values = np.frombuffer(data, np.uint8).astype(np.float32)
    return values[: _SIDE**2].reshape(_SIDE, _SIDE), values[_SIDE**2 :].reshape(2, -1) - 128


def _colors_clash(first: Matrix, second: Matrix) -> bool:
    """Whether both pictures have a strong overall colour, and not the same one."""
    a, b = first.mean(axis=1), second.mean(axis=1)
    return bool(min(np.hypot(*a), np.hypot(*b)) > _VIVID and unit(a) @ unit(b) < 0.5)


def _likeness(picture: Matrix, other: Matrix) -> tuple[float, float]:
    """The best correlation of any turn of `other` with the whole of `picture`, and with any crop of it."""
    turns = np.stack([np.rot90(side, turn) for side in (other, other.T) for turn in range(4)])
    stretches = _stretches()
    crops = (stretches @ picture)[:, None] @ stretches.transpose(0, 2, 1)
    correlations = unit(_detail(crops.reshape(-1, _SIDE, _SIDE))) @ unit(_detail(turns)).T
    return float(correlations[0].max()), float(correlations.max())


def _detail(pictures: Matrix) -> Matrix:
    """The flattened mixed differences of (..., 16, 16) pictures.

    They are blind to horizons, walls and gradients, which unrelated photographs share.
    """
    detail = np.diff(np.diff(pictures, axis=-1), axis=-2).reshape(*pictures.shape[:-2], -1)
    return np.sign(detail) * np.sqrt(np.abs(detail))  # so that one bright spot or retouch does not decide


@cache
def _stretches() -> Matrix:
    """(n, 16, 16) matrices that each stretch a part of an axis over all of it; the first is the whole axis."""
    cuts = np.arange(0, 0.301, 0.025)
    spans = np.array([(start, 1 - end) for start in cuts for end in cuts if start + end < 0.301]) * _SIDE
    centres = spans[:, :1] + (np.arange(_SIDE) + 0.5) / _SIDE * (spans[:, 1:] - spans[:, :1]) - 0.5
    return np.maximum(0, 1 - np.abs(centres.clip(0, _SIDE - 1)[..., None] - np.arange(_SIDE))).astype(np.float32)
