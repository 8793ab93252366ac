"""What a good engineer would glue together for one concept: a classifier on the centred global vectors, plus the text.

The classifiers are solved on the Gram matrix, because the benchmarks fit tens of thousands of them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg import solve

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, unit
from mimsi_index.encoders import DEFAULT, named
from tools.data import datasets

TEXT_WEIGHTS = 0.5, 1, 2
_WEAK_NEGATIVES = 100

Classifier = Callable[[Rows, Mask], Vector]  # from judged rows and their answers to every image's z-score


def centered(vectors: Matrix) -> Matrix:
    vectors = unit(vectors.astype(np.float32))
    return unit(vectors - vectors.mean(0))


def text_scores(vectors: Matrix, words: Sequence[str]) -> Matrix:
    """(words, n) z-scores, with the encoder's neutral text taken off."""
    return z_scores((datasets.text_vectors(words) - named(DEFAULT).neutral_text()) @ unit(vectors.astype("f4")).T)


def z_scores(scores: Matrix) -> Matrix:
    return (scores - scores.mean(-1, keepdims=True)) / scores.std(-1, keepdims=True)


def classifiers(vectors: Matrix) -> Iterator[tuple[str, Classifier]]:
    """Every setting, with its name. The SVM and kernel ridge also get random images as weak negatives."""
    points = centered(vectors)
    cosines = points @ points.T
    for weight in 0.25, 0.5:
        yield f"Rocchio, {weight}", _rocchio(cosines, weight)
    for c in 0.2, 1, 5:
        yield f"linear SVM, C={c}", _with_weak_negatives(cosines, lambda gram, signs, c=c: _svm(gram, signs, c))
    for gamma, ridge in (1, 0.1), (1, 1), (2, 0.3), (4, 0.3):
        kernel = np.exp(gamma * (cosines - 1))
        fit = _with_weak_negatives(kernel, lambda gram, signs, r=ridge: _solve(gram, np.full(len(gram), r), signs))
        yield f"kernel ridge, gamma={gamma}, ridge={ridge}", fit


def _rocchio(cosines: Matrix, against: float) -> Classifier:
    def scores(rows: Rows, said: Mask) -> Vector:
        weights = np.where(said, 1 / max(said.sum(), 1), -against / max((~said).sum(), 1))
        return z_scores(weights.astype(np.float32) @ cosines[rows])

    return scores


def _with_weak_negatives(kernel: Matrix, coefficients: Callable[[Matrix, Vector], Vector]) -> Classifier:
    def scores(rows: Rows, said: Mask) -> Vector:
        weak = np.setdiff1d(np.random.default_rng(rows[0]).choice(len(kernel), _WEAK_NEGATIVES, replace=False), rows)
        support, signs = np.concatenate([rows, weak]), np.concatenate([np.where(said, 1, -1), np.full(len(weak), -1)])
        similarities = kernel[support]
        return z_scores(coefficients(similarities[:, support] + 1, signs.astype(np.float32)) @ similarities)

    return scores


def _svm(gram: Matrix, signs: Vector, c: float) -> Vector:
    """liblinear's objective (squared hinge, balanced classes), by Newton's method on the set of active examples."""
    costs = c * len(signs) / 2 / np.where(signs > 0, (signs > 0).sum(), (signs < 0).sum())
    active = np.ones(len(signs), bool)
    for _ in range(8):
        coefficients = np.zeros(len(signs), np.float32)
        coefficients[active] = _solve(gram[active][:, active], 0.5 / costs[active], signs[active])
        inside_margin = signs * (gram @ coefficients) < 1
        if (inside_margin == active).all():
            break
        active = inside_margin
    return coefficients


def _solve(gram: Matrix, diagonal: Vector, targets: Vector) -> Vector:
    return solve(gram + np.diag(diagonal.astype(np.float32)), targets, assume_a="pos", check_finite=False)
