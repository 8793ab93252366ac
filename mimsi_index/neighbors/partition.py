"""The cells that approximate search and the graph are built on, and the byte codes of vectors in them."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Matrix, Metric, Rows, Vector
from mimsi_index.neighbors.exact import select_by_heap
from mimsi_index.pca import principal_axes

TRAINING_ROWS_A_CELL = 32
_ITERATIONS = 6
_BLOCK = 512
_CODE_RANGE = 127
_RADIUS_QUANTILE = 0.99
_RADIUS_MARGIN = 1.1  # centroids are nearer to the points they were fitted on than to others


def cell_count(rows: int) -> int:
    """Balances the cost of ranking the cells against that of scanning the nearest ones."""
    return max(1, round(1.6 * math.sqrt(rows)))


@dataclass(frozen=True)
class Partition:
    """k-means cells over centred vectors, which `axes` may first project onto their principal components.

    Nearly every vector like those fitted on lies within `radius` of a centroid.
    """

    metric: Metric
    mean: Vector
    axes: Matrix | None
    scale: float
    centroids: Matrix
    radius: float

    @classmethod
    def fit(cls, sample: Matrix, cells: int, metric: Metric, dimensions: int | None = None) -> Partition:
        """Up to `cells` cells from a random (n, d) sample. Costs O(n cells d)."""
        mean = sample.mean(0, dtype=np.float64).astype(np.float32)
        points, axes = sample - mean, None
        if dimensions is not None and dimensions < len(mean):
            axes = principal_axes(points, dimensions)[0]
            points, metric = points @ axes, "l2"
        scale = _CODE_RANGE / (float(np.quantile(np.abs(points).max(1), 0.999)) or 1)
        partition = cls(metric, mean, axes, scale, _first_distinct(points, cells), 0)
        for _ in range(_ITERATIONS):
            assigned = partition.cells(points)[:, 0]
            partition = replace(partition, centroids=_means(points, assigned, partition))
        distances = np.linalg.norm(points - partition.centroids[assigned], axis=1)
        return replace(partition, radius=_RADIUS_MARGIN * float(np.quantile(distances, _RADIUS_QUANTILE)))

    def covers(self, vector: Vector) -> bool:
        """Whether a vector lies within `radius` of a centroid."""
        point = self.project(vector)
        return bool(np.linalg.norm(point - self.centroids[self.affinities(point).argmax()]) <= self.radius)

    @functools.cached_property
    def _bias(self) -> Vector:
        return 0.5 * np.einsum("cd,cd->c", self.centroids, self.centroids)

    def project(self, vectors: Matrix) -> Matrix:
        """Vectors as points of the cells' space."""
        return vectors - self.mean if self.axes is None else (vectors - self.mean) @ self.axes

    def products(self, direction: Vector) -> Vector:
        """Each centroid's inner product with a vector. Row by row, since waking BLAS's threads costs more."""
        return np.vecdot(self.centroids, direction)

    def affinities(self, points: Matrix) -> Matrix:
        """(..., cells) scores of projected points that rank the cells by Euclidean distance, nearest highest."""
        scores = self.products(points) if points.ndim == 1 else points @ self.centroids.T
        scores -= self._bias
        return scores

    def cells(self, points: Matrix, count: int = 1) -> Rows:
        """The (n, count) nearest cells of projected points, nearest first."""
        found = np.empty((len(points), min(count, len(self.centroids))), np.int64)
        for start in range(0, len(points), _BLOCK):
            scores = self.affinities(points[start : start + _BLOCK])
            found[start : start + _BLOCK] = (
                scores.argmax(1)[:, None] if count == 1 else select_by_heap(scores, found.shape[1])
            )
        return found

    def codes(self, points: Matrix) -> Matrix:
        """Projected points as whole numbers that fit a signed byte. L1 keeps its floats."""
        if self.metric == "l1":
            return points
        codes = np.rint(points * np.float32(self.scale))
        return np.minimum(np.maximum(codes, -_CODE_RANGE, out=codes), _CODE_RANGE, out=codes)


def groups(labels: Rows, count: int) -> list[Rows]:
    """For each label below `count`, the positions that hold it, ascending."""
    order = np.argsort(labels.astype(np.uint16 if count <= 1 << 16 else np.int64), kind="stable")
    return np.split(order, np.cumsum(np.bincount(labels, minlength=count))[:-1])


def _first_distinct(points: Matrix, count: int) -> Matrix:
    """Equal centroids would leave all their cells but one empty, and a search would spend its probes on those."""
    distinct = {point.tobytes(): position for position, point in enumerate(points)}
    return points[list(distinct.values())[:count]]


def _means(points: Matrix, cells: Rows, old: Partition) -> Matrix:
    members = groups(cells, len(old.centroids))
    return np.stack([points[own].mean(0) if len(own) else old.centroids[i] for i, own in enumerate(members)])
