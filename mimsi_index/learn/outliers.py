"""How unusual a point is, against a random sample of its collection.

Three signs are measured: the distance to its neighbours, that distance against the neighbours' own (the local outlier
factor of Breunig et al., 2000), and the distance to the centre. The nearest neighbours are passed over, so that a few
strays that resemble each other do not vouch for each other.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Matrix, Rows, Vector

_NEIGHBORS = 30  # the nearer half is passed over
_SMALLEST_DISTANCE = 1e-3  # as a share of the sample's spread; copies have no distance
_SMALLEST_SPREAD = 0.01  # of the logarithm of a distance


@dataclass(frozen=True)
class Reference:
    """A sample of m >= 1 points less their `center` and divided by their `spread`, and the `reach` of each.

    `median` and `scale` standardise the three signs, so that the sample's 90th percentile is 1.
    """

    center: Vector
    spread: float
    points: Matrix
    reach: Vector
    median: Vector
    scale: Vector

    @classmethod
    def of(cls, sample: Matrix) -> Reference:
        """Costs O(m^2 d)."""
        center = sample.mean(0)
        spread = float(np.sqrt((sample - center).var(0).sum())) or 1.0
        points = (sample - center) / np.float32(spread)
        neighbors, reach = _neighborhoods(points, points)
        reference = cls(center, spread, points, reach, np.zeros(3), np.ones(3))
        median, high = np.quantile(reference._signs(points, neighbors, reach), [0.5, 0.9], axis=0)
        return replace(reference, median=median, scale=np.maximum(high - median, _SMALLEST_SPREAD))

    def signs(self, vectors: Matrix) -> Matrix:
        """The (n, 3) standardised signs of (n, d) vectors. Costs O(n m d)."""
        points = (vectors - self.center) / np.float32(self.spread)
        return (self._signs(points, *_neighborhoods(points, self.points)) - self.median) / self.scale

    def _signs(self, points: Matrix, neighbors: Rows, reach: Vector) -> Matrix:
        from_center = np.linalg.norm(points, axis=1) + _SMALLEST_DISTANCE
        return np.log(np.c_[reach, reach / self.reach[neighbors].mean(1), from_center])


def strangeness(signs: Matrix) -> Vector:
    """The root mean square of the (n, s) signs that are above the median. Nine images in ten stay below about 1."""
    return np.sqrt(np.square(signs.clip(0)).mean(1)).astype(np.float32)


def _neighborhoods(points: Matrix, sample: Matrix) -> tuple[Rows, Vector]:
    """The farther half of each point's neighbours in the sample, and its mean distance to them."""
    count = min(_NEIGHBORS, len(sample) * 2 // 3 + 1)
    squares = np.einsum("md,md->m", sample, sample) - 2 * points @ sample.T
    neighbors = np.argpartition(squares, count - 1, axis=1)[:, :count]
    near = np.take_along_axis(squares, neighbors, 1)
    farther = np.argsort(near, axis=1)[:, count // 2 :]
    near = np.take_along_axis(near, farther, 1) + np.einsum("nd,nd->n", points, points)[:, None]
    return np.take_along_axis(neighbors, farther, 1), np.sqrt(near.clip(0)).mean(1) + _SMALLEST_DISTANCE
