"""A ranking by the chance that an image shows several things and none of some others."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector, unit
from mimsi_index.engine.methods import ranking
from mimsi_index.engine.methods.auto import leaders
from mimsi_index.engine.methods.auto.rankings import Learned, probabilities
from mimsi_index.engine.methods.ranking import Taught
from mimsi_index.engine.retrieval import nearby, paging
from mimsi_index.engine.snapshots.view import View
from mimsi_index.neighbors import exact
from mimsi_index.neighbors.graph import EXACT_LIMIT
from mimsi_index.results import Box

_CANDIDATES = 1024
_BEAM = 64
_WALKS = 6
_AGAINST = np.float32(0.5)  # an unwanted term only has to be absent, so it turns the search less


class Combined:
    """Multiplies the probabilities, taking the terms as independent. People's answers still rule images out."""

    def __init__(self, view: View, wanted: Sequence[Taught], unwanted: Sequence[Taught]) -> None:
        self._view, self._wanted, self._unwanted = view, wanted, unwanted
        refused = [term.judged[~term.relevant] for term in wanted] + [term.judged[term.relevant] for term in unwanted]
        self._refused = np.concatenate([NO_ROWS, *refused])

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        return paging.in_tiers(self._view, lambda size: self._best(size, allowed), k, _CANDIDATES // 2)

    def _best(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        """Scores every allowed image if they are few. Otherwise walks the graph from the likeliest places."""
        view, count = self._view, max(_CANDIDATES, 2 * k)
        unseen = ranking.without(view, view.live if allowed is None else allowed, self._refused)
        assert unseen is not None
        unseen, small = unseen.copy(), view.header.count <= EXACT_LIMIT or np.count_nonzero(unseen) <= 4 * count
        fresh = np.flatnonzero(unseen) if small else self._seeds(count, unseen)
        rows, scores, walked = NO_ROWS, np.empty(0, np.float32), NO_ROWS
        for _ in range(_WALKS):
            if not len(fresh):
                break
            unseen[fresh] = False
            rows, scores = np.concatenate([rows, fresh]), np.concatenate([scores, self._scores(fresh)])
            beam = np.setdiff1d(rows[exact.best(scores, _BEAM)], walked)
            walked, around = np.concatenate([walked, beam]), view.links(beam).neighbors
            fresh = np.unique(around[(around >= 0) & unseen[around]])
        order = exact.best(scores, k)
        return rows[order], scores[order]

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        return self._wanted[0].regions(rows)

    def _seeds(self, count: int, allowed: Mask) -> Rows:
        """Each wanted term's relevant images and leaders, and the images along the sum of the terms' directions."""
        certain = [rows[allowed[rows]] for rows in (term.judged[term.relevant] for term in self._wanted)]
        seeds = [rows[:count] for rows in (reduce(np.intersect1d, certain), *certain)]
        for term, own in zip(self._wanted, certain, strict=True):
            unjudged = ranking.without(self._view, allowed, own)
            seeds.append(term.top(leaders.COUNT if isinstance(term, Learned) else count, unjudged)[0])
        if directions := _directions(self._wanted):
            direction = np.sum(directions, axis=0) - _AGAINST * np.sum(_directions(self._unwanted), axis=0)
            seeds.append(nearby.top_candidates(self._view, direction.astype(np.float32), count, allowed))
        return np.unique(np.concatenate(seeds))

    def _scores(self, rows: Rows) -> Vector:
        chances, wanted = probabilities([*self._wanted, *self._unwanted], rows), len(self._wanted)
        return chances[:, :wanted].prod(1) * (1 - chances[:, wanted:]).prod(1)


def _directions(terms: Sequence[Taught]) -> list[Vector]:
    return [unit(term.scorer.model.direction) for term in terms if isinstance(term, Learned)]
