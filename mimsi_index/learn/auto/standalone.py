"""Fitted concepts and cluster sets with all that they need to score images away from their index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Features, Matrix, Rows, Vector
from mimsi_index.learn.auto.classes import Classes
from mimsi_index.learn.auto.concept import Concept
from mimsi_index.learn.auto.distillation import Student
from mimsi_index.learn.auto.ensemble import Ensemble
from mimsi_index.learn.auto.names import word_evidence
from mimsi_index.learn.auto.space import Embedding, Encodings, Space, region_places
from mimsi_index.learn.auto.weights import Weights


@dataclass(frozen=True)
class ConceptScorer:
    """A bare concept, and the place of its support among the model's. It is a tag from `threshold` on."""

    concept: Concept
    support: int
    threshold: float
    yeses: int


@dataclass(frozen=True)
class SetScorer:
    """The model of those among `size` classes that are in `columns`, and the vectors of their names."""

    classes: Classes
    size: int
    columns: Rows
    names: Matrix | None


@dataclass(frozen=True)
class Model:
    """Its chances have a column for each concept, and then one for each class of each set.

    `rivalry` says how much each concept speaks against each other as a tag. `student` gives the chances from the
    global vector alone, and is None if the images have nothing else.
    """

    space: Space
    concepts: list[ConceptScorer]
    supports: list[dict[str, Matrix]]
    sets: list[SetScorer]
    rivalry: Matrix
    weights: Weights
    student: Student | None = None

    @property
    def width(self) -> int:
        return len(self.concepts) + sum(own.size for own in self.sets)

    def split(self, chances: Matrix) -> tuple[Matrix, list[Matrix]]:
        """The concepts' columns, and each set's. What a set's row lacks of 1 is the chance of none of its classes."""
        scores, *sets = np.split(chances, np.cumsum([len(self.concepts), *(own.size for own in self.sets)])[:-1], 1)
        return scores, sets

    def chances(self, images: Features) -> Matrix:
        """(n, width). Give it a few hundred images at a time."""
        encodings = Encodings.of(images, self.space.regions)
        embedded = self.space.embed(encodings)
        sets = [self._class_chances(own, encodings, embedded) for own in self.sets]
        return np.hstack([self._concept_chances(encodings, embedded), *sets])

    def chances_of_vectors(self, vectors: Matrix) -> Matrix:
        """As `chances`, for (n, d) global vectors."""
        if self.student is None:
            return self.chances(Features(vectors))
        scores, sets = self.split(self.student.chances(student_points(self.space, vectors)))
        return np.hstack([scores, *(own / np.maximum(own.sum(1, keepdims=True), 1) for own in sets)])

    def best_regions(self, image: Features, columns: Sequence[int]) -> list[int | None]:
        """For some concepts, the place in one image's bag of the region that decides. Noes alone point at none."""
        if image.bags is None or not self.space.regions:
            return [None] * len(columns)
        encodings, places = Encodings.of(image, self.space.regions), region_places(image.bags, self.space.regions)[0]
        embedded, found = self.space.embed(encodings), list[int | None]()
        for concept in (self.concepts[column].concept for column in columns):
            odds = self._odds(encodings, embedded, _names([concept]))
            evidence = concept.region_evidence(embedded, None if odds is None else odds[..., 0])[0]
            found.append(int(places[evidence.argmax()]) if evidence.any() else None)
        return found

    def _concept_chances(self, encodings: Encodings, embedded: Embedding) -> Matrix:
        if not self.concepts:
            return np.empty((len(embedded), 0), np.float32)
        concepts = [own.concept.supported(self.supports[own.support]) for own in self.concepts]
        evidence = Ensemble(concepts).evidence(embedded, self._odds(encodings, embedded, _names(concepts)))
        calibrations = (concept.calibration for concept in concepts)
        return np.column_stack([own.chance(own.log_odds(e)) for own, e in zip(calibrations, evidence.T, strict=True)])

    def _class_chances(self, own: SetScorer, encodings: Encodings, embedded: Embedding) -> Matrix:
        odds, chances = self._odds(encodings, embedded, own.names), np.zeros((len(embedded), own.size), np.float32)
        chances[:, own.columns] = own.classes.chances(
            embedded, self.weights, odds if odds is None else word_evidence(odds)
        )
        return chances

    def _odds(self, encodings: Encodings, embedded: Embedding, names: Matrix | None) -> Matrix | None:
        return None if names is None else self.space.name_odds(encodings, embedded.normalisers, names)


def student_points(space: Space, vectors: Matrix) -> Matrix:
    """The views that global vectors alone have, side by side."""
    plain = replace(space, middle_whitening=None, region_whitening=None, vocabulary=None)
    return np.hstack(list(plain.embed(Encodings(vectors)).views.values()))


def _names(concepts: Sequence[Concept]) -> Matrix | None:
    """All concepts of a model have a name, or none has."""
    texts: list[Vector] = [concept.parts.name.text for concept in concepts if concept.parts.name]
    return np.array(texts) if texts else None
