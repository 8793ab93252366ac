"""The space that the last refresh fitted and froze, and the sample of the collection that it stands for."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from xxhash import xxh3_64_intdigest

from mimsi_index.arrays import Mask, Matrix, Rows
from mimsi_index.engine.snapshots.derived import ERASURES, REFRESHES, VECTORS, Dependency, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.auto.space import FEW, SAMPLE, Encodings, Space, regions_needed
from mimsi_index.neighbors.graph import EXACT_LIMIT, SAMPLE_SEED

NAME = "space"  # among the frozen values


def _vectors_before_a_refresh(view: View, *_: object) -> int:
    return 0 if view.header.refreshed_count else VECTORS(view)


# The dependencies of all that is computed in the space.
SPACE: tuple[Dependency, ...] = REFRESHES, ERASURES, _vectors_before_a_refresh


@dataclass(frozen=True)
class Frozen:
    """A packed space without words, and the rows of its sample."""

    space: Space
    rows: Rows


def sample(view: View, size: int = SAMPLE, allowed: Mask | None = None) -> Rows:
    """Live rows, or those that a filter allows, in a random order.

    While the index is searched exactly, the order depends on the ids alone, not on how the images arrived.
    """
    rows = view.live_rows() if allowed is None else np.flatnonzero(allowed)
    if len(rows) > max(size, EXACT_LIMIT):
        return np.random.default_rng(SAMPLE_SEED).choice(rows, size, replace=False)
    keys = np.array([xxh3_64_intdigest(name.encode()) for name in view.ids(rows)], np.uint64)
    return rows[np.argsort(keys)[:size]]


def fit(view: View) -> Frozen:
    rows = sample(view)
    few = view.features(rows[:FEW])
    regions = Encodings.of(few, regions_needed(few.bags)).regions
    encodings = Encodings(view.txn.vectors(rows), regions, view.txn.middle(rows))
    return Frozen(Space.fit(encodings, None, view.header.encoder.metric).packed(), rows.astype(np.int32))


def current(view: View) -> Space:
    """Needs an image in the index."""
    return _unpacked(view).space


def standing_sample(view: View) -> Rows:
    """The live rows of the space's sample, in a random order. A new sample if most have gone, as in `bulk`."""
    rows = _unpacked(view).rows
    live = rows[view.live[rows]].astype(np.int64)
    return live if 2 * len(live) > len(rows) else sample(view)


def whitened(view: View, rows: Rows) -> dict[str, Matrix]:
    """The "global" view of some rows and, if the index has one, the "middle" view. Reads no regions."""
    return current(view).whitened(Encodings(view.txn.vectors(rows), None, view.txn.middle(rows)))


@derived(depends_on=SPACE)
def _unpacked(view: View) -> Frozen:
    frozen = view.txn.frozen.get(Frozen, NAME) or fit(view)
    return replace(frozen, space=frozen.space.unpacked())
