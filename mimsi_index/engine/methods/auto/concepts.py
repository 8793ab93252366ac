"""The default model of concepts, phrases and examples."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from mimsi_index.arrays import NO_ROWS, Features, Mask, Matrix, Rows, Vector, positions_in
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import texts
from mimsi_index.engine.methods.auto import candidates, fitting, rivalry, scoring
from mimsi_index.engine.methods.auto.candidates import Candidates
from mimsi_index.engine.methods.auto.scoring import Scorer, State
from mimsi_index.engine.methods.auto.training import TrainingSet
from mimsi_index.engine.methods.protocol import ConceptModel, Influences
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import LINKS, SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.auto.calibration import EXCLUSION
from mimsi_index.learn.auto.parts import Answers
from mimsi_index.results import Box
from mimsi_index.store import Subject

_TIER_GROWTH = 4


class MixtureModel(ConceptModel):
    """`first_tier` gives the best unjudged rows, which a concept or a phrase remembers."""

    def __init__(self, scorer: Scorer, first_tier: Callable[[], Candidates], subject: Subject | None = None) -> None:
        super().__init__(scorer.view)
        self.scorer, self.subject, self._first_tier = scorer, subject, first_tier
        self._found: Candidates | None = None
        self.judged, self.relevant = scorer.training_set.rows, scorer.training_set.relevant
        calibration, chosen = scorer.state.calibration, None if subject is None else subject.settings.threshold
        self.threshold = calibration.chance_at_threshold if chosen is None else chosen
        if subject is not None and subject.kind == subjects.CONCEPT and not subject.hidden:
            self.number, self.yields = subject.number, chosen is None and rivalry.yields(scorer.state)

    @classmethod
    def fit(cls, view: View, concepts: Sequence[Subject], *, in_full: bool = False) -> list[Self]:
        return [
            cls(scorer, functools.partial(_concept_candidates, view, own), own)
            for own, scorer in zip(concepts, fitting.scorers(view, concepts, in_full=in_full), strict=True)
        ]

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        """Searches in tiers whose sizes do not depend on k, so that a longer list always starts with a shorter one."""
        view, certain = self.view, self.judged[self.relevant]
        rows = certain[(view.live if allowed is None else allowed)[certain]][:k].astype(np.int64)
        scores, count = np.ones(len(rows), np.float32), candidates.COUNT
        while len(rows) < k:
            if count == candidates.COUNT:
                self._found = self._first_tier()
                more, found = self._found.above_floor()
                last = len(more) < count
                if allowed is not None:
                    more, found = more[allowed[more]], found[allowed[more]]
            else:
                left = hits.without(view, allowed, rows)
                last = candidates.is_small(view, count, left)
                more, found = candidates.best(self.scorer, max(count, k) if last else count, left)
            rows, scores = np.concatenate([rows, more]), np.concatenate([scores, self.scorer.chances(found)])
            if last or (count > candidates.COUNT and not len(more)):
                break
            count *= _TIER_GROWTH
        return rows[:k], scores[:k]

    @classmethod
    def scores_of(cls, models: Sequence[Self], rows: Rows) -> Matrix:
        found = scoring.evidence([model.scorer for model in models], rows)
        for column, model in zip(found.T, models, strict=True):
            column[:] = model.scorer.chances(column)
            places, judged = positions_in(model.judged, rows)
            column[judged] = model.relevant[places[judged]]
        return found

    @classmethod
    def outside_scores_of(cls, models: Sequence[Self], images: Features) -> Matrix:
        found = scoring.outside_evidence([model.scorer for model in models], images)
        return np.column_stack([model.scorer.chances(own) for model, own in zip(models, found.T, strict=True)])

    @classmethod
    def held_out_scores_of(cls, models: Sequence[Self], folds: Sequence[Rows] | None, grouped: bool) -> list[Vector]:
        view, taught = models[0].view, [model.scorer.training_set for model in models]
        names = [model.scorer.state.text for model in models]
        if folds is None:
            scorers = [
                Scorer(view, fitting.fit(view, [own], [name])[0]) if model.scorer.state.revised else model.scorer
                for model, own, name in zip(models, taught, names, strict=True)
            ]
            return [scorer.chances(own) for scorer, own in zip(scorers, fitting.held_out(scorers), strict=True)]
        scores = [np.empty(len(own.rows), np.float32) for own in taught]
        for fold in np.unique(np.concatenate(folds)).tolist():
            kept = [own.take(split != fold) for own, split in zip(taught, folds, strict=True)]
            scorers = [Scorer(view, state) for state in fitting.fit(view, kept, names)]
            same_rows: dict[bytes, list[int]] = defaultdict(list)
            for c, own in enumerate(taught):
                same_rows[own.rows[folds[c] == fold].tobytes()].append(c)
            for key, group in same_rows.items():
                evidence = scoring.evidence([scorers[c] for c in group], np.frombuffer(key, np.int32))
                for c, column in zip(group, evidence.T, strict=True):
                    scores[c][folds[c] == fold] = scorers[c].chances(column)
        return scores

    @classmethod
    def rivalry_of(cls, models: Sequence[Self]) -> Matrix:
        return rivalry.between([model.scorer for model in models]) * np.array([[model.yields] for model in models])

    @property
    def exclusion(self) -> float:
        lowest = float(self.scorer.state.calibration.chance(np.array([EXCLUSION]))[0])
        is_chosen = self.subject is not None and self.subject.settings.threshold is not None
        return self.threshold if is_chosen else lowest

    def explain(self, image: Features, row: int | None) -> Influences:
        scorer, weights = self.scorer, np.zeros(len(self.judged), np.float32)
        concept, support = scorer.state.concept, scorer.state.support
        if concept is None:
            return Influences(weights)
        seen, odds = scorer.outside(image)
        answers = Answers(scorer.embedder.embedded(support), scorer.training_set.says(support), (NO_ROWS, NO_ROWS))
        weights[np.searchsorted(self.judged, support)] = concept.influences(seen, answers)[0]
        return Influences(weights, float(concept.name_evidence(seen, odds)[0]))

    def best_regions(self, images: Features) -> Rows | None:
        return self.scorer.outside_best_regions(images) if self.scorer.has_regions and images.bags else None

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        if not self.scorer.has_regions:
            return [None] * len(rows)
        places = np.full(len(rows), -1)
        if (found := self._found) is not None:
            known = dict(zip(found.rows.tolist(), found.regions.tolist(), strict=False))
            places[:] = [known.get(row, -1) for row in rows.tolist()]
        places[places < 0] = self.scorer.best_regions(rows[places < 0])
        return hits.boxes(self.view, rows, places)

    def direction(self) -> Vector | None:
        return candidates.direction(self.scorer)

    def prepare(self) -> None:
        self._first_tier()

    def require_text(self) -> None:
        if self.subject is not None:
            texts.of_subject(self.view, self.subject)


def of_phrase(view: View, name: str) -> MixtureModel:
    if not view.header.encoder.text:
        raise InvalidInput(
            f"{view.engine.path.name} has no concept called {name!r}, and its encoder ({view.header.encoder.name}) "
            "cannot search by text. Label some images with that name first, or search by example."
        )
    phrase = subjects.canonical(checks.name(name))
    return MixtureModel(Scorer(view, _phrase_state(view, phrase)), lambda: _phrase_candidates(view, phrase))


def of_examples(view: View, examples: Features, relevant: Mask) -> MixtureModel:
    scorer = fitting.fit_examples(view, examples, relevant)
    return MixtureModel(scorer, functools.cache(lambda: candidates.find(scorer)))


@derived(depends_on=space.SPACE, room=64)
def _phrase_state(view: View, phrase: str) -> State:
    return fitting.fit(view, [TrainingSet()], [texts.of_phrase(view, phrase)])[0]


@derived(
    depends_on=[*space.SPACE, VECTORS, LINKS, lambda view, phrase: _phrase_state(view, phrase).generation], room=64
)
def _phrase_candidates(view: View, phrase: str) -> Candidates:
    return candidates.find(Scorer(view, _phrase_state(view, phrase)))


@derived(
    depends_on=[*space.SPACE, texts.is_available],
    follows=[SUBJECT, VECTORS, LINKS, fitting.state_generation],
    stored=Candidates,
)
def _concept_candidates(view: View, concept: Subject) -> Candidates:
    return candidates.find(fitting.scorers(view, [concept])[0], _concept_candidates.earlier(view, concept))
