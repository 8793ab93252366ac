"""Rows near a vector or along a direction: a FAISS file for most rows, an exact scan for those changed since."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Matrix, Metric, Rows, Vector, chunks, positions_in
from mimsi_index.engine.retrieval import search_files
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.neighbors import exact
from mimsi_index.neighbors.cells import Cells
from mimsi_index.store import SearchFile

_HELD_FLOATS = 1 << 24  # more recent vectors than this are streamed, not cached
_SCANNED_ROWS = 200  # a filter that passes no more is scanned exactly
_DIRECTION_PROBES = 2  # a direction is unlike the images that the probes were tuned on


@dataclass(frozen=True)
class _Recent:
    """The live rows that no file covers, their vectors if few enough, and the rows whose filed codes still hold."""

    rows: Rows
    vectors: Matrix | None
    filed: Mask | None
    vectors_at: int


def nearest(view: View, query: Vector, k: int, allowed: Mask | None = None) -> tuple[Rows, Vector]:
    """The k live rows nearest to a vector, nearest first, and their closeness. `allowed` holds live rows only."""
    metric = view.header.encoder.metric
    return _top(view, query, metric, k, allowed, lambda cells, n, probes, mask: cells.near(query, n, probes, mask))


def leaders(view: View, direction: Vector, k: int, allowed: Mask | None = None, breadth: int = 1) -> Rows:
    """About the k live rows with the largest inner product with a direction, in no order. `breadth` widens it."""

    def search(cells: Cells, count: int, probes: int, mask: Mask | None) -> Rows:
        return cells.along(direction, count, probes * _DIRECTION_PROBES * breadth, mask)

    return _top(view, direction, "cosine", k, allowed, search, rescore=False)[0]


def region_candidates(view: View, region: Vector, k: int, allowed: Mask | None = None) -> Rows:
    """Live rows that may hold one of the k nearest regions; all of them while the index is small."""
    opened = search_files.opened(view, search_files.REGIONS)
    live = view.live if allowed is None else allowed
    if opened is None or np.count_nonzero(live) <= max(k, _SCANNED_ROWS):
        return np.flatnonzero(live)
    cells, file = opened
    wanted = k
    while True:  # a row comes back once for each of its regions
        hits = cells.near(region, wanted, file.probes, live)
        if len(hits) < wanted or len(np.unique(hits)) * 2 >= k:
            break
        wanted *= 4
    rows = np.union1d(hits[hits < len(live)], _unfiled(view, file))
    return rows[live[rows]]


def nearest_each(view: View, queries: Matrix, k: int) -> tuple[Rows, Matrix]:
    """`nearest` for (m, d) queries; returns two (m, k) arrays, padded with -1 and minus infinity."""
    metric = view.header.encoder.metric
    opened = search_files.opened(view, search_files.GLOBAL)
    recent = _recent(view, opened and opened[1])
    found = [np.full((len(queries), k), -1, np.int64)]
    if opened is not None:
        for own, query in zip(found[0], queries, strict=True):
            hits = _checked(view, opened[0].near(query, k, opened[1].probes, recent.filed))
            own[: len(hits)] = hits
    found += [rows[exact.nearest(queries, vectors, k, metric)] for rows, vectors in _scan(view, recent)]
    candidates = np.hstack(found)
    known = candidates >= 0
    distinct, places = np.unique(candidates[known], return_inverse=True)
    vectors = view.txn.vectors(distinct)
    closeness = np.full(candidates.shape, -np.inf, np.float32)
    closeness[known] = exact.closeness(queries[known.nonzero()[0]], vectors[places][:, None], metric)[:, 0]
    order = np.argsort(-closeness, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(candidates, order, 1), np.take_along_axis(closeness, order, 1)


def _top(
    view: View,
    query: Vector,
    metric: Metric,
    k: int,
    allowed: Mask | None,
    search: Callable[[Cells, int, int, Mask | None], Rows],
    rescore: bool = True,
) -> tuple[Rows, Vector]:
    k = min(k, view.header.count)
    if not k:
        return NO_ROWS, np.empty(0, np.float32)
    opened = search_files.opened(view, search_files.GLOBAL)
    rows: list[Rows] = []
    scores: list[Vector] = []

    def score(part: Rows, vectors: Matrix, mask: Mask | None = None) -> None:
        closeness = exact.closeness(query, vectors, metric)
        if mask is not None:
            part, closeness = part[mask[part]], closeness[mask[part]]
        rows.append(part)
        scores.append(closeness)

    passing = view.header.count if allowed is None else np.count_nonzero(allowed)
    if opened is not None and passing <= max(_SCANNED_ROWS, 2 * k):
        for part in chunks(np.flatnonzero(view.live if allowed is None else allowed), CHUNK):
            score(part, view.txn.vectors(part))
    else:
        recent = _recent(view, opened and opened[1])
        for part, vectors in _scan(view, recent):
            score(part, vectors, allowed)
        if opened is not None:
            mask = allowed if recent.filed is None else recent.filed if allowed is None else allowed & recent.filed
            cells, file = opened
            hits = _checked(view, search(cells, k + (4 + k // 4) * rescore, file.probes, mask))
            if not rescore and not rows:
                return hits, np.zeros(len(hits), np.float32)
            for part in chunks(hits, CHUNK):
                score(part, view.txn.vectors(part))
    if not rows:
        return NO_ROWS, np.empty(0, np.float32)
    all_rows, all_scores = (rows[0], scores[0]) if len(rows) == 1 else (np.concatenate(rows), np.concatenate(scores))
    order = exact.best(all_scores, k)
    return all_rows[order], all_scores[order]


def _checked(view: View, hits: Rows) -> Rows:
    """A flipped bit in the file can name any row."""
    live = view.live
    hits = np.unique(hits[hits < len(live)])
    return hits[live[hits]]


def _unfiled(view: View, file: SearchFile | None) -> Rows:
    changed = None if file is None else view.changed_vectors(file.generation)
    return view.live_rows() if changed is None else changed


def _recent(view: View, file: SearchFile | None) -> _Recent:
    header = view.header
    basis = file and file.name, header.encoder.identity
    known_basis, known = view.cache.get("recent")
    if known_basis != basis or known.vectors_at > header.vectors_at:
        known = None
    elif known.vectors_at == header.vectors_at:
        return known
    changed = _unfiled(view, file)
    rows, vectors, filed = changed[view.live[changed]], None, None
    if file is not None and len(changed) and changed[0] < file.rows:
        filed = view.live.copy()
        filed[changed] = False
    if len(rows) * header.encoder.dimension <= _HELD_FLOATS:
        vectors = _vectors(view, rows, known)
    recent = _Recent(rows, vectors, filed, header.vectors_at)
    view.remember("recent", None, basis, recent)
    return recent


def _vectors(view: View, rows: Rows, known: _Recent | None) -> Matrix:
    """The rows' vectors, read from the store only where an earlier snapshot's do not serve."""
    changed = None if known is None else view.changed_vectors(known.vectors_at)
    if known is None or known.vectors is None or changed is None or not len(known.rows):
        return view.txn.vectors(rows)
    vectors = known.vectors[positions_in(known.rows, rows)[0]]
    fresh = positions_in(changed, rows)[1]
    vectors[fresh] = view.txn.vectors(rows[fresh])
    return vectors


def _scan(view: View, recent: _Recent) -> Iterator[tuple[Rows, Matrix]]:
    if recent.vectors is None:
        yield from ((part, view.txn.vectors(part)) for part in chunks(recent.rows, CHUNK))
    elif len(recent.rows):
        yield recent.rows, recent.vectors
