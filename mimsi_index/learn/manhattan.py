"""L1 distances between two sets of rows."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix
from mimsi_index.learn import loops
from mimsi_index.neighbors.runtime import serial_faiss

_COMPILED_FROM = 1 << 24  # terms
_COMPILED_FROM_ROWS = 32  # on the shorter side; with fewer, transposing the other side costs more than it saves


def l1_distances(left: Matrix, right: Matrix) -> Matrix:
    """The (n, m) L1 distances between (n, d) and (m, d) rows. Costs O(n m d), with no temporary of that size."""
    left, right = np.ascontiguousarray(left, np.float32), np.ascontiguousarray(right, np.float32)
    if len(left) > len(right):
        return l1_distances(right, left).T
    is_large = len(left) * right.size >= _COMPILED_FROM and len(left) >= _COMPILED_FROM_ROWS
    if is_large and (loop := loops.compiled(loops.l1)):
        padded = np.pad(left, [(0, -len(left) % 2), (0, -left.shape[1] % 8)])
        distances = np.empty((len(padded), len(right)), np.float32)
        loop(padded, right, distances)
        return distances[: len(left)]
    with serial_faiss() as faiss:
        return faiss.pairwise_distances(left, right, faiss.METRIC_L1)
