"""A ranking by the chance that an image shows several things and none of some others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector
from mimsi_index.engine import ranking
from mimsi_index.engine.ranking import Taught
from mimsi_index.engine.view import View
from mimsi_index.neighbors import exact
from mimsi_index.results import Box

_CANDIDATES = 500
_MOST_CANDIDATES = 8192


class Combined:
    """Multiplies the probabilities, taking the terms as independent. People's answers still rule images out."""

    def __init__(self, view: View, wanted: Sequence[Taught], unwanted: Sequence[Taught]) -> None:
        self._view, self._wanted, self._unwanted = view, wanted, unwanted
        refused = [term.judged[~term.relevant] for term in wanted] + [term.judged[term.relevant] for term in unwanted]
        self._refused = np.concatenate([NO_ROWS, *refused])

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        """Takes each wanted term's leaders, and more of them while an image past them could still win."""
        allowed = ranking.without(self._view, allowed, self._refused)
        count = max(_CANDIDATES, 2 * k)
        while True:
            leaders = [term.top(count, allowed) for term in self._wanted]
            rows = np.unique(np.concatenate([own for own, _ in leaders]))
            scores = np.prod([term.scores(rows) for term in self._wanted], axis=0)
            for term in self._unwanted:
                scores *= 1 - term.scores(rows)
            order = exact.best(scores, k)
            exhausted = count >= _MOST_CANDIDATES or len(leaders[0][0]) < count
            if exhausted or not k or scores[order[-1]] >= np.prod([own[-1] for _, own in leaders]):
                return rows[order], scores[order]
            count *= 4

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        return self._wanted[0].regions(rows)
