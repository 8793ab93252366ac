"""Principal component analysis, for the search files and for the learners."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Vector

_NUMPY_SIDE = 768  # up to here, importing scipy takes longer than its float32 solver saves


def principal_axes(centred: Matrix, count: int) -> tuple[Matrix, Vector]:
    """The first r = min(count, n, d) principal axes of (n, d) centred points, and their variances, largest first.

    Returns (d, r) orthonormal columns and (r,) variances. Costs O(n d min(n, d)).
    """
    n, d = centred.shape
    largest = np.abs(centred).max() or np.float32(1)
    points = centred / largest  # or the products could leave the range of float32
    products = points.T @ points if d <= n else points @ points.T
    if len(products) <= _NUMPY_SIDE:
        squares, vectors = np.linalg.eigh(products)
    else:
        from scipy.linalg import eigh

        squares, vectors = eigh(products, driver="evd")  # in full: a subset can come back short when values tie
    squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
    axes = vectors if d <= n else np.linalg.qr(points.T @ vectors)[0]
    return np.ascontiguousarray(axes), squares.clip(0) / n * largest**2
