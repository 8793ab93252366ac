"""Fitting models to lessons: in full, or by a bounded revision of an earlier model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, positions_in
from mimsi_index.engine.methods.auto import lessons, values
from mimsi_index.engine.methods.auto.lessons import Lesson
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.retrieval import nearby
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import calibration, evidence
from mimsi_index.learn.evidence import Evidence, Fit, Search
from mimsi_index.learn.kernel import kernel
from mimsi_index.learn.naming import Name

MOST_SUPPORT = 6000
REFITTED_BELOW = 400  # up to so many answers, a full fit costs about what a revision does
MOST_REVISED = 256

Shift = Callable[[Rows], Vector]


def fit(view: View, taught: Sequence[Lesson], names: Sequence[Name | None]) -> list[Fit]:
    """A full fit of each lesson. Those on the same images share one inverse."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for place, lesson in enumerate(taught):
        groups[lesson.rows.tobytes() if lesson.focus is None else place].append(place)
    fits: dict[int, Fit] = {}
    for places in groups.values():
        own = _fit_together(view, [taught[place] for place in places], [names[place] for place in places])
        fits |= zip(places, own, strict=True)
    return [fits[place] for place in range(len(taught))]


def fit_examples(view: View, examples: Matrix, relevant: Mask) -> Evidence:
    return evidence.fit(view.space, examples, relevant[:, None], [None], _search(view, Lesson()))[0].model


def changes(earlier: Lesson, lesson: Lesson) -> Rows:
    """The rows whose answer is new, other or gone, ascending."""
    places, known = positions_in(earlier.rows, lesson.rows)
    known[known] = earlier.relevant[places[known]] == lesson.relevant[known]
    return np.union1d(lesson.rows[~known], earlier.rows[~positions_in(lesson.rows, earlier.rows)[1]])


def revise(view: View, earlier: Lesson, model: Evidence, lesson: Lesson, changed: Rows) -> tuple[Evidence, Shift]:
    """An earlier model after a few changed answers, and what that adds to the evidence of any rows.

    No image of either lesson may have changed since.
    """
    if not len(changed):
        return model, lambda rows: np.zeros(len(rows), np.float32)
    support = np.union1d(earlier.rows[model.weights != 0], changed)
    places, stands = positions_in(lesson.rows, changed)
    answers = np.where(stands, lesson.relevant[places], np.nan).astype(np.float32)
    judged, before = view.embedded(support), _reordered(model, earlier.rows, support)
    after = evidence.revised(view.space, before, judged, np.searchsorted(support, changed), answers)
    moved = np.flatnonzero(steps := after.weights - before.weights)
    return (
        _reordered(after, support, lesson.rows),
        lambda rows: kernel(view.space, view.embedded(rows), judged[moved]) @ steps[moved],
    )


def _reordered(model: Evidence, old: Rows, new: Rows) -> Evidence:
    places, known = positions_in(old, new)
    residuals = None if model.residuals is None else model.residuals[places] * known
    return replace(model, weights=model.weights[places] * known, residuals=residuals)


def _fit_together(view: View, taught: Sequence[Lesson], names: Sequence[Name | None]) -> list[Fit]:
    """Past MOST_SUPPORT answers: fit on a sample, then on the sample and the answers that it gets most wrong."""
    first, labels = taught[0], np.stack([lesson.relevant for lesson in taught], axis=1)

    def fit_on(places: Rows | slice) -> list[Fit]:
        judged = lessons.judged_images(view, first, first.rows[places])
        return evidence.fit(view.space, judged, labels[places], names, _search(view, first))

    def widened(places: Rows) -> tuple[list[Fit], list[Evidence], Matrix]:
        """The fits on some places, their models over all the answers, and the evidence that none has seen."""
        fits, weights = fit_on(places), np.zeros(labels.shape, np.float32)
        weights[places] = np.stack([own.model.weights for own in fits], axis=1)
        models = [replace(own.model, weights=column.copy()) for own, column in zip(fits, weights.T, strict=True)]
        held_out = values.evidence_at([Scorer(view, first, model) for model in models], first.rows)
        held_out[places] = np.stack([own.held_out for own in fits], axis=1)
        return fits, models, held_out

    if len(labels) <= MOST_SUPPORT:
        return fit_on(slice(None))
    rarity = np.where(labels, 1 / labels.sum(0).clip(1), 1 / (~labels).sum(0).clip(1)).max(1)
    sample = np.sort(np.argsort(np.random.default_rng(0).random(len(labels)) / rarity)[: MOST_SUPPORT // 2])
    errors = np.abs(labels - widened(sample)[2].clip(0, 1)).max(1)
    errors[sample] = np.inf
    fits, models, held_out = widened(np.sort(np.argsort(-errors)[:MOST_SUPPORT]))
    return [
        Fit(replace(model, calibration=calibration.fitted(own.prior, column, said)), column, own.prior)
        for own, model, column, said in zip(fits, models, held_out.T, labels.T, strict=True)
    ]


def _search(view: View, lesson: Lesson) -> Search:
    def search(direction: Vector, count: int) -> Matrix:
        rows = nearby.top_candidates(view, direction, count + len(lesson.rows))
        return lessons.seen(view, lesson, rows[~positions_in(lesson.rows, rows)[1]])

    return search
