"""What the engine asks of a learning method. A model is valid only inside the view that it was fitted in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector, chunks
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import Box
from mimsi_index.store import Subject

_ROWS_A_PASS = 1 << 14
_BAGS_A_PASS = 256


class Ranking(Protocol):
    """Orders live rows. A concept's model is one; so is the likeness to an example."""

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        """The best k allowed rows (fewer only if no more exist), best first, and their scores."""

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        """Where each row matches best."""


@dataclass(frozen=True)
class Influences:
    """What each of `ConceptModel.judged` adds to an image's evidence, and what the concept's name adds."""

    weights: Vector
    text_weight: float = 0.0


class ConceptModel(ABC):
    """The chance that each image shows a concept.

    The `judged` rows ascend, and include removed images that still teach. They score 1 if `relevant` and else 0; all
    other images lie strictly between. `threshold` is the score from which an image is tagged.
    """

    judged: Rows
    relevant: Mask
    threshold: float
    number = 0  # of its subject, if that matters to `rivalry_of`
    yields = False  # whether it is a tag that rivals may take images from
    alpha: float | None = None  # for a method that mixes two graphs
    has_exact_prototype = False  # whether `prototype` searches all the answers, at a quadratic cost

    def __init__(self, view: View) -> None:
        self.view = view

    @classmethod
    @abstractmethod
    def fit(cls, view: View, concepts: Sequence[Subject], *, in_full: bool = False) -> Sequence[Self]:
        """A model of each concept: a stored one if that is current. `in_full` forbids incremental updates."""

    @abstractmethod
    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        """As `Ranking.top`. The relevant come first, and the irrelevant never. A longer list starts with a shorter."""

    @classmethod
    @abstractmethod
    def scores_of(cls, models: Sequence[Self], rows: Rows) -> Matrix:
        """The (len(rows), len(models)) scores of live rows."""

    @classmethod
    @abstractmethod
    def outside_scores_of(cls, models: Sequence[Self], images: Features) -> Matrix:
        """As `scores_of`, for images that are not in the index."""

    @classmethod
    @abstractmethod
    def held_out_scores_of(cls, models: Sequence[Self], folds: Sequence[Rows] | None, grouped: bool) -> list[Vector]:
        """Each model's scores of its `judged` rows, while the answers of a row's fold count as not given.

        Without `folds`, the method leaves out as few answers at a time as it cheaply can. Unless the folds are
        `grouped` on purpose, it may use its own.
        """

    @abstractmethod
    def explain(self, image: Features, row: int | None) -> Influences:
        """For one image, with its row if it is in the index."""

    @abstractmethod
    def best_regions(self, images: Features) -> Rows | None:
        """The place in each bag of the region that decides its score, or None if no region does."""

    @classmethod
    def rivalry_of(cls, models: Sequence[Self]) -> Matrix:
        """(k, k), from 0 to 1: how much the tag of a column speaks against that of a row, if that `yields`."""
        return np.zeros((len(models), len(models)), np.float32)

    @property
    def exclusion(self) -> float:
        """The score from which `none_of` removes an image."""
        return self.threshold

    def direction(self) -> Vector | None:
        """A (d,) direction of global vectors along which scores tend to grow, as a hint for searches."""
        return None

    def prepare(self) -> None:  # noqa: B027 (most methods have nothing to prepare)
        """Do now, and store, what the next search would."""

    def require_text(self) -> None:  # noqa: B027
        """Without a yes, the name is all there is to go by. Raise if the method reads names and cannot read it."""

    def scores(self, rows: Rows) -> Vector:
        parts = [self.scores_of([self], part)[:, 0] for part in chunks(rows, _ROWS_A_PASS)]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        found: list[Box | None] = []
        for part in chunks(rows, _BAGS_A_PASS):
            places = self.best_regions(self.view.features(part)) if self.view.header.encoder.region_dimension else None
            found += [None] * len(part) if places is None else hits.boxes(self.view, part, places)
        return found


class ClassModel(ABC):
    """How well each image fits each class of a cluster set. The constructor fits it, and needs a live image.

    `binding` holds the answers that overrule the scores. Only the classes that are `open` take images. `version`
    changes if the model does while the answers stay the same.
    """

    reads_names = False  # whether a class can do without seeds

    def __init__(self, view: View, cluster_set: Subject) -> None:
        self.view = view
        self.binding = votes.teaching(view, cluster_set)
        self.open: Mask = np.asarray(self.binding.yes.any(0))
        self.version = 0

    @abstractmethod
    def scores(self, rows: Rows) -> Matrix:
        """The (len(rows), classes) logits of live rows."""

    @abstractmethod
    def outside_scores(self, images: Features) -> Matrix:
        """As `scores`, for images that are not in the index."""

    @abstractmethod
    def scores_without(self, rows: Rows) -> Matrix:
        """As `scores`, by a model that is fitted without the answers about these rows. They may have been removed."""

    def held_out_scores(self, rows: Rows, folds: Rows) -> Matrix:
        """The logits of some judged rows, at least one, while the answers of a row's fold count as not given."""
        parts = [self.scores_without(rows[folds == fold]) for fold in np.unique(folds)]
        return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]

    def require_text(self) -> None:  # noqa: B027
        """Raise if a class has only its name to go by, and that cannot be read."""

    def strangeness(self, scores: Matrix) -> Vector:
        """The chance that each image is of none of the classes, from its `scores`."""
        return np.zeros(len(scores), np.float32)

    def doubts(self, scores: Matrix, chances: Matrix, column: int) -> Vector:
        """For members of one class: the higher, the sooner a person should look at it."""
        return -scores[:, column]

    def questions(self, rows: Rows, doubts: Vector, k: int) -> Rows:
        """The positions of the k to ask about, among rows in falling order of doubt."""
        return np.arange(min(k, len(rows)))
