"""L1 distances between two sets of rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from mimsi_index.arrays import Matrix

_WORTH_COMPILING = 1 << 28
_CACHED_FLOATS = 1 << 17
_TILE = 256


def l1_distances(left: Matrix, right: Matrix) -> Matrix:
    """The (n, m) L1 distances between (n, d) and (m, d) rows. Costs O(n m d), with no temporary of that size.

    A large job compiles a kernel once a process (about a second); small ones run on numpy.
    """
    left, right = np.asarray(left, np.float32), np.asarray(right, np.float32)
    if len(left) > len(right):
        return l1_distances(right, left).T
    work = len(left) * right.size
    if work >= _WORTH_COMPILING or (len(right) >= _TILE and _compiled_kernel.cache_info().currsize):
        return _by_kernel(left, right)
    distances = np.empty((len(left), len(right)), np.float32)
    ones = np.ones(left.shape[1], np.float32)
    width = max(1, min(len(right), _CACHED_FLOATS // len(ones)))
    height = max(1, _CACHED_FLOATS // (width * len(ones)))
    for column in range(0, len(right), width):
        for row in range(0, len(left), height):
            gaps = left[row : row + height, None] - right[column : column + width]
            distances[row : row + height, column : column + width] = np.abs(gaps, out=gaps) @ ones
    return distances


def _by_kernel(left: Matrix, right: Matrix) -> Matrix:
    padded = np.zeros((len(left) + -len(left) % 2, left.shape[1] + -left.shape[1] % 8), np.float32)
    padded[: len(left), : left.shape[1]] = left
    distances = np.empty((len(padded), len(right)), np.float32)
    _compiled_kernel()(padded, np.ascontiguousarray(right), distances)
    return distances[: len(left)]


@cache
def _compiled_kernel() -> Callable[[Matrix, Matrix, Matrix], None]:
    import numba

    rows = numba.types.Array(numba.float32, 2, "C", readonly=True)
    return numba.njit(numba.void(rows, rows, numba.float32[:, ::1]), nogil=True, fastmath=True)(_kernel)


def _kernel(left: Matrix, right: Matrix, distances: Matrix) -> None:
    """Two rows and eight dimensions at a time against a transposed tile, so that the inner loop is plain SIMD."""
    tile = np.zeros((left.shape[1], _TILE), np.float32)
    upper, lower = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    for first in range(0, len(right), _TILE):
        width = min(_TILE, len(right) - first)
        for j in range(width):
            for k in range(right.shape[1]):
                tile[k, j] = right[first + j, k]
        for i in range(0, len(left), 2):
            for j in range(_TILE):
                upper[j] = lower[j] = 0
            for k in range(0, left.shape[1], 8):
                for j in range(_TILE):
                    above, below = upper[j], lower[j]
                    for step in range(8):
                        above += abs(left[i, k + step] - tile[k + step, j])
                        below += abs(left[i + 1, k + step] - tile[k + step, j])
                    upper[j], lower[j] = above, below
            for j in range(width):
                distances[i, first + j], distances[i + 1, first + j] = upper[j], lower[j]
