"""How alike two embedded images are, whatever the concept, and the inverse of a matrix of such values."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix
from mimsi_index.learn.space import Space

RIDGE = 0.3
_NUMPY_SIDE = 64  # up to here numpy inverts as fast as scipy, which takes long to import


def kernel(space: Space, a: Matrix, b: Matrix) -> Matrix:
    """The (len(a), len(b)) kernel between embedded images. Costs O(len(a) * len(b) * D)."""
    return of_cosines(space, cosines(a, b))


def cosines(a: Matrix, b: Matrix) -> Matrix:
    return a @ (b.copy() if a is b else b).T  # the copy avoids BLAS's slower syrk


def of_cosines(space: Space, values: Matrix) -> Matrix:
    """Turn cosines into the kernel `(exp(s cos) - 1) / (exp(s) - 1)`, in place: 1 for a copy, 0 for a stranger."""
    values *= np.float32(space.sharpness)
    np.exp(values, out=values)
    values -= 1
    values *= np.float32(1 / np.expm1(space.sharpness))
    return values


def ridge_inverse(gram: Matrix) -> Matrix:
    """`inv(gram + RIDGE I)` for an (n, n) kernel matrix. Costs n^3 operations.

    The result is float64, and must stay so: among n near copies the condition number is n / RIDGE.
    """
    matrix = gram.astype(np.float64)
    matrix[np.diag_indices_from(matrix)] += RIDGE
    if len(matrix) <= _NUMPY_SIDE:
        return np.linalg.inv(matrix)
    from scipy.linalg import cho_factor, lapack

    factor, _ = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    triangle, _ = lapack.dpotri(factor, overwrite_c=True)
    return np.where(np.tri(len(matrix), dtype=bool), triangle.T, triangle)
