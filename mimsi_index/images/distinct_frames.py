"""Picks the frames of a film that show something new."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mimsi_index.images.decoding import Picture, shown
from mimsi_index.images.films import Film
from mimsi_index.images.keyframes import times_to_decode

FRAMES_A_MINUTE = 20

_SIDE = 32  # frames are compared on a grid of this many cells a side
_CHANGED_LEVEL = 16  # a cell has changed if a channel differs by more, which grain and compression do not cause
_CHANGED_SHARE = 0.03
_BLACK_LEVEL = 12
_REMEMBERED = 200  # a view that returns is compared with this many frames


@dataclass(frozen=True)
class _Frame:
    time: int
    picture: Picture
    cells: NDArray[np.int16]


def distinct_frames(
    film: Film, size: int | None, kept: Collection[int] = (), gps: bool = False
) -> Iterator[tuple[int, Picture]]:
    """The times and pictures of the frames that differ from those before them, in order, and always at least one.

    The frames at the `kept` times are among them. Others are added up to `FRAMES_A_MINUTE` in each minute.
    Memory holds one minute's candidates.
    """
    times = {*times_to_decode(film.packets(), film.pixels), *kept}
    frames = (_frame(time, shown(stored, size, gps)) for time, stored in film.frames(times, size))
    seen: deque[NDArray[np.int16]] = deque(maxlen=_REMEMBERED)
    first = None
    for _, minute in groupby(frames, lambda frame: frame.time // 60_000):
        candidates = list(minute)
        first = first or candidates[0]
        chosen = [frame for frame in candidates if frame.time in kept]
        for frame in candidates:
            others = [*seen, *(own.cells for own in chosen)]
            if frame.cells.max() > _BLACK_LEVEL and _least_change(frame.cells, others) > _CHANGED_SHARE:
                chosen.append(frame)
        for frame in _thinned(sorted(chosen, key=lambda frame: frame.time), kept):
            seen.append(frame.cells)
            yield frame.time, frame.picture
    if first is not None and not seen:
        yield first.time, first.picture


def _frame(time: int, picture: Picture) -> _Frame:
    return _Frame(time, picture, np.asarray(picture.image.resize((_SIDE, _SIDE), Image.Resampling.BOX), np.int16))


def _least_change(cells: NDArray[np.int16], others: list[NDArray[np.int16]]) -> float:
    """The share of cells that differ from the most similar of the other frames."""
    if not others:
        return 1.0
    return float((np.abs(np.stack(others) - cells) > _CHANGED_LEVEL).any(axis=3).mean(axis=(1, 2)).min())


def _thinned(frames: list[_Frame], kept: Collection[int]) -> list[_Frame]:
    """Drops the frame that is most like the one before it, until few enough are left."""
    while len(frames) > FRAMES_A_MINUTE:
        changes = {
            place: np.abs(frame.cells - before.cells).mean()
            for place, (before, frame) in enumerate(pairwise(frames), 1)
            if frame.time not in kept
        }
        if not changes:
            break
        del frames[min(changes, key=changes.__getitem__)]
    return frames
