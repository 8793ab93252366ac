"""Group the parts of a picture into regions that look alike, and outline them."""

from __future__ import annotations

import functools
from math import isqrt

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from mimsi_index.arrays import Mask, Matrix, unit

REGIONS = 16  # as many as fit in 8 KB an image
_FEWEST_WINDOWS = 6  # a side
_TRIM = 0.05  # the share of a region's cells that may lie beyond each side of its box
_SIDE_BY_SIDE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))  # within one region

# Version 1 of the encoders, which indexes of release 0.1.0 use, groups single tokens.
_TOKEN_REGIONS = 6
_BLUR = 0.7  # in patches; single tokens are noisy, and some hold facts about the whole picture
_PLACE = 0.1  # the weight of where a patch lies against how it looks


@functools.cache
def windows(grid: int) -> Mask:
    """(w, grid * grid): the patches of each window, in reading order. A window is 2 x 2, unless patches are few."""
    side = grid // 2 if grid // 2 >= _FEWEST_WINDOWS else grid
    line = np.arange(grid) * side // grid
    return (line[:, None] * side + line).ravel() == np.arange(side * side)[:, None]


def merged(
    vectors: Matrix, frame: tuple[float, float, float, float] = (0, 0, 1, 1), count: int = REGIONS
) -> tuple[Matrix, Matrix]:
    """Ward's clustering of the (w, d) vectors of a square of windows: up to `count` unit regions, and their boxes.

    A region's windows need not touch, so its box goes around its largest connected part. Costs O(w^2 d).
    """
    directions = unit(vectors)
    groups = _ward(pdist(directions), count)
    return unit(np.stack([directions[group].sum(axis=0) for group in groups])), boxes(_largest_parts(groups), frame)


def token_groups(cosines: Matrix) -> Mask:
    """Ward's clustering of n tokens from their (n, n) cosines; (regions, n), largest first. Costs O(n^2)."""
    grid = isqrt(len(cosines))
    products = ndimage.gaussian_filter(cosines.reshape((grid,) * 4), _BLUR, radius=1).reshape(cosines.shape)
    lengths = products.diagonal()
    looks = squareform(np.maximum(lengths[:, None] + lengths - 2 * products, 0), checks=False)
    places = pdist(np.indices((grid, grid)).reshape(2, -1).T, "sqeuclidean")
    distances = np.sqrt(looks / max(looks.mean(), 1e-9) + _PLACE * places / places.mean())
    return _ward(distances, _TOKEN_REGIONS)


def boxes(members: Mask, frame: tuple[float, float, float, float]) -> Matrix:
    """A (regions, 4) box around each region, in fractions of a picture of which the grid covers the box `frame`."""
    grid = isqrt(members.shape[1])
    cells = members.reshape(-1, grid, grid)
    profiles = np.stack([cells.sum(axis=1), cells.sum(axis=2)], axis=1)
    shares = profiles.cumsum(axis=2) / members.sum(axis=1)[:, None, None]
    edges = np.hstack([(shares <= _TRIM).sum(axis=2), (shares < 1 - _TRIM).sum(axis=2) + 1]) / grid
    left, top, right, bottom = frame
    return (np.array([left, top] * 2) + edges * np.array([right - left, bottom - top] * 2)).astype(np.float32)


def _ward(distances: Matrix, count: int) -> Mask:
    """(groups, n): the members of up to `count` groups, largest first."""
    labels = fcluster(linkage(distances, "ward"), count, "maxclust") - 1
    return labels == np.argsort(-np.bincount(labels), kind="stable")[:, None]


def _largest_parts(groups: Mask) -> Mask:
    side = isqrt(groups.shape[1])
    parts = ndimage.label(groups.reshape(-1, side, side), _SIDE_BY_SIDE)[0].reshape(groups.shape)
    sizes = np.bincount(parts.ravel())[parts] * groups
    return parts == np.take_along_axis(parts, sizes.argmax(axis=1, keepdims=True), axis=1)
