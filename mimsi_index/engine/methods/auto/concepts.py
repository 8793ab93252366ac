"""The default model of concepts, phrases and examples."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector, positions_in, unit
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import texts
from mimsi_index.engine.methods.auto import candidates, fitting, training, values
from mimsi_index.engine.methods.auto.candidates import Candidates
from mimsi_index.engine.methods.auto.training import TrainingSet
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.methods.protocol import ConceptModel, Influences
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import LINKS, SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import evidence
from mimsi_index.learn.evidence import Evidence
from mimsi_index.store import Subject

_TIER_GROWTH = 4


class KernelModel(ConceptModel):
    """`first_tier` gives the best unjudged rows, which a concept or a phrase remembers."""

    def __init__(self, scorer: Scorer, first_tier: Callable[[], Candidates], subject: Subject | None = None) -> None:
        super().__init__(scorer.view)
        self._scorer, self._first_tier, self._subject = scorer, first_tier, subject
        self.judged, self.relevant = scorer.training_set.rows, scorer.training_set.relevant
        self._probability = scorer.model.calibration.probability
        chosen = None if subject is None else subject.settings.threshold
        self.threshold = scorer.model.calibration.threshold if chosen is None else chosen

    @classmethod
    def fit(cls, view: View, concepts: Sequence[Subject], *, in_full: bool = False) -> list[Self]:
        return [
            cls(Scorer(view, state.training_set, state.model), functools.partial(_concept_candidates, view, own), own)
            for own, state in zip(concepts, fitting.states(view, concepts, in_full=in_full), strict=True)
        ]

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        """Searches in tiers whose sizes do not depend on k, so that a longer list always starts with a shorter one."""
        view, certain = self.view, self.judged[self.relevant]
        rows = certain[(view.live if allowed is None else allowed)[certain]][:k].astype(np.int64)
        scores, count = np.ones(len(rows), np.float32), candidates.COUNT
        while len(rows) < k:
            if count == candidates.COUNT:
                more, found = self._first_tier().above_floor()
                last = len(more) < count
                if allowed is not None:
                    more, found = more[allowed[more]], found[allowed[more]]
            else:
                left = hits.without(view, allowed, rows)
                last = candidates.is_small(view, count, left)
                more, found = candidates.best(self._scorer, max(count, k) if last else count, left)
            rows, scores = np.concatenate([rows, more]), np.concatenate([scores, self._probability(found)])
            if last or (count > candidates.COUNT and not len(more)):
                break
            count *= _TIER_GROWTH
        return rows[:k], scores[:k]

    @classmethod
    def scores_of(cls, models: Sequence[Self], rows: Rows) -> Matrix:
        found = values.of_rows([model._scorer for model in models], rows)
        for column, model in zip(found.T, models, strict=True):
            column[:] = model._probability(column)
            places, judged = positions_in(model.judged, rows)
            column[judged] = model.relevant[places[judged]]
        return found

    @classmethod
    def outside_scores_of(cls, models: Sequence[Self], image: Features) -> Vector:
        found = values.of_outside([model._scorer for model in models], image)
        return np.array([model._probability(own) for model, own in zip(models, found, strict=True)], np.float32)

    @classmethod
    def held_out_scores_of(cls, models: Sequence[Self], folds: Sequence[Rows] | None, grouped: bool) -> list[Vector]:
        view, taught = models[0].view, [model._scorer.training_set for model in models]
        names = [texts.available(view, model._subject) if model._subject else None for model in models]
        if folds is None:
            return [fit.model.calibration.probability(fit.held_out) for fit in fitting.fit(view, taught, names)]
        scores = [np.empty(len(own.rows), np.float32) for own in taught]
        for fold in np.unique(np.concatenate(folds)).tolist():
            kept = [training.part(view, own, split != fold) for own, split in zip(taught, folds, strict=True)]
            fits = fitting.fit(view, kept, names)
            same_rows: dict[bytes, list[int]] = defaultdict(list)
            for c, own in enumerate(taught):
                same_rows[own.rows[folds[c] == fold].tobytes()].append(c)
            for key, group in same_rows.items():
                scorers = [Scorer(view, kept[c], fits[c].model) for c in group]
                for c, column in zip(group, values.of_rows(scorers, np.frombuffer(key, np.int32)).T, strict=True):
                    scores[c][folds[c] == fold] = fits[c].model.calibration.probability(column)
        return scores

    def explain(self, image: Features, row: int | None) -> Influences:
        scorer, weights = self._scorer, np.zeros(len(self.judged), np.float32)
        seen = training.seen_outside(self.view, scorer.training_set, image)[0]
        weights[scorer.used], text_weight = evidence.influences(
            space.current(self.view), scorer.compact, scorer.support, self.relevant[scorer.used], seen
        )
        return Influences(weights, text_weight)

    def best_regions(self, images: Features) -> Rows | None:
        bags, direction = images.bags, self._scorer.model.region_direction
        return None if bags is None or direction is None else bags.argmax(bags.regions @ direction)

    def direction(self) -> Vector:
        return unit(self._scorer.model.direction)

    def prepare(self) -> None:
        self._first_tier()

    def require_text(self) -> None:
        if self._subject is not None:
            texts.of_subject(self.view, self._subject)


def of_phrase(view: View, name: str) -> KernelModel:
    if not view.header.encoder.text:
        raise InvalidInput(
            f"{view.engine.path.name} has no concept called {name!r}, and its encoder ({view.header.encoder.name}) "
            "cannot search by text. Label some images with that name first, or search by example."
        )
    phrase = subjects.canonical(checks.name(name))
    return KernelModel(
        Scorer(view, TrainingSet(), _phrase_model(view, phrase)), lambda: _phrase_candidates(view, phrase)
    )


def of_examples(view: View, examples: Features, relevant: Mask) -> KernelModel:
    images = space.current(view).embed(examples)
    scorer = Scorer(view, TrainingSet(), fitting.fit_examples(view, images, relevant), images)
    return KernelModel(scorer, functools.cache(lambda: candidates.find(scorer)))


@derived(depends_on=space.SPACE, room=64)
def _phrase_model(view: View, phrase: str) -> Evidence:
    return fitting.fit(view, [TrainingSet()], [texts.of_phrase(view, phrase)])[0].model


@derived(depends_on=[*space.SPACE, VECTORS, LINKS], room=64)
def _phrase_candidates(view: View, phrase: str) -> Candidates:
    return candidates.find(Scorer(view, TrainingSet(), _phrase_model(view, phrase)))


@derived(depends_on=[*space.SPACE, texts.is_available], follows=[SUBJECT, VECTORS, LINKS], stored=Candidates)
def _concept_candidates(view: View, concept: Subject) -> Candidates:
    (state,) = fitting.states(view, [concept])
    scorer = Scorer(view, state.training_set, state.model)
    return candidates.find(scorer, state.fitted_at, _concept_candidates.earlier(view, concept))
