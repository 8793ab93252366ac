"""Kernel ridge regression on the judged images. The kernels are fixed, so concepts can share a solve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Matrix
from mimsi_index.learn.auto.space import Embedding

# Each kernel is exponential in a weighted mean of the views' cosines. Views that an index lacks drop out.
KERNELS = {
    "meaning": {"global": 0.5, "global_graph": 0.1, "words": 0.2, "bag": 0.2},
    "look": {"global": 0.2, "middle": 0.6, "middle_graph": 0.2},
}
KERNEL_VIEWS = tuple({view: None for shares in KERNELS.values() for view in shares})
_SHARPNESS = 2.0
RIDGE = 0.3
_PAIRS_A_PASS = 1 << 18
_NUMPY_SIDE = 64  # up to here numpy inverts about as fast as scipy, which takes long to import


def kernels(left: dict[str, Matrix], right: dict[str, Matrix]) -> dict[str, Matrix]:
    """The (n, m) matrix of each kernel between two sets of views. Costs O(n m p)."""
    n, m = len(left["global"]), len(right["global"])
    slopes = _slopes(left)
    found = {name: np.empty((n, m), np.float32) for name in slopes}
    step = max(_PAIRS_A_PASS // max(m, 1), 256)
    for part in (slice(start, start + step) for start in range(0, n, step)):
        cosines = {view: (right[view] @ left[view][part].T).T for view in kernel_views(left)}
        for name, own in slopes.items():
            total = sum(cosines[view] * np.float32(slope) for view, slope in own.items())
            # Unrelated images get 0, so that the regression returns to 0 far from the answers.
            found[name][part] = (np.exp(total) - 1) * np.float32(1 / np.expm1(_SHARPNESS))
    return found


def kernel_views(views: dict[str, Matrix]) -> dict[str, Matrix]:
    """The views that a kernel reads."""
    return {name: view for name, view in views.items() if name in KERNEL_VIEWS}


def _slopes(views: dict[str, Matrix]) -> dict[str, dict[str, float]]:
    """For each kernel that these views allow, the factor on each view's cosine."""
    found = {}
    for name, shares in KERNELS.items():
        present = {view: share for view, share in shares.items() if view in views}
        if name != "look" or "middle" in views:
            found[name] = {view: _SHARPNESS * share / sum(present.values()) for view, share in present.items()}
    return found


@dataclass(frozen=True)
class Gram:
    """By kernel: the (n, n) inverse of the judged images' regularised matrix, and their (n, b) to the background."""

    inverses: dict[str, Matrix]
    to_background: dict[str, Matrix]

    @classmethod
    def of(cls, judged: Embedding, background: Embedding, to_background: dict[str, Matrix] | None = None) -> Gram:
        """Costs O(n^3 + n (n + b) p). The condition number is at most n / RIDGE, so float32 does."""
        inverses = {name: _inverse(matrix) for name, matrix in kernels(judged.views, judged.views).items()}
        return cls(inverses, to_background or kernels(judged.views, background.views))


def solved(inverse: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    """The (t, n) coefficients for (t, n) targets, and what each answer is predicted to be without it. O(t n^2)."""
    coefficients = targets @ inverse
    return coefficients, targets - coefficients / inverse.diagonal()


def _inverse(matrix: Matrix) -> Matrix:
    """Of the matrix plus the ridge. Overwrites it."""
    matrix[np.diag_indices(len(matrix))] += np.float32(RIDGE)
    if len(matrix) <= _NUMPY_SIDE:
        return np.linalg.inv(matrix)
    from scipy.linalg import lapack

    factor = lapack.spotrf(matrix.T, lower=True, overwrite_a=True)[0]
    lower = lapack.spotri(factor, lower=True, overwrite_c=True)[0]
    return (lower + np.tril(lower, -1).T).T
