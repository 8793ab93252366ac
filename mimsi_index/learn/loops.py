"""Two inner loops that numba compiles, if the `fast` extra is installed. They only add speed.

Whether a job uses one depends on its size alone, so that a result never depends on what the process ran before.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from mimsi_index.arrays import Matrix

_TILE = 256
_TINY = np.float32(1e-30)


@cache
def compiled(loop: Callable[..., None]) -> Callable[..., None] | None:
    """The loop as machine code, or None without numba. The first call takes about a second.

    The loop takes C-contiguous float32 matrices and fills the last one.
    """
    try:
        import numba
    except ImportError:
        return None
    given = numba.types.Array(numba.float32, 2, "C", readonly=True)
    signature = numba.void(*[given] * (loop.__code__.co_argcount - 1), numba.float32[:, ::1])
    return numba.njit(signature, nogil=True, fastmath=True, error_model="numpy")(loop)


def cm(vectors: Matrix, centers: Matrix, weights: Matrix, distances: Matrix) -> None:
    """The (n, k) CM distances from (n, d) scaled vectors to (k, d) centres with (k, d) weights. Costs O(n k d)."""
    for i in range(vectors.shape[0]):
        for j in range(centers.shape[0]):
            total = np.float32(0)
            for feature in range(vectors.shape[1]):
                x, c = vectors[i, feature], centers[j, feature]
                total += weights[j, feature] * (x - c) * (x - c) / max(abs(x) + abs(c), _TINY)
            distances[i, j] = total


def l1(left: Matrix, right: Matrix, distances: Matrix) -> None:
    """The (n, m) L1 distances between (n, d) and (m, d) rows. `left` is padded to even n and to a multiple of 8 in d.

    It takes two rows and eight dimensions at a time against a transposed tile, so that the inner loop is plain SIMD.
    """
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
