"""`duplicates`: the graph proposes pairs, `versions` judges them, and the verdicts are stored for the next call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector, chunks, positions_in
from mimsi_index.engine.queries import filters
from mimsi_index.engine.queries.overview import files, links
from mimsi_index.engine.snapshots.derived import RECORDS, REFRESHES, VECTORS, derived
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.results import Hits, Progress
from mimsi_index.store import ImageRecord

_ROW_BITS = 32


@dataclass(frozen=True)
class ComparedPairs:
    """Pairs of rows as ascending `keys`, with their likeness. It is 0 for a pair that are not versions."""

    keys: Rows
    likeness: Vector

    def only(self, kept: Mask) -> ComparedPairs:
        return ComparedPairs(self.keys[kept], self.likeness[kept])

    def joined(self, other: ComparedPairs) -> ComparedPairs:
        keys, first = np.unique(np.r_[self.keys, other.keys], return_index=True)
        return ComparedPairs(keys, np.r_[self.likeness, other.likeness][first])


@dataclass(frozen=True)
class CopiedRows:
    """The rows whose file has byte-for-byte copies. Such files are one image with several paths."""

    rows: Rows


_NO_PAIRS = ComparedPairs(NO_ROWS, np.empty(0, np.float32))


def duplicates(engine: Engine, where: Any, against: Any, progress: Progress | None) -> list[Hits]:
    """The pictures are read between two snapshots, so that no transaction waits for a file or a loader."""
    sides = [where] if against is None else [where, against]
    has_loader = engine.options.loader is not None
    with engine.read() as view:
        keys, distances = _candidates(view, _selected(view, sides))
        known = _compared(view, has_loader)
        is_new = ~positions_in(known.keys, keys)[1]
        known = known.only(positions_in(keys, known.keys)[1])
        if not is_new.any():
            return _groups(view, known, sides)
        rows, pairs = np.unique(_rows_of(keys[is_new]), return_inverse=True)
        records = [record for part in chunks(rows, CHUNK) for record in view.records(part)]
        generation = view.header.generation

    from mimsi_index.engine.queries.overview import versions

    verdicts = versions.compare(engine, records, pairs.reshape(-1, 2), distances[is_new], progress)
    found = ComparedPairs(keys[is_new], verdicts.likeness)
    with engine.read() as view:
        if (changed := view.changed_vectors(generation)) is not None:
            final = _without(found.only(~verdicts.provisional), changed)
            _compared.put(view, _compared(view, has_loader).joined(final), has_loader)
        return _groups(view, known.joined(found), sides)


@derived(depends_on=[REFRESHES], follows=[VECTORS], stored=ComparedPairs, room=2)
def _compared(view: View, has_loader: bool) -> ComparedPairs:
    """The verdicts of earlier calls that still hold. A handle with a loader sees more, so it has its own."""
    earlier = _compared.earlier(view, has_loader)
    changed = None if earlier is None else view.changed_vectors(earlier.generation)
    return _NO_PAIRS if earlier is None or changed is None else _without(earlier.value, changed)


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


def _candidates(view: View, selected: Mask) -> tuple[Rows, Vector]:
    """The keys of the graph's links from some rows, and their lengths in units of the usual one."""
    rows = np.flatnonzero(selected)
    neighbors, distances = links.nearest(view, rows)
    linked = neighbors >= 0
    if not linked.any():
        return NO_ROWS, np.empty(0, np.float32)
    sources, targets = rows[linked.nonzero()[0]], neighbors[linked]
    keys = np.minimum(sources, targets) << _ROW_BITS | np.maximum(sources, targets)
    keys, first = np.unique(keys, return_index=True)
    return keys, distances[linked][first] / links.usual_distance(view)


def _rows_of(keys: Rows) -> Rows:
    return np.stack(np.divmod(keys, 1 << _ROW_BITS), axis=1)


def _without(pairs: ComparedPairs, rows: Rows) -> ComparedPairs:
    return pairs.only(~np.isin(_rows_of(pairs.keys), rows).any(1))


def _groups(view: View, compared: ComparedPairs, sides: list[Any]) -> list[Hits]:
    """The files that a chain of matches connects, if some pass each filter of `sides`. The largest group is first."""
    matches = compared.only(compared.likeness > 0)
    matches = matches.only(view.live[_rows_of(matches.keys)].all(1))
    pairs, copied = _rows_of(matches.keys), _copied(view).rows
    rows = np.union1d(pairs, copied)
    if not len(rows):
        return []
    places, scores = np.searchsorted(rows, pairs), np.isin(rows, copied).astype(np.float32)
    np.maximum.at(scores, places, matches.likeness[:, None])
    graph = coo_array((matches.likeness, tuple(places.T)), shape=(len(rows), len(rows)))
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
