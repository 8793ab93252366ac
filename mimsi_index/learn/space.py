"""The statistics of a collection, frozen at each refresh, and the one unit vector that stands for an image."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Bags, Features, Matrix, Metric, Vector
from mimsi_index.pca import principal_axes

_DAMPED_AXES = 32
_REGION_AXES = 128
_FITTED_REGIONS = 6000
_DOMINANT = 0.03  # an axis with more than this share of the variance is damped
_TRIAL_IMAGES = 256
_SHARPNESS = 2.5, 20.0


@dataclass(frozen=True)
class Space:
    """An embedded image is `unit([whole, parts, anchor])`.

    `whole` is the centred global vector with its dominant axes damped, and `parts` the mean of the bag on the
    regions' principal axes; each has a mean squared length of 1. The constant `anchor` keeps the length that `unit`
    would lose, so that no two images merge and a linear score of the stored vector can be read back exactly.
    """

    metric: Metric
    center: Vector  # (d,)
    axes: Matrix  # (d, r), orthonormal
    variances: Vector  # (r,)
    minor_variance: float  # along any other axis
    gains: Vector  # (r,), at most 1
    scale: float
    anchor: float
    region_center: Vector | None = None  # (d',)
    region_axes: Matrix | None = None  # (d', b), orthogonal and scaled
    region_guess: Matrix | None = None  # (d, b): `parts` as a linear function of the global vector
    reach: float = 1.0  # the usual distance between two images, in the index's metric
    sharpness: float = _SHARPNESS[0]
    images: int = 4096  # the size of the sample

    @classmethod
    def fit(cls, sample: Features, metric: Metric) -> Space:
        """From one to a few thousand images drawn at random. Costs O(regions * d + n d min(n, d))."""
        count, dimension = sample.vectors.shape
        center = _center(sample.vectors, count)
        points = sample.vectors - center
        total = _mean_square(points)
        axes, variances = principal_axes(points, _DAMPED_AXES)
        gains = _gains(variances, total, count, dimension)
        minor = max(total - float(variances.sum()), 0) / max(dimension - len(variances), 1)
        scale = max(total - float(variances @ (1 - gains**2)), 1e-6 * total) ** 0.5
        shares = variances * gains**2 / scale**2
        # With few effective dimensions, the distance from the centre tells as much as the direction.
        anchor = max(float(shares @ shares), 1 / dimension) ** 0.5
        space = cls(metric, center, axes, variances, minor, gains, scale, anchor, images=count)
        if sample.bags is not None:
            space = space._with_regions(points, sample.bags)
        trial = sample.take(np.arange(min(count, _TRIAL_IMAGES)))
        return replace(space, reach=_reach(trial.vectors, metric), sharpness=_sharpness(space.embed(trial)))

    @property
    def width(self) -> int:
        """D, the length of an embedded image."""
        return len(self.center) + (0 if self.region_axes is None else self.region_axes.shape[1]) + 1

    @property
    def usual_length(self) -> float:
        """Of an embedded image before it is scaled to 1."""
        return (1 + (self.region_axes is not None) + self.anchor**2) ** 0.5

    def embed(self, features: Features, emphasis: Vector | None = None, whole: float = 1.0) -> Matrix:
        """(n, D) unit vectors; each depends on its image alone. Costs O(regions * d + n * d * axes).

        `emphasis` weighs the regions of each bag, summing to 1 in each; `whole` weighs the global vectors.
        """
        dimension = len(self.center)
        images = np.zeros((len(features), self.width), np.float32)
        points = features.vectors - self.center
        points -= (points @ self.axes * (1 - self.gains)) @ self.axes.T
        np.multiply(points, np.float32(whole / self.scale), out=images[:, :dimension])
        if features.bags is not None and len(features):
            images[:, dimension:-1] = self.parts(_pooled(features.bags, emphasis))
        images[:, -1] = self.anchor
        images /= np.sqrt(np.einsum("nd,nd->n", images, images))[:, None]
        return images

    def parts(self, regions: Matrix) -> Matrix:
        """(n, d') regions, or means of regions, as (n, b) coordinates."""
        assert self.region_center is not None and self.region_axes is not None
        return (regions - self.region_center) @ self.region_axes

    def ratio_form(self, direction: Vector) -> Vector:
        """The (D,) w for which `linear_scores(images, w)` is the centred images' inner product with a (d,) direction.

        Where regions share the global vectors' space, it is the mean of that of the whole and that of the bag.
        """
        whole = self.scale * (direction + self.axes @ (direction @ self.axes * (1 / self.gains - 1)))
        parts = np.zeros(self.width - len(whole) - 1)
        if self.region_axes is not None and len(self.region_axes) == len(direction):
            whole, parts = whole / 2, direction @ self.region_axes / (self.region_axes**2).sum(0) / 2
        return (self.anchor * np.concatenate([whole, parts, [0]])).astype(np.float32)

    def mean_score(self, direction: Vector) -> float:
        """What `ratio_form` takes off by centring."""
        shared = self.region_center is not None and len(self.region_center) == len(direction)
        return float(direction @ ((self.center + self.region_center) / 2 if shared else self.center))  # type: ignore[operator]

    def spread(self, direction: Vector) -> float:
        """The standard deviation of the global vectors along a unit direction."""
        along = (direction @ self.axes) ** 2
        return float(along @ self.variances + max(1 - along.sum(), 0) * self.minor_variance) ** 0.5

    def whole_direction(self, gradient: Vector) -> Vector:
        """The (d,) direction of stored vectors along which the inner product with a (D,) gradient grows."""
        whole = gradient[: len(self.center)]
        direction = (whole - self.axes @ (whole @ self.axes * (1 - self.gains))) / np.float32(self.scale)
        return direction if self.region_guess is None else direction + self.region_guess @ gradient[len(whole) : -1]

    def region_direction(self, gradient: Vector) -> Vector | None:
        """As `whole_direction`, for stored regions; (d',)."""
        return None if self.region_axes is None else self.region_axes @ gradient[len(self.center) : -1]

    def likeness(self, closeness: Matrix) -> Matrix:
        """The index's closeness of two images on a scale from 0, for strangers, to 1, for copies."""
        squares = 2 - 2 * closeness if self.metric == "cosine" else closeness**2
        return np.clip(1 - squares / np.float32(self.reach**2), 0, 1)

    def _with_regions(self, points: Matrix, bags: Bags) -> Space:
        center = _center(bags.regions, len(bags))
        regions = bags.regions[:_FITTED_REGIONS] - center
        axes, variances = principal_axes(regions, _REGION_AXES)
        axes *= _gains(variances, _mean_square(regions), len(bags), len(center))
        parts = (_pooled(bags, None) - center) @ axes
        length = np.float32(max(_mean_square(parts), 1e-4 * _mean_square(regions)) ** 0.5)
        covariance = points.T.astype(np.float64) @ points
        covariance[np.diag_indices_from(covariance)] += 0.5 * len(points) * _mean_square(points) / len(covariance)
        guess = np.linalg.solve(covariance, points.T.astype(np.float64) @ (parts / length)).astype(np.float32)
        return replace(self, region_center=center, region_axes=axes / length, region_guess=guess)


def linear_scores(images: Matrix, forms: Matrix) -> Matrix:
    """The (n, c) scores of embedded images under (D, c) results of `ratio_form`."""
    return images @ forms / images[:, -1:]


def _pooled(bags: Bags, emphasis: Vector | None) -> Matrix:
    sizes, regions = bags.sizes, bags.regions
    weights = np.repeat(1 / sizes.astype(np.float32), sizes) if emphasis is None else emphasis
    if sizes.min() == sizes.max():  # ten times faster than reduceat
        return (weights.reshape(len(bags), 1, -1) @ regions.reshape(len(bags), -1, regions.shape[1]))[:, 0]
    return np.add.reduceat(regions * weights[:, None], bags.offsets[:-1])


def _center(points: Matrix, images: int) -> Vector:
    """The mean, drawn toward the origin while there are few images: three tigers are not what is ordinary."""
    mean = points.mean(0, dtype=np.float64)
    length, deviation = np.linalg.norm(mean), np.sqrt(points.var(0, dtype=np.float64).sum())
    shift = 4 / (images + 4)
    if deviation > 1e-4 * length > 0:
        shift = min(shift, 5 * deviation / images / length)
    return (mean * (1 - shift)).astype(np.float32)


def _mean_square(points: Matrix) -> float:
    return float(np.einsum("nd,nd->n", points, points).mean(dtype=np.float64)) or 1.0


def _gains(variances: Vector, total: float, images: int, dimension: int) -> Vector:
    """In few dimensions, or among few images, every axis has a large share, and none counts as dominant for that."""
    return (1 + variances / np.float32(total * (max(_DOMINANT, 8 / dimension) + 20 / images))) ** -0.5


def _reach(vectors: Matrix, metric: Metric) -> float:
    gaps = (vectors[1:] - vectors[:-1]).astype(np.float64)
    squares = np.abs(gaps).sum(1) ** 2 if metric == "l1" else (gaps**2).sum(1)
    return float(squares.sum() / max(len(squares), 1)) ** 0.5 or 1.0


def _sharpness(images: Matrix) -> float:
    """Sharper where images crowd, as in few dimensions, so that an answer reaches about a twentieth of them."""
    if len(images) < 50:
        return _SHARPNESS[0]
    gap = 1 - np.quantile((images @ images.T)[np.triu_indices(len(images), 1)], 0.05)
    return float(np.clip(2 / max(gap, 1e-6), *_SHARPNESS))
