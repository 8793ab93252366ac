"""The rankings of concepts, phrases and examples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mimsi_index.arrays import Bags, Features, Mask, Matrix, Rows, Vector, chunks, positions_in
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import ranking
from mimsi_index.engine.methods.auto import fitting, frontier, texts, values
from mimsi_index.engine.methods.auto import leaders as leading
from mimsi_index.engine.methods.auto import state as states
from mimsi_index.engine.methods.auto.leaders import Leaders
from mimsi_index.engine.methods.auto.lessons import Lesson
from mimsi_index.engine.methods.auto.state import State
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.methods.ranking import Taught
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Box
from mimsi_index.store import Subject

_TIER_GROWTH = 4
_ROWS_A_PASS = 1 << 14
_BAGS_A_PASS = 256


class Learned:
    """A `Taught` ranking by the default learner. `keep` is given the leaders whenever they are found anew."""

    def __init__(
        self,
        scorer: Scorer,
        leaders: Leaders | None = None,
        keep: Callable[[Leaders], object] | None = None,
        threshold: float | None = None,
    ) -> None:
        self.scorer, self._leaders, self._keep = scorer, leaders, keep
        self.judged, self.relevant = scorer.lesson.rows, scorer.lesson.relevant
        self.probability = scorer.model.calibration.probability
        self.threshold = scorer.model.calibration.threshold if threshold is None else threshold

    def leaders(self) -> tuple[Rows, Vector]:
        if self._leaders is None or self._leaders.stamp != leading.stamp(self.scorer.view):
            self._leaders = leading.find(self.scorer, self._leaders)
            if self._keep is not None:
                self._keep(self._leaders)
        assert self._leaders.values is not None
        rows, found, floor = self._leaders.rows, self._leaders.values, self._leaders.floor
        return (rows, found) if floor is None else (rows[found >= floor], found[found >= floor])

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        """Searches in tiers whose sizes do not depend on k, so that a longer list always starts with a shorter one."""
        view, certain = self.scorer.view, self.judged[self.relevant]
        rows = (certain if allowed is None else certain[allowed[certain]])[:k].astype(np.int64)
        scores, count = np.ones(len(rows), np.float32), leading.COUNT
        while len(rows) < k:
            if count == leading.COUNT:
                more, found = self.leaders()
                last = len(more) < count
                if allowed is not None:
                    more, found = more[allowed[more]], found[allowed[more]]
            else:
                left = ranking.without(view, allowed, rows)
                last = frontier.is_small(self.scorer, count, left)
                more, found = frontier.best(self.scorer, max(count, k) if last else count, left)
            rows, scores = np.concatenate([rows, more]), np.concatenate([scores, self.probability(found)])
            if last or (count > leading.COUNT and not len(more)):
                break
            count *= _TIER_GROWTH
        return rows[:k], scores[:k]

    def scores(self, rows: Rows) -> Vector:
        parts = [probabilities([self], part)[:, 0] for part in chunks(rows, _ROWS_A_PASS)]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def outside(self, image: Features) -> float:
        return float(outside_probabilities([self], image)[0])

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        view = self.scorer.view
        if not view.header.encoder.region_dimension:
            return [None] * len(rows)
        found: list[Box | None] = []
        for part in chunks(rows, _BAGS_A_PASS):
            bags = view.txn.bags(part)
            assert bags is not None
            found += ranking.boxes(view, part, self.best_regions(bags))
        return found

    def best_regions(self, bags: Bags) -> Rows:
        """The place in each bag of the region that matches best."""
        assert self.scorer.model.region_direction is not None
        matches = bags.regions @ self.scorer.model.region_direction
        order = np.lexsort((-matches, np.repeat(np.arange(len(bags)), bags.sizes)))
        return order[bags.offsets[:-1]] - bags.offsets[:-1]


def probabilities(terms: Sequence[Taught], rows: Rows) -> Matrix:
    """Each term's `scores`; (len(rows), len(terms)). Concepts that were judged on the same images share the work."""
    found = np.empty((len(terms), len(rows)), np.float32)
    learned = [term for term in terms if isinstance(term, Learned)]
    columns = iter(values.of_rows([term.scorer for term in learned], rows).T)
    for own, term in zip(found, terms, strict=True):
        if isinstance(term, Learned):
            own[:] = term.probability(next(columns))
            places, judged = positions_in(term.judged, rows)
            own[judged] = term.relevant[places[judged]]
        else:
            own[:] = term.scores(rows)
    return found.T


def remembered_scores(term: Taught, rows: Rows) -> Vector:
    """`term.scores`, kept until the model or the images change: paging and teaching repeat a filter."""
    if not isinstance(term, Learned):
        return term.scores(rows)
    view, model = term.scorer.view, term.scorer.model
    _, known = view.cached(  # holding the model keeps its id from being reused
        "scores", id(model), leading.stamp(view), lambda: (model, np.full(view.header.rows, np.nan, np.float32)), 8
    )
    missing = rows[np.isnan(known[rows])]
    known[missing] = term.scores(missing)
    return known[rows]


def outside_probabilities(terms: Sequence[Taught], image: Features) -> Vector:
    scorers = [term.scorer for term in terms if isinstance(term, Learned)]
    own = iter(values.of_outside(scorers, image) if scorers else ())
    found = [term.probability(next(own)) if isinstance(term, Learned) else term.outside(image) for term in terms]
    return np.array(found, np.float32)


def by_default_learner(view: View, wanted: Sequence[Subject], *, in_full: bool = False) -> list[Learned]:
    """Whatever method the subjects are set to."""

    def learned(subject: Subject, state: State) -> Learned:
        return Learned(
            Scorer(view, state.lesson, state.model),
            state.leaders,
            lambda leaders: states.store(view, subject, replace(state, leaders=leaders)),
            subject.settings.get("threshold"),
        )

    return list(map(learned, wanted, states.current(view, wanted, in_full=in_full)))


def is_lnp(subject: Subject) -> bool:
    return subject.settings.get("method") == "lnp"


def for_subjects(view: View, wanted: Sequence[Subject], *, in_full: bool = False) -> list[Taught]:
    own = iter(by_default_learner(view, [subject for subject in wanted if not is_lnp(subject)], in_full=in_full))
    if not any(map(is_lnp, wanted)):
        return list(own)
    from mimsi_index.engine.methods.lnp import lnp

    others = iter(lnp.rankings(view, list(filter(is_lnp, wanted)), in_full=in_full))
    return [next(others) if is_lnp(subject) else next(own) for subject in wanted]


def for_subject(view: View, subject: Subject) -> Taught:
    taught = for_subjects(view, [subject])[0]
    if is_lnp(subject) or taught.relevant.any() or not texts.has_text(view, subject) or texts.stored(view, subject):
        return taught
    texts.text_vectors(view, subject)  # the name is all there is to go by, so say why if it cannot be read
    return for_subjects(view, [subject])[0]


def for_name(view: View, name: str) -> Taught:
    """The concept of that name or, if there is none, a text search that stores nothing."""
    subject = subjects.find(view, subjects.CONCEPT, name)
    return for_phrase(view, name) if subject is None else for_subject(view, subject)


def for_phrase(view: View, name: str) -> Learned:
    if not view.header.encoder.text:
        raise InvalidInput(
            f"{view.engine.path.name} has no concept called {name!r}, and its encoder ({view.header.encoder.name}) "
            "cannot search by text. Label some images with that name first, or search by example."
        )
    phrase, stamp = subjects.canonical(checks.name(name)), view.space_stamp
    model = view.cached(
        "phrases", phrase, stamp, lambda: fitting.fit(view, [Lesson()], [texts.of_phrase(view, phrase)])[0].model, 64
    )
    stamp = [*stamp, *leading.stamp(view)]
    known_stamp, leaders = view.cache.get("phrase leaders", phrase)
    return Learned(
        Scorer(view, Lesson(), model),
        leaders if known_stamp == stamp else None,
        lambda found: view.remember("phrase leaders", phrase, stamp, found, 64),
    )


def for_examples(view: View, examples: Features, relevant: Mask) -> Learned:
    """A concept that lasts for one call, taught by pictures that need not be in the index."""
    images = view.space.embed(examples)
    return Learned(Scorer(view, Lesson(), fitting.fit_examples(view, images, relevant), images))


def advance(view: View, wanted: Sequence[Subject]) -> None:
    """Bring stale states up to date, so that the next query of any process only reads."""
    for taught in for_subjects(view, wanted) if view.header.count else ():
        if isinstance(taught, Learned):
            taught.leaders()


def solve_in_full(view: View, wanted: Sequence[Subject]) -> None:
    """Refit every model. Leaders are left to the first query of each."""
    for_subjects(view, wanted, in_full=True)
