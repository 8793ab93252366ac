"""Rankings that read a concept's state. They never change it, so every call agrees on an image's score."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mimsi_index.arrays import NO_ROWS, Features, Mask, Rows, Vector, positions_in
from mimsi_index.engine import checks, nearby, ranking, subjects
from mimsi_index.engine.ranking import Taught
from mimsi_index.engine.scoring import state as states
from mimsi_index.engine.scoring import texts
from mimsi_index.engine.scoring.state import FRONTIER, Judged, State
from mimsi_index.engine.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import evidence
from mimsi_index.neighbors import exact
from mimsi_index.results import Box
from mimsi_index.store import Subject

_NOBODY = Judged(NO_ROWS, np.empty(0, bool))
_MARGIN = np.float32(1e-6)  # keeps predictions apart from people's 0 and 1


class Learned:
    """A `Taught` ranking: stored scores on the frontier, one step of the same equation anywhere else."""

    def __init__(
        self, view: View, state: State, judged: Judged, support: Features | None = None, threshold: float | None = None
    ) -> None:
        self.view, self.state, self._support = view, state, support
        self.judged, self.relevant = judged.rows, judged.relevant
        self.threshold = state.model.threshold if threshold is None else threshold
        changed = view.changed_vectors(state.vectors_at)
        assert changed is not None
        unchanged = ~positions_in(changed, state.rows)[1]
        self._rows, self._scores = state.rows[unchanged].astype(np.int64), state.scores[unchanged]
        self._arrived = changed[view.live[changed]]

    @property
    def support(self) -> Features:
        if self._support is None:
            self._support = self.view.embedded(self.state.support.astype(np.int64))
        return self._support

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        view = self.view
        first = self.judged[self.relevant]
        first = (first if allowed is None else first[allowed[first]])[:k]
        wanted = k - len(first)
        rows = np.concatenate([self._rows, self._arrived])
        rows = rows if allowed is None else rows[allowed[rows]]
        covered = len(self._rows) + len(self._arrived) + len(self.judged) >= view.header.count
        if wanted and not covered and len(rows) < max(4 * wanted, FRONTIER // 3):
            unjudged = ranking.without(view, allowed, self.judged)
            rows = np.union1d(
                rows, nearby.leaders(view, self.state.model.direction, max(4 * wanted, FRONTIER), unjudged)
            )
        values = self._values(rows) if wanted else np.empty(0, np.float32)
        order = exact.best(values, wanted)
        scores = np.concatenate([np.ones(len(first), np.float32), self._probability(values[order])])
        return np.concatenate([first, rows[order]]), scores

    def scores(self, rows: Rows) -> Vector:
        places, judged = positions_in(self.judged, rows)
        scores = np.empty(len(rows), np.float32)
        scores[judged] = self.relevant[places[judged]]
        scores[~judged] = self._probability(self._values(rows[~judged]))
        return scores

    def outside(self, image: Features) -> float:
        view, model = self.view, self.state.model
        own = states.evidence_of(view, self.support, [model], view.space.embed(image))[:, 0]
        return float(self._probability(own)[0])

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        view = self.view
        if not view.header.encoder.region_dimension or not len(rows):
            return [None] * len(rows)
        places = evidence.matching_regions(view.space, self.state.model, self.support, view.embedded(rows))
        return ranking.boxes(view, rows, places)

    def _probability(self, values: Vector) -> Vector:
        return self.state.model.probability(values).astype(np.float32).clip(_MARGIN, 1 - _MARGIN)

    def _values(self, rows: Rows) -> Vector:
        """Uncalibrated scores of unjudged rows."""
        places, stored = positions_in(self._rows, rows)
        values = np.empty(len(rows), np.float32)
        values[stored] = self._scores[places[stored]]
        if not stored.all():
            values[~stored] = self._step(rows[~stored])
        return values

    def _step(self, rows: Rows) -> Vector:
        model, links = self.state.model, self.view.links(rows)
        around = np.union1d(rows, links.neighbors[links.neighbors >= 0])
        (places, judged), (stored_places, stored) = positions_in(self.judged, around), positions_in(self._rows, around)
        values = np.empty(len(around), np.float32)
        values[judged] = np.where(self.relevant[places[judged]], model.high, model.low)
        values[stored] = self._scores[stored_places[stored]]
        rest = ~(judged | stored)
        values[rest] = states.evidence_at(self.view, self.support, [model], around[rest])[:, 0]
        means = (links.weights * values[np.searchsorted(around, links.neighbors)]).sum(1)
        strength = model.strength * links.weights.sum(1)
        return model.strength * means + (1 - strength) * values[np.searchsorted(around, rows)]


def for_subjects(view: View, wanted: Sequence[Subject], in_full: bool = False) -> list[Taught]:
    own = [subject for subject in wanted if subject.settings.get("method") != "lnp"]
    found: dict[int, Taught] = {
        subject.number: Learned(
            view, state, states.judged_of(view, subject), threshold=subject.settings.get("threshold")
        )
        for subject, state in zip(own, states.current(view, own, in_full=in_full), strict=True)
    }
    if others := [subject for subject in wanted if subject.number not in found]:
        from mimsi_index.engine import lnp

        found |= zip([subject.number for subject in others], lnp.rankings(view, others, in_full=in_full), strict=True)
    return [found[subject.number] for subject in wanted]


def for_subject(view: View, subject: Subject) -> Taught:
    return for_subjects(view, [subject])[0]


def for_name(view: View, name: str) -> Taught:
    """The concept of that name or, if there is none, a text search that stores nothing."""
    subject = subjects.find(view, subjects.CONCEPT, name)
    if subject is not None:
        return for_subject(view, subject)
    if not view.header.encoder.text:
        raise InvalidInput(
            f"{view.engine.path.name} has no concept called {name!r}, and its encoder ({view.header.encoder.name}) "
            "cannot search by text. Label some images with that name first, or search by example."
        )

    def solve() -> State:
        return states.solve(view, [_NOBODY], [texts.phrase_vectors(view, name)], [[]])[0]

    stamp = view.space_stamp, view.header.vectors_at, view.header.linked_at
    return Learned(view, view.cached("phrases", subjects.canonical(checks.name(name)), stamp, solve, 64), _NOBODY)


def for_examples(view: View, examples: Features, relevant: Mask) -> Taught:
    """A concept that lasts for one call, taught by pictures that need not be in the index."""
    support = view.space.embed(examples)
    models = states.fit(view, support, relevant[:, None], [None])
    ((rows, scores),) = states.spread(view, support, models, [_NOBODY])
    state = State([], view.header.vectors_at, np.empty(0, np.int32), models[0], rows.astype(np.int32), scores)
    return Learned(view, state, _NOBODY, support)


def advance(view: View, wanted: Sequence[Subject]) -> None:
    """Bring stale states up to date."""
    if view.header.count:
        for_subjects(view, wanted)


def solve_in_full(view: View, wanted: Sequence[Subject]) -> None:
    for_subjects(view, wanted, in_full=True)
