"""`evaluate`: how well some of the answers predict the others."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from xxhash import xxh3_64_intdigest

from mimsi_index.arrays import Mask, Rows, Vector
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import fields
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import auto
from mimsi_index.engine.methods.auto import fitting, lessons, rankings, texts, values
from mimsi_index.engine.methods.auto.lessons import Lesson
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.alpha import average_precision
from mimsi_index.results import Evaluation
from mimsi_index.store import Subject

MOST_FOLDS = 100
_STRATIFIED_BELOW = 1000  # larger lessons are split whatever their answers, so that concepts can share fits


def evaluate(view: View, concept: str | None, folds: int, group_by: str | None) -> list[Evaluation]:
    if not 2 <= checks.count(folds, "folds") <= MOST_FOLDS:
        raise InvalidInput(f"folds must be from 2 to {MOST_FOLDS}, not {folds}.")
    if concept is None:
        wanted = [subject for subject in subjects.every(view, subjects.CONCEPT) if not subject.hidden]
    else:
        wanted = [subjects.get(view, subjects.CONCEPT, concept)]
    wanted.sort(key=lambda subject: subjects.canonical(subject.name))
    if group_by is not None and any(map(rankings.is_lnp, wanted)):
        name = next(filter(rankings.is_lnp, wanted)).name
        raise InvalidInput(f'{name!r} uses method="lnp", whose folds are fixed. Evaluate it without group_by.')
    taught = [lessons.of_subject(view, subject) for subject in wanted]
    splits = [_split(view, lesson, folds, group_by) for lesson in taught]
    found = [Evaluation(s.name, *_counts(lesson.relevant)) for s, lesson in zip(wanted, taught, strict=True)]
    able = [c for c, lesson in enumerate(taught) if _spans_folds(lesson.relevant, splits[c])]
    own = [c for c in able if not rankings.is_lnp(wanted[c])]
    held_out = _held_out(view, [wanted[c] for c in own], [taught[c] for c in own], [splits[c] for c in own], folds)
    for c, term in zip(able, auto.for_subjects(view, [wanted[c] for c in able]), strict=True):
        if rankings.is_lnp(wanted[c]):
            from mimsi_index.engine.methods.lnp import lnp

            scores = lnp.held_out(view, wanted[c])
        else:
            scores = held_out[own.index(c)]
        truth, tagged = taught[c].relevant, scores >= term.threshold
        right, wrong = _counts(truth[tagged])
        found[c] = replace(
            found[c],
            precision=right / max(right + wrong, 1),
            recall=right / found[c].relevant,
            average_precision=float(average_precision(scores, truth)),
            threshold=term.threshold,
        )
    return found


def _held_out(
    view: View, wanted: Sequence[Subject], taught: Sequence[Lesson], splits: Sequence[Rows], folds: int
) -> list[Vector]:
    """Each judged image's score while its whole fold counts as unjudged."""
    names = [texts.available(view, subject) for subject in wanted]
    scores = [np.empty(len(lesson.rows), np.float32) for lesson in taught]
    for fold in range(folds):
        kept = [lessons.part(view, lesson, split != fold) for lesson, split in zip(taught, splits, strict=True)]
        scorers = [Scorer(view, own, fit.model) for own, fit in zip(kept, fitting.fit(view, kept, names), strict=True)]
        groups: dict[bytes, list[int]] = {}
        for c, lesson in enumerate(taught):
            groups.setdefault(lesson.rows[splits[c] == fold].tobytes(), []).append(c)
        for key, group in groups.items():
            found = values.of_rows([scorers[c] for c in group], np.frombuffer(key, np.int32))
            for c, column in zip(group, found.T, strict=True):
                scores[c][splits[c] == fold] = scorers[c].model.calibration.probability(column)
    return scores


def _split(view: View, lesson: Lesson, folds: int, group_by: str | None) -> Rows:
    """Each judged image's fold. Groups are dealt out in turn, those with a yes first."""
    stamp = lesson.rows.tobytes(), group_by, view.header.records_at
    groups = view.cached("fold groups", None, stamp, lambda: _groups(view, lesson.rows, group_by))
    with_yes = np.bincount(groups, lesson.relevant) > 0
    order = np.argsort(~with_yes, kind="stable") if len(with_yes) < _STRATIFIED_BELOW else np.arange(len(with_yes))
    return np.argsort(order)[groups] % folds


def _groups(view: View, rows: Rows, group_by: str | None) -> Rows:
    """A number for each row's group, in an order that depends on ids and values alone."""
    records = view.records(rows)
    keys: list[Hashable] = [None] * len(rows)
    if group_by is not None:
        keys = [fields.group_of(record, checks.text(group_by, "group_by")) for record in records]
        if len(rows) and all(key is None for key in keys):
            raise InvalidInput(f"No judged image has a value for {group_by!r}. Name a metadata field, or $folder.")
    lots = [xxh3_64_intdigest(repr(key or record.id).encode()) for key, record in zip(keys, records, strict=True)]
    return np.unique(np.array(lots, np.uint64), return_inverse=True)[1]


def _counts(relevant: Mask) -> tuple[int, int]:
    return int(relevant.sum()), int((~relevant).sum())


def _spans_folds(relevant: Mask, split: Rows) -> bool:
    return all(len(np.unique(split[own])) >= 2 for own in (relevant, ~relevant))
