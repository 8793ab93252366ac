"""A set's `evaluate` and `mistakes`: how well some of its answers predict the others."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mimsi_index.arrays import Matrix, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.judgments import cluster_sets, votes
from mimsi_index.engine.methods.predictions import ClassPredictions
from mimsi_index.engine.queries import evaluation
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import estimation, representative
from mimsi_index.neighbors import exact
from mimsi_index.results import ClusterEvaluation, Evaluation, Hits
from mimsi_index.store import Subject

_FOLDS_FOR_MISTAKES = 10


@reads
def evaluate(view: View, number: int, folds: int, group_by: str | None) -> ClusterEvaluation:
    evaluation.check_folds(folds, group_by)
    cluster_set = cluster_sets.numbered(view, number)
    found = _cross_validated(view, cluster_set, folds, group_by)
    audited = evaluation.audit_findings(view, cluster_set, group_by, lambda: ClassPredictions(view, number))
    if audited is None:
        return found
    classes = [evaluation.from_audit(own, audited, column) for column, own in enumerate(found.classes)]
    return replace(found, classes=classes, accuracy=audited.accuracy.value, basis="audit")


@reads
def mistakes(view: View, number: int, k: int) -> Hits:
    """The yeses whose class a model fitted without them would not choose, and takes to be more likely wrong."""
    k, judged = checks.count(k), _confirmed(view, cluster_sets.numbered(view, number))
    split = evaluation.split(view, judged.rows, judged.yes.argmax(1), _FOLDS_FOR_MISTAKES, None)
    testable = _testable(judged, split)
    if not (view.header.count and testable.any()):
        return Hits()
    rows, classes = judged.rows[testable], judged.yes[testable].argmax(1)
    tags, chances = ClassPredictions(view, number).held_out(rows, split[testable])
    scores = chances[np.arange(len(rows)), classes]
    doubt = (chances.max(1) - scores) * (tags != classes) * view.live[rows]
    order = exact.best(doubt, min(k, int(np.count_nonzero(doubt))))
    return hits.of_rows(view, rows[order], scores[order], None, [True] * len(order))


def _cross_validated(view: View, cluster_set: Subject, folds: int, group_by: str | None) -> ClusterEvaluation:
    names, judged = cluster_sets.class_names(cluster_set), _confirmed(view, cluster_set)
    split = evaluation.split(view, judged.rows, judged.yes.argmax(1), folds, group_by)
    testable, sizes = _testable(judged, split), judged.yes.sum(0).tolist()
    classes = [Evaluation(name, size, len(judged.rows) - size) for name, size in zip(names, sizes, strict=True)]
    if not (view.header.count and testable.any()):
        return ClusterEvaluation(cluster_set.name, len(judged.rows), classes)
    predictions, tested = ClassPredictions(view, cluster_set.number), judged.take(testable)
    tags, chances = predictions.held_out(tested.rows, split[testable])
    for c, own in enumerate(classes):
        scored = evaluation.on_answers(own.concept, tested.yes[:, c], chances[:, c], tags == c)
        classes[c] = replace(scored, relevant=own.relevant, irrelevant=own.irrelevant)
    table = estimation.table(tags, tested.yes * 1.0)[:-1].astype(int)
    confusion = {name: dict(zip(names, row, strict=True)) for name, row in zip(names, table.tolist(), strict=True)}
    accuracy = float(table.trace() / len(tags))
    found = ClusterEvaluation(cluster_set.name, len(judged.rows), classes, None, None, accuracy, confusion)
    if not _speaks_for_collection(predictions, tested.rows, tags, chances):
        return found
    return replace(found, classes=list(map(evaluation.from_sample, classes)), accuracy=accuracy, basis="sample")


def _confirmed(view: View, cluster_set: Subject) -> votes.Tally:
    judged = votes.teaching(view, cluster_set)
    return judged.take(np.asarray(judged.yes.any(1)))


def _testable(judged: votes.Tally, split: Rows) -> np.ndarray:
    """Whether each image's class has an example in another fold to be learned from."""
    spans_folds = np.array([len(np.unique(split[own])) >= 2 for own in judged.yes.T])
    return spans_folds[judged.yes.argmax(1)]


def _speaks_for_collection(predictions: ClassPredictions, rows: Rows, tags: Rows, chances: Matrix) -> bool:
    """Images that were only rejected are the model's errors, and are missing from the confirmed ones."""
    view, answered = predictions.view, predictions.answers.rows
    if evaluation.covers_collection(view, rows):
        return True
    others = np.setdiff1d(evaluation.comparison_rows(view), answered)
    if not len(others) or not (predictions.answers.yes.any(1)).all():
        return False
    other_tags, other_chances = predictions.current(others)
    return representative.looks_random(chances.max(1), tags, other_chances.max(1), other_tags)
