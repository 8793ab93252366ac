"""Rankings by likeness to one example: as a whole, by its best region, or under one of the second paper's measures."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, chunks, unit
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.queries.examples import Example
from mimsi_index.engine.retrieval import nearby, paging, space
from mimsi_index.engine.snapshots.derived import VECTORS, derived
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.learn import measures
from mimsi_index.neighbors import exact
from mimsi_index.results import Box

_FIRST_TIER = 20  # the default page takes one search
_FIRST_REGION_TIER = 150
_CANDIDATES_A_HIT = 4
_MEAN_SAMPLE = 512


class Similar:
    """Scores are cosines or, under "l2" and "l1", 1 / (1 + distance)."""

    def __init__(self, view: View, example: Example) -> None:
        self._view, self._vector = view, example.features.vectors[0]

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        view, vector = self._view, self._vector
        rows, closeness = paging.in_tiers(view, lambda n: nearby.nearest(view, vector, n, allowed), k, _FIRST_TIER)
        return rows, _score(view, closeness)

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        return [None] * len(rows)


class SimilarRegion:
    """An image scores by whichever is closest to the example: one of its regions, or the image as a whole.

    Cosines are taken from the collection's means: what all pictures share would drown a small object.
    """

    def __init__(self, view: View, example: Example) -> None:
        self._view, self._metric = view, view.header.encoder.metric
        vectors, bags = example.features.vectors, example.features.bags
        assert bags is not None
        means = _means(view)
        self._vector_mean, self._region_mean = means.of_vectors, means.of_regions
        self._whole = vectors[0] if vectors.shape[1] == bags.regions.shape[1] and not example.is_region else None
        offset = bags.regions.mean(0) - self._region_mean if self._whole is None else self._whole - self._vector_mean
        self._probe, self._query = self._region_mean + offset, self._scaled(offset)

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        rows, closeness = paging.in_tiers(self._view, lambda n: self._nearest(n, allowed), k, _FIRST_REGION_TIER)
        return rows, _score(self._view, closeness)

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        closeness, offsets = self._by_region(rows)
        positions = [closeness[start:end].argmax() for start, end in itertools.pairwise(offsets)]
        return hits.boxes(self._view, rows, np.array(positions, np.int64))

    def _nearest(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        rows = nearby.region_candidates(self._view, self._probe, _CANDIDATES_A_HIT * k, allowed)
        if self._whole is not None:
            rows = np.union1d(rows, nearby.nearest(self._view, self._whole, k, allowed)[0])
        return _best(rows, k, self._closeness)

    def _closeness(self, rows: Rows) -> Vector:
        closeness, offsets = self._by_region(rows)
        best = np.maximum.reduceat(closeness, offsets[:-1])
        if self._whole is None:
            return best
        return np.maximum(best, self._to(self._view.txn.vectors(rows), self._vector_mean))

    def _by_region(self, rows: Rows) -> tuple[Vector, Rows]:
        bags = self._view.txn.bags(rows)
        assert bags is not None
        return self._to(bags.regions, self._region_mean), bags.offsets

    def _to(self, points: Matrix, mean: Vector) -> Vector:
        return exact.closeness(self._query, self._scaled(points - mean), self._metric)

    def _scaled(self, offsets: Matrix) -> Matrix:
        return unit(offsets) if self._metric == "cosine" else offsets


class Measured:
    """An exact scan under a named measure, on features scaled to [0, 1]. Scores are 1 / (1 + distance)."""

    def __init__(self, view: View, example: Example, measure: str, emphasis: Matrix | None) -> None:
        measure = measures.measure_named(measure)
        statistics = _statistics(view, measure)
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


@derived(depends_on=[VECTORS])
def _statistics(view: View, measure: str) -> measures.Statistics:
    return measures.Statistics.of(view.txn.vectors(space.sample(view)), measure)


@dataclass(frozen=True)
class _Means:
    of_vectors: Vector
    of_regions: Vector


@derived(depends_on=space.SPACE, stored=_Means)
def _means(view: View) -> _Means:
    """Fixed from one refresh to the next. They are shrunk, or a tiny index would be centred on its own pictures."""
    sample = view.features(space.sample(view, _MEAN_SAMPLE))
    assert sample.bags is not None
    share = np.float32(len(sample) / (len(sample) + 3) if view.header.encoder.metric == "cosine" else 0)
    return _Means(share * sample.vectors.mean(0), share * sample.bags.regions.mean(0))


def _best(rows: Rows, k: int, closeness_of: Callable[[Rows], Vector]) -> tuple[Rows, Vector]:
    closeness = np.concatenate([np.empty(0, np.float32), *map(closeness_of, chunks(rows, CHUNK // 8))])
    order = exact.best(closeness, k)
    return rows[order], closeness[order]


def _score(view: View, closeness: Vector) -> Vector:
    return np.minimum(closeness, 1) if view.header.encoder.metric == "cosine" else 1 / (1 - closeness)
