"""Which images to ask about: the doubtful ones, and not two alike."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Rows, Vector

POOL = 128
_REPETITION = 1.0  # the log odds that a question loses by being the same as one already chosen
_AIM = 0.0  # the log odds of the ideal question


def pool(log_odds: Vector) -> Rows:
    """The positions of the candidates that are worth embedding for `choose`."""
    return np.argsort(np.abs(log_odds - _AIM), kind="stable")[:POOL]


def choose(log_odds: Vector, points: Matrix, k: int) -> Rows:
    """Up to k of m unjudged images, from their (m,) log odds and (m, p) "global" view. Costs O(m p k)."""
    costs, likeness, chosen = np.abs(log_odds - _AIM), np.zeros(len(points), np.float32), []
    for _ in range(min(k, len(points))):
        chosen.append(int((costs + _REPETITION * likeness).argmin()))
        costs[chosen[-1]] = np.inf
        likeness = np.maximum(likeness, points @ points[chosen[-1]])
    return np.array(chosen, np.int64)
