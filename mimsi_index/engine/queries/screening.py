"""A ranking under a `$concept` or `$cluster` filter, which asks those models only about the ranking's best images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, Rows, Vector
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.methods.protocol import Ranking
from mimsi_index.engine.queries import filters
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import Box

_FIRST, _GROWTH = 32, 4
_MOST_SHARE = 1 / 8  # of the allowed images; searching for more costs about what filtering them all does


class Screened:
    """The numbers of candidates do not depend on k, so a longer list starts with a shorter one."""

    def __init__(self, view: View, ranking: Ranking, where: Mapping[str, Any]) -> None:
        self._view, self._ranking, self._where = view, ranking, where

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        view, size = self._view, _FIRST
        most = _MOST_SHARE * (view.header.count if allowed is None else np.count_nonzero(allowed))
        while True:
            rows, scores = self._ranking.top(size, allowed)
            candidates = np.zeros_like(view.live)
            candidates[rows] = True
            passing = filters.passing(view, self._where, candidates)[rows]
            if passing.sum() >= k or len(rows) < size:
                return rows[passing][:k], scores[passing][:k]
            size *= _GROWTH
            if size > most:
                break
        rest = filters.passing(view, self._where, hits.without(view, allowed, rows))
        more, more_scores = self._ranking.top(k - int(passing.sum()), rest)
        return np.concatenate([rows[passing], more]), np.concatenate([scores[passing], more_scores])

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        return self._ranking.regions(rows)
