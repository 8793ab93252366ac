"""The shape of a collection."""

from __future__ import annotations

from dataclasses import dataclass

from mimsi_index.arrays import Matrix, Metric, Vector, unit


@dataclass(frozen=True)
class Atlas:
    mean: Vector
    points: Matrix

    @classmethod
    def fit(cls, vectors: Matrix, metric: Metric) -> Atlas:
        return cls(vectors.mean(0), unit(vectors - vectors.mean(0)))

    def embed(self, vectors: Matrix) -> Matrix:
        return unit(vectors - self.mean)
