"""`scores` and `annotate`: from images to concepts and classes."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, chunks
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import cluster_sets, subjects
from mimsi_index.engine.methods import models
from mimsi_index.engine.methods import tags as tagging
from mimsi_index.engine.methods.assignment import UNASSIGNED, Assignment, leading
from mimsi_index.engine.queries import examples, selection
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import Box, Tag, Where
from mimsi_index.store import Subject

RARITY = 0.3  # when more than k tags qualify, a common one yields to a rare one that is nearly as likely
_ROWS_A_PASS = 2048


@reads
def scores(view: View, concept: str, images: Any) -> Vector:
    chosen = selection.of(view, [] if images is None else images)
    found = np.empty(len(chosen.is_indexed), np.float32)
    if len(found):
        selection.require_images(view)
        model = models.of_name(view, concept)
        found[chosen.is_indexed] = model.scores(chosen.rows)
        outside = (models.outside_scores([model], examples.whole(view, batch)) for batch in chosen.batches(view))
        found[~chosen.is_indexed] = [score for batch in outside for score in batch[:, 0]]
    return found


@reads
def annotate(view: View, image: Any, k: int, min_score: float | None) -> list[Tag]:
    example = examples.resolve(view, image)
    if example.row is not None:
        return annotate_rows(view, np.array([example.row]), k, min_score)[0]
    return _outside_tags(view, _Vocabulary(view, k, min_score), [example])[0]


def _outside_tags(view: View, vocabulary: _Vocabulary, images: list[examples.Example]) -> list[list[Tag]]:
    found = [list[Tag]() for _ in images]
    if not view.header.count:
        return found
    features = examples.whole(view, images)
    chances = models.outside_scores(vocabulary.models, features)
    for place, column in np.column_stack(vocabulary.chosen(chances)).tolist():
        region = images[place].region_for(vocabulary.models[column])
        found[place].append(Tag(vocabulary.names[column], float(chances[place, column]), "predicted", region))
    for cluster_set in subjects.every(view, subjects.CLUSTER_SET):
        classes, shares = leading(Assignment(view, cluster_set, lenient=True).outside_chances(features))
        for tags, own in zip(found, _class_tags(cluster_set, classes, shares, np.zeros(len(found), bool)), strict=True):
            tags += own
    return found


@reads
def annotate_many(view: View, images: Any, where: Where | None, k: int, min_score: float | None) -> list[list[Tag]]:
    chosen, vocabulary = selection.of(view, images, where), _Vocabulary(view, k, min_score)
    outside = [tags for batch in chosen.batches(view) for tags in _outside_tags(view, vocabulary, batch)]
    return chosen.in_order(annotate_rows(view, chosen.rows, k, min_score), outside)


def annotate_rows(view: View, rows: Rows, k: int, min_score: float | None) -> list[list[Tag]]:
    vocabulary = _Vocabulary(view, k, min_score)
    found = [tags for part in chunks(rows, _ROWS_A_PASS) for tags in _concept_tags(vocabulary, part)]
    for cluster_set in subjects.every(view, subjects.CLUSTER_SET) if len(rows) else []:
        assignment = Assignment(view, cluster_set, lenient=True)
        classes = _class_tags(cluster_set, *assignment.classes(rows), assignment.confirmed(rows))
        for tags, own in zip(found, classes, strict=True):
            tags += own
    return found


class TagRule:
    """Which concepts become an image's tags, given each one's threshold and its number of relevant images.

    A `min_score` takes the place of the thresholds and of the `rivalry`.
    """

    def __init__(
        self, thresholds: list[float], yeses: list[int], k: int, min_score: float | None, rivalry: Matrix | None = None
    ) -> None:
        self._k, self._rivalry = checks.count(k), rivalry if min_score is None else None
        self._lowest = np.array(thresholds if min_score is None else checks.number(min_score, "min_score"), np.float32)
        self._weights = (np.array(yeses) + 3.0) ** -RARITY

    def chosen(self, chances: Matrix) -> tuple[Rows, Rows]:
        """From (n, concepts) scores, the (image, concept) pairs: by image, then people's, then the likeliest."""
        qualifies = tagging.passing(chances, self._lowest, self._rivalry)
        merit = np.where(qualifies, chances * self._weights + (chances == 1), 0)
        best = np.argsort(-merit, axis=1, kind="stable")[:, : self._k]
        tagged, places = np.nonzero(np.take_along_axis(merit, best, 1))
        concepts = best[tagged, places]
        order = np.lexsort((-chances[tagged, concepts], tagged))
        return tagged[order], concepts[order]


class _Vocabulary:
    """The tags, and the rule for which of them an image gets."""

    def __init__(self, view: View, k: int, min_score: float | None) -> None:
        tags = subjects.tags(view) if view.header.count else []
        self.names, self.models = [subject.name for subject in tags], models.of_concepts(view, tags)
        thresholds = [model.threshold for model in self.models]
        yeses = [int(np.count_nonzero(model.relevant)) for model in self.models]
        rivalry = tagging.rivalry(view, self.models) if min_score is None else None
        self.chosen = TagRule(thresholds, yeses, k, min_score, rivalry).chosen


def _concept_tags(vocabulary: _Vocabulary, rows: Rows) -> list[list[Tag]]:
    chances = models.scores(vocabulary.models, rows)
    tagged, concepts = vocabulary.chosen(chances)
    regions: list[Box | None] = [None] * len(tagged)
    for concept in np.unique(concepts).tolist():
        own = np.flatnonzero(concepts == concept)
        for place, box in zip(own.tolist(), vocabulary.models[concept].regions(rows[tagged[own]]), strict=True):
            regions[place] = box
    found = [list[Tag]() for _ in rows]
    columns = tagged.tolist(), concepts.tolist(), chances[tagged, concepts].tolist(), regions
    for image, concept, score, region in zip(*columns, strict=True):
        found[image].append(Tag(vocabulary.names[concept], score, _source(score == 1), region))
    return found


def _class_tags(cluster_set: Subject, classes: Rows, shares: Vector, confirmed: Mask) -> list[list[Tag]]:
    """For each image, its class as a list of one tag, or of none."""
    names = cluster_sets.class_names(cluster_set)
    return [
        [] if column == UNASSIGNED else [Tag(names[column], share, _source(by_user), cluster_set=cluster_set.name)]
        for column, share, by_user in zip(classes.tolist(), shares.tolist(), confirmed.tolist(), strict=True)
    ]


def _source(by_user: bool) -> Literal["user", "predicted"]:
    return "user" if by_user else "predicted"
