"""Whether one picture is a version of another: find where it lies in the other, then compare their fine detail.

Two shots of one thing agree in outline. Only versions of one shot agree in detail under a mere shift and stretch.
Everything here works on brightness, so colours do not matter.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.ndimage import uniform_filter

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, unit

SIDE = 128  # pictures are compared at this size at most
TURNS = 8  # quarter turns and their mirror images

_SMALLEST_AREA = 0.52
_CUT_STEP = 1 / 15
_OUTLINE_SIDE = 11
_FREQUENCIES = 10
_LEVELS = 16, 32
_COMPARED_SIDE = 64
_ENOUGH_DETAIL = 700  # pixels
_STEPS = 5
_SETTLED = 0.05  # pixels
_HOPELESS = 0.4
_WINDOW = 5  # pixels
_NOISE = 0.03  # as a share of the picture's own contrast
_GREY_NOISE = 1.0  # grey levels
_KEPT_DETAIL = 0.5
_CAPTION_SHARE = 0.3  # of the rows


@dataclass(frozen=True)
class Placements:
    """For n pairs, where the part lies in the whole: its (n,) turn, its (n, 4) box, and how well the outlines agree."""

    turns: Rows
    boxes: Matrix
    agreement: Vector


def placements(patterns: Matrix, wholes: Rows, parts: Rows) -> Placements:
    """The best of about 3,500 turns and crops for each pair of (m, s, s) tiny pictures. `wholes` must be ascending.

    Costs about 0.2 ms for each distinct whole, and 0.02 ms for each pair.
    """
    spans, operators = _spans(patterns.shape[1])
    lengths = spans[:, 1] - spans[:, 0]
    crops = np.outer(lengths, lengths) >= _SMALLEST_AREA
    down, across = crops.nonzero()
    boxes = np.stack([spans[across], spans[down]], axis=2).reshape(-1, 4)
    distinct, starts = np.unique(wholes, return_index=True)
    whole_outlines = _outlines(patterns[distinct], operators, crops)
    turns = np.stack([turned(patterns[parts], turn) for turn in range(TURNS)], axis=1).reshape(-1, *patterns.shape[1:])
    part_outlines = _compressed(_outlines(turns, operators[:1], crops[:1, :1])[:, 0])
    best, agreement = [], []
    for own, outlines in zip(np.split(part_outlines, TURNS * starts[1:]), whole_outlines, strict=True):
        scores = (own @ _compressed(outlines).T).reshape(-1, TURNS * len(boxes))
        best.append(scores.argmax(1))
        agreement.append(scores[np.arange(len(scores)), best[-1]])
    turn, crop = np.divmod(np.concatenate(best), len(boxes))
    return Placements(turn, boxes[crop], np.concatenate(agreement))


def spectra(patterns: Matrix) -> Matrix:
    """Unit rows for (n, s, s) tiny pictures that a turn or a mirror does not change, to search for whole copies by.

    They hold the magnitudes of the cosine transform, of the picture and of its middle, which a caption seldom covers.
    """
    margin, parts = patterns.shape[1] // 5, []
    for own in patterns, patterns[:, margin:-margin, margin:-margin]:
        frequencies = np.indices(own.shape[1:]).sum(0)
        sizes = np.sqrt(np.abs(dctn(own.astype(np.float32), axes=(1, 2))) * frequencies**1.5)
        wanted = np.triu(frequencies > 0)[:_FREQUENCIES, :_FREQUENCIES].nonzero()
        across, down = sizes[:, *wanted], sizes[:, *wanted[::-1]]
        for half in across + down, np.abs(across - down):
            parts.append(unit(half - half.mean(1, keepdims=True)))
    return unit(np.hstack(parts))


def likeness(whole: Matrix, part: Matrix, turn: int, box: Vector) -> float:
    """The correlation of two grey pictures' detail, once a rough placement of `part` in `whole` has been refined.

    The rows that agree least are left out, since they may hold a caption. A small picture is also compared at half its
    size, where compression leaves fewer marks. Where there is little detail, each difference counts for more: any two
    thin lines look alike. Costs about 1 ms.
    """
    part = turned(part, turn)
    if not np.ptp(whole) and not np.ptp(part):
        return float(whole[0, 0] == part[0, 0])
    pixels = np.minimum(part.shape[::-1], (box[2:] - box[:2]) * whole.shape[::-1])
    coarse = np.minimum(pixels / 2, _COMPARED_SIDE)
    deciding = _size(np.maximum(coarse, np.minimum(pixels, _LEVELS[0]))), _size(np.minimum(pixels, _COMPARED_SIDE))
    leading = [_size(np.minimum(deciding[0], side)) for side in _LEVELS]
    source, target, best = _as_image(whole), _as_image(part), 0.0
    for size in dict.fromkeys([*leading, *deciding]):
        wanted = _detail(target, size)
        box, found = _aligned(source, wanted, box)
        correlation, amount = _agreement(wanted, found)
        if size in deciding:
            best = max(best, 1 - (1 - correlation) * max(1, _ENOUGH_DETAIL / amount))
        if correlation < _HOPELESS:
            break
    return best


def _size(sides: Vector) -> tuple[int, int]:
    return max(int(sides[0]), 4), max(int(sides[1]), 4)


def brightness(image: Image.Image) -> Matrix:
    """A picture as `likeness` takes it."""
    size = min(image.width, SIDE), min(image.height, SIDE)
    return np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR))


def turned(pictures: Matrix, turn: int) -> Matrix:
    return np.rot90(pictures.swapaxes(-2, -1) if turn >= 4 else pictures, turn % 4, axes=(-2, -1))


@functools.cache
def _spans(side: int) -> tuple[Matrix, Matrix]:
    """The (c, 2) spans that a crop may keep of an axis, all of it first, and the (c, o, side) matrices that
    stretch each span to a fixed length and take its differences.
    """
    cuts = np.array(list(product(range(8), repeat=2))) * _CUT_STEP
    spans = np.c_[cuts[:, 0], 1 - cuts[:, 1]][1 - cuts.sum(1) >= _SMALLEST_AREA]
    identity = Image.fromarray(np.eye(side, dtype=np.float32))
    windows = [(start * side, 0, end * side, side) for start, end in spans]
    stretches = [identity.resize((_OUTLINE_SIDE, side), Image.Resampling.BICUBIC, window) for window in windows]
    return spans, np.diff([np.asarray(own) for own in stretches]).swapaxes(1, 2).copy()


def _outlines(patterns: Matrix, operators: Matrix, crops: Mask) -> Matrix:
    """The (n, crops, o^2) outlines of n pictures, for each pair of a vertical and a horizontal span in `crops`.

    An outline is the mixed differences of a reduced picture. They are blind to horizons, walls and gradients, which
    unrelated photographs share.
    """
    count, side, _ = patterns.shape
    columns = patterns.transpose(2, 1, 0).astype(np.float32, order="C")  # so that one product serves all pictures
    found = [
        operators[across].reshape(-1, side) @ (down @ columns).reshape(side, -1)
        for down, across in zip(operators, crops, strict=True)
    ]
    return np.ascontiguousarray(np.concatenate(found).reshape(-1, count).T).reshape(count, crops.sum(), -1)


def _compressed(outlines: Matrix) -> Matrix:
    """Unit rows in which one bright spot or a line of text does not decide."""
    return unit(outlines / np.sqrt(np.abs(outlines) + np.float32(0.5)))


def _as_image(picture: Matrix) -> Image.Image:
    values = picture.astype(np.float32)
    return Image.fromarray((values - values.mean()) / np.hypot(values.std(), np.float32(_GREY_NOISE / _NOISE)))


def _detail(image: Image.Image, size: tuple[int, ...], box: Vector | None = None) -> Matrix:
    """A box of a picture at some size, less its local mean and divided by its local contrast."""
    window = None if box is None else tuple(box * (image.size * 2))
    pixels = np.asarray(image.resize((size[0], size[1]), Image.Resampling.BILINEAR, window))
    detail = pixels - uniform_filter(pixels, _WINDOW)
    return detail / np.sqrt(uniform_filter(detail * detail, _WINDOW) + np.float32(_NOISE**2))


def _aligned(source: Image.Image, wanted: Matrix, box: Vector) -> tuple[Vector, Matrix]:
    """Move the sides of a box until it shows the wanted detail, by Lucas and Kanade's method. Returns both."""
    height, width = wanted.shape
    down, across = np.gradient(wanted)
    x, y = (np.arange(width) + 0.5) / width, (np.arange(height)[:, None] + 0.5) / height
    jacobian = np.stack([across * (1 - x), down * (1 - y), across * x, down * y]).reshape(4, -1)
    solver = np.linalg.solve(jacobian @ jacobian.T + np.eye(4), jacobian)
    found = _detail(source, (width, height), box)
    for _ in range(_STEPS):
        pixels = (solver @ (wanted - found).ravel()).clip(-1, 1)
        moved = (box + pixels * np.tile((box[2:] - box[:2]) / (width, height), 2)).clip(0, 1)
        if np.abs(moved - box).max() * max(width, height) < _SETTLED or (moved[2:] - moved[:2]).min() < 0.3:
            break
        box, found = moved, _detail(source, (width, height), moved)
    return box, found


def _agreement(first: Matrix, second: Matrix) -> tuple[float, float]:
    """The correlation of two pictures' detail, and about how many pixels have any.

    It is taken over all rows, or over those that differ least if they hold most of one picture's detail.
    """
    products, energies = (first * second).sum(1), np.square([first, second]).sum(2) + np.float32(1e-6)

    def over(rows: Rows | slice) -> tuple[float, float]:
        amounts = energies[:, rows].sum(1)
        return float(products[rows].sum() / np.sqrt(amounts.prod())), float(amounts.min())

    kept = np.argsort(energies.mean(0) - products)[: round((1 - _CAPTION_SHARE) * len(first))]
    is_enough = (energies[:, kept].sum(1) >= _KEPT_DETAIL * energies.sum(1)).any()
    return max(over(slice(None)), over(kept)) if is_enough else over(slice(None))
