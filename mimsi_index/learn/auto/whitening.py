"""Principal components, whitened by the differences between neighbours.

Neighbours mostly share a class, so this shrinks what varies within one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Matrix, Rows, Vector, unit
from mimsi_index.pca import principal_axes

TINY = np.float32(1e-12)
_NEIGHBORS = 5
_SHRINKAGE = 0.7  # in mean eigenvalues
_FEW = 100  # a sample of this size is shrunk twice as much


@dataclass(frozen=True)
class Lift:
    """Puts vectors whose length matters on a sphere of one more dimension, where directions alone tell them apart."""

    origin: Vector
    radius: float

    @classmethod
    def fit(cls, vectors: Matrix) -> Lift:
        origin = np.median(vectors, axis=0)
        distances = np.linalg.norm(vectors.astype(np.float64) - origin, axis=1)
        return cls(origin, float(np.median(distances[distances > 0])) if distances.any() else 1.0)

    def __call__(self, vectors: Matrix) -> Matrix:
        """Unit (n, d + 1) rows of (n, d) vectors."""
        offsets = (vectors.astype(np.float64) - self.origin) / self.radius
        return unit(np.column_stack([offsets, np.ones(len(vectors))])).astype(np.float32)


@dataclass(frozen=True)
class Projection:
    """A (d,) centre and (d, p) axes. With a `lift`, which comes first, both have d + 1 rows."""

    center: Vector
    axes: Matrix
    lift: Lift | None = None

    @classmethod
    def fit(cls, vectors: Matrix, whitening: Callable[[Matrix], Projection], *, lifted: bool) -> Projection:
        if not lifted:
            return whitening(vectors)
        lift = Lift.fit(vectors)
        return replace(whitening(lift(vectors)), lift=lift)

    def pulled_back(self, direction: Vector) -> Vector:
        """The (d,) direction along which a vector's product with a (p,) direction grows."""
        return (self.axes @ direction)[: len(self.center) - (self.lift is not None)]

    def __call__(self, vectors: Matrix) -> Matrix:
        """Unit (..., p) rows of (..., d) vectors. Costs O(d p) a vector."""
        flat = vectors.reshape(-1, vectors.shape[-1])
        flat = ((flat if self.lift is None else self.lift(flat)) - self.center) @ self.axes
        return unit(flat).reshape(*vectors.shape[:-1], self.axes.shape[1])


def neighbor_whitening(vectors: Matrix, scale: Vector | float, components: int) -> Projection:
    """From a sample of m >= 1 vectors, whose coordinates are first multiplied by `scale`. O(m^2 p + m d^2 + d^3)."""
    center = _center(vectors)
    directions = unit((vectors - center) * scale)
    axes = _principal(directions, components)[1]
    points = directions @ axes
    turn = np.eye(points.shape[1], dtype=np.float32)
    for _ in range(2):  # the first whitening finds better neighbours for the second
        whitened = unit(points @ turn)
        neighbors = nearest(whitened @ whitened.T, _NEIGHBORS + 1)[0]
        differences = (points[:, None] - points[neighbors]).reshape(-1, points.shape[1])
        variances, turn = _principal(differences, components)
        turn = turn / np.sqrt(variances / (variances.mean() + TINY) + _SHRINKAGE * (1 + _FEW / len(vectors)))
    return Projection(center, (np.reshape(scale, (-1, 1)) * axes @ turn).astype(np.float32))


def partial_whitening(vectors: Matrix, components: int) -> Projection:
    """Principal components, each divided by the root of its deviation. Costs O(m d^2 + d^3)."""
    center = _center(vectors)
    variances, axes = _principal(vectors - center, components)
    relative = variances / (variances.mean() + TINY)
    return Projection(center, (axes / (relative + _FEW / len(vectors)) ** 0.25).astype(np.float32))


def nearest(cosines: Matrix, k: int) -> tuple[Rows, Matrix]:
    """The columns and values of up to k largest entries of each row, largest first. Costs O(n m)."""
    k = min(k, cosines.shape[1])
    columns = np.argpartition(cosines, -k, axis=1)[:, -k:]
    values = np.take_along_axis(cosines, columns, 1)
    order = np.argsort(-values, axis=1, kind="stable")
    return np.take_along_axis(columns, order, 1), np.take_along_axis(values, order, 1)


def _center(vectors: Matrix) -> Vector:
    """Just short of the mean, so that the only image of an index keeps a direction."""
    return vectors.mean(0) * np.float32(1 - 1 / (1 + len(vectors)) ** 2)


def _principal(rows: Matrix, count: int) -> tuple[Vector, Matrix]:
    """Few rows span few axes. Arbitrary ones are added, so that an image unlike them all stays unlike them."""
    axes, variances = principal_axes(rows, count)
    missing = min(count, rows.shape[1]) - len(variances)
    if missing:
        others = np.random.RandomState(0).standard_normal((len(axes), missing)).astype(np.float32)
        axes = np.linalg.qr(np.hstack([axes, others]))[0]
    return np.pad(variances, (0, missing)), axes
