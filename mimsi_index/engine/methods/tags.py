"""Whether an image gets a concept as a tag: its score reaches the threshold, and no rival tag beats it.

Rivals never change a score. If they did, every query would need the model of every tag.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, positions_in
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import models
from mimsi_index.engine.methods.protocol import ConceptModel
from mimsi_index.engine.retrieval.space import SPACE
from mimsi_index.engine.snapshots.derived import LINKS, SUBJECTS, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.auto import rivals, weights
from mimsi_index.learn.auto.logistic import logit

_MARGIN = 1e-5  # a person's yes counts as a strong claim, not as an infinite one


@dataclass(frozen=True)
class Rivalry:
    """(k, k) `strengths` of the k tags, whose `numbers` ascend."""

    numbers: Rows
    strengths: Matrix


def passing(scores: Matrix, thresholds: Vector, rivalry: Matrix | None = None) -> Mask:
    """Which of the (n, k) scores of k concepts make tags."""
    reached = (scores >= thresholds) & (scores > 0)
    if rivalry is None or not rivalry.any():
        return reached
    log_odds = logit(scores, _MARGIN) - logit(thresholds, _MARGIN)
    contested = rivals.contested(log_odds.T, rivalry, weights.fitted()).T
    return reached & ((contested >= np.minimum(log_odds, 0)) | (scores == 1))


def rivalry(view: View, concepts: Sequence[ConceptModel]) -> Matrix:
    """(k, k): how much the concept of a column speaks against that of a row. Only tags have rivals, or are any."""
    found = np.zeros((len(concepts), len(concepts)), np.float32)
    if any(model.yields for model in concepts):
        known = _rivalry(view)
        places, is_tag = positions_in(known.numbers, np.array([model.number for model in concepts]))
        found[np.ix_(is_tag, is_tag)] = known.strengths[np.ix_(places[is_tag], places[is_tag])]
    return found


def given(model: ConceptModel, rows: Rows, scores: Vector) -> Mask:
    """Whether rows with these scores get a concept. They may have been removed if the scores are held out."""
    view, tagged = model.view, passing(scores, np.array(model.threshold, np.float32))
    if not model.yields or not tagged.any():
        return tagged
    tags, known = subjects.tags(view), _rivalry(view)
    own, strengths = np.searchsorted(known.numbers, model.number), known.strengths
    if len(columns := np.flatnonzero(strengths[own])):
        others, places = models.of_concepts(view, [tags[column] for column in columns]), np.flatnonzero(tagged)
        contest = np.zeros((1 + len(others), 1 + len(others)), np.float32)
        contest[0, 1:] = strengths[own, columns]
        all_scores = np.column_stack([scores[places], models.scores(others, rows[places])])
        tagged[places] = passing(all_scores, thresholds([model, *others]), contest)[:, 0]
    return tagged


def thresholds(concepts: Sequence[ConceptModel]) -> Vector:
    return np.array([model.threshold for model in concepts], np.float32)


def showing(view: View, name: str, lowest: float | None, among: Mask) -> Mask:
    """The rows of `among` that reach a score for a concept or a phrase or, without one, that it is `given` to."""
    rows, found = np.flatnonzero(among), np.zeros_like(among)
    if len(rows):
        model, known = models.of_name(view, name), _known_scores(view, name)
        missing = rows[np.isnan(known[rows])]
        known[missing] = model.scores(missing)
        found[rows] = given(model, rows, known[rows]) if lowest is None else known[rows] >= lowest
    return found


def _tag_versions(view: View) -> int:
    """A dependency that private phrases leave alone."""
    return hash(tuple([(tag.number, tag.changed_at) for tag in subjects.tags(view)]))


@derived(depends_on=[*SPACE, _tag_versions], stored=Rivalry)
def _rivalry(view: View) -> Rivalry:
    tags = subjects.tags(view)
    return Rivalry(np.array([tag.number for tag in tags]), models.rivalry(models.of_concepts(view, tags)))


@derived(depends_on=[*SPACE, VECTORS, LINKS, SUBJECTS], room=8)
def _known_scores(view: View, name: str) -> Vector:
    """Filled in as rows are scored, because paging repeats a filter. NaN stands for unknown."""
    return np.full(view.header.rows, np.nan, np.float32)
