"""Making an approximate search fit for paging: a longer list must begin with every shorter one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mimsi_index.arrays import Rows, Vector
from mimsi_index.engine.snapshots.view import View

TIER_GROWTH = 5


def in_tiers(view: View, search: Callable[[int], tuple[Rows, Vector]], k: int, first: int) -> tuple[Rows, Vector]:
    """The best k rows and their scores, by a `search` whose results depend on how many it is asked for.

    It is asked for `first` rows, then for five times as many, and so on, whatever k is. Each tier appends what the
    earlier ones did not find, so a row that they missed follows rows of a slightly lower score.
    """
    if view.header.search is None:  # searches are exact
        return search(k)
    size = first
    rows, scores = found, found_scores = search(size)
    while len(rows) < k and len(found) == size:
        size *= TIER_GROWTH
        found, found_scores = search(size)
        new = ~np.isin(found, rows)
        rows, scores = np.concatenate([rows, found[new]]), np.concatenate([scores, found_scores[new]])
    return rows[:k], scores[:k]
