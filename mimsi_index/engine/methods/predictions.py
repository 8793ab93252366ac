"""A concept or a cluster set as k classes: each image's chance of each, and its tag. A concept has one class."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from mimsi_index.arrays import Matrix, Rows, Vector, positions_in
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.judgments import cluster_sets, subjects, votes
from mimsi_index.engine.methods import models, tags
from mimsi_index.engine.methods.assignment import Assignment, leading
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import sampling
from mimsi_index.learn.estimation import UNTAGGED
from mimsi_index.results import Hits, Where
from mimsi_index.store import Subject

_FOLDS = 10


class Predictions(ABC):
    """Valid only inside its view, which must hold a live image. `subject` is None for words that nobody has used."""

    def __init__(self, view: View, subject: Subject | None, classes: int) -> None:
        self.view, self.subject, self.classes = view, subject, classes
        exists = subject is not None and subject.exists
        self.answers = votes.teaching(view, subject) if subject and exists else votes.count(votes.Answers(), classes)

    @abstractmethod
    def current(self, rows: Rows) -> tuple[Rows, Matrix]:
        """The tags of live rows, or UNTAGGED, and their (n, k) chances."""

    @abstractmethod
    def held_out(self, rows: Rows) -> tuple[Rows, Matrix]:
        """As `current`, for one or more of the rows of `answers`, as if each had no answer."""

    @abstractmethod
    def sampling_rates(self, rows: Rows) -> tuple[Vector, Vector]:
        """For live rows: the keys to stratify them by, and how densely to sample each."""

    @abstractmethod
    def questions(self, rows: Rows, where: Where | None) -> Hits: ...


class ConceptPredictions(Predictions):
    def __init__(self, view: View, name: str) -> None:
        self._model = models.of_name(view, name)
        super().__init__(view, subjects.holder(view, subjects.CONCEPT, name.strip()), 1)

    def current(self, rows: Rows) -> tuple[Rows, Matrix]:
        return self._tagged(rows, self._model.scores(rows))

    def held_out(self, rows: Rows) -> tuple[Rows, Matrix]:
        model = self._model
        (scores,) = model.held_out_scores_of([model], [np.arange(len(model.judged)) % _FOLDS], grouped=False)
        return self._tagged(rows, scores[positions_in(model.judged, rows)[0]])

    def sampling_rates(self, rows: Rows) -> tuple[Vector, Vector]:
        scores = self._model.scores(rows)
        return scores, sampling.sampling_rates(scores, scores)

    def questions(self, rows: Rows, where: Where | None) -> Hits:
        return hits.of_rows(self.view, rows, self._model.scores(rows), self._model.regions(rows), where=where)

    def _tagged(self, rows: Rows, scores: Vector) -> tuple[Rows, Matrix]:
        return np.where(tags.given(self._model, rows, scores), 0, UNTAGGED), scores[:, None]


class ClassPredictions(Predictions):
    def __init__(self, view: View, number: int) -> None:
        cluster_set = cluster_sets.numbered(view, number)
        super().__init__(view, cluster_set, len(cluster_set.classes))
        self._assignment = Assignment(view, cluster_set)

    def current(self, rows: Rows) -> tuple[Rows, Matrix]:
        memberships = self._assignment.memberships(rows)
        return leading(memberships)[0], memberships

    def held_out(self, rows: Rows, folds: Rows | None = None) -> tuple[Rows, Matrix]:
        folds = np.arange(len(rows)) % _FOLDS if folds is None else folds
        memberships = self._assignment.unanswered(self._assignment.model.held_out_scores(rows, folds))
        return leading(memberships)[0], memberships

    def sampling_rates(self, rows: Rows) -> tuple[Vector, Vector]:
        classes, shares = self._assignment.classes(rows)
        classes = classes % (self.classes + 1)
        rates = sampling.sampling_rates(shares.clip(0.5), 1 / np.bincount(classes)[classes])
        return rates, rates

    def questions(self, rows: Rows, where: Where | None) -> Hits:
        return hits.of_rows(self.view, rows, self._assignment.classes(rows)[1], where=where)
