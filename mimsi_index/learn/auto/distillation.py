"""A logistic regression that imitates another model's probabilities from fewer features."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Matrix, Vector

_RIDGE = 0.01  # against the sum of the losses; the features are a few unit vectors
_STEPS = 100
_WIDEST_LOGIT = 15  # keeps a probability strictly between 0 and 1 in float32


@dataclass(frozen=True)
class Student:
    """(f, k) weights and (k,) offsets."""

    weights: Matrix
    offsets: Vector

    @classmethod
    def fit(cls, points: Matrix, chances: Matrix) -> Student:
        """From (n, f) points and the teacher's (n, k) probabilities. Costs O(n f k) a step."""
        from scipy.optimize import minimize
        from scipy.special import expit, logit

        start = np.zeros((points.shape[1] + 1, chances.shape[1]))
        start[-1] = logit(chances.mean(0).clip(1e-4, 1 - 1e-4))

        def loss(flat: Vector) -> tuple[float, Vector]:
            own = flat.reshape(start.shape).astype(np.float32)
            weights, offsets = own[:-1], own[-1]
            logits = points @ weights + offsets
            entropy = (np.logaddexp(0, logits) - chances * logits).sum(dtype=np.float64)
            errors = expit(logits) - chances
            gradient = np.vstack([points.T @ errors + _RIDGE * weights, errors.sum(0)])
            return float(entropy + _RIDGE / 2 * (weights**2).sum(dtype=np.float64)), gradient.ravel().astype(float)

        found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x
        found = found.reshape(start.shape).astype(np.float32)
        return cls(found[:-1], found[-1])

    def chances(self, points: Matrix) -> Matrix:
        """(n, k) for (n, f) points."""
        from scipy.special import expit

        return expit((points @ self.weights + self.offsets).clip(-_WIDEST_LOGIT, _WIDEST_LOGIT))
