"""The shape of a collection, learned without answers from a sample of it: coordinates in which classes are linear.

A point has two parts. Its *features* are the image's partly whitened principal components and its closeness to a few
landmarks. Its *diffusion coordinates* come from the sample's neighbour graph, so that images which a dense path
joins lie together.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Matrix, Vector, as_float32, chunks, unit
from mimsi_index.pca import principal_axes

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_COMPONENTS = 191
_DOMINANT_SHARE = 0.03  # of the variance; smaller components are hardly whitened, which would only raise noise
_LONGEST = 5  # in median lengths: one wild vector must not features the principal components
_LANDMARKS = 64
_LANDMARK_SHARE = 0.3
_NEIGHBORS = 20
_ONE_WAY_SHARE = 0.1  # what a link counts for when it is not returned
_MODES = 64
_LEAK = 0.005  # the chance at each step that diffusion ends
_DIFFUSION_RIDGE = 1e-4
_FEATURE_RIDGE = 2e-4
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class FeatureMap:
    """From vectors to features."""

    center: Vector
    axes: Matrix
    lift: float
    landmarks: Matrix
    sharpness: float

    @classmethod
    def fit(cls, vectors: Matrix) -> FeatureMap:
        center = np.median(vectors[:: 1 + len(vectors) // 512], axis=0)
        centred = vectors - center
        lengths = np.linalg.norm(centred, axis=1, keepdims=True)
        typical = np.median(lengths[lengths > _TINY]) if lengths.max() > _TINY else np.float32(1)
        centred /= np.maximum(typical, lengths / _LONGEST)
        mean = centred.mean(0)
        axes, variances = principal_axes(centred - mean, _COMPONENTS)
        kept = variances >= 1e-6 * variances[0]
        axes, variances = axes[:, kept], variances[kept]
        damping = np.sqrt(variances + _DOMINANT_SHARE * variances.sum() + _TINY)
        axes /= typical * damping
        lift = float(np.sqrt(2 * variances[0] + _TINY) / damping[0])
        bare = cls(center + typical * mean, axes, lift, np.empty(0, np.float32), 0)
        directions = bare.directions(vectors)
        landmarks = directions[np.random.default_rng(0).permutation(len(vectors))[:_LANDMARKS]]
        cosines = np.sort(directions @ landmarks.T, axis=1)
        reach = float(np.median(cosines[:, -1] - cosines[:, -min(9, len(landmarks))]))
        return cls(bare.center, axes, lift, landmarks, 1 / max(reach, 1e-3))

    def directions(self, vectors: Matrix) -> Matrix:
        """Unit vectors. A constant last coordinate keeps distance from the centre, for few dimensions' sake."""
        lifted = np.full((len(vectors), self.axes.shape[1] + 1), self.lift, np.float32)
        np.clip((vectors - self.center) @ self.axes, -1e9, 1e9, out=lifted[:, :-1])
        return unit(lifted)

    def nearness(self, directions: Matrix) -> Matrix:
        cosines = directions @ self.landmarks.T
        cosines -= cosines.max(1, keepdims=True)
        return unit(np.exp(np.maximum(cosines * np.float32(self.sharpness), -20)))


@dataclass(frozen=True)
class SpectralEmbedding:
    """The sample's m points, each of p features and q diffusion coordinates.

    `to_diffusion` (p, q) estimates the coordinates of any other image from its features.
    """

    feature_map: FeatureMap
    mean: Vector
    scale: Vector
    stored_points: NDArray[np.float16]
    to_diffusion: Matrix
    mean_diffusion: Vector
    inverse_covariance: Matrix

    @classmethod
    def fit(cls, vectors: Matrix) -> SpectralEmbedding:
        """Takes a sample of m >= 1 vectors. Costs O(m^2 p + m d min(m, d))."""
        feature_map = FeatureMap.fit(vectors)
        directions = feature_map.directions(vectors)
        features = np.hstack([directions, feature_map.nearness(directions)])
        scale = np.full(features.shape[1], _LANDMARK_SHARE, np.float32)
        scale[: directions.shape[1]] = 1 / np.sqrt(max(directions.var(0).sum(), 1e-6))
        mean = features.mean(0)
        features = (features - mean) * scale
        coordinates = _diffusion_coordinates(_graph(directions))
        covariance, identity = features.T @ features / len(features), np.eye(features.shape[1], dtype=np.float32)
        to_diffusion = np.linalg.solve(
            covariance + _DIFFUSION_RIDGE * identity, features.T @ coordinates / len(features)
        )
        inverse = np.linalg.inv(covariance + _FEATURE_RIDGE * identity)
        points = np.hstack([features, coordinates]).astype(np.float16)
        return cls(feature_map, mean, scale, points, to_diffusion, coordinates.mean(0), inverse)

    @cached_property
    def points(self) -> Matrix:
        """The sample's (m, p + q) points."""
        return as_float32(self.stored_points)

    def embed(self, vectors: Matrix) -> Matrix:
        """The (n, p + q) points of any (n, d) vectors. Costs O(n p (d + q))."""
        directions = self.feature_map.directions(vectors)
        features = (np.hstack([directions, self.feature_map.nearness(directions)]) - self.mean) * self.scale
        return np.hstack([features, features @ self.to_diffusion + self.mean_diffusion])


def _graph(directions: Matrix) -> csr_array:
    """Symmetric weights that favour images which are each other's neighbours: such links rarely cross classes."""
    from scipy.sparse import csr_array, eye_array

    m = len(directions)
    k = min(_NEIGHBORS, max(m // 8, 2), m - 1)
    if not k:
        return eye_array(m, dtype=np.float32, format="csr")
    neighbors, cosines = [], []
    for part in chunks(np.arange(m), 256):
        block = directions[part] @ directions.T
        block[np.arange(len(part)), part] = -2
        neighbors.append(np.argpartition(block, -k, axis=1)[:, -k:].copy())
        cosines.append(np.take_along_axis(block, neighbors[-1], 1))
    gaps = np.concatenate(cosines)
    gaps = gaps.max(1, keepdims=True) - gaps
    weights = np.exp(-3 * gaps / (gaps.max(1, keepdims=True) + _TINY))
    weights /= weights.sum(1, keepdims=True)
    links = csr_array((weights.ravel(), np.concatenate(neighbors).ravel(), np.arange(m + 1) * k), shape=(m, m))
    return (np.float32(_ONE_WAY_SHARE / 2) * (links + links.T) + links.multiply(links.T).sqrt()).tocsr()


def _diffusion_coordinates(graph: csr_array) -> Matrix:
    """Unit rows of `(I - a P)^-1`, less its constant part, in the graph's slowest modes.

    These come from subspace iteration with a Chebyshev filter that damps every eigenvalue below 0.6.
    """
    root = np.sqrt(graph.sum(axis=1))[:, None]
    walk = graph.multiply(1 / root).multiply(1 / root.T).tocsr()
    constant = unit(root.T).T
    modes = np.random.default_rng(0).standard_normal((len(root), min(_MODES, len(root) - 1)), np.float32)
    for _ in range(4):
        previous, modes = modes, 1.25 * (walk @ modes) + 0.25 * modes
        for _ in range(7):
            previous, modes = modes, 2.5 * (walk @ modes) + 0.5 * modes - previous
        modes = np.linalg.qr(np.hstack([constant, modes]))[0][:, 1:]
    values, turns = np.linalg.eigh(modes.T @ (walk @ modes))
    return unit(modes @ (turns / (1 + _LEAK - values)))
