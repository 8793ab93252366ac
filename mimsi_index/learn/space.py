"""The statistics of a collection, frozen at each refresh, and the form of an image that the kernel compares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Bags, Features, Matrix, Metric, Vector, unit

BACKGROUND = 128
REGION_DIMENSIONS = 64


@dataclass(frozen=True)
class Space:
    """Treat the fields as private: they are arrays, numbers and strings, so that they can be stored."""

    metric: Metric
    mean: Vector
    scale: Vector
    background: Matrix
    region_mean: Vector | None
    region_axes: Matrix | None

    @classmethod
    def fit(cls, sample: Features, metric: Metric) -> Space:
        """From one to a few thousand images drawn at random. Costs O(regions * d^2)."""
        vectors = sample.vectors
        mean, scale = _moments(vectors, metric)
        background = vectors[np.random.default_rng(0).permutation(len(vectors))[:BACKGROUND]]
        if sample.bags is None:
            return cls(metric, mean, scale, background, None, None)
        region_mean, region_scale = _moments(sample.bags.regions, metric)
        regions = (sample.bags.regions[:6000] - region_mean) / region_scale
        axes = np.linalg.eigh(regions.T @ regions)[1][:, -REGION_DIMENSIONS:]
        return cls(metric, mean, scale, background, region_mean, np.ascontiguousarray(axes / region_scale[:, None]))

    def embed(self, features: Features) -> Features:
        """What `kernel` and the evidence read. Each image's result depends on that image alone."""
        vectors = (features.vectors - self.mean) / self.scale
        if features.bags is None or self.region_mean is None or self.region_axes is None:
            return Features(vectors)
        regions = (features.bags.regions - self.region_mean) @ self.region_axes
        return Features(vectors, Bags(unit(regions) if self.metric == "cosine" else regions, features.bags.offsets))


def _moments(points: Matrix, metric: Metric) -> tuple[Vector, Vector]:
    """A centre, and the scale a dimension that gives centred points a mean squared length of 1."""
    mean = points.mean(0, dtype=np.float64)
    variance = points.var(0, dtype=np.float64)
    if metric == "cosine":
        variance[:] = variance.mean()
    variance[variance <= 0] = variance.mean() or 1 / len(mean)
    return mean.astype(np.float32), np.sqrt(variance * len(mean)).astype(np.float32)
