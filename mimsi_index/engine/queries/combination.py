"""A ranking by the chance that an image shows several things and none of some others."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.methods import models
from mimsi_index.engine.methods.protocol import ConceptModel
from mimsi_index.engine.retrieval import nearby, paging, walk
from mimsi_index.engine.snapshots.view import View
from mimsi_index.neighbors import exact
from mimsi_index.results import Box

_CANDIDATES = 1024
_BEST_OF_A_TERM = 32
_BEAM = 64
_REMOVED = np.float32(-1)
_AGAINST = np.float32(0.5)  # an unwanted term only has to be absent, so it turns the search less


class Combined:
    """Multiplies the probabilities, taking the terms as independent. People's answers still rule images out.

    So does a score that suggests one of the things that are `excluded`. One that is `unliked` only lowers an image.
    """

    def __init__(
        self,
        view: View,
        wanted: Sequence[ConceptModel],
        excluded: Sequence[ConceptModel],
        unliked: Sequence[ConceptModel],
    ) -> None:
        unwanted = [*excluded, *unliked]
        self._exclusions = np.array([term.exclusion for term in excluded] + [np.inf] * len(unliked), np.float32)
        self._view, self._wanted, self._unwanted = view, wanted, unwanted
        refused = [term.judged[~term.relevant] for term in wanted] + [term.judged[term.relevant] for term in unwanted]
        self._refused = np.concatenate([NO_ROWS, *refused])

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        possible = hits.without(self._view, allowed, self._refused)
        return paging.in_tiers(self._view, lambda size: self._best(size, possible), k, _CANDIDATES // 2)

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        return self._wanted[0].regions(rows)

    def _best(self, k: int, allowed: Mask) -> tuple[Rows, Vector]:
        """Scores every allowed image if they are few. Otherwise walks the graph from the likeliest places."""
        count = max(_CANDIDATES, 2 * k)
        while True:
            if is_whole := walk.is_small(self._view, allowed, 4 * count):
                rows = np.flatnonzero(allowed)
                scores = self._scores(rows)
            else:
                rows, scores = walk.best(self._view, self._seeds(count, allowed), self._scores, allowed, _BEAM)
            rows, scores = rows[scores > _REMOVED], scores[scores > _REMOVED]
            if is_whole or len(rows) >= k:
                order = exact.best(scores, k)
                return rows[order], scores[order]
            count *= 4

    def _seeds(self, count: int, allowed: Mask) -> Rows:
        """Each wanted term's relevant and best images, and the images along the sum of the terms' directions."""
        certain = [rows[allowed[rows]] for rows in (term.judged[term.relevant] for term in self._wanted)]
        seeds = [rows[:count] for rows in (reduce(np.intersect1d, certain), *certain)]
        for term, own in zip(self._wanted, certain, strict=True):
            size = count if term.direction() is None else _BEST_OF_A_TERM
            seeds.append(term.top(size, hits.without(self._view, allowed, own))[0])
        if directions := _directions(self._wanted):
            direction = np.sum(directions, axis=0) - _AGAINST * np.sum(_directions(self._unwanted), axis=0)
            seeds.append(nearby.top_candidates(self._view, direction.astype(np.float32), count, allowed))
        return np.concatenate(seeds)

    def _scores(self, rows: Rows) -> Vector:
        chances, wanted = models.scores([*self._wanted, *self._unwanted], rows), len(self._wanted)
        shown = chances[:, wanted:]
        is_removed = ((shown >= self._exclusions) & (shown > 0)).any(1)
        return np.where(is_removed, _REMOVED, chances[:, :wanted].prod(1) * (1 - shown).prod(1))


def _directions(terms: Sequence[ConceptModel]) -> list[Vector]:
    return [direction for term in terms if (direction := term.direction()) is not None]
