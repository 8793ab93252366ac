"""Where a random walk over the neighbour graph ends: each judged image's share in a score of Eq. 11."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Links, Mask, Vector
from mimsi_index.learn.propagation import transitions

_LEAK = 1e-7  # lets a walk end in a group that no link leads out of


def absorption(graph: Links, judged: Mask, start: Vector, survival: float) -> Vector:
    """The chance that each judged image is the first that a walk meets, from an (n,) distribution over images.

    Each step from an unjudged image succeeds with probability `survival`. One sparse solve, O(n k) an iteration.
    """
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import lgmres

    steps = transitions(graph)[np.flatnonzero(~judged)].astype(np.float64) * (survival - _LEAK)
    if not steps.shape[0]:
        return start[judged].astype(np.float32)
    system = (eye_array(steps.shape[0]) - steps[:, np.flatnonzero(~judged)]).T
    visits = lgmres(system, start[~judged].astype(np.float64), rtol=1e-7)[0]
    return (start + visits @ steps)[judged].clip(0).astype(np.float32)
