"""Rows near a vector or along a direction: a FAISS file for most rows, an exact scan for those changed since."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Matrix, Metric, Rows, Vector
from mimsi_index.engine.retrieval import search_files
from mimsi_index.engine.retrieval.search_files import Kind, OpenFile
from mimsi_index.engine.retrieval.unfiled import changed_since, stored_batches, unfiled
from mimsi_index.engine.snapshots.view import NEIGHBORS, View
from mimsi_index.neighbors import exact

_SCANNED_ROWS = 200  # a filter that passes no more is scanned exactly
_DIRECTION_PROBES = 2  # a direction is unlike the images that the probes were measured on
_DISTANT_SPARES = 100  # a distant query's scores lie close together, so the byte codes misorder more of them
_COPY_RADIUS = 1 / 3  # of a cell's radius
_MOST_COPY_GROUPS = 8


def nearest(view: View, query: Vector, k: int, allowed: Mask | None = None) -> tuple[Rows, Vector]:
    """The k live rows nearest to a vector, nearest first, and their closeness. `allowed` holds live rows only.

    The probes were measured on the index's own images. A query that is far from all of them, as a text vector is,
    has its neighbours in any cell, so all cells are scanned for it.
    """
    metric, k = view.header.encoder.metric, min(k, view.header.count)
    opened = _file_to_search(view, k, allowed)
    if opened is None:
        return _exact(view, query, metric, k, allowed)
    recent, cells, partition = unfiled(view), opened.cells, opened.cells.partition

    def search(candidates: int, probes: int) -> tuple[Rows, Vector]:
        hits = _checked(view, cells.near(query, candidates, probes, recent.filter_for_file(allowed)))
        return _best(query, metric, chain(recent.batches(view), stored_batches(view, hits)), k, allowed)

    rows, closeness = search(k + max(4, k // 5), max(opened.file.probes, cells.cheap_probes))
    is_alone = not len(rows) or _distances(view, closeness[:NEIGHBORS][-1]) > partition.radius
    if is_alone and not partition.covers(query):
        return search(2 * k + _DISTANT_SPARES, len(partition.centroids))
    return rows, closeness


def top_candidates(view: View, direction: Vector, k: int, allowed: Mask | None = None, breadth: int = 1) -> Rows:
    """About the k live rows with the largest inner product with a direction, in no order. `breadth` widens it."""
    k = min(k, view.header.count)
    opened = _file_to_search(view, k, allowed)
    if opened is None:
        return _exact(view, direction, "cosine", k, allowed)[0]
    recent, probes = unfiled(view), opened.file.probes * _DIRECTION_PROBES * breadth
    hits = _checked(view, opened.cells.along(direction, k, probes, recent.filter_for_file(allowed)))
    if not len(recent.rows):
        return hits
    return _best(direction, "cosine", chain(recent.batches(view), stored_batches(view, hits)), k, allowed)[0]


def near_copies(view: View, rows: Rows, k: int, allowed: Mask | None = None) -> Rows:
    """About k allowed near copies of some rows, which come best first and need not be allowed themselves.

    In a group of more than NEIGHBORS copies, all links stay inside the group, and a search along a direction takes all
    of it or none. Costs one search for each such group, and none if there is none.
    """
    opened = search_files.opened(view, Kind.GLOBAL)
    if opened is None:
        return NO_ROWS
    reach, metric = _COPY_RADIUS * opened.cells.partition.radius, view.header.encoder.metric
    farthest_link = _distances(view, view.txn.links(rows, NEIGHBORS)[1].min(1))
    crowded = rows[view.live[rows] & (farthest_link <= reach)]
    vectors, found = view.txn.vectors(crowded), NO_ROWS
    for _ in range(_MOST_COPY_GROUPS):
        if not len(vectors) or len(found) >= k:
            break
        near, closeness = nearest(view, vectors[0], k, allowed)
        found = np.union1d(found, near[_distances(view, closeness) <= 2 * reach])
        vectors = vectors[_distances(view, exact.closeness(vectors[0], vectors, metric)) > 2 * reach]
    return found


def region_candidates(view: View, region: Vector, k: int, allowed: Mask | None = None) -> Rows:
    """Live rows that may hold one of the k nearest regions; all of them while the index is small."""
    opened = search_files.opened(view, Kind.REGIONS)
    live = view.live if allowed is None else allowed
    if opened is None or np.count_nonzero(live) <= max(k, _SCANNED_ROWS):
        return np.flatnonzero(live)
    wanted = k
    while True:  # a row comes back once for each of its regions
        hits = opened.cells.near(region, wanted, opened.file.probes, live)
        if len(hits) < wanted or len(np.unique(hits)) * 2 >= k:
            break
        wanted *= 4
    rows = np.union1d(hits[hits < len(live)], changed_since(view, opened.file))
    return rows[live[rows]]


def top_region_candidates(view: View, direction: Vector, k: int, allowed: Mask, breadth: int = 1) -> Rows:
    """The allowed rows of about the k regions with the largest inner product with a direction, by the file alone."""
    opened = search_files.opened(view, Kind.REGIONS)
    if opened is None:
        return NO_ROWS
    return _checked(view, opened.cells.along(direction, k, opened.file.probes * breadth, allowed))


def nearest_each(view: View, queries: Matrix, k: int) -> tuple[Rows, Matrix]:
    """The neighbours of (m, d) images; returns (m, k) rows and closeness, padded with -1 and minus infinity."""
    metric, opened, recent = view.header.encoder.metric, search_files.opened(view, Kind.GLOBAL), unfiled(view)
    found = [np.full((len(queries), k), -1, np.int64)]
    if opened is not None:
        for own, query in zip(found[0], queries, strict=True):
            hits = _checked(view, opened.cells.near(query, k, opened.file.probes, recent.filed))
            own[: len(hits)] = hits
    found += [rows[exact.nearest(queries, vectors, k, metric)] for rows, vectors in recent.batches(view)]
    candidates = np.hstack(found)
    known = candidates >= 0
    distinct, positions = np.unique(candidates[known], return_inverse=True)
    vectors = view.txn.vectors(distinct)
    closeness = np.full(candidates.shape, -np.inf, np.float32)
    closeness[known] = exact.closeness(queries[known.nonzero()[0]], vectors[positions][:, None], metric)[:, 0]
    order = np.argsort(-closeness, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(candidates, order, 1), np.take_along_axis(closeness, order, 1)


def _file_to_search(view: View, k: int, allowed: Mask | None) -> OpenFile | None:
    """None where an exact scan costs no more."""
    passing = view.header.count if allowed is None else np.count_nonzero(allowed)
    return search_files.opened(view, Kind.GLOBAL) if k and passing > max(_SCANNED_ROWS, 2 * k) else None


def _exact(view: View, query: Vector, metric: Metric, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
    if not k:
        return NO_ROWS, np.empty(0, np.float32)
    if view.header.search is None:
        return _best(query, metric, unfiled(view).batches(view), k, allowed)
    rows = np.flatnonzero(view.live if allowed is None else allowed)
    return _best(query, metric, stored_batches(view, rows), k, None)


def _best(
    query: Vector, metric: Metric, batches: Iterable[tuple[Rows, Matrix]], k: int, allowed: Mask | None
) -> tuple[Rows, Vector]:
    """The k allowed rows of some batches that are closest to a query, and their closeness."""
    scored = [(rows, exact.closeness(query, vectors, metric)) for rows, vectors in batches]
    rows = np.concatenate([NO_ROWS, *(rows for rows, _ in scored)])
    closeness = np.concatenate([np.empty(0, np.float32), *(closeness for _, closeness in scored)])
    if allowed is not None:
        passing = allowed[rows]
        rows, closeness = rows[passing], closeness[passing]
    order = exact.best(closeness, k)
    return rows[order], closeness[order]


def _checked(view: View, hits: Rows) -> Rows:
    """A flipped bit in the file can name any row."""
    live = view.live
    hits = np.unique(hits[hits < len(live)])
    return hits[live[hits]]


def _distances(view: View, closeness: Vector) -> Vector:
    return exact.least_distances(closeness, view.header.encoder.metric, view.header.encoder.dimension)
