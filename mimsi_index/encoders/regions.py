"""Group a square grid of patch tokens into regions that look alike and lie together."""

from __future__ import annotations

from math import isqrt

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist, squareform

from mimsi_index.arrays import Mask, Matrix

REGIONS = 6
_BLUR = 0.7  # in patches; single tokens are noisy, and some hold facts about the whole picture
_PLACE = 0.1  # the weight of where a patch lies against how it looks
_TRIM = 0.05  # the share of a region's patches that may lie beyond each side of its box


def members(cosines: Matrix) -> Mask:
    """Ward's clustering of n tokens from their (n, n) cosines; (regions, n), largest first. Costs O(n^2)."""
    grid = isqrt(len(cosines))
    products = gaussian_filter(cosines.reshape((grid,) * 4), _BLUR, radius=1).reshape(cosines.shape)
    lengths = products.diagonal()
    looks = squareform(np.maximum(lengths[:, None] + lengths - 2 * products, 0), checks=False)
    places = pdist(np.indices((grid, grid)).reshape(2, -1).T, "sqeuclidean")
    distances = np.sqrt(looks / max(looks.mean(), 1e-9) + _PLACE * places / places.mean())
    labels = fcluster(linkage(distances, "ward"), REGIONS, "maxclust") - 1
    return labels == np.argsort(-np.bincount(labels), kind="stable")[:, None]


def boxes(members: Mask, frame: tuple[float, float, float, float]) -> Matrix:
    """A (regions, 4) box around each region, in fractions of a picture of which the grid covers the box `frame`."""
    grid = isqrt(members.shape[1])
    cells = members.reshape(-1, grid, grid)
    profiles = np.stack([cells.sum(axis=1), cells.sum(axis=2)], axis=1)
    shares = profiles.cumsum(axis=2) / members.sum(axis=1)[:, None, None]
    edges = np.hstack([(shares <= _TRIM).sum(axis=2), (shares < 1 - _TRIM).sum(axis=2) + 1]) / grid
    left, top, right, bottom = frame
    return (np.array([left, top] * 2) + edges * np.array([right - left, bottom - top] * 2)).astype(np.float32)
