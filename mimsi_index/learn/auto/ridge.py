"""Kernel ridge regression on the judged images. The kernels are fixed, so concepts can share a solve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from mimsi_index.arrays import Matrix
from mimsi_index.learn.auto.space import Embedding

# Each kernel is exponential in a weighted mean of the views' cosines. Views that an index lacks drop out.
KERNELS = {
    "meaning": {"global": 0.5, "global_graph": 0.1, "words": 0.2, "bag": 0.2},
    "look": {"global": 0.2, "middle": 0.6, "middle_graph": 0.2},
}
_SHARPNESS = 2.0
RIDGE = 0.3


def kernels(left: dict[str, Matrix], right: dict[str, Matrix]) -> dict[str, Matrix]:
    """The (n, m) matrix of each kernel between two sets of views. Costs O(n m p)."""
    cosines = {view: (right[view] @ left[view].T).T for view in left if any(view in k for k in KERNELS.values())}
    found: dict[str, Matrix] = {}
    for name, shares in KERNELS.items():
        if name == "look" and "middle" not in cosines:
            continue
        present = {view: share for view, share in shares.items() if view in cosines}
        total = sum(
            cosines[view] * np.float32(_SHARPNESS * share / sum(present.values())) for view, share in present.items()
        )
        # Unrelated images get 0, so that the regression returns to 0 far from the answers.
        found[name] = np.expm1(total) / np.float32(np.expm1(_SHARPNESS))
    return found


@dataclass(frozen=True)
class Gram:
    """By kernel: the (n, n) inverse of the judged images' regularised matrix, and their (n, b) to the background."""

    inverses: dict[str, Matrix]
    to_background: dict[str, Matrix]

    @classmethod
    def of(cls, judged: Embedding, background: Embedding) -> Gram:
        """Costs O(n^3 + n (n + b) p). The condition number is at most n / RIDGE, so float32 does."""
        inverses = {name: _inverse(matrix) for name, matrix in kernels(judged.views, judged.views).items()}
        return cls(inverses, kernels(judged.views, background.views))


def solved(inverse: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    """The (t, n) coefficients for (t, n) targets, and what each answer is predicted to be without it. O(t n^2)."""
    coefficients = targets @ inverse
    return coefficients, targets - coefficients / inverse.diagonal()


def _inverse(matrix: Matrix) -> Matrix:
    factor = lapack.spotrf(matrix + np.float32(RIDGE) * np.eye(len(matrix), dtype=np.float32), lower=True)[0]
    lower = np.tril(lapack.spotri(factor, lower=True)[0])
    return lower + np.tril(lower, -1).T
