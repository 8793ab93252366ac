"""From an audit, the answers and the current model to the arrays that an estimate is computed from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, positions_in
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import audits, subjects
from mimsi_index.engine.methods.predictions import Predictions
from mimsi_index.engine.queries import filters
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import estimation
from mimsi_index.learn.estimation import UNTAGGED, Predicted, Survey
from mimsi_index.learn.sampling import OUTSIDE
from mimsi_index.results import Where
from mimsi_index.store import Subject

MOST_SCORED = 1 << 16  # past this, a random part of each large stratum is scored; it is far larger than any sample
_MOST_CHANCES = 1 << 22
_SINGLED_OUT = 3  # times as often removed as the other images of their stratum


def domain(view: View, subject: Subject | None, where: Where | None) -> Mask:
    """The rows that an audit or an estimate is about."""
    allowed = filters.allowed(view, where)
    if subject is not None and _names(view, where, subject):
        raise InvalidInput(
            f"This filter depends on the answers about {subject.name!r}, so it would bias their estimate. "
            "Leave it out: the precision and the recall already tell how many of the tagged images are right."
        )
    return view.live if allowed is None else allowed


class Surveyor:
    """Scores the images once, for surveys of any measure of their size."""

    def __init__(self, predictions: Predictions, progress: audits.Progress, wanted: Mask) -> None:
        view, answers, known = predictions.view, predictions.answers, progress.known
        last = len(progress.audit.rates)  # a stratum without a sample, for the images that the audit does not cover
        strata = np.where(progress.strata == OUTSIDE, last, progress.strata)
        self._wanted, self._frames = wanted, np.bincount(strata, minlength=last + 1)

        known_places = np.flatnonzero((known & wanted)[answers.rows])
        self._known = answers.rows[known_places]
        self._known_tags, self._known_yes = predictions.current(self._known)[0], answers.yes[known_places]

        budget = min(MOST_SCORED, _MOST_CHANCES // predictions.classes)
        self._unknown, self._stands_for = _thinned(np.flatnonzero(wanted & ~known), strata, budget)
        self._predicted = Predicted(strata[self._unknown], *predictions.current(self._unknown), self._stands_for)

        in_sample = np.zeros(len(strata), bool)
        in_sample[progress.sample] = True
        is_checked = in_sample | (known & np.isin(strata, strata[in_sample]))
        self._checked = rows = np.flatnonzero(is_checked)
        self._sampled, self._presence = in_sample[rows], _presence(strata, is_checked, view.live, wanted)
        places, answered = positions_in(answers.rows, rows)
        self._yes, self._no = np.zeros((2, len(rows), predictions.classes), bool)
        self._yes[answered], self._no[answered] = answers.yes[places[answered]], answers.no[places[answered]]
        tags, chances = self._typical(strata[rows])
        for part, predict in (answered, predictions.held_out), (~answered & view.live[rows], predictions.current):
            if (part := part & (self._presence > 0)).any():
                tags[part], chances[part] = predict(rows[part])
        self._held_out = Predicted(strata[rows], tags, chances, self._presence)

        self.answers = int(np.count_nonzero((answered & self._sampled)[self._presence > 0]))
        self.skipped = np.flatnonzero(in_sample & wanted & ~known)
        self.uncovered = int(np.count_nonzero(wanted & ~known & ~np.isin(strata, strata[in_sample])))

    def survey(self, sizes: Vector | None = None) -> Survey:
        """Of the number of images or, given the size of every live row, of their total size."""
        sizes = np.ones(len(self._wanted)) if sizes is None else sizes
        classes, known_sizes = self._yes.shape[1], sizes[self._known]
        checked_sizes = np.where(self._wanted[self._checked], sizes[self._checked], sizes[self._wanted].mean())
        return Survey(
            frames=self._frames,
            known=estimation.table(self._known_tags, self._known_yes * known_sizes[:, None]),
            known_tags=np.bincount(self._known_tags % (classes + 1), known_sizes, classes + 1).astype(np.float64),
            unknown=replace(self._predicted, sizes=sizes[self._unknown]),
            stands_for=self._stands_for,
            checked=replace(self._held_out, sizes=checked_sizes * self._presence),
            sampled=self._sampled,
            yes=self._yes,
            no=self._no,
        )

    def _typical(self, strata: Rows) -> tuple[Rows, Matrix]:
        """The tag and chances of some other image of each stratum. They stand in for those of an erased image."""
        others = self._predicted
        present, first = np.unique(others.strata, return_index=True)
        places, found = positions_in(present, strata)
        tags, chances = np.full(len(strata), UNTAGGED), np.zeros(self._yes.shape, np.float32)
        tags[found], chances[found] = others.tags[first[places[found]]], others.chances[first[places[found]]]
        return tags, chances


def _thinned(rows: Rows, strata: Rows, budget: int) -> tuple[Rows, Vector]:
    """About `budget` of some rows at most, at random within the large strata, and how many rows each stands for."""
    if len(rows) <= budget:
        return rows, np.ones(len(rows))
    own = strata[rows]
    sizes = np.bincount(own)
    kept = np.minimum(sizes, budget // np.count_nonzero(sizes) + 1)
    order = np.argsort(own + np.random.default_rng(len(rows)).random(len(rows)))
    ranks = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[own[order]]
    chosen = np.sort(order[ranks < kept[own[order]]])
    return rows[chosen], sizes[own[chosen]] / kept[own[chosen]]


def _presence(strata: Rows, is_checked: Mask, live: Mask, wanted: Mask) -> Vector:
    """How far each checked row speaks for the wanted ones: 1 if it is one of them, and 0 if the filter rejects it.

    People may remove an image because the audit showed it to them. The like of it is then still there, so it must go
    on counting. If unchecked images of its stratum were removed about as often, the like of it has gone too.
    """

    def share(part: Mask, whole: Mask) -> Vector:
        return (np.bincount(strata, part & whole) / np.maximum(np.bincount(strata, whole), 1))[strata[is_checked]]

    if live[is_checked].all():
        return wanted[is_checked] * 1.0
    singled_out = share(~live, is_checked) > _SINGLED_OUT * share(~live, ~is_checked)
    return np.where(live[is_checked], wanted[is_checked], singled_out * share(wanted, live))


def _names(view: View, where: Any, subject: Subject) -> bool:
    """Whether a valid filter asks for a concept's tags or a set's classes."""
    if isinstance(where, list | tuple):
        return any(_names(view, part, subject) for part in where)
    if not isinstance(where, Mapping):
        return False
    value = where.get("$cluster" if subject.kind == subjects.CLUSTER_SET else "$concept")
    names = list(value) if isinstance(value, Mapping) else checks.several(value)
    if subject.kind == subjects.CLUSTER_SET and isinstance(value, str):
        names = [value[:at] for at, letter in enumerate(value) if letter == "/"]
    holders = (subjects.holder(view, subject.kind, name) for name in names)
    return any(own is not None and own.number == subject.number for own in holders) or any(
        _names(view, where.get(key), subject) for key in ("$and", "$or", "$not")
    )
