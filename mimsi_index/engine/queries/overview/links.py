"""The neighbour graph as distances, complete even while its upkeep lags."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Rows, chunks
from mimsi_index.engine.retrieval import nearby, space
from mimsi_index.engine.snapshots.derived import REFRESHES, VECTORS, derived
from mimsi_index.engine.snapshots.view import NEIGHBORS, View
from mimsi_index.neighbors import exact

_SEARCHES = 256  # at a time
_SAMPLE = 1024
_TINY = 1e-20


def nearest(view: View, rows: Rows) -> tuple[Rows, Matrix]:
    """The (n, NEIGHBORS) neighbours of live rows and the distances to them. An unused place has -1 and infinity."""
    links, closeness = view.txn.links(rows, NEIGHBORS)
    neighbors, changed = links.neighbors, view.changed_vectors(view.header.linked_at)
    if changed is None or len(changed):
        stale = np.ones(len(rows), bool) if changed is None else np.isin(np.c_[rows, neighbors], changed).any(1)
        for part in chunks(np.flatnonzero(stale | (neighbors[:, 0] < 0)), _SEARCHES):
            found, how_close = nearby.nearest_each(view, view.txn.vectors(rows[part]), NEIGHBORS + 1)
            others = np.argsort(found == rows[part, None], axis=1, kind="stable")[:, :NEIGHBORS]
            neighbors[part] = np.take_along_axis(found, others, 1)
            closeness[part] = np.take_along_axis(how_close, others, 1)
    unused = (neighbors < 0) | ~view.live[neighbors]
    distances = exact.least_distances(closeness, view.header.encoder.metric, view.header.encoder.dimension)
    return np.where(unused, -1, neighbors), np.where(unused, np.inf, distances)


@derived(depends_on=[REFRESHES, VECTORS], room=1)
def usual_distance(view: View) -> float:
    """The median distance from an image to its farthest link, which is the scale of the collection. Never 0."""
    distances = nearest(view, space.sample(view, _SAMPLE))[1]
    return max(float(np.median(distances.max(1, where=np.isfinite(distances), initial=0))), _TINY)
