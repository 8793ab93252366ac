"""`estimate`: how many images show a concept or are of each class, and how good the tags are."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mimsi_index.arrays import Mask
from mimsi_index.engine import checks
from mimsi_index.engine.catalog.areas import areas
from mimsi_index.engine.judgments import audits, cluster_sets
from mimsi_index.engine.methods.predictions import ClassPredictions, ConceptPredictions, Predictions
from mimsi_index.engine.queries import filters, surveys
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import estimation
from mimsi_index.results import ClusterEstimate, Estimate, Interval, Where

_NOTHING, _UNDEFINED = Interval(0.0, 0.0, 0.0), Interval(None)


@dataclass(frozen=True)
class Findings:
    """The figures for k classes. `is_covered` says whether the sample speaks for every image that has no answer."""

    counts: list[Interval]
    precision: list[Interval]
    recall: list[Interval]
    accuracy: Interval
    confusion: list[list[float]]
    tagged: list[int]
    images: int = 0
    answers: int = 0
    skipped: tuple[str, ...] = ()
    is_covered: bool = False
    areas: list[Interval] | None = None
    area_unit: Literal["map", "pixel"] | None = None
    note: str | None = None


@reads
def of_concept(view: View, name: str, where: Where | None, confidence: float) -> Estimate:
    name, confidence = checks.name(name), _checked(confidence)
    predictions = ConceptPredictions(view, name) if view.header.count else None
    found = findings(predictions, where, confidence) if predictions else _of_empty_index(view, where, 1)
    return Estimate(
        concept=predictions.subject.name if predictions and predictions.subject else name,
        count=found.counts[0],
        precision=found.precision[0],
        recall=found.recall[0],
        area=found.areas[0] if found.areas else None,
        area_unit=found.area_unit,
        images=found.images,
        tagged=found.tagged[0],
        answers=found.answers,
        skipped=list(found.skipped),
        confidence=confidence,
        note=found.note,
    )


@reads
def of_cluster_set(view: View, number: int, where: Where | None, confidence: float) -> ClusterEstimate:
    cluster_set, confidence = cluster_sets.numbered(view, number), _checked(confidence)
    names = cluster_sets.class_names(cluster_set)
    if view.header.count:
        found = findings(ClassPredictions(view, number), where, confidence)
    else:
        found = _of_empty_index(view, where, len(names))
    rows = [dict(zip(names, row, strict=True)) for row in found.confusion]
    return ClusterEstimate(
        cluster_set=cluster_set.name,
        counts=dict(zip(names, found.counts, strict=True)),
        precision=dict(zip(names, found.precision, strict=True)),
        recall=dict(zip(names, found.recall, strict=True)),
        accuracy=found.accuracy,
        confusion=dict(zip(names, rows, strict=True)),
        areas=dict(zip(names, found.areas, strict=True)) if found.areas else None,
        area_unit=found.area_unit,
        images=found.images,
        answers=found.answers,
        skipped=list(found.skipped),
        confidence=confidence,
        note=found.note,
    )


def findings(predictions: Predictions, where: Where | None, confidence: float) -> Findings:
    view = predictions.view
    wanted, progress = surveys.domain(view, predictions.subject, where), audits.progress(view, predictions.subject)
    if not wanted.any():
        return _of_nothing(predictions.classes)
    surveyor = surveys.Surveyor(predictions, progress, wanted)
    has_basis = surveyor.answers > 0 or progress.known[wanted].all()

    def intervals(bounds: estimation.Bounds) -> list[Interval]:
        triples = zip(*(own.tolist() for own in bounds), strict=True)
        return [_UNDEFINED if math.isnan(own[0]) else Interval(*own[: 3 if has_basis else 1]) for own in triples]

    counted = estimation.estimate(surveyor.survey(), confidence)
    unit, mixed = _area_unit(view, wanted)
    notes = [*(_advice(predictions, surveyor) if has_basis else [_NO_ANSWERS]), *[_MIXED_UNITS] * mixed]
    found = Findings(
        counts=intervals(counted.counts),
        precision=intervals(counted.precision),
        recall=intervals(counted.recall),
        accuracy=intervals(counted.accuracy)[0],
        confusion=counted.confusion[:-1].tolist(),
        tagged=np.rint(counted.tagged).astype(int).tolist(),
        images=int(np.count_nonzero(wanted)),
        answers=surveyor.answers,
        skipped=tuple(view.ids(surveyor.skipped)),
        is_covered=not surveyor.uncovered,
        note=" ".join(notes) or None,
    )
    if unit is None:
        return found
    measured = estimation.estimate(surveyor.survey(areas(view).sizes), confidence)
    return replace(found, areas=intervals(measured.counts), area_unit=unit)


_NO_ANSWERS = (
    "There are no audit answers about these images, so the values are the model's own guess and have no interval. "
    "Answer the questions of `audit`."
)
_MIXED_UNITS = "There is no area, because only some of these images are tiles on a map. Filter by $scene to get one."


def _advice(predictions: Predictions, surveyor: surveys.Surveyor) -> list[str]:
    notes = []
    if surveyor.uncovered:
        notes.append(
            f"The audit's answers do not speak for {surveyor.uncovered:,} of the images, such as those added since, "
            "so the intervals allow for anything there. Answer more questions of `audit`."
        )
    if len(surveyor.skipped):
        remedy = "Answer each" if predictions.classes == 1 else "Give each its class"
        notes.append(
            f"The audit lacks the answer to {len(surveyor.skipped):,} of its questions, so the intervals allow for any "
            f"answer there. `skipped` lists them. {remedy}."
        )
    return notes


def _area_unit(view: View, wanted: Mask) -> tuple[Literal["map", "pixel"] | None, bool]:
    """The unit that all the wanted images have their area in, if any, and whether only a mixture prevents one."""
    known = areas(view)
    are_tiles, on_map = known.sizes[wanted] > 0, known.on_map[wanted]
    if on_map.all():
        return "map", False
    if are_tiles.all() and not on_map.any():
        return "pixel", False
    return None, bool(are_tiles.any())


def _of_empty_index(view: View, where: Where | None, classes: int) -> Findings:
    filters.allowed(view, where)  # a wrong filter is an error here too
    return _of_nothing(classes)


def _of_nothing(classes: int) -> Findings:
    counts, shares, confusion = [_NOTHING] * classes, [_UNDEFINED] * classes, [[0.0] * classes] * classes
    return Findings(counts, shares, shares, _UNDEFINED, confusion, [0] * classes, note="There is no image to count.")


def _checked(confidence: float) -> float:
    if not 0.5 <= (confidence := checks.number(confidence, "confidence")) <= 0.9999:
        raise InvalidInput(f"confidence is a fraction from 0.5 to 0.9999, such as 0.95, not {confidence:g}.")
    return confidence
