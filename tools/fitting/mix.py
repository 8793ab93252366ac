"""Fits how the parts are mixed, by Adam on a smooth average precision."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Vector
from mimsi_index.learn.auto.mixing import TRAITS
from mimsi_index.learn.auto.probes import softmax
from mimsi_index.learn.auto.weights import Weights
from tools.fitting.teaching import State

# The facts on which the weight of each trait may depend. Few weights, tied by trait, are what transfers.
TERMS = {
    "name": "few yeses retrieval precision separation meaning legibility best_odds first_retrieval variety",
    "yeses": "precision separation tail",
    "noes": "noes separation",
    "graph": "noes variety",
    "ridge": "noes yeses",
    "middle": "look",
    "region": "variety",
    "probe": "boxes few",
}
_PAIRS = [(trait, fact) for trait, facts in TERMS.items() for fact in facts.split()]
_PARTS = list(TRAITS)
_POSITIVES, _HARD, _EASY = 24, 112, 48
_STEPS, _AVERAGED_STEPS, _BATCH = 500, 100, 96
_RATE, _DECAY = 0.06, 1.5e-4
_SHARPNESS = 4  # of the smooth step that compares two images, in deviations of the background
_FIRST_IMPRESSION, _SMALL_INDEX = 2.5, 0.3


class Rankings(NamedTuple):
    """s states, each cut down to m images: some positives, then the hardest negatives, then a sample of the rest.

    `scores` is (s, parts, m), `counts` (s, m) the images that each stands for, `facts` (s, parts, terms), and
    `present` (s, parts).
    """

    scores: Matrix
    counts: Matrix
    facts: Matrix
    present: Mask
    importance: Vector


def rankings(states: Sequence[State]) -> Rankings:
    random = np.random.default_rng(0)
    states = [own for own in states if 0 < own.truth[own.unjudged].sum() < own.unjudged.sum()]
    size, parts = len(states), len(_PARTS)
    found = Rankings(
        np.zeros((size, parts, _POSITIVES + _HARD + _EASY), np.float32),
        np.zeros((size, _POSITIVES + _HARD + _EASY), np.float32),
        np.zeros((size, parts, len(_PAIRS)), np.float32),
        np.zeros((size, parts), bool),
        np.ones(size),
    )
    for row, state in enumerate(states):
        places, scores = [_PARTS.index(part) for part in state.parts], state.background.astype(np.float32)
        positives, negatives = (np.flatnonzero(side & state.unjudged) for side in (state.truth, ~state.truth))
        negatives = negatives[np.argsort(-(scores.max(0) + 2 * scores.mean(0))[negatives])]
        start = 0
        for room, images in (_POSITIVES, positives), (_HARD, negatives[:_HARD]), (_EASY, negatives[_HARD:]):
            if taken := min(room, len(images)):
                picks = images[((np.arange(taken) + random.random()) * len(images) / taken).astype(int)]
                found.scores[row, places, start : start + taken] = scores[:, picks]
                found.counts[row, start : start + taken] = len(images) / taken
            start += room
        found.facts[row, places] = [
            [TRAITS[part].get(trait, 0) * facts.get(fact, 0) for trait, fact in _PAIRS]
            for part, facts in zip(state.parts, state.features, strict=True)
        ]
        found.present[row, places] = True
        found.importance[row] = min(1, 0.25 + len(positives) / state.truth.sum())
        found.importance[row] *= _SMALL_INDEX if state.is_small else 1
        found.importance[row] *= _FIRST_IMPRESSION if state.is_named and state.way in ("words", "1 yes") else 1
    return found


def fit(collections: Sequence[Rankings], table: str) -> Weights:
    data, random = Rankings(*map(np.concatenate, zip(*collections, strict=True))), np.random.default_rng(0)
    weights, mean, square, average = np.zeros((4, len(_PARTS) + len(_PAIRS)), np.float32)
    decay = np.repeat([2 * _DECAY, _DECAY], [len(_PARTS), len(_PAIRS)])
    for step in range(1, _STEPS + 1):
        batch = random.choice(len(data.scores), _BATCH, p=data.importance / data.importance.sum())
        gradient = _gradient(weights, Rankings(*(column[batch] for column in data))) - decay * weights
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        weights += _RATE * (1.1 - step / _STEPS) * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
        if step > _STEPS - _AVERAGED_STEPS:
            average += weights / _AVERAGED_STEPS
    found: Weights = {}
    for (trait, key), value in zip([("bias", part) for part in _PARTS] + _PAIRS, average.tolist(), strict=True):
        found.setdefault(f"{table}.{trait}", {})[key] = round(value, 3)
    return found


def _gradient(weights: Vector, batch: Rankings) -> Vector:
    """Of the batch's mean smooth average precision, by the parts' biases and then by the terms."""
    logits = weights[: len(_PARTS)] + batch.facts @ weights[len(_PARTS) :]
    shares, counts = softmax(np.where(batch.present, logits, np.float32(-99)), 1), batch.counts
    mixed, total = (shares[:, None] @ batch.scores)[:, 0], counts.sum(1, keepdims=True)
    centered = mixed - (mixed * counts).sum(1, keepdims=True) / total
    variance = (counts * centered**2).sum(1, keepdims=True) / total + 1e-4
    scale = _SHARPNESS / np.sqrt(variance)

    above = 0.5 + 0.5 * np.tanh((centered * scale)[:, None] - (centered * scale)[:, :_POSITIVES, None])
    hits = (above[..., :_POSITIVES] @ counts[:, :_POSITIVES, None])[..., 0] + 0.5
    misses = (above[..., _POSITIVES:] @ counts[:, _POSITIVES:, None])[..., 0]
    each = counts[:, :_POSITIVES] / counts[:, :_POSITIVES].sum(1, keepdims=True) / (hits + misses) ** 2
    by_pair = 2 * above * (1 - above) * counts[:, None]
    by_pair[..., :_POSITIVES] *= (each * misses)[..., None]
    by_pair[..., _POSITIVES:] *= -(each * hits)[..., None]

    by_image = by_pair.sum(1)
    by_image[:, :_POSITIVES] -= by_pair.sum(2)
    by_image = scale * (by_image - counts * centered * (by_image * centered).sum(1, keepdims=True) / variance / total)
    by_share = (batch.scores @ by_image[..., None])[..., 0]
    by_logit = shares * (by_share - (shares * by_share).sum(1, keepdims=True))
    return np.concatenate([by_logit.mean(0), (by_logit[..., None] * batch.facts).sum(1).mean(0)])
