"""The CM measure as one compiled loop. Importing this module imports numba and compiles, so only large jobs do."""

import numba
import numpy as np

from mimsi_index.arrays import Matrix
from mimsi_index.learn.measures import TINY


@numba.njit("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])", nogil=True, fastmath=True, error_model="numpy")
def cm_distances(vectors: Matrix, centers: Matrix, weights: Matrix, out: Matrix) -> None:
    """Fill the (n, k) `out` from (n, d) scaled vectors and (k, d) centres and weights. Costs O(n k d)."""
    for i in range(vectors.shape[0]):
        for j in range(centers.shape[0]):
            total = np.float32(0)
            for feature in range(vectors.shape[1]):
                x, c = vectors[i, feature], centers[j, feature]
                total += weights[j, feature] * (x - c) * (x - c) / max(abs(x) + abs(c), TINY)
            out[i, j] = total
