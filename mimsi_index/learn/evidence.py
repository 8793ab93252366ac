"""Kernel ridge regression on the judged images, around a prior from the concept's name and its examples.

evidence(x) = TEXT_WEIGHT trust text(x) + x . likeness + sum_i weights_i kernel(x, judged_i)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, TextVector, Vector
from mimsi_index.learn import calibration, naming
from mimsi_index.learn.calibration import Calibration, logistic
from mimsi_index.learn.kernel import cosines, kernel, of_cosines, ridge_inverse
from mimsi_index.learn.naming import Reading
from mimsi_index.learn.space import Space, linear_scores

FEW = 16  # below this many answers, unjudged images help: as stand-in examples, and through the graph
TEXT_WEIGHT = 0.12
EXAMPLE_WEIGHT = 0.45
WRONG_ANSWERS = 0.09
_OUTVOTING = 300
_STAND_INS = 32
_STAND_IN_WEIGHT = 0.7
_STAND_IN_SHARPNESS = 8.0
_STRENGTH = 0.35, 0.7
_CHORD = 0.6  # the kernel's slope from a stranger to a near neighbour
_FAR_CHORD = 0.3
_NEAR_ANSWERS, _WORST_ANSWERS = 96, 64

# Given a (d,) direction of stored vectors and a count: about that many embedded, unjudged images far along it.
Search = Callable[[Vector, int], Matrix]


@dataclass(frozen=True)
class Evidence:
    """One concept's model. `weights` (n,) follow the order of the judged images it was fitted on."""

    weights: Vector
    likeness: Vector  # (D,)
    example_weight: float  # how much of each yes is in `likeness`
    text: Vector  # (D,), for `linear_scores`
    direction: Vector  # (d,): stored vectors far along it tend to score high
    region_direction: Vector | None  # (d',): the region farthest along it matches best
    strength: float  # the share of a score that comes from an image's neighbours
    calibration: Calibration
    residuals: Vector | None = None  # (n,): how far revisions have left each answer's equation unsolved


@dataclass(frozen=True)
class Fit:
    """A model, each judged image's evidence had its own answer been left out, and the calibration before them."""

    model: Evidence
    held_out: Vector
    prior: Calibration


def fit(space: Space, judged: Matrix, labels: Mask, names: Sequence[TextVector | None], search: Search) -> list[Fit]:
    """One model for each of c concepts that were judged on the same n embedded images; n may be 0.

    Takes (n, c) labels. Costs O(n^3 + n^2 (D + c)), and a search or two a concept while n < FEW.
    """
    count, answers = len(judged), labels.astype(np.float32)
    readings = [None if name is None else naming.read(space, name) for name in names]
    text = np.stack([np.zeros(judged.shape[1], np.float32) if own is None else own.form for own in readings], axis=1)
    text_scores = linear_scores(judged, text)
    trusts = [_trust(*each, search) for each in zip(readings, text_scores.T, labels.T, strict=True)]
    text_weights = TEXT_WEIGHT * np.array(trusts, np.float32)
    text *= text_weights
    sums = judged.T @ answers
    squares = np.einsum("dc,dc->c", sums, sums)
    example_weights = _example_weights(squares)
    likeness = sums * example_weights
    for c in np.flatnonzero(labels.any(0)).tolist() if count < FEW else ():
        likeness[:, c] += _stand_ins(space, likeness[:, c], text[:, c], count, search)

    gram = cosines(judged, judged)
    inverse = ridge_inverse(of_cosines(space, gram.copy()))
    own_share = inverse.diagonal()[:, None]
    residuals = answers - text_scores * text_weights - judged @ likeness
    # With no yes to set against them, rejected images are most like the wanted ones, and say least.
    residuals = np.where(labels.any(0), residuals, 0.5 * np.minimum(residuals, 0))
    weights = inverse @ residuals
    misses = weights / own_share

    # Leaving out a yes also takes it out of `likeness`.
    alike = judged @ sums
    without = _example_weights(squares - 2 * alike + 1)
    own_echo = np.einsum("ij,ij->i", inverse, gram)[:, None]
    shift = ((example_weights - without) * (inverse @ alike) + without * own_echo) / own_share
    held_out = (answers - misses - answers * shift).astype(np.float32)

    weights = (weights - inverse @ (_doubt(answers - misses, labels, count) * misses)).astype(np.float32)
    gradients = likeness + _CHORD * (judged.T @ weights)
    fits = []
    for c, reading in enumerate(readings):
        if labels[:, c].any():
            prior = calibration.expected(
                held_out[:, c], text_weights[c] * text_scores[:, c], labels[:, c], space.images
            )
        else:
            prior = calibration.of_text(TEXT_WEIGHT, 0 if reading is None else reading.baseline)
        model = Evidence(
            weights[:, c].copy(),
            likeness[:, c].copy(),
            float(example_weights[c]),
            text[:, c].copy(),
            _direction(space, gradients[:, c], text[:, c]),
            _region_direction(space, gradients[:, c], None if reading is None else text_weights[c] * reading.direction),
            _strength(count),
            calibration.fitted(prior, held_out[:, c], labels[:, c]),
        )
        fits.append(Fit(model, held_out[:, c].copy(), prior))
    return fits


def revised(space: Space, model: Evidence, judged: Matrix, changed: Rows, answers: Vector) -> Evidence:
    """A model after new answers at some positions, by two steps of block Gauss-Seidel on the ridge's equations.

    The first solves for those answers, their nearest and the worst solved, and the second for the worst solved.
    What is left goes into `residuals` for the next revision, so errors do not add up.

    The model is already in the order of the n `judged`. An answer is 1, 0, or NaN if it was withdrawn, and then
    gets weight 0. The prior and the calibration stay. Costs O((len(changed) + 224) n D).
    """
    given = ~np.isnan(answers)
    fresh, gone, block = changed[given], changed[~given], kernel(space, judged[changed], judged)
    weights = model.weights.copy()
    weights[changed] = 0
    residuals = model.weights[changed] @ block + (0 if model.residuals is None else model.residuals)
    residuals[fresh] = answers[given] - _prior(judged[fresh], [model])[:, 0] - block[given] @ weights

    for first in True, False:
        working = np.argpartition(-np.abs(residuals), _WORST_ANSWERS)[:_WORST_ANSWERS]
        if first:
            working = np.concatenate([working, fresh, np.argpartition(-block.max(0), _NEAR_ANSWERS)[:_NEAR_ANSWERS]])
        working = np.setdiff1d(working, gone)
        rows = kernel(space, judged[working], judged)
        inverse = ridge_inverse(rows[:, working])
        if first:
            misses = (inverse @ residuals[working] / inverse.diagonal())[np.searchsorted(working, fresh)]
            residuals[fresh] -= _doubt(answers[given] - misses, answers[given] > 0, len(judged)) * misses
        steps = (inverse @ residuals[working]).astype(np.float32)
        weights[working] += steps
        residuals -= steps @ rows
        residuals[working] = residuals[gone] = 0
    moved = np.flatnonzero(weights != model.weights)
    turn = space.whole_direction(_CHORD * ((weights - model.weights)[moved] @ judged[moved]))
    return replace(model, weights=weights, residuals=residuals, direction=model.direction + turn)


def direction_from_afar(space: Space, model: Evidence, judged: Matrix) -> Vector:
    """As `model.direction`, for images that are unlike every judged one, where the kernel is flatter."""
    return model.direction + space.whole_direction((_FAR_CHORD - _CHORD) * (model.weights @ judged))


def evidence_of(space: Space, models: Sequence[Evidence], judged: Matrix, images: Matrix) -> Matrix:
    """The (m, c) evidence of m embedded images under c models fitted on the same n. Costs O(m n (D + c))."""
    weights = np.stack([model.weights for model in models], axis=1)
    return _prior(images, models) + kernel(space, images, judged) @ weights


def influences(space: Space, model: Evidence, judged: Matrix, labels: Mask, image: Vector) -> tuple[Vector, float]:
    """What each of n answers adds to an embedded image's evidence, and what the name adds."""
    alike = judged @ image
    shares = model.example_weight * labels * alike + model.weights * of_cosines(space, alike.copy())
    return shares, float(linear_scores(image[None], model.text[:, None])[0, 0])


def _prior(images: Matrix, models: Sequence[Evidence]) -> Matrix:
    likeness = np.stack([model.likeness for model in models], axis=1)
    return images @ likeness + linear_scores(images, np.stack([model.text for model in models], axis=1))


def _trust(reading: Reading | None, scores: Vector, labels: Mask, search: Search) -> float:
    if reading is None:
        return 0.0
    if len(labels) >= FEW or not labels.any():
        return naming.trust(reading, scores, labels)
    best = linear_scores(search(reading.direction, _STAND_INS), reading.form[:, None]).max(initial=scores.max())
    return naming.trust(reading, scores, labels, float(best) + reading.baseline)


def _example_weights(squared_lengths: Matrix) -> Matrix:
    """What scales a sum of examples to the length EXAMPLE_WEIGHT; 0 for an empty sum."""
    return np.where(squared_lengths > 1e-3, EXAMPLE_WEIGHT / np.sqrt(np.maximum(squared_lengths, 1e-3)), 0)


def _stand_ins(space: Space, likeness: Vector, text: Vector, answers: int, search: Search) -> Vector:
    """A mean of the unjudged images that the prior likes best, which is nearer the concept than one example is."""
    images = search(_direction(space, likeness, text), 2 * _STAND_INS)
    values = images @ likeness + linear_scores(images, text[:, None])[:, 0]
    best = np.argsort(-values)[:_STAND_INS]
    shares = np.exp(_STAND_IN_SHARPNESS * values[best].clip(max=8))
    shares /= shares.sum() + _STAND_INS  # as many blanks at evidence 0, which outweigh poor candidates
    return np.float32(_STAND_IN_WEIGHT * (4 / (4 + answers) - 4 / (4 + FEW))) * (shares @ images[best])


def _doubt(evidence: Matrix, labels: Mask, answers: int) -> Matrix:
    """The chance that each answer is a slip, given what the others say of its image. Many answers outvote a slip."""
    slips = WRONG_ANSWERS / (1 + (answers / _OUTVOTING) ** 2)
    against = logistic(np.where(labels, np.float32(-6), np.float32(6)) * (evidence - 0.45))
    return slips * against / (slips * against + (1 - slips) * (1 - against) + np.float32(1e-9))


def _strength(answers: int) -> float:
    return _STRENGTH[0] + (_STRENGTH[1] - _STRENGTH[0]) / max(answers, 1) ** 0.5 if answers < FEW else 0.0


def _direction(space: Space, gradient: Vector, text: Vector) -> Vector:
    return space.whole_direction(gradient + text * np.float32(space.usual_length / space.anchor))


def _region_direction(space: Space, gradient: Vector, text: Vector | None) -> Vector | None:
    direction = space.region_direction(gradient / np.float32(space.usual_length))
    if direction is None or text is None or len(text) != len(direction):
        return direction
    return direction + text
