"""A spectral embedding of a sample's neighbour graph, and its Nystrom extension to any image.

Products of its rows are the normalised diffusion kernel `(I - a S)^-2`, in the graph's slowest modes.
"""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Rows, unit
from mimsi_index.learn.auto.whitening import TINY, nearest

_NEIGHBORS = 20
_SHARPNESS = 3
_ONE_WAY_SHARE = 0.3  # what a link counts for when it is not returned
_DIFFUSION = 0.9
_MODES = 192
_REACH, _MEASURED = 0.9, 1024


def spectral_embedding(cosines: Matrix) -> Matrix:
    """(m, q) coordinates of a sample from its (m, m) cosines. Costs O(m^2 + m q^2)."""
    from scipy.sparse import csr_array

    columns, weights = _links(cosines)
    links = csr_array((weights.ravel(), columns.ravel(), np.arange(len(columns) + 1) * columns.shape[1]), cosines.shape)
    graph = np.float32(_ONE_WAY_SHARE / 2) * (links + links.T) + links.multiply(links.T).sqrt()
    root = np.sqrt(graph.sum(axis=1))[:, None]
    walk = csr_array(graph.multiply(1 / root).multiply(1 / root.T))
    modes = np.random.RandomState(0).standard_normal((len(root), min(_MODES, len(root)))).astype(np.float32)
    for _ in range(3):  # subspace iteration, with a Chebyshev filter that damps every eigenvalue below 0.43
        previous, modes = modes, 1.4 * (walk @ modes) + 0.4 * modes
        for _ in range(4):
            previous, modes = modes, 2.8 * (walk @ modes) + 0.8 * modes - previous
        modes = np.linalg.qr(modes)[0]
    values, turn = np.linalg.eigh(modes.T @ (walk @ modes))
    coordinates = unit(modes @ (turn / (1 - _DIFFUSION * values)))
    return (coordinates - coordinates.mean(0)).astype(np.float32)


def reach(cosines: Matrix) -> float:
    """A cosine within which nearly every member of a sample has a neighbour, from its (m, m) cosines."""
    return float(_REACH * np.quantile(nearest(cosines[:_MEASURED], 3)[1][:, -1], 0.01))


def extended(coordinates: Matrix, cosines: Matrix, reach: float) -> Matrix:
    """(n, q) coordinates of n images, from their (n, m) cosines to the sample. Costs O(n m).

    They have length 1, but less for an image beyond the sample's `reach`, of which its graph knows nothing.
    Members of the sample go through this too. It smooths them by one more step, which helps.
    """
    columns, weights = _links(cosines)
    closest = cosines[np.arange(len(columns)), columns[:, min(1, columns.shape[1] - 1)]]
    familiarity = np.clip(2 * closest / np.float32(reach) - 1, 0, 1) if reach > 0 else np.ones_like(closest)
    return unit((weights[:, None] @ coordinates.take(columns, axis=0))[:, 0]) * familiarity[:, None]


def _links(cosines: Matrix) -> tuple[Rows, Matrix]:
    """Each row's nearest columns, and weights that sum to 1.

    The nearest counts as the second does, so a member of the sample is like any image.
    """
    m = cosines.shape[1]
    columns, values = nearest(cosines, min(_NEIGHBORS, max(m // 8, 2)) + 1)
    k = columns.shape[1]
    gaps = np.maximum(values[:, [min(1, k - 1)]] - values, 0)
    weights = np.exp(-_SHARPNESS * gaps / (gaps[:, -1:] + TINY))
    return columns, weights / weights.sum(1, keepdims=True)
