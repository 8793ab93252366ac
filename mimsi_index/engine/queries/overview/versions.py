"""Which pairs of images are versions of one picture. Opens no transaction, since files and loaders may be slow.

The stored fingerprints rule out most pairs, and the pictures decide the rest. Where a picture cannot be had, its
fingerprint decides, which has less detail and so must agree more closely. Where there is no fingerprint either, the
vectors must all but coincide.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL.Image import Image
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from mimsi_index import images
from mimsi_index.arrays import Mask, Matrix, Rows, Vector, chunks
from mimsi_index.engine.catalog import pixels
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.errors import NotFound, UnreadableImage
from mimsi_index.images import alignment, fingerprint
from mimsi_index.results import Progress
from mimsi_index.store import ImageRecord
from mimsi_index.store.scenes import Footage

# `tools.benchmarks.duplicates` measures these, and docs/benchmarks/overview.md says where they were chosen.
_PLAUSIBLE_OUTLINE = 0.6
_SAME_PICTURE = 0.9
_SAME_VECTOR = 0.3  # of the usual distance to a neighbour

_SCREENED_PAIRS = 1024  # at a time
_KEPT_PICTURES = 2048


@dataclass(frozen=True)
class Verdicts:
    """For n pairs: the `likeness` of versions, or else 0, and whether a missing picture may change that later."""

    likeness: Vector
    provisional: Mask


def compare(
    engine: Engine, records: Sequence[ImageRecord], pairs: Rows, distances: Vector, progress: Progress | None
) -> Verdicts:
    """Takes (n, 2) positions in `records`, and (n,) distances in units of the usual distance to a neighbour."""
    pictures = _Pictures(engine, records)
    likeness = np.zeros(len(pairs), np.float32)
    scenes = np.array([record.scene or b"" for record in records], object)[pairs]
    wanted = (scenes[:, 0] == b"") | (scenes[:, 0] != scenes[:, 1])  # a scene's tiles and a film's frames overlap
    prints = {position: pictures.fingerprint(position) for position in np.unique(pairs[wanted]).tolist()}
    seen = np.isin(pairs, [position for position, own in prints.items() if own]).all(1)
    likeness[wanted & ~seen] = np.where(distances <= _SAME_VECTOR, 1 - distances, 0)[wanted & ~seen]
    undecided = wanted & ~seen

    screened = np.flatnonzero(wanted & seen)
    if len(screened):
        known = [prints.get(position) or b"" for position in range(len(records))]
        ordered, placed = _screen(known, pairs[screened], progress)
        plausible = np.flatnonzero(placed.agreement >= _PLAUSIBLE_OUTLINE)
        for done, place in enumerate(plausible[_by_locality(ordered[plausible], len(records))].tolist(), 1):
            whole, part = ordered[place].tolist()
            found = _verified(pictures, known, whole, part, int(placed.turns[place]), placed.boxes[place])
            likeness[screened[place]] = found
            if progress:
                progress(2 * len(screened) + done, 2 * len(screened) + len(plausible))
        undecided[screened[plausible]] = True
    return Verdicts(likeness, undecided & pictures.missing[pairs].any(1))


class _Pictures:
    """The pictures of some records, by position. `missing` marks those that should have been there, and were not."""

    def __init__(self, engine: Engine, records: Sequence[ImageRecord]) -> None:
        self._engine, self._records = engine, records
        self.missing = np.zeros(len(records), bool)
        self.brightness = functools.lru_cache(_KEPT_PICTURES)(self._brightness)

    def fingerprint(self, position: int) -> bytes | None:
        record = self._records[position]
        if record.fingerprint and record.scene is None:
            return record.fingerprint
        if record.fingerprint and record.is_frame:
            return Footage.unpack(record.fingerprint).fingerprint
        picture = self._picture(position)
        return None if picture is None else fingerprint.fingerprint(picture)

    def _brightness(self, position: int) -> Matrix | None:
        picture = self._picture(position)
        return None if picture is None else alignment.brightness(picture)

    def _picture(self, position: int) -> Image | None:
        record = self._records[position]
        if not record.paths and self._engine.options.loader is None:
            return None
        try:
            return images.decode(pixels.source(self._engine, record, edited=False), alignment.SIDE)
        except (NotFound, UnreadableImage):
            self.missing[position] = True
            return None


def _screen(prints: Sequence[bytes], pairs: Rows, progress: Progress | None) -> tuple[Rows, alignment.Placements]:
    """Each pair as (whole, part), whichever way round fits better, and where the part lies."""
    both_ways = np.r_[pairs, pairs[:, ::-1]]
    turns, boxes, agreement = np.zeros(len(both_ways), int), np.zeros((len(both_ways), 4)), np.zeros(len(both_ways))
    patterns, done = fingerprint.patterns(prints), 0
    for part in chunks(np.argsort(both_ways[:, 0], kind="stable"), _SCREENED_PAIRS):
        found = alignment.placements(patterns, *both_ways[part].T)
        turns[part], boxes[part], agreement[part] = found.turns, found.boxes, found.agreement
        if progress:
            progress(done := done + len(part), len(both_ways) + 1)
    equal = np.flatnonzero([prints[first] == prints[second] for first, second in pairs.tolist()])
    turns[equal], boxes[equal], agreement[equal] = 0, (0, 0, 1, 1), np.inf  # a blank picture has no outline
    better = np.arange(len(pairs)) + len(pairs) * agreement.reshape(2, -1).argmax(0)
    return both_ways[better], alignment.Placements(turns[better], boxes[better], agreement[better])


def _verified(pictures: _Pictures, prints: Sequence[bytes], whole: int, part: int, turn: int, box: Vector) -> float:
    if fingerprint.are_other_exposures(prints[whole], prints[part]):
        return 0.0
    first, second = pictures.brightness(whole), pictures.brightness(part)
    if first is None or second is None:
        first, second = fingerprint.patterns([prints[whole], prints[part]])
    found = alignment.likeness(first, second, turn, box)
    return found if found >= _SAME_PICTURE else 0.0


def _by_locality(pairs: Rows, count: int) -> Rows:
    """An order in which the pairs of one image lie close together, so that few pictures are decoded twice."""
    graph = csr_array((np.ones(len(pairs), bool), tuple(pairs.T.astype(np.int32))), shape=(count, count))
    ranks = np.argsort(reverse_cuthill_mckee(graph))
    return np.argsort(ranks[pairs].min(1), kind="stable")
