"""Choosing alpha, the weight of the whole-image graph beside the prototype graph, by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mimsi_index.arrays import Links, Mask, Matrix, Rows, Vector
from mimsi_index.learn.propagation import harmonic_scores, mixed

ALPHAS = tuple(tenths / 10 for tenths in range(10, -1, -1))  # from 1 down, so that a tie goes to the whole-image graph


def can_validate(labels: Mask, folds: Rows) -> Mask:
    """For (n, c) labels in (n,) folds: whether a yes and a no remain in a column whichever fold is held out."""
    members = folds == np.unique(folds)[:, None]
    return ((members @ labels).sum(0) >= 2) & ((members @ ~labels).sum(0) >= 2)


def held_out_scores(
    global_links: Links, fold_links: Callable[[int], Links], labels: Mask, folds: Rows, alphas: Sequence[float] = ALPHAS
) -> Matrix:
    """Eq. 11 at each judged image while its fold is held out; (len(alphas), judged, c).

    Takes (n, c) labels, (n,) folds that are -1 for an unjudged image, and the prototype graph of each fold.
    """
    judged = folds >= 0
    found = np.zeros((len(alphas), np.count_nonzero(judged), labels.shape[1]), np.float32)
    for fold in np.unique(folds[judged]).tolist():
        held, scores = folds == fold, None
        links = fold_links(fold) if min(alphas) < 1 else global_links
        for own, alpha in zip(found, alphas, strict=True):
            scores = harmonic_scores(mixed(global_links, links, alpha), labels, judged & ~held, start=scores)
            own[held[judged]] = scores[held]
    return found


def best_alphas(held_out: Matrix, labels: Mask) -> Vector:
    """For each column of (n, c) labels, the alpha whose held-out scores have the highest average precision."""
    quality = [[average_precision(*pair) for pair in zip(scores.T, labels.T, strict=True)] for scores in held_out]
    return np.take(ALPHAS, np.round(quality, 9).argmax(0))


def average_precision(scores: Vector, relevant: Mask) -> float:
    """Non-interpolated. Tied images all count as ranked above each other."""
    everyone, hits = np.sort(-scores), np.sort(-scores[relevant])
    return float((np.searchsorted(hits, hits, "right") / np.searchsorted(everyone, hits, "right")).mean())
