"""The statistics of the collection that the last refresh froze, and the images as seen through them."""

from __future__ import annotations

import numpy as np
from xxhash import xxh3_64_intdigest

from mimsi_index.arrays import Mask, Matrix, Rows
from mimsi_index.engine.snapshots.derived import ERASURES, REFRESHES, VECTORS, Dependency, derived
from mimsi_index.engine.snapshots.row_cache import RowCache
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.space import Space
from mimsi_index.neighbors.graph import EXACT_LIMIT, SAMPLE_SEED

NAME = "space"  # among the frozen values
SAMPLE_SIZE = 4096
_CACHE_BYTES = 160 << 20


def _vectors_before_a_refresh(view: View, *_: object) -> int:
    return 0 if view.header.refreshed_count else VECTORS(view)


# The dependencies of all that is computed in the space.
SPACE: tuple[Dependency, ...] = REFRESHES, ERASURES, _vectors_before_a_refresh


def sample(view: View, size: int = SAMPLE_SIZE, allowed: Mask | None = None) -> Rows:
    """Live rows, or those that a filter allows, in a random order.

    While the index is searched exactly, the order depends on the ids alone, not on how the images arrived.
    """
    rows = view.live_rows() if allowed is None else np.flatnonzero(allowed)
    if len(rows) > max(size, EXACT_LIMIT):
        return np.random.default_rng(SAMPLE_SEED).choice(rows, size, replace=False)
    keys = np.array([xxh3_64_intdigest(name.encode()) for name in view.ids(rows)], np.uint64)
    return rows[np.argsort(keys)[:size]]


def fit(view: View) -> Space:
    return Space.fit(view.features(sample(view)), view.header.encoder.metric)


@derived(depends_on=SPACE)
def current(view: View) -> Space:
    """Needs an image in the index."""
    return view.txn.frozen.get(Space, NAME) or fit(view)


def embedded(view: View, rows: Rows) -> Matrix:
    """`Space.embed` of rows that have vectors."""
    return _embedded(view).get(view, rows)


@derived(depends_on=SPACE)
def _embedded(view: View) -> RowCache:
    space = current(view)
    return RowCache(lambda view, rows: space.embed(view.features(rows)), space.width, _CACHE_BYTES, chunk=128)
