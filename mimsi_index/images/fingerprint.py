"""A few hundred bytes that tell an edited picture from another picture."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mimsi_index.arrays import Matrix, Vector, unit
from mimsi_index.images.metadata import Metadata

_SIDE = 16
_BYTES = _SIDE**2 + 4
_SAME_PIXELS = 2
_FLAT = 1.0  # in the units of `_detail`; rounding alone stays below it
_SAME_WHOLE = 0.6
_SAME_CROPPED = 0.66  # higher, because trying many crops finds chance matches
_SAME_OUTLINE = 0.76  # on a plain ground, different things in one pose look much alike
_VIVID = 40
_CUTS = np.array([cut for cut in product(range(7), repeat=2) if sum(cut) <= 6]) * 0.05  # off each end of an axis
_NUDGES = np.array(list(product(range(-2, 3), repeat=2))) * 0.0125


def fingerprint(image: Image.Image, metadata: Metadata | None = None) -> bytes:
    """An RGB picture's 16 x 16 brightness at full contrast, that range, its main colour and a camera's capture time."""
    taken = metadata.get("photo.time", "") if metadata and "photo.camera" in metadata else ""
    small = image.resize((4 * _SIDE, 4 * _SIDE), Image.Resampling.BOX).convert("YCbCr")
    pattern = np.asarray(small.getchannel(0).convert("F").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    low, high = math.floor(pattern.min()), math.ceil(pattern.max())
    chroma = np.asarray(small.reduce(4), np.float32).reshape(-1, 3)[:, 1:]
    weights = np.square(chroma - 128) @ np.ones(2, np.float32) + 1
    levels = (pattern.ravel() - low) * (255 / max(high - low, 1)), (low, high), weights @ chroma / weights.sum()
    return np.rint(np.concatenate(levels)).astype(np.uint8).tobytes() + str(taken).encode()


def same_picture(old: bytes, new: bytes, *, in_place: bool = False) -> bool:
    """Whether two fingerprints recognisably show one picture.

    Allows for changes of size, compression, exposure and saturation, and retouches; unless `in_place`, also for
    quarter turns, mirroring and most crops that keep 75 % of each side. Costs a few milliseconds at most.
    """
    (first, first_color), (second, second_color) = _parts(old), _parts(new)
    if _times_differ(old, new):
        return not are_other_exposures(old, new)
    if _is_flat(first) or _is_flat(second):
        return bool(np.percentile(np.abs(first - second), 95) <= 12 and np.abs(first_color - second_color).max() <= 8)
    if min(np.hypot(*first_color), np.hypot(*second_color)) > _VIVID and unit(first_color) @ unit(second_color) < 0.5:
        return False
    if in_place:
        return bool(unit(_detail(second)) @ unit(_detail(first)) >= _SAME_WHOLE)
    whole, cropped = (
        (_SAME_OUTLINE,) * 2 if _is_cut_out(first) and _is_cut_out(second) else (_SAME_WHOLE, _SAME_CROPPED)
    )
    if (_turns(second) @ unit(_detail(first))).max() >= whole:
        return True
    return max(_crop_likeness(first, second), _crop_likeness(second, first)) >= cropped


def are_other_exposures(first: bytes, second: bytes) -> bool:
    """Whether a camera took two pictures at different times, and it is not just that the clock was set later."""
    return _times_differ(first, second) and bool(np.abs(_parts(first)[0] - _parts(second)[0]).max() > _SAME_PIXELS)


def patterns(fingerprints: Sequence[bytes]) -> NDArray[Any]:
    """The (n, 16, 16) brightness at full contrast, as bytes. An empty fingerprint gives zeros."""
    data = b"".join(own[: _SIDE**2] or bytes(_SIDE**2) for own in fingerprints)
    return np.frombuffer(data, np.uint8).reshape(-1, _SIDE, _SIDE)


def _times_differ(first: bytes, second: bytes) -> bool:
    return len({first[_BYTES:], second[_BYTES:]} - {b""}) == 2


def _parts(data: bytes) -> tuple[Matrix, Vector]:
    values = np.frombuffer(data, np.uint8, _BYTES).astype(np.float32)
    low, high = values[-4:-2]
    return low + values[:-4].reshape(_SIDE, _SIDE) * ((high - low) / 255), values[-2:] - 128


def _is_flat(picture: Matrix) -> bool:
    """Whether it is one colour, a gradient or stripes, and so has no pattern to compare."""
    contrast = np.ptp(picture)
    return bool(contrast < 1.5 or _detail(picture * (255 / contrast)).std() < _FLAT)


def _is_cut_out(picture: Matrix) -> bool:
    """Whether it shows something on a plain ground, as a drawing or a product photograph does."""
    ground = np.median(np.r_[picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    return bool((np.abs(picture - ground) <= 0.1 * np.ptp(picture)).mean() > 0.5)


def _detail(pictures: Matrix) -> Matrix:
    """The flattened mixed differences of (..., 16, 16) pictures.

    They are blind to horizons, walls and gradients, which unrelated photographs share.
    """
    detail = np.diff(np.diff(pictures, axis=-1), axis=-2).reshape(*pictures.shape[:-2], -1)
    return np.copysign(np.sqrt(np.abs(detail)), detail)  # so that one bright spot or retouch does not decide


def _turns(picture: Matrix) -> Matrix:
    """The unit detail of a picture's eight turns and mirror images."""
    return unit(_detail(np.stack([np.rot90(side, turn) for side in (picture, picture.T) for turn in range(4)])))


def _crop_likeness(picture: Matrix, part: Matrix) -> float:
    """The best correlation of any turn of `part` with a crop of `picture`, searched coarsely and then finely."""
    turns = _turns(part)

    def correlations(row_cuts: Matrix, column_cuts: Matrix) -> Matrix:
        crops = (_stretches(row_cuts) @ picture)[:, None] @ _stretches(column_cuts).transpose(0, 2, 1)
        return (unit(_detail(crops)) @ turns.T).max(axis=2)

    row, column = divmod(int(correlations(_CUTS, _CUTS).argmax()), len(_CUTS))
    return float(correlations(_CUTS[row] + _NUDGES, _CUTS[column] + _NUDGES).max())


def _stretches(cuts: Matrix) -> Matrix:
    """(n, 16, 16) matrices that each cut the fractions in a row of `cuts` off an axis and stretch the rest."""
    centres = cuts[:, :1] * _SIDE + (np.arange(_SIDE) + 0.5) * (1 - cuts.sum(axis=1, keepdims=True)) - 0.5
    return np.maximum(0, 1 - np.abs(centres.clip(0, _SIDE - 1)[..., None] - np.arange(_SIDE))).astype(np.float32)
