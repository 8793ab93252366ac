"""The neighbour graph with its LNP weights: built whole, or patched around the rows that changed."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import NO_ROWS, Links, Matrix, Metric, Rows, as_float32, chunks, positions_in
from mimsi_index.engine.retrieval import nearby
from mimsi_index.engine.snapshots.view import NEIGHBORS, View
from mimsi_index.learn.affinity import lnp_weights
from mimsi_index.neighbors import exact

_CHUNK = 256
_REACH = 3 * NEIGHBORS  # a new image is offered as a neighbour to this many of its own nearest


@dataclass(frozen=True)
class Graph:
    """The links of some rows to other rows, and each link's closeness."""

    rows: Rows
    links: Links
    closeness: Matrix

    def part(self, part: slice) -> tuple[Rows, Links, Matrix]:
        return self.rows[part], Links(self.links.neighbors[part], self.links.weights[part]), self.closeness[part]


_NO_WEIGHTS = np.empty((0, NEIGHBORS), np.float32)
EMPTY = Graph(NO_ROWS, Links(np.empty((0, NEIGHBORS), np.int64), _NO_WEIGHTS), _NO_WEIGHTS)


def weighted(
    rows: Rows, vectors: NDArray[np.floating], own: Rows, neighbors: Rows, metric: Metric, threads: int = 1
) -> Graph:
    """The graph of the vectors at positions `own`, whose (m, k) `neighbors` are positions too, or -1.

    `rows` gives each position's row. Costs O(m k^2 d).
    """
    valid = neighbors >= 0
    weights, closeness = np.zeros(neighbors.shape, np.float32), np.zeros(neighbors.shape, np.float32)

    def weigh(start: int) -> None:
        part = slice(start, start + _CHUNK)
        points, around = as_float32(vectors[own[part]]), as_float32(vectors[neighbors[part]])
        weights[part] = lnp_weights(points, around, valid[part])
        closeness[part] = exact.closeness(points, around, metric)

    starts = range(0, len(own), _CHUNK)
    with ThreadPoolExecutor(threads) as pool:  # these products are too small for BLAS's own threads
        list((pool.map if threads > 1 else map)(weigh, starts))
    closeness[~valid] = -np.inf
    return Graph(rows[own], Links(np.where(valid, rows[neighbors], -1), weights), closeness)


def patch(view: View, changed: Rows) -> Graph:
    """New links for the live ones of some changed rows, and for the rows whose neighbours they change.

    Costs one search a changed row, and one for each row that had it as a neighbour.
    """
    arrived = changed[view.live[changed]]
    searched = np.union1d(arrived, _orphans(view, changed))
    if not len(searched):
        return EMPTY
    found = [nearby.nearest_each(view, view.txn.vectors(part), _REACH + 1) for part in chunks(searched, _CHUNK)]
    targets, closeness = (np.concatenate(column).ravel() for column in zip(*found, strict=True))
    sources = np.repeat(searched, _REACH + 1)
    real = (targets >= 0) & (targets != sources)
    sources, targets, closeness = sources[real], targets[real], closeness[real]

    offered = np.flatnonzero(positions_in(arrived, sources)[1] & ~positions_in(searched, targets)[1])
    others, offered_to = np.unique(targets[offered], return_inverse=True)
    old, old_closeness = view.txn.links(others, NEIGHBORS)
    old_closeness[~view.live[old.neighbors] | positions_in(changed, old.neighbors)[1]] = -np.inf
    taken = closeness[offered] > old_closeness.min(1)[offered_to]
    kept = np.isfinite(old_closeness)
    kept[np.setdiff1d(np.arange(len(others)), offered_to[taken])] = False
    taken = offered[taken]
    owners, neighbors = _closest(
        np.concatenate([sources, targets[taken], others[kept.nonzero()[0]]]),
        np.concatenate([targets, sources[taken], old.neighbors[kept]]),
        np.concatenate([closeness, closeness[taken], old_closeness[kept]]),
        searched,
    )
    rows = np.union1d(owners, neighbors[neighbors >= 0])
    positions = np.where(neighbors >= 0, np.searchsorted(rows, neighbors), -1)
    return weighted(
        rows, view.txn.stored_vectors(rows), np.searchsorted(rows, owners), positions, view.header.encoder.metric
    )


def _orphans(view: View, changed: Rows) -> Rows:
    """Live rows that link to a changed one, looked for within two links of it.

    One that is missed keeps a stale link until the next refresh; `View.links` hides it if its target is gone.
    """
    around = changed
    for _ in range(2):
        neighbors = view.txn.links(around, NEIGHBORS)[0].neighbors
        around = np.union1d(around, neighbors[neighbors >= 0])
    around = around[view.live[around]]
    return around[positions_in(changed, view.txn.links(around, NEIGHBORS)[0].neighbors)[1].any(1)]


def _closest(sources: Rows, targets: Rows, closeness: Matrix, always: Rows) -> tuple[Rows, Rows]:
    """From a list of edges, each source and its NEIGHBORS closest targets, padded with -1."""
    owners = np.union1d(sources, always)
    order = np.lexsort((-closeness, sources))
    sources, targets = sources[order], targets[order]
    rank = np.arange(len(sources)) - np.searchsorted(sources, sources)
    near = rank < NEIGHBORS
    neighbors = np.full((len(owners), NEIGHBORS), -1, np.int64)
    neighbors[np.searchsorted(owners, sources[near]), rank[near]] = targets[near]
    return owners, neighbors
