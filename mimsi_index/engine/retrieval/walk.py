"""A beam search over the neighbour graph, for the best rows under any score."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector, positions_in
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

    Returns every row that was scored, best first, and its score.
    """
    fresh, rows, scores, expanded = np.unique(seeds[allowed[seeds]]), NO_ROWS, np.empty(0, np.float32), NO_ROWS
    for _ in range(_STEPS + 1):
        if not len(fresh):
            break
        rows, scores = np.concatenate([rows, fresh]), np.concatenate([scores, score(fresh)])
        leading = np.setdiff1d(rows[exact.best(scores, beam)], expanded, assume_unique=True)
        expanded, around = np.concatenate([expanded, leading]), view.links(leading).neighbors
        fresh = np.unique(around[(around >= 0) & allowed[around]])
        fresh = fresh[~positions_in(np.sort(rows), fresh)[1]]
    order = np.lexsort((rows, -scores))
    return rows[order], scores[order]
