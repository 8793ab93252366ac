"""The default method's models of some concepts and cluster sets, detached from the index."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from mimsi_index.arrays import NO_ROWS, Matrix, Rows, chunks
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import texts
from mimsi_index.engine.methods.auto.classes import ClassifierModel
from mimsi_index.engine.methods.auto.concepts import MixtureModel
from mimsi_index.engine.methods.auto.embedding import CHUNK, Embedder
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.auto import microaggregation, weights
from mimsi_index.learn.auto.distillation import Student
from mimsi_index.learn.auto.standalone import ConceptScorer, Model, SetScorer, student_points
from mimsi_index.store import Subject
from mimsi_index.store.records import Settings

_MOST_JUDGED = 2048  # of the images that the student learns from


def standalone(
    view: View, chosen: Sequence[Subject], rivalry_of: Callable[[View, list[MixtureModel]], Matrix]
) -> Model:
    """Needs a live image."""
    for subject in chosen:
        if subject.settings.method != Settings.method:
            raise InvalidInput(
                f"{subject.name!r} uses the method {subject.settings.method}, which cannot leave its index. "
                f"Give it the method {Settings.method}, or name only the others."
            )
        texts.of_subject(view, subject)  # raises where a fit would go on without the name
    concepts = MixtureModel.fit(view, [own for own in chosen if own.kind == subjects.CONCEPT])
    sets = [ClassifierModel(view, own) for own in chosen if own.kind == subjects.CLUSTER_SET]
    supports = {own.scorer.sharing: own.scorer.support for own in concepts}
    model = Model(
        microaggregation.aggregated(Embedder(view, view.header.encoder.text).space),
        [_concept(own, list(supports)) for own in concepts],
        list(supports.values()),
        [_cluster_set(own) for own in sets],
        rivalry_of(view, concepts),
        weights.fitted(),
    )
    if not (view.header.encoder.region_dimension or view.header.encoder.middle_dimension):
        return model
    return replace(model, student=_student(view, model, concepts, sets))


def _concept(model: MixtureModel, supports: list[Hashable]) -> ConceptScorer:
    """Leaves out the evidence of the answers and of the background, which tells about single images."""
    concept, nothing = model.scorer.state.concept, np.empty(0, np.float32)
    if concept is None:
        raise InvalidInput(
            f"{model.subject and model.subject.name!r} has no answers yet. Teach it, or name the others."
        )
    concept = replace(concept, held_out=nothing, background=nothing)
    return ConceptScorer(concept, supports.index(model.scorer.sharing), model.threshold, int(model.relevant.sum()))


def _cluster_set(model: ClassifierModel) -> SetScorer:
    if not model.open.any():
        raise InvalidInput("A cluster set has no example left. Give its classes some, or name the others.")
    return SetScorer(model.classes, len(model.open), np.flatnonzero(model.open), model.state.names)


def _student(view: View, model: Model, concepts: list[MixtureModel], sets: list[ClassifierModel]) -> Student:
    """Learns from the sample, and from judged images, among which even a rare concept has its yeses."""
    yeses = [own.judged[own.relevant] for own in concepts]
    judged = np.concatenate([NO_ROWS, *yeses, *(own.judged for own in concepts), *(own.state.support for own in sets)])
    judged = judged[np.sort(np.unique(judged, return_index=True)[1])][:_MOST_JUDGED]

    def chances(rows: Rows) -> Matrix:
        scores = [MixtureModel.scores_of(concepts, rows)] if concepts else []
        return np.hstack([*scores, *(np.exp(own.scores(rows)) for own in sets)])

    rows = np.union1d(space.standing_sample(view), judged)
    points = [student_points(model.space, view.txn.vectors(part)) for part in chunks(rows, CHUNK)]
    return Student.fit(np.concatenate(points), chances(rows))
