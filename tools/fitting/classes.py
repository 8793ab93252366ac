"""Fits the weights of cluster sets: a few constants for accuracy, then the chance that an image is of any class."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax

from mimsi_index.arrays import Mask, Matrix, Rows, Vector
from mimsi_index.learn.auto.classes import Basis, Classes
from mimsi_index.learn.auto.names import word_evidence
from mimsi_index.learn.auto.weights import Weights
from tools.fitting.simulated_index import SimulatedIndex
from tools.fitting.thresholds import named

# Only `_SEARCHED` are moved from here. Accuracy hardly changes with the others.
START = {
    "middle": 0.7, "look": 1.0, "bag": 0.3, "graph": 0.7, "guess_ridge": 1.0, "sharpness": 2.0, "ridge": 0.2,
    "balance": 0.5, "trust": 0.3, "trust_growth": 0.7, "guess_sharpness": 4.0, "evenness": 0.5, "name": 3.0,
}  # fmt: skip
_SEARCHED = "guess_ridge", "graph", "name"
_FACTORS = 0.6, 1.5
_LEAST_GAIN = 0.001
_SLOPE_FACTS = "bias", "seeds", "classes", "agreement"
_IMAGES_A_TRIAL = 500


@dataclass(frozen=True)
class Trial:
    """A set that has some of a collection's classes: for m unseeded images, its logits, its facts and the truth."""

    logits: Matrix
    facts: dict[str, Vector]
    truth: Mask


@dataclass(frozen=True)
class Simulated:
    """What one collection says: the accuracy that each change of a constant gains, and sets that lack classes."""

    gains: dict[tuple[str, float], float]
    trials: list[Trial]


def simulate(index: SimulatedIndex) -> Simulated:
    words = np.stack([word_evidence(index.name(word)[1]) for word in index.labelled.words], axis=1)
    start = _accuracy(index, words, START)
    changes = [(key, factor) for key in _SEARCHED for factor in _FACTORS]
    gains = {(key, by): _accuracy(index, words, START | {key: START[key] * by}) - start for key, by in changes}
    groups = fcluster(linkage(index.class_centers(), "ward"), 10 if len(index.truth) > 10 else 6, "maxclust")
    broad = np.array([index.truth[groups == group].any(0) for group in np.unique(groups)])
    return Simulated(gains, [*_trials(index, index.truth, words), *_trials(index, broad, None)])


def fit(collections: Sequence[Simulated]) -> Weights:
    constants = dict(START)
    for key in _SEARCHED:
        gains = {by: np.mean([own.gains[key, by] for own in collections]) for by in _FACTORS}
        if gains[best := max(gains, key=gains.__getitem__)] > _LEAST_GAIN:
            constants[key] = round(START[key] * best, 3)
    trials = [trial for own in collections for trial in own.trials]
    return {"classes": constants, "classes.member": _membership(trials), "classes.slope": _slope(trials)}


def _membership(trials: Sequence[Trial]) -> dict[str, float]:
    """A logistic regression in which every trial weighs the same."""
    keys = list(dict.fromkeys(key for trial in trials for key in trial.facts if key not in ("classes", "agreement")))
    facts = np.concatenate([[own.facts.get(key, 0 * own.facts["bias"]) for key in keys] for own in trials], axis=1).T
    is_member = np.concatenate([trial.truth.any(1) for trial in trials])
    importance = np.concatenate([np.full(len(own.truth), 1 / len(own.truth) / len(trials)) for own in trials])

    def loss(weights: Vector) -> tuple[float, Vector]:
        logits = facts @ weights
        value = importance @ (np.logaddexp(0, logits) - is_member * logits)
        return value + 1e-5 * weights @ weights, (importance * (expit(logits) - is_member)) @ facts + 2e-5 * weights

    return named(keys, minimize(loss, np.zeros(len(keys)), jac=True, method="L-BFGS-B").x)


def _slope(trials: Sequence[Trial]) -> dict[str, float]:
    """A line through the log of each trial's best softmax temperature."""

    def best(trial: Trial) -> float:
        logits, truth = trial.logits[trial.truth.any(1)], trial.truth[trial.truth.any(1)]
        return minimize_scalar(lambda log: -log_softmax(np.exp(log) * logits, 1)[truth].sum(), bounds=(-2, 2)).x

    facts = np.array([[trial.facts[key][0] for key in _SLOPE_FACTS] for trial in trials])
    return named(_SLOPE_FACTS, np.linalg.lstsq(facts, list(map(best, trials)))[0])


def _accuracy(index: SimulatedIndex, words: Matrix, constants: Mapping[str, float]) -> float:
    weights, found = {"classes": dict(constants)}, []
    basis = Basis.of(index.background, weights)
    for count, names in (1, None), (5, None), (12, None), (1, words):
        trial = _trial(
            index, basis, weights, index.truth, names, _seeds(index.truth, count, np.random.default_rng(count))
        )
        found.append(np.mean(trial.logits.argmax(1) == trial.truth.argmax(1)))
    return float(np.mean(found))


def _trials(index: SimulatedIndex, truth: Mask, words: Matrix | None) -> Iterator[Trial]:
    weights, random = {"classes": START}, np.random.default_rng(0)
    basis = Basis.of(index.background, weights)
    for count in (1, 5, 20) if words is None else (0, 1, 5, 20):
        for share in 0.3, 0.5, 0.5, 1:
            classes = random.permutation(len(truth))[: max(int(len(truth) * share), 2)]
            names = words[:, classes] if words is not None and (not count or random.random() < 0.5) else None
            yield _trial(index, basis, weights, truth[classes], names, _seeds(truth[classes], count, random))


def _trial(
    index: SimulatedIndex, basis: Basis, weights: Weights, truth: Mask, words: Matrix | None, seeds: Rows
) -> Trial:
    yes, names = truth[:, seeds].T, None if words is None else (words[index.sampled], words[seeds])
    model = Classes.fit(basis, index.images.take(seeds), yes, np.zeros_like(yes), weights, names)
    rows = index.sampled[~np.isin(index.sampled, seeds)][:_IMAGES_A_TRIAL]
    logits, facts = model.features(index.images.take(rows), None if words is None else words[rows])
    return Trial(logits, {key: np.broadcast_to(value, len(rows)) for key, value in facts.items()}, truth[:, rows].T)


def _seeds(truth: Mask, count: int, random: np.random.Generator) -> Rows:
    return np.concatenate([random.permutation(np.flatnonzero(own))[: min(count, own.sum() - 5)] for own in truth])
