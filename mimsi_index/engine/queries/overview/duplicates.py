"""`duplicates`: `candidates` proposes pairs, `versions` judges them, and the matches are stored for the next call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector, chunks
from mimsi_index.engine.queries import filters
from mimsi_index.engine.queries.overview import files
from mimsi_index.engine.snapshots.derived import RECORDS, REFRESHES, VECTORS, derived
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.results import Hits, Progress
from mimsi_index.store import ImageRecord


@dataclass(frozen=True)
class Matches:
    """The (n, 2) `pairs` of rows that are versions, with their likeness, and the rows whose search is complete."""

    pairs: Rows
    likeness: Vector
    searched: Rows

    def without(self, rows: Rows) -> Matches:
        """A version that was matched with one of the rows is searched again, since it may match a third."""
        kept = ~np.isin(self.pairs, rows).any(1)
        searched = np.setdiff1d(self.searched, np.union1d(rows, self.pairs[~kept]))
        return Matches(self.pairs[kept], self.likeness[kept], searched)

    def joined(self, other: Matches) -> Matches:
        pairs, first = np.unique(np.r_[other.pairs, self.pairs], axis=0, return_index=True)
        return Matches(pairs, np.r_[other.likeness, self.likeness][first], np.union1d(self.searched, other.searched))


@dataclass(frozen=True)
class CopiedRows:
    """The rows whose file has byte-for-byte copies. Such files are one image with several paths."""

    rows: Rows


_NO_MATCHES = Matches(NO_ROWS.reshape(0, 2), np.empty(0, np.float32), NO_ROWS)


def duplicates(engine: Engine, where: Any, against: Any, progress: Progress | None) -> list[Hits]:
    """The pictures are read between two snapshots, so that no transaction waits for a file or a loader."""
    sides = [where] if against is None else [where, against]
    has_loader = engine.options.loader is not None
    with engine.read() as view:
        known = _known(view, has_loader)
        new = np.setdiff1d(np.flatnonzero(_selected(view, sides)), known.searched, assume_unique=True)
        if not len(new):
            return _groups(view, known, sides)

        from mimsi_index.engine.queries.overview import candidates, versions

        pairs, distances = candidates.pairs(view, new)
        rows, places = np.unique(pairs, return_inverse=True)
        records = [record for part in chunks(rows, CHUNK) for record in view.records(part)]
        generation = view.header.generation

    verdicts = versions.compare(engine, records, places.reshape(-1, 2), distances, progress)
    matched, is_final = verdicts.likeness > 0, ~verdicts.provisional
    found = Matches(pairs[matched], verdicts.likeness[matched], new)
    final = Matches(pairs[matched & is_final], found.likeness[is_final[matched]], np.setdiff1d(new, pairs[~is_final]))
    with engine.read() as view:
        if (changed := view.changed_vectors(generation)) is not None:
            _known.put(view, _known(view, has_loader).joined(final.without(changed)), has_loader)
        return _groups(view, known.joined(found), sides)


@derived(depends_on=[REFRESHES], follows=[VECTORS], stored=Matches, room=2)
def _known(view: View, has_loader: bool) -> Matches:
    """What earlier calls found, as far as it still holds. A handle with a loader sees more, so it has its own."""
    earlier = _known.earlier(view, has_loader)
    changed = None if earlier is None else view.changed_vectors(earlier.generation)
    return _NO_MATCHES if earlier is None or changed is None else earlier.value.without(changed)


@derived(depends_on=[REFRESHES], follows=[RECORDS, VECTORS], stored=CopiedRows, room=1)
def _copied(view: View) -> CopiedRows:
    earlier, rows = _copied.earlier(view), view.live_rows()
    if earlier is not None and (changed := view.changed_records(earlier.generation)) is not None:
        rows = np.union1d(earlier.value.rows, changed)
        rows = rows[view.live[rows]]
    several = [len(files.paths_of(own)) > 1 for part in chunks(rows, CHUNK) for own in view.records(part)]
    return CopiedRows(rows[np.array(several, bool)])


def _selected(view: View, sides: list[Any]) -> Mask:
    masks = [filters.allowed(view, side) for side in sides]
    return np.logical_or.reduce([view.live if mask is None else mask for mask in masks])


def _groups(view: View, matches: Matches, sides: list[Any]) -> list[Hits]:
    """The files that a chain of matches connects, if some pass each filter of `sides`. The largest group is first."""
    is_live = view.live[matches.pairs].all(1)
    pairs, likeness, copied = matches.pairs[is_live], matches.likeness[is_live], _copied(view).rows
    rows = np.union1d(pairs, copied)
    if not len(rows):
        return []
    places, scores = np.searchsorted(rows, pairs), np.isin(rows, copied).astype(np.float32)
    np.maximum.at(scores, places, likeness[:, None])
    graph = coo_array((likeness, tuple(places.T)), shape=(len(rows), len(rows)))
    labels = connected_components(graph, directed=False)[1]
    label_of, score_of = (dict(zip(rows.tolist(), own.tolist(), strict=True)) for own in (labels, scores))

    listed = sorted(files.of_rows(view, rows), key=lambda file: -_pixel_count(file.record))
    passing = np.array([files.passing(view, listed, side) for side in sides])
    members: dict[int, list[int]] = {}
    for place in np.argsort(~passing[0], kind="stable").tolist():
        if passing[:, place].any():
            members.setdefault(label_of[listed[place].row], []).append(place)
    return [
        Hits(listed[place].hit(score_of[listed[place].row]) for place in group)
        for group in sorted(members.values(), key=len, reverse=True)
        if len(group) > 1 and passing[:, group].any(1).all()
    ]


def _pixel_count(record: ImageRecord) -> float:
    width, height = (record.metadata.get(key) for key in ("photo.width", "photo.height"))
    return width * height if isinstance(width, int | float) and isinstance(height, int | float) else 0
