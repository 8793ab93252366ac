"""Concepts that compete: an image that is clearly a ketch is less likely to be a schooner too.

Nobody says which tags exclude each other, so it is inferred. Concepts that are decided by regions can share an image,
and a concept that scores another's yeses as high as its own contains it or is a synonym.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mimsi_index.arrays import Mask, Matrix
from mimsi_index.learn.auto.concept import Concept
from mimsi_index.learn.auto.logistic import logistic
from mimsi_index.learn.auto.weights import Weights, weighted_sum


def rivalry_features(concepts: Sequence[Concept], log_odds: Matrix, yes: Mask, variety: float) -> dict[str, Matrix]:
    """(k, k) facts about concept i and its possible rival j.

    Takes the (k, n) log odds of each concept on the images that are a yes of any, its own held out, and which are
    whose. A few yeses a concept will do. Costs O(k^2 n).
    """
    members = yes.astype(np.float32)
    slopes = np.array([concept.calibration.slope for concept in concepts], np.float32)[:, None]
    means = log_odds @ members.T / np.maximum(members.sum(1), 1)
    gaps = (means.diagonal()[:, None] - means) / slopes
    regional = np.array([concept.regional for concept in concepts], np.float32)
    sizes = np.log([2 + (concept.background >= concept.calibration.threshold).sum() for concept in concepts])
    return {
        "broader": np.tanh(sizes[:, None] - sizes),
        "bias": np.ones_like(gaps),
        "gap": np.tanh(gaps),
        "contains": logistic(means),
        "regional": regional[:, None] + regional,
        "variety": np.full_like(gaps, variety),
        "judged_both": (members @ members.T > 0).astype(np.float32),
    }


def rivalry(features: dict[str, Matrix], weights: Weights) -> Matrix:
    """(k, k), from 0 to 1. Concepts that share a yes are never rivals."""
    return logistic(weighted_sum(weights["rivals.pair"], features)) * (1 - features["judged_both"])


def contested(log_odds: Matrix, rivalry: Matrix, weights: Weights) -> Matrix:
    """The (k, m) log odds of m images, less what each concept's strongest rival takes. Costs O(k m) a concept."""
    w, found = weights["rivals"], log_odds.copy()
    for concept, own in enumerate(log_odds):
        rows = np.flatnonzero(own > -3)  # below, nothing that a rival does matters
        claims = rivalry[concept][:, None] * np.maximum(log_odds[:, rows] - np.maximum(own[rows], 0) + w["margin"], 0)
        found[concept, rows] -= w["strength"] * claims.max(0, initial=0)
    return found
