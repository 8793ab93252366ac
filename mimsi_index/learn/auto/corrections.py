"""Where a concept's own answers or its collection overrule the fitted weights, which hold only on average."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Vector
from mimsi_index.learn.auto.calibration import Calibration
from mimsi_index.learn.auto.logistic import logistic

_STANDING_OUT = 1.5  # deviations of the background from which the name does describe a yes
_FEWEST, _FEWEST_OF_A_KIND = 30, 4  # answers; they count in full from twice as many, and three times
_PRIOR = np.array([1.0, 0.0])
_TRUSTED_ANSWERS, _TRUSTED_NOES = 700, 350  # so many move the threshold about as freely as the slope
_LEAST_FACTOR = 0.25


def distrusted(shares: Vector, named: Mask, held_out: Matrix, relevant: Mask) -> Vector:
    """The shares of P parts, with less for the `named` ones if they prefer the noes to yeses that they do not find.

    Takes the (P, n) held-out z-scores of the answers.
    """
    yes, no = int(relevant.sum()), int((~relevant).sum())
    if not (yes and no and shares[named].any()):
        return shares
    scores = shares[named] @ held_out[named] / shares[named].sum()
    gap = max(scores[~relevant].mean() - scores[relevant].mean(), 0)
    contradiction = gap * np.clip(_STANDING_OUT - scores[relevant].mean(), 0, 1) * yes * no / (yes + no)
    return damped(shares, named, np.exp(-contradiction))


def damped(shares: Vector, parts: Mask, factor: float) -> Vector:
    """The shares, with those of some parts multiplied by a factor."""
    lowered = np.where(parts, shares * factor, shares)
    return (lowered / lowered.sum()).astype(np.float32) if lowered.any() else shares


def recalibrated(prior: Calibration, held_out: Vector, relevant: Mask) -> Calibration:
    """With many answers of both kinds, the curve moves toward a logistic regression on their held-out evidence.

    Chosen answers say little about the threshold, so that moves only once there are hundreds. Costs O(n).
    """
    rarer = np.bincount(relevant, minlength=2).min()
    weight = np.clip(len(relevant) / _FEWEST - 1, 0, 1) * np.clip((rarer / _FEWEST_OF_A_KIND - 1) / 2, 0, 1)
    if not weight:
        return prior
    columns = np.stack([prior.log_odds(held_out), np.ones(len(relevant))]).astype(np.float64)
    stiffness = (_TRUSTED_ANSWERS / len(relevant)) ** 2 + (_TRUSTED_NOES / np.count_nonzero(~relevant)) ** 2
    strength = np.array([1, stiffness / 4]) * min(_TRUSTED_ANSWERS / len(relevant), 1)

    def loss(factors: Vector) -> float:
        misfit = np.logaddexp(0, np.where(relevant, -1, 1) * (factors @ columns + prior.shift)).sum()
        return float(weight * misfit + strength @ (factors - _PRIOR) ** 2 / 2)

    found = _PRIOR
    for _ in range(30):  # Newton's method, with its step halved while that overshoots
        chances = logistic(found @ columns + prior.shift)
        curvature = weight * (columns * chances * (1 - chances)) @ columns.T + np.diag(strength)
        step = np.linalg.solve(curvature, weight * columns @ (relevant - chances) - strength * (found - _PRIOR))
        while np.abs(step).max() > 1e-3 and loss(found + step) > loss(found):
            step /= 2
        found = found + step
        if np.abs(step).max() <= 1e-3:
            break
    factor = max(float(found[0]), _LEAST_FACTOR)
    span = np.array(
        [min(held_out.min(), prior.threshold - 1), prior.threshold, max(held_out.max(), prior.threshold + 1)]
    )
    threshold = np.interp(-found[1] / factor, prior.log_odds(span), span)
    return replace(prior, threshold=float(threshold), slope=factor * prior.slope)
