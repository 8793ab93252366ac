"""Linear neighbourhood propagation (LNP) weights: how each image is rebuilt from its neighbours."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Mask, Matrix

RIDGE = 1e-3
_CACHED_FLOATS = 1 << 17
_BLOCK_ROUNDS = 3
_SLACK = 1e-9


def lnp_weights(points: Matrix, neighbors: Matrix, valid: Mask) -> Matrix:
    """The non-negative weights, summing to 1, that best rebuild each point from its valid neighbours.

    Takes (n, d) points, their (n, k, d) neighbours and an (n, k) mask; returns (n, k), zero where not valid.
    Minimises `w' (G + RIDGE trace(G) I) w`, G being the Gram matrix of the neighbours seen from the point.
    The ridge makes the answer unique when neighbours repeat or k exceeds d. Costs O(n k^2 (d + k)).
    """
    n, k = valid.shape
    weights = np.zeros((n, k), np.float32)
    if k == 0:
        return weights
    step = max(1, _CACHED_FLOATS // (k * k))
    for start in range(0, n, step):
        part = slice(start, start + step)
        solution = _nonnegative_solution(_local_grams(points[part], neighbors[part], valid[part]), valid[part])
        weights[part] = solution / np.maximum(solution.sum(1, keepdims=True), 1e-30)
    return weights


def _local_grams(points: Matrix, neighbors: Matrix, valid: Mask, precision: type = np.float32) -> NDArray[np.float64]:
    """The (n, k, k) Gram matrices, scaled to trace 1, with the ridge added."""
    n, k, d = neighbors.shape
    upper: Matrix = np.zeros((n, k, k), precision)
    step = max(1, _CACHED_FLOATS // (k * d))
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, n, step):
            part = slice(start, start + step)
            spokes = np.subtract(neighbors[part], points[part, None], dtype=precision)
            for i in range(k):  # for so few rows, half the dot products beat a matrix product
                np.vecdot(spokes[:, i, None], spokes[:, i:], out=upper[part, i, i:])
    if not valid.all():
        upper[~(valid[:, :, None] & valid[:, None, :])] = 0
    if precision is np.float32 and not np.isfinite(upper).all():  # values past 1e19 have no square in float32
        return _local_grams(points, neighbors, valid, np.float64)
    grams = np.add(upper, np.triu(upper, 1).transpose(0, 2, 1), dtype=np.float64, order="C")
    diagonals = grams.reshape(n, k * k)[:, :: k + 1]
    grams /= np.maximum(diagonals.sum(1), 1e-300)[:, None, None]
    diagonals += RIDGE
    return grams


def _nonnegative_solution(grams: NDArray[np.float64], valid: Mask) -> NDArray[np.float64]:
    """For each row, the v >= 0 that minimises `v' G v / 2 - sum(v)`; scaled to sum 1, it minimises `w' G w`.

    Block principal pivoting (Judice and Pires, 1994): exact, and a few solves a row.
    """
    n, k = valid.shape
    solution = np.zeros((n, k))
    identity = np.eye(k)
    rows, free = np.arange(n), valid.copy()
    fewest, patience = np.full(n, k + 1), np.full(n, _BLOCK_ROUNDS)
    while True:
        system = np.where(free[:, :, None] & free[:, None, :], grams, identity)
        trial = np.linalg.solve(system, free[:, :, None].astype(np.float64))
        wrong = np.where(free, trial[:, :, 0], (grams @ trial)[:, :, 0] - 1) < -_SLACK
        wrong &= valid
        solution[rows] = trial[:, :, 0]
        count = wrong.sum(1)
        left = np.flatnonzero(count)
        if not len(left):
            return np.maximum(solution, 0)
        patience = np.where(count < fewest, _BLOCK_ROUNDS, patience - 1)[left]
        fewest = np.minimum(count, fewest)[left]
        rows, grams, valid, free, wrong = rows[left], grams[left], valid[left], free[left], wrong[left]
        # Swapping all wrong places at once can cycle; swapping only the first cannot.
        free ^= wrong & ((patience >= 0)[:, None] | (wrong.cumsum(1) == 1))
