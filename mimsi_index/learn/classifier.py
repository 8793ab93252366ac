"""The default learner for classes that exclude each other: ridge regression, then self-training.

Both work on a spectral embedding. The answers first teach a model that leans on the graph. Its guesses for the whole
sample then teach one that sees only the images' features, which finds the directions that separate the classes and
outvotes wrong answers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, unit
from mimsi_index.learn.spectral_embedding import SpectralEmbedding

_FEATURE_RIDGE, _DIFFUSION_RIDGE = 0.5, 0.625
_MOST_JUDGED = 8192
_REPETITION = 2.4  # the log odds that a question loses by being like one already chosen
_IMPUTATIONS = 3
_IMPUTATION_SHARPNESS = 8
_SELF_TRAININGS = 3
_GUESS_SHARPNESS = 4
_BALANCE = 0.3  # how far each class's mean score is pulled to the same level; more would harm classes of unequal size
_TRUST, _TRUST_AN_ANSWER, _TRUST_IF_MISSED = 0.15, 0.004, 1.5  # the weight of the first model, against 1 for the second
_RECOGNISED = 0.7  # what the second model should give a class's confirmed images


@dataclass(frozen=True)
class Classifier:
    """(k, p + q) weights and (k,) offsets."""

    weights: Matrix
    offsets: Vector

    def scores(self, points: Matrix) -> Matrix:
        """(n, k) scores whose softmax estimates the chance of each class. Costs O(n k (p + q))."""
        return points @ self.weights.T + self.offsets


def working_set(yes: Mask, recency: Rows) -> Rows:
    """Which of n judged images to fit on, ascending: all of them or, of many, the latest of each class."""
    if len(yes) <= _MOST_JUDGED:
        return np.arange(len(yes))
    groups = np.where(yes.any(1), yes.argmax(1), -1)
    order = np.lexsort((-recency, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[np.argsort(ranks, kind="stable")[:_MOST_JUDGED]])


def fit(embedding: SpectralEmbedding, points: Matrix, yes: Mask, no: Mask) -> Classifier:
    """Takes the points of n judged images, and (n, k) masks of the classes that each is, or is not, of.

    Costs O(n r min(n, r) + m r k), for points of r coordinates and a sample of m.
    """
    k, p, sample = yes.shape[1], len(embedding.to_diffusion), embedding.points
    answers_a_class = len(points) / k
    taught = _ridge(points, yes, no, p)
    typical = yes.T.astype(np.float32) @ points[:, :p] / np.maximum(yes.sum(0, dtype=np.float32), 1)[:, None]
    scores = (sample @ taught.T).T.copy()  # BLAS is faster one way round, and numpy's reductions the other
    taught_offsets = -_BALANCE * scores.mean(1)
    scores += taught_offsets[:, None]
    closed = np.where(yes.any(0), np.float32(0), np.float32(-1e9))[:, None]
    for _ in range(_SELF_TRAININGS):
        guesses = _softmax(scores * (_GUESS_SHARPNESS / _spread(scores)) + closed, 0)
        guessed = (sample[:, :p].T @ guesses.T).T @ embedding.inverse_covariance / len(sample)
        shares = guesses.mean(1)
        # A class too rare to show in the sample would be outvoted, so it leans on its answers all the more.
        recognised = np.einsum("kp,kp->k", guessed, typical) + shares
        missed = np.maximum(_RECOGNISED - recognised, 0)
        trust = _TRUST + _TRUST_AN_ANSWER * answers_a_class + _TRUST_IF_MISSED * missed
        weights = trust[:, None] * taught
        weights[:, :p] += guessed
        offsets = trust * taught_offsets + (1 - _BALANCE) * (shares - 1 / k)
        scores = np.add((sample @ weights.T).T, offsets[:, None], order="C")
    sharpness = np.float32(_calibration(answers_a_class, k)) / _spread(scores)
    return Classifier(sharpness * weights, sharpness * offsets)


def margins(memberships: Matrix) -> Vector:
    """The log odds of each image's best class against its second, from (n, k) memberships."""
    best = np.sort(np.pad(memberships, ((0, 0), (1, 0))), axis=1)[:, -2:] + np.float32(1e-30)
    return np.log(best[:, 1] / best[:, 0])


def varied(points: Matrix, margins: Vector, k: int) -> Rows:
    """The positions of k of n >= k images with small margins that are unlike each other, ascending. Costs O(n k r)."""
    directions = unit(points - points.mean(0))
    likeness, costs = np.zeros(len(points), np.float32), margins.copy()
    for _ in range(k):
        chosen = (costs + _REPETITION * likeness).argmin()
        costs[chosen] = np.inf
        np.maximum(likeness, directions @ directions[chosen], out=likeness)
    return np.flatnonzero(np.isinf(costs))


def _ridge(points: Matrix, yes: Mask, no: Mask, p: int) -> Matrix:
    """(k, r) weights. An image known only by its rejections is given the classes that the other answers suggest."""
    n, r = points.shape
    prior = np.where(np.arange(r) < p, np.float32(1 / _FEATURE_RIDGE), np.float32(1 / _DIFFUSION_RIDGE))
    if n < r:
        stretched = points * prior
        solver = np.linalg.inv(stretched @ points.T + np.eye(n, dtype=np.float32)) @ stretched
    else:
        solver = points @ np.linalg.inv(points.T @ points + np.diag(1 / prior))
    leverage = np.einsum("nr,nr->n", solver, points)[:, None]
    level, confirmed = np.float32(1 / yes.shape[1]), yes.any(1, keepdims=True)
    targets = np.where(no, np.float32(0), np.where(yes, np.float32(1), level))
    for _ in range(_IMPUTATIONS):
        fitted = points @ (solver.T @ (targets - level)) + level
        held_out = (fitted - leverage * targets) / np.maximum(1 - leverage, 1e-3)
        targets = np.where(confirmed, yes, _softmax(np.where(no, -1e9, _IMPUTATION_SHARPNESS * held_out), 1) * ~no)
        targets = np.where((no & (fitted < 0)) | (yes & (fitted > 1)), fitted, targets)  # no loss for being too right
    return (targets - level).T @ solver


def _calibration(answers_a_class: float, k: int) -> float:
    """The factor on standardised scores that gave the best likelihood on the development data."""
    return min(1 + 0.5 * np.log1p(answers_a_class), 2.4) * (10 / k) ** (1 / 3)


def _softmax(scores: Matrix, axis: int) -> Matrix:
    shares = np.exp(np.maximum(scores - scores.max(axis, keepdims=True), -30))
    return shares / shares.sum(axis, keepdims=True)


def _spread(scores: Matrix) -> np.floating:
    return scores.std() + np.float32(1e-6)
