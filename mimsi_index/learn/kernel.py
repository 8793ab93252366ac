"""How alike two embedded images are, whatever the concept, and the inverse of a matrix of such values."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix
from mimsi_index.learn.space import Space

RIDGE = 0.3
_LAPACK_SIDE = 40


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
    """`inv(gram + RIDGE I)`, in place. Costs 1.3 n^3 operations, nearly all of them in matrix products."""
    gram[np.diag_indices_from(gram)] += np.float32(RIDGE)
    _invert(gram)
    return gram


def _invert(matrix: Matrix) -> None:
    """By Schur complements, which is several times faster than numpy's inverse and stable with the ridge."""
    if len(matrix) <= _LAPACK_SIDE:
        matrix[:] = np.linalg.inv(matrix)
        return
    half = len(matrix) // 2
    first, cross, second = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    _invert(first)
    solved = first @ cross
    second -= cross.T @ solved
    _invert(second)
    cross[:] = -(solved @ second)
    first -= cross @ solved.T
    matrix[half:, :half] = cross.T
