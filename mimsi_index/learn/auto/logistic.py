"""The logistic function and its inverse. Importing scipy for them would double the time of a first query."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix


def logistic(logits: Matrix) -> Matrix:
    return 1 / (1 + np.exp(-np.maximum(logits, -80)))


def logit(chances: Matrix, margin: float) -> Matrix:
    """Of chances that are first kept a margin away from 0 and 1."""
    inside = np.clip(chances, margin, 1 - margin)
    return np.log(inside / (1 - inside))
