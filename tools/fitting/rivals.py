"""Fits how concepts compete, for the best smooth F1 after five yeses for each concept of a collection."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from mimsi_index.arrays import Mask, Matrix, Rows, Vector
from mimsi_index.learn.auto import rivals
from mimsi_index.learn.auto.weights import Weights
from tools.fitting.simulated_index import SimulatedIndex
from tools.fitting.thresholds import named

_PAIR_FACTS = "bias", "gap", "contains", "regional", "variety", "broader"
_START = np.array([0, 1, 0, -1, 0, 0, 0.5, 1])  # then the margin and the log of the strength
_STRONGEST = 6
_BROAD_IMPORTANCE = 3


@dataclass(frozen=True)
class Contest:
    """The p pairs of a concept and an image that may be tagged, and each image's (p, _STRONGEST) best concepts.

    `leads` is how far those are ahead. `sizes` and `importance` hold a number for each concept.
    """

    concepts: Rows
    log_odds: Vector
    truth: Mask
    strongest: Rows
    leads: Matrix
    facts: dict[str, Matrix]
    sizes: Rows
    importance: Vector


def simulate(index: SimulatedIndex, weights: Weights) -> Iterator[Contest]:
    """With names and without. Broad concepts that contain others are among them, so that those are spared."""
    centers, random = index.class_centers(), np.random.default_rng(0)
    broad = [index.truth[np.argsort(-centers @ center)[:3]].any(0) for center in centers[::6]]
    truth = np.vstack([index.truth, broad])
    for words in [*index.labelled.words, *[None] * len(broad)], [None] * len(truth):
        models, log_odds, yes = [], np.zeros(truth.shape, np.float32), np.zeros_like(truth)
        for concept, word in enumerate(words):
            rows = random.choice(np.flatnonzero(truth[concept]), 5, replace=False)
            models.append(model := index.fit(weights, word, rows, truth[concept, rows]))
            evidence = index.evidence(model, word)
            evidence[rows], yes[concept, rows] = model.held_out, True
            log_odds[concept] = model.calibration.log_odds(evidence)
        judged = yes.any(0)
        facts = rivals.rivalry_features(models, log_odds[:, judged], yes[:, judged], index.background.variety)
        log_odds, unjudged = log_odds[:, ~judged], truth[:, ~judged]
        concepts, images = np.nonzero(log_odds > -1)
        strongest, own = np.argsort(-log_odds, axis=0)[:_STRONGEST].T[images], log_odds[concepts, images]
        leads = log_odds[strongest, images[:, None]] - np.maximum(own, 0)[:, None]
        importance = np.repeat([1, _BROAD_IMPORTANCE], [len(index.truth), len(broad)])
        yield Contest(concepts, own, unjudged[concepts, images], strongest, leads, facts, unjudged.sum(1), importance)


def fit(contests: Sequence[Contest]) -> Weights:
    def loss(values: Vector) -> float:
        return 2e-4 * values @ values - float(np.mean([_smooth_f1(contest, values) for contest in contests]))

    *pair, margin, log_strength = minimize(loss, _START, method="L-BFGS-B", options={"maxiter": 15, "eps": 1e-3}).x
    both = named(["margin", "strength"], np.array([margin, np.exp(log_strength)]))
    return {"rivals.pair": named(_PAIR_FACTS, np.array(pair)), "rivals": both}


def _smooth_f1(contest: Contest, values: Vector) -> float:
    *pair, margin, log_strength = values
    rivalry = rivals.rivalry(contest.facts, {"rivals.pair": dict(zip(_PAIR_FACTS, pair, strict=True))})
    claims = rivalry[contest.concepts[:, None], contest.strongest] * np.maximum(contest.leads + margin, 0)
    tagged = expit(3 * (contest.log_odds - np.exp(log_strength) * claims.max(1)))
    right, given = (np.bincount(contest.concepts, own, len(contest.sizes)) for own in (tagged * contest.truth, tagged))
    return float(np.average(2 * right / (given + contest.sizes + 1e-9), weights=contest.importance))
