"""The answers that stand for a concept, in the form that the learner takes, and how it sees images through them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector, chunks, positions_in
from mimsi_index.engine.judgments import verdicts
from mimsi_index.engine.queries import examples
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import focus
from mimsi_index.learn.focus import Focus
from mimsi_index.store import Subject

_CHUNK = 256


@dataclass(frozen=True)
class Lesson:
    """Live judged rows, ascending, and whether each is relevant. The rows `boxed` name the (b, 4) `boxes`."""

    rows: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    relevant: Mask = field(default_factory=lambda: np.empty(0, bool))
    boxed: NDArray[np.int32] | None = None
    boxes: Matrix | None = None
    focus: Focus | None = None


def of_subject(view: View, subject: Subject) -> Lesson:
    standing, given = verdicts.verdicts(view, subject), verdicts.answers(view, subject)
    live = view.live[standing.rows]
    lesson = Lesson(standing.rows[live].astype(np.int32), standing.relevant[live])
    if not given.boxes or not view.header.encoder.region_dimension:
        return lesson
    named = {
        row: box
        for row, source in zip(lesson.rows.tolist(), standing.sources[live].tolist(), strict=True)
        if (box := verdicts.box_of(given, source)) is not None and view.txn.boxes(np.array([row]))[0].any()
    }
    return _with_boxes(view, lesson, np.array(list(named), np.int32), np.array(list(named.values()), np.float32))


def part(view: View, lesson: Lesson, kept: Mask) -> Lesson:
    """The lesson of some of the answers alone."""
    smaller = Lesson(lesson.rows[kept], lesson.relevant[kept])
    if lesson.boxed is None or lesson.boxes is None:
        return smaller
    still = positions_in(smaller.rows, lesson.boxed)[1]
    return _with_boxes(view, smaller, lesson.boxed[still], lesson.boxes[still])


def seen(view: View, lesson: Lesson, rows: Rows) -> Matrix:
    """Live rows, embedded as this lesson sees them."""
    if lesson.focus is None or not len(rows):
        return view.embedded(rows)
    return np.concatenate([seen_outside(view, lesson, view.features(own)) for own in chunks(rows, _CHUNK)])


def seen_outside(view: View, lesson: Lesson, images: Features) -> Matrix:
    return view.space.embed(images) if lesson.focus is None else focus.embed(view.space, lesson.focus, images)


def judged_images(view: View, lesson: Lesson, rows: Rows) -> Matrix:
    """As `seen`, for some of the lesson's own rows, ascending: an answer that names a region stands for that."""
    images = seen(view, lesson, rows)
    if lesson.focus is not None and lesson.boxed is not None and lesson.boxes is not None:
        places, present = positions_in(rows, lesson.boxed)
        if len(boxed := lesson.boxed[present]):
            overlaps = _overlaps(view, boxed, lesson.boxes[present])
            images[places[present]] = focus.embed_named(view.space, lesson.focus, view.features(boxed), overlaps)
    return images


def _with_boxes(view: View, lesson: Lesson, boxed: NDArray[np.int32], boxes: Matrix) -> Lesson:
    bags = view.txn.bags(boxed) if len(boxed) else None
    if bags is None:
        return lesson
    labels = lesson.relevant[np.searchsorted(lesson.rows, boxed)]
    own = focus.of_answers(bags, _overlaps(view, boxed, boxes), labels, int(lesson.relevant.sum()))
    return replace(lesson, boxed=boxed, boxes=boxes, focus=own)


def _overlaps(view: View, rows: Rows, boxes: Matrix) -> Vector:
    pairs = zip(view.txn.boxes(rows), boxes.tolist(), strict=True)
    return np.concatenate([examples.overlaps(outlines, box) for outlines, box in pairs])
