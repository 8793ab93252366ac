"""Fits where the threshold goes, for the best expected F1, and then the curve through it, by log loss."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from mimsi_index.arrays import Matrix, Vector
from mimsi_index.learn.auto import corrections, mixing
from mimsi_index.learn.auto.calibration import CURVE_TERMS, Candidates
from mimsi_index.learn.auto.probes import softmax
from mimsi_index.learn.auto.weights import Weights
from tools.fitting.teaching import State

_BINS = 32
_THRESHOLD_DECAY, _CURVE_DECAY = 2e-5, 1e-4


@dataclass(frozen=True)
class Graded:
    """A state's candidate thresholds, and the share of the best F1 that each gives.

    `bins` is (3, _BINS): by rank, the mean evidence, the number of positives and the number of images.
    """

    candidates: Candidates
    gains: Vector
    importance: float
    bins: Matrix


def graded(state: State, weights: Weights) -> Graded:
    shares = mixing.shares(weights, state.parts, state.features, bags=state.has_bags)
    shares = mixing.refitted(shares, state.held_out, state.relevant)
    is_name = np.array(["name" in mixing.TRAITS[part] for part in state.parts])
    shares = corrections.distrusted(shares, is_name, state.held_out, state.relevant)
    evidence = shares @ state.background.astype(np.float32)
    scale = evidence.std() + np.float32(1e-2)
    evidence, held_out = evidence / scale, shares @ state.held_out / scale
    candidates = Candidates.of(evidence, state.neighbors, held_out, state.relevant, state.words, state.meaning)

    order = np.flatnonzero(state.unjudged)[np.argsort(-evidence[state.unjudged])]
    evidence, hits = evidence[order], np.concatenate([[0], np.cumsum(state.truth[order])])
    tagged = np.searchsorted(-evidence, -candidates.thresholds)
    if hits[-1]:
        f1 = 2 * hits / (np.arange(len(hits)) + hits[-1])
        gains, importance = f1[tagged] / f1.max(), min(1, 0.15 + 1.5 * f1.max())
    else:
        gains, importance = (tagged == 0).astype(float), 1 if state.way == "absent" else 0.3

    edges, bins = np.unique(np.geomspace(1, len(order) + 1, _BINS).astype(int) - 1), np.zeros((3, _BINS))
    if len(sizes := np.diff(edges)):
        bins[:, : len(sizes)] = np.add.reduceat(evidence[: edges[-1]], edges[:-1]) / sizes, np.diff(hits[edges]), sizes
    return Graded(candidates, gains, importance * (0.5 if state.is_small else 1), bins)


def fit(states: Sequence[Graded]) -> Weights:
    regimes = sorted({state.candidates.regime for state in states})
    weights = {
        f"threshold.{regime}": _threshold([state for state in states if state.candidates.regime == regime])
        for regime in regimes
    }
    for table in sorted({state.candidates.curve for state in states}):
        weights |= _curve([state for state in states if state.candidates.curve == table], weights, table)
    return weights


def _threshold(states: Sequence[Graded]) -> dict[str, float]:
    keys = list(dict.fromkeys(key for state in states for key in state.candidates.features))
    gains, absent = np.array([state.gains for state in states], np.float32), np.zeros(len(states[0].gains))
    features = np.array([[own.candidates.features.get(key, absent) for key in keys] for own in states], np.float32)
    features = (features - features.mean(2, keepdims=True)).transpose(0, 2, 1).reshape(-1, len(keys))
    importance = np.array([state.importance for state in states], np.float32)
    importance /= importance.sum()

    def loss(weights: Vector, gains: Matrix, logarithmic: bool) -> tuple[float, Vector]:
        shares = softmax((features @ weights.astype(np.float32)).reshape(gains.shape), 1)
        expected = (shares * gains).sum(1) + 1e-9
        slopes = shares * (gains - expected[:, None]) * (importance / expected if logarithmic else importance)[:, None]
        value = importance @ (np.log(expected) if logarithmic else expected)
        return _THRESHOLD_DECAY * weights @ weights - value, 2 * _THRESHOLD_DECAY * weights - slopes.ravel() @ features

    # The expected gain is not convex, so a likelihood of the best thresholds finds the start.
    start = _minimum(lambda weights: loss(weights, gains**4 + 1e-3, True), np.zeros(len(keys)), 60)
    return named(keys, _minimum(lambda weights: loss(weights, gains, False), start, 120))


def _curve(states: Sequence[Graded], weights: Weights, table: str) -> Weights:
    thresholds, facts = zip(*(state.candidates.chosen(weights) for state in states), strict=True)
    keys = list(dict.fromkeys(key for own in facts for key in own))
    features = np.array([[own.get(key, 0) for key in keys] for own in facts])
    evidence, positives, images = np.array([state.bins for state in states]).transpose(1, 0, 2)
    distance = evidence - np.array(thresholds)[:, None]
    is_above, (lows, highs) = distance > 0, np.array(list(CURVE_TERMS.values())).T[..., None, None]
    # A state counts the same whether it is about few images or many, and whether its threshold is right or wrong.
    importance = 1 / (np.where(is_above, images, positives).sum(1, keepdims=True) + 10) / len(states)

    def loss(terms: Vector) -> tuple[float, Vector]:
        places = expit(terms.reshape(len(CURVE_TERMS), -1) @ features.T)[..., None]
        above, below, shift = lows + (highs - lows) * places
        scaled = np.exp(np.where(is_above, above, below)) * distance
        logits = scaled + shift
        value = (importance * (np.logaddexp(0, logits) * images - logits * positives)).sum()
        errors = importance * (expit(logits) * images - positives)
        by_term = np.stack([errors * scaled * is_above, errors * scaled * ~is_above, errors]).sum(2, keepdims=True)
        gradient = (by_term * (highs - lows) * places * (1 - places))[..., 0] @ features
        return value + _CURVE_DECAY * terms @ terms, gradient.ravel() + 2 * _CURVE_DECAY * terms

    fitted = _minimum(loss, np.zeros(len(CURVE_TERMS) * len(keys)), 80).reshape(len(CURVE_TERMS), -1)
    return {f"{table}.{term}": named(keys, values) for term, values in zip(CURVE_TERMS, fitted, strict=True)}


def named(keys: Sequence[str], values: Vector) -> dict[str, float]:
    return dict(zip(keys, np.round(values, 3).tolist(), strict=True))


def _minimum(loss: Callable[[Vector], tuple[float, Vector]], start: Vector, steps: int) -> Vector:
    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": steps}).x
