"""The dissimilarity measures of Javani and Eftekhari Moghadam (2011): Table 1, Table 2 and CM (Eq. 4).

Every measure works on features scaled to [0, 1] by the collection's `Statistics`, is never negative, and counts 0/0
as 0. Each takes an optional *emphasis*: for each centre and feature, the factor by which feedback has raised the
inverse variance (Eq. 6). Terms that are linear in the difference take its square root.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mimsi_index.arrays import Matrix, Vector
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import loops

TINY = np.float32(1e-30)
_FARTHEST = 1e4  # in ranges of the collection; keeps the cube of a wild value finite
_SHRINKAGE = 0.1  # of the correlations towards zero, so that the covariance has an inverse
_BLOCK_VALUES = 1 << 16  # the temporaries of a block stay in the processor's cache
_COMPILED_FROM = 1 << 21  # terms of CM in one call: about a millisecond of numpy
_NON_NEGATIVE = frozenset({"chi2", "jeffrey", "czekanowski"})


@dataclass(frozen=True)
class Statistics:
    """Each feature's lowest value and range, and the (d, d) covariance or (d,) variance of the scaled features."""

    low: Vector
    span: Vector
    spread: Matrix

    @classmethod
    def of(cls, vectors: Matrix, measure: str = "cm") -> Statistics:
        """Takes (n, d) vectors, n >= 1. Costs O(n d), or O(n d^2) for "mahalanobis"."""
        low = vectors.min(axis=0)
        span = np.minimum(vectors.max(axis=0).astype(np.float64) - low, np.finfo(np.float32).max).astype(np.float32)
        centred = cls(low, span, span).scale(vectors)
        centred -= centred.mean(axis=0)
        spread = centred.T @ centred if measure == "mahalanobis" else np.einsum("nd,nd->d", centred, centred)
        return cls(low, span, spread / np.float32(len(vectors)))

    @property
    def variance(self) -> Vector:
        return self.spread if self.spread.ndim == 1 else self.spread.diagonal()

    @cached_property
    def weights(self) -> Vector:
        """The inverse variances. A constant feature tells nothing and weighs 0."""
        return np.where(self.variance > 0, 1 / np.maximum(self.variance, TINY), np.float32(0))

    @cached_property
    def whitener(self) -> Matrix:
        """The (d, d) matrix that turns the Mahalanobis distance into a squared Euclidean one."""
        inverse_deviation = np.sqrt(self.weights.astype(np.float64))
        correlation = self.spread * np.outer(inverse_deviation, inverse_deviation)
        values, axes = np.linalg.eigh((1 - _SHRINKAGE) * correlation + _SHRINKAGE * np.eye(len(correlation)))
        return (inverse_deviation[:, None] * axes / np.sqrt(values)).astype(np.float32)

    @cached_property
    def _factor(self) -> Vector:
        return np.where(self.span > TINY, 1 / np.maximum(self.span, TINY), np.float32(0))

    def scale(self, vectors: Matrix) -> Matrix:
        """The vectors with the collection's range mapped to [0, 1]. A constant feature becomes 0."""
        with np.errstate(over="ignore"):
            scaled = vectors * self._factor
        scaled -= self.low * self._factor
        return np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)

    def unscale(self, scaled: Matrix) -> Matrix:
        return scaled * self.span + self.low


# Each of these takes (n, d) scaled vectors x, one (d,) centre c and its (d,) emphasis e, and returns (n,).
Formula = Callable[[Matrix, Vector, Vector, Statistics], Vector]


def _minkowski(x: Matrix, c: Vector, e: Vector, _: Statistics) -> Vector:
    gaps = np.abs(x - c)
    return np.cbrt((gaps * gaps * gaps) @ e**1.5)


def _euclidean(x: Matrix, c: Vector, e: Vector, _: Statistics) -> Vector:
    return np.sqrt(np.square(x - c) @ e)


def _chebyshev(x: Matrix, c: Vector, e: Vector, _: Statistics) -> Vector:
    return (np.abs(x - c) * np.sqrt(e)).max(axis=1)


def _manhattan(x: Matrix, c: Vector, e: Vector, _: Statistics) -> Vector:
    return np.abs(x - c) @ np.sqrt(e)


def _mahalanobis(x: Matrix, c: Vector, e: Vector, statistics: Statistics) -> Vector:
    return np.square(((x - c) * np.sqrt(e)) @ statistics.whitener).sum(axis=1)


def _canberra(x: Matrix, c: Vector, e: Vector, _: Statistics) -> Vector:
    return (np.abs(x - c) / (np.abs(x) + (np.abs(c) + TINY))) @ np.sqrt(e)


def _chi2(x: Matrix, c: Vector, e: Vector, _: Statistics) -> Vector:
    return (np.square(x - c) / (x + (c + TINY))) @ (2 * e)


def _jeffrey(x: Matrix, c: Vector, e: Vector, _: Statistics) -> Vector:
    x, c = x + TINY, c + TINY
    middle = (x + c) / 2
    return (x * np.log(x / middle) + c * np.log(c / middle)) @ e


def _wmv(x: Matrix, c: Vector, e: Vector, statistics: Statistics) -> Vector:
    return _manhattan(x, c, e * statistics.weights, statistics)


def _czekanowski(x: Matrix, c: Vector, e: Vector, statistics: Statistics) -> Vector:
    # 1 - 2 sum(min) / sum(x + c), in the form that makes two zero vectors equal
    return _manhattan(x, c, e, statistics) / ((x + c) @ np.sqrt(e) + TINY)


def _inner_product(x: Matrix, c: Vector, e: Vector, _: Statistics) -> Vector:
    similarity = x @ (c * e) / (np.sqrt(np.square(x) @ e) + np.sqrt(np.square(c) @ e) + TINY)
    return 1 - similarity / (np.sqrt(e.sum()) / 2)  # the divisor is the largest similarity in the unit cube


def _cm(x: Matrix, c: Vector, e: Vector, statistics: Statistics) -> Vector:
    return (np.square(x - c) / (np.abs(x) + (np.abs(c) + TINY))) @ (e * statistics.weights)


def _weighted_manhattan(x: Matrix, c: Vector, e: Vector, statistics: Statistics) -> Vector:
    return np.abs(x - c) @ (np.sqrt(e) * statistics.weights)


def _weighted_euclidean(x: Matrix, c: Vector, e: Vector, statistics: Statistics) -> Vector:
    return _euclidean(x, c, e * statistics.weights, statistics)


_FORMULAS: dict[str, Formula] = {
    "cm": _cm,
    "minkowski": _minkowski,
    "euclidean": _euclidean,
    "chebyshev": _chebyshev,
    "manhattan": _manhattan,
    "mahalanobis": _mahalanobis,
    "canberra": _canberra,
    "chi2": _chi2,
    "jeffrey": _jeffrey,
    "wmv": _wmv,
    "czekanowski": _czekanowski,
    "inner_product": _inner_product,
    "weighted_manhattan": _weighted_manhattan,
    "weighted_euclidean": _weighted_euclidean,
}
MEASURES = tuple(_FORMULAS)


def measure_named(name: str) -> str:
    """The member of `MEASURES` that a person means: "Weighted-Manhattan" is "weighted_manhattan"."""
    measure = str(name).strip().casefold().replace("-", "_").replace(" ", "_")
    if measure not in _FORMULAS:
        raise InvalidInput(f"There is no measure {name!r}. Choose one of {', '.join(MEASURES)}.")
    return measure


def compile_cm() -> None:
    """Spend now the second that the first large job would spend on compiling."""
    loops.compiled(loops.cm)


def distances(
    vectors: Matrix, centers: Matrix, statistics: Statistics, measure: str = "cm", emphasis: Matrix | None = None
) -> Matrix:
    """The distance from each vector to each centre.

    Takes (n, d) vectors as stored, (k, d) centres that are already scaled and their (k, d) emphasis; returns (n, k).
    Costs O(n k d), times d for "mahalanobis". The temporaries do not grow with n.
    """
    emphasis = np.ones_like(centers) if emphasis is None else emphasis
    is_large = len(vectors) * centers.size >= _COMPILED_FROM
    loop = loops.compiled(loops.cm) if measure == "cm" and is_large else None
    if loop:
        centers, weights = np.ascontiguousarray(centers), np.ascontiguousarray(emphasis * statistics.weights)
    floor = 0 if measure in _NON_NEGATIVE else -np.inf
    result = np.empty((len(vectors), len(centers)), np.float32)
    step = max(64, _BLOCK_VALUES // vectors.shape[1])
    for start in range(0, len(vectors), step):
        block, out = statistics.scale(vectors[start : start + step]), result[start : start + step]
        if loop:
            loop(np.ascontiguousarray(block), centers, weights, out)
            continue
        np.maximum(block, floor, out=block)
        for j, center in enumerate(np.maximum(centers, floor)):
            out[:, j] = _FORMULAS[measure](block, center, emphasis[j], statistics)
    return np.maximum(result, 0, out=result)
