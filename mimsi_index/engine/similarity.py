"""Rankings by likeness to one example: as a whole, by its best region, or under one of the second paper's measures."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, chunks
from mimsi_index.engine import nearby, ranking
from mimsi_index.engine.examples import Example
from mimsi_index.engine.view import CHUNK, SPACE_SAMPLE, View
from mimsi_index.neighbors import exact
from mimsi_index.results import Box

_REGION_CANDIDATES = 600


class Similar:
    """Scores are cosines or, under "l2" and "l1", 1 / (1 + distance)."""

    def __init__(self, view: View, example: Example) -> None:
        self._view, self._vector = view, example.features.vectors[0]

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        rows, closeness = nearby.nearest(self._view, self._vector, k, allowed)
        return rows, _score(self._view, closeness)

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        return [None] * len(rows)


class SimilarRegion:
    """An image scores by whichever is closest to the example: one of its regions, or the image as a whole."""

    def __init__(self, view: View, example: Example) -> None:
        self._view = view
        vectors, bags = example.features.vectors, example.features.bags
        assert bags is not None
        self._comparable = vectors.shape[1] == bags.regions.shape[1]
        self._region = vectors[0] if self._comparable else bags.regions.mean(0)

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        view = self._view
        rows = nearby.region_candidates(view, self._region, max(_REGION_CANDIDATES, 4 * k), allowed)
        if self._comparable:
            rows = np.union1d(rows, nearby.nearest(view, self._region, k, allowed)[0])
        rows, closeness = _best(rows, k, self._closeness)
        return rows, _score(view, closeness)

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        closeness, offsets = self._by_region(rows)
        places = [closeness[start:end].argmax() for start, end in zip(offsets[:-1], offsets[1:], strict=True)]  # noqa: RUF007
        return ranking.boxes(self._view, rows, np.array(places, np.int64))

    def _closeness(self, rows: Rows) -> Vector:
        closeness, offsets = self._by_region(rows)
        best = np.maximum.reduceat(closeness, offsets[:-1])
        if not self._comparable:
            return best
        return np.maximum(
            best, exact.closeness(self._region, self._view.txn.vectors(rows), self._view.header.encoder.metric)
        )

    def _by_region(self, rows: Rows) -> tuple[Vector, Rows]:
        bags = self._view.txn.bags(rows)
        assert bags is not None
        return exact.closeness(self._region, bags.regions, self._view.header.encoder.metric), bags.offsets


class Measured:
    """An exact scan under a named measure, on features scaled to [0, 1]. Scores are 1 / (1 + distance)."""

    def __init__(self, view: View, example: Example, measure: str, emphasis: Matrix | None) -> None:
        from mimsi_index.learn import measures

        measure = measures.measure_named(measure)
        statistics = view.cached(
            "measure statistics",
            measure,
            view.space_stamp,
            lambda: measures.Statistics.of(view.txn.vectors(view.sample(SPACE_SAMPLE)), measure),
        )
        center = statistics.scale(example.features.vectors)
        self._view = view
        self._closeness = lambda rows: (
            -measures.distances(view.txn.vectors(rows), center, statistics, measure, emphasis)[:, 0]
        )

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        rows, closeness = _best(np.flatnonzero(self._view.live if allowed is None else allowed), k, self._closeness)
        return rows, 1 / (1 - closeness)

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        return [None] * len(rows)


def _best(rows: Rows, k: int, closeness_of: Callable[[Rows], Vector]) -> tuple[Rows, Vector]:
    closeness = np.concatenate([np.empty(0, np.float32), *map(closeness_of, chunks(rows, CHUNK // 8))])
    order = exact.best(closeness, k)
    return rows[order], closeness[order]


def _score(view: View, closeness: Vector) -> Vector:
    return np.minimum(closeness, 1) if view.header.encoder.metric == "cosine" else 1 / (1 - closeness)
