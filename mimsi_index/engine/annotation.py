"""`scores` and `annotate`: from images to concepts."""

from __future__ import annotations

from typing import Any

import numpy as np

from mimsi_index.arrays import Rows, Vector, positions_in
from mimsi_index.engine import checks, examples, filters, refs, scoring, subjects
from mimsi_index.engine.view import View
from mimsi_index.results import Refs, Tag


def scores(view: View, concept: str, images: Refs) -> Vector:
    rows = refs.rows(view, images)
    return scoring.for_name(view, concept).scores(rows) if len(rows) else np.empty(0, np.float32)


def annotate(view: View, image: Any, k: int, min_score: float | None) -> list[Tag]:
    example = examples.resolve(view, image)
    if example.row is not None:
        return annotate_rows(view, np.array([example.row]), k, min_score)[0]
    tags = _tags(view)
    features = examples.whole(view, [example])
    found = [
        Tag(subject.name, score, "predicted")
        for subject, taught in zip(tags, scoring.for_subjects(view, tags), strict=True)
        if (score := taught.outside(features)) >= (taught.threshold if min_score is None else min_score)
    ]
    found = sorted(found, key=lambda tag: -tag.score)[: checks.count(k)]
    if subjects.every(view, subjects.CLUSTER_SET):
        from mimsi_index.engine import clusters

        found += clusters.outside_tags(view, features)
    return found


def annotate_many(view: View, images: Refs | None, where: Any, k: int, min_score: float | None) -> list[list[Tag]]:
    if images is not None:
        return annotate_rows(view, refs.rows(view, images), k, min_score)
    allowed = filters.allowed(view, where)
    return annotate_rows(view, np.flatnonzero(view.live if allowed is None else allowed), k, min_score)


def annotate_rows(view: View, rows: Rows, k: int, min_score: float | None) -> list[list[Tag]]:
    tags, found = _tags(view), [list[Tag]() for _ in rows]
    for subject, taught in zip(tags, scoring.for_subjects(view, tags), strict=True):
        own, judged = taught.scores(rows), positions_in(taught.judged, rows)[1]
        lowest = taught.threshold if min_score is None else checks.number(min_score, "min_score")
        for place in np.flatnonzero((own >= lowest) & (own > 0)).tolist():
            found[place].append(Tag(subject.name, float(own[place]), "user" if judged[place] else "predicted"))
    found = [sorted(own, key=lambda tag: -tag.score)[: checks.count(k)] for own in found]
    if subjects.every(view, subjects.CLUSTER_SET):
        from mimsi_index.engine import clusters

        found = [own + classes for own, classes in zip(found, clusters.tags(view, rows), strict=True)]
    return found


def _tags(view: View) -> list[subjects.Subject]:
    return [subject for subject in subjects.every(view, subjects.CONCEPT) if view.header.count and not subject.hidden]
