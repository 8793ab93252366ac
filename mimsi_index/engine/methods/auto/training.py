"""The answers that stand for a concept, in the form that the learner takes, and how it sees images through them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector, chunks, overlaps, positions_in
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import focus
from mimsi_index.learn.focus import Focus
from mimsi_index.store import Subject

_CHUNK = 256


@dataclass(frozen=True)
class TrainingSet:
    """The judged rows that teach, ascending, and whether each is relevant. The rows `boxed` name the (b, 4) `boxes`."""

    rows: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    relevant: Mask = field(default_factory=lambda: np.empty(0, bool))
    boxed: NDArray[np.int32] | None = None
    boxes: Matrix | None = None
    focus: Focus | None = None


def of_subject(view: View, subject: Subject) -> TrainingSet:
    tally, given = votes.teaching(view, subject), votes.answers(view, subject)
    training_set = TrainingSet(tally.rows.astype(np.int32), tally.relevant)
    if not given.boxes or not view.header.encoder.region_dimension:
        return training_set
    named = {
        row: box
        for row, source in zip(training_set.rows.tolist(), tally.sources[:, 0].tolist(), strict=True)
        if (box := given.box(source)) is not None and view.txn.boxes(np.array([row]))[0].any()
    }
    return _with_boxes(view, training_set, np.array(list(named), np.int32), np.array(list(named.values()), np.float32))


def part(view: View, training_set: TrainingSet, kept: Mask) -> TrainingSet:
    """The training_set of some of the answers alone."""
    smaller = TrainingSet(training_set.rows[kept], training_set.relevant[kept])
    if training_set.boxed is None or training_set.boxes is None:
        return smaller
    still = positions_in(smaller.rows, training_set.boxed)[1]
    return _with_boxes(view, smaller, training_set.boxed[still], training_set.boxes[still])


def seen(view: View, training_set: TrainingSet, rows: Rows) -> Matrix:
    """Live rows, embedded as this training_set sees them."""
    if training_set.focus is None or not len(rows):
        return space.embedded(view, rows)
    return np.concatenate([seen_outside(view, training_set, view.features(own)) for own in chunks(rows, _CHUNK)])


def seen_outside(view: View, training_set: TrainingSet, images: Features) -> Matrix:
    return (
        space.current(view).embed(images)
        if training_set.focus is None
        else focus.embed(space.current(view), training_set.focus, images)
    )


def judged_images(view: View, training_set: TrainingSet, rows: Rows) -> Matrix:
    """As `seen`, for some of the training_set's own rows, ascending: an answer that names a region stands for that."""
    images = seen(view, training_set, rows)
    if training_set.focus is not None and training_set.boxed is not None and training_set.boxes is not None:
        places, present = positions_in(rows, training_set.boxed)
        if len(boxed := training_set.boxed[present]):
            shares = _overlaps(view, boxed, training_set.boxes[present])
            images[places[present]] = focus.embed_named(
                space.current(view), training_set.focus, view.features(boxed), shares
            )
    return images


def _with_boxes(view: View, training_set: TrainingSet, boxed: NDArray[np.int32], boxes: Matrix) -> TrainingSet:
    bags = view.txn.bags(boxed) if len(boxed) else None
    if bags is None:
        return training_set
    labels = training_set.relevant[np.searchsorted(training_set.rows, boxed)]
    own = focus.of_answers(bags, _overlaps(view, boxed, boxes), labels, int(training_set.relevant.sum()))
    return replace(training_set, boxed=boxed, boxes=boxes, focus=own)


def _overlaps(view: View, rows: Rows, boxes: Matrix) -> Vector:
    pairs = zip(view.txn.boxes(rows), boxes.tolist(), strict=True)
    return np.concatenate([overlaps(outlines, box) for outlines, box in pairs])
