"""A beam search over the neighbour graph, for the best rows under any score."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector, positions_in
from mimsi_index.engine.retrieval import nearby
from mimsi_index.engine.snapshots.view import View
from mimsi_index.neighbors import exact
from mimsi_index.neighbors.graph import EXACT_LIMIT

_STEPS = 6


def is_small(view: View, allowed: Mask | None, rows: int) -> bool:
    """Whether the index is searched exactly, or a filter passes no more than some number of rows."""
    images = view.header.count
    return images <= EXACT_LIMIT or (images if allowed is None else int(np.count_nonzero(allowed))) <= rows


def best(view: View, seeds: Rows, score: Callable[[Rows], Vector], allowed: Mask, beam: int) -> tuple[Rows, Vector]:
    """Score the allowed seeds, and then the neighbours of the `beam` best rows until those have no unseen one.

    Links do not lead through a large group of copies, so it goes on from the copies of the best rows, and of the seeds
    that are not allowed themselves. Returns every row that was scored, best first, and its score.
    """
    rows, scores, expanded = NO_ROWS, np.empty(0, np.float32), NO_ROWS

    def walk_from(fresh: Rows) -> None:
        nonlocal rows, scores, expanded
        for _ in range(_STEPS + 1):
            fresh = np.unique(fresh[allowed[fresh]])
            fresh = fresh[~positions_in(np.sort(rows), fresh)[1]]
            if not len(fresh):
                break
            rows, scores = np.concatenate([rows, fresh]), np.concatenate([scores, score(fresh)])
            leading = np.setdiff1d(rows[exact.best(scores, beam)], expanded, assume_unique=True)
            expanded, around = np.concatenate([expanded, leading]), view.links(leading).neighbors
            fresh = around[around >= 0]

    walk_from(seeds)
    originals = np.concatenate([rows[exact.best(scores, beam)], seeds[~allowed[seeds]]])
    walk_from(nearby.near_copies(view, originals, beam, allowed))
    order = np.lexsort((rows, -scores))
    return rows[order], scores[order]
