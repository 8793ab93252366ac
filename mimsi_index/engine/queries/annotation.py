"""`scores` and `annotate`: from images to concepts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mimsi_index.arrays import Features, Matrix, Rows, Vector, chunks
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import auto
from mimsi_index.engine.methods.auto.rankings import Learned, outside_probabilities, probabilities
from mimsi_index.engine.methods.ranking import Taught
from mimsi_index.engine.queries import examples, filters
from mimsi_index.engine.queries.examples import Example
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Box, Refs, Tag

RARITY = 0.3  # when more than k tags qualify, a common one yields to a rare one that is nearly as likely
_ROWS_A_PASS = 2048


def scores(view: View, concept: str, images: Refs) -> Vector:
    rows = refs.rows(view, images)
    return auto.for_name(view, concept).scores(rows) if len(rows) else np.empty(0, np.float32)


def annotate(view: View, image: Any, k: int, min_score: float | None) -> list[Tag]:
    example = examples.resolve(view, image)
    if example.row is not None:
        return annotate_rows(view, np.array([example.row]), k, min_score)[0]
    vocabulary = _Vocabulary(view, k, min_score)
    if not view.header.count:
        return []
    features = examples.whole(view, [example])
    chances = outside_probabilities(vocabulary.terms, features)
    tags = [
        Tag(vocabulary.names[c], float(chances[c]), "predicted", outside_region(vocabulary.terms[c], example))
        for c in vocabulary.chosen(chances[None])[1].tolist()
    ]
    return tags + _outside_classes(view, features)


def annotate_many(view: View, images: Refs | None, where: Any, k: int, min_score: float | None) -> list[list[Tag]]:
    if images is not None and where is not None:
        raise InvalidInput("Name either images or, with where=, a filter.")
    if images is not None:
        return annotate_rows(view, refs.rows(view, images), k, min_score)
    allowed = filters.allowed(view, where)
    return annotate_rows(view, np.flatnonzero(view.live if allowed is None else allowed), k, min_score)


def annotate_rows(view: View, rows: Rows, k: int, min_score: float | None) -> list[list[Tag]]:
    vocabulary = _Vocabulary(view, k, min_score)
    return [tags for part in chunks(rows, _ROWS_A_PASS) for tags in _annotated(view, vocabulary, part)]


def outside_region(term: Taught, example: Example) -> Box | None:
    bags = example.features.bags
    if not isinstance(term, Learned) or bags is None or example.boxes is None:
        return None
    left, top, right, bottom = example.boxes[term.best_regions(bags)[0]].astype(float).round(3).tolist()
    return left, top, right, bottom


class _Vocabulary:
    """The visible concepts, and the rule for which of them an image gets."""

    def __init__(self, view: View, k: int, min_score: float | None) -> None:
        self._k, given = checks.count(k), None if min_score is None else checks.number(min_score, "min_score")
        tags = [
            subject for subject in subjects.every(view, subjects.CONCEPT) if view.header.count and not subject.hidden
        ]
        self.names = [subject.name for subject in tags]
        self.terms: Sequence[Taught] = auto.for_subjects(view, tags)
        self._lowest = np.array([term.threshold if given is None else given for term in self.terms], np.float32)
        self._weights = np.array([np.count_nonzero(term.relevant) + 3.0 for term in self.terms]) ** -RARITY

    def chosen(self, chances: Matrix) -> tuple[Rows, Rows]:
        """From (n, concepts) scores, the (image, concept) pairs: by image, then people's, then the likeliest."""
        merit = np.where((chances >= self._lowest) & (chances > 0), chances * self._weights + (chances == 1), 0)
        best = np.argsort(-merit, axis=1, kind="stable")[:, : self._k]
        images, places = np.nonzero(np.take_along_axis(merit, best, 1))
        concepts = best[images, places]
        order = np.lexsort((-chances[images, concepts], images))
        return images[order], concepts[order]


def _annotated(view: View, vocabulary: _Vocabulary, rows: Rows) -> list[list[Tag]]:
    chances = probabilities(vocabulary.terms, rows)
    images, concepts = vocabulary.chosen(chances)
    regions: list[Box | None] = [None] * len(images)
    for concept in np.unique(concepts).tolist():
        own = np.flatnonzero(concepts == concept)
        for place, box in zip(own.tolist(), vocabulary.terms[concept].regions(rows[images[own]]), strict=True):
            regions[place] = box
    found = [list[Tag]() for _ in rows]
    columns = images.tolist(), concepts.tolist(), chances[images, concepts].tolist(), regions
    for image, concept, score, region in zip(*columns, strict=True):
        found[image].append(Tag(vocabulary.names[concept], score, "user" if score == 1 else "predicted", region))
    if not subjects.every(view, subjects.CLUSTER_SET):
        return found
    from mimsi_index.engine.queries import clusters

    return [own + classes for own, classes in zip(found, clusters.tags(view, rows), strict=True)]


def _outside_classes(view: View, image: Features) -> list[Tag]:
    if not subjects.every(view, subjects.CLUSTER_SET):
        return []
    from mimsi_index.engine.queries import clusters

    return clusters.outside_tags(view, image)
