"""`evaluate`: how well some of the answers predict the others."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from xxhash import xxh3_64_intdigest

from mimsi_index.arrays import Mask, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import fields
from mimsi_index.engine.judgments import subjects, votes
from mimsi_index.engine.methods import models
from mimsi_index.engine.snapshots.derived import RECORDS, derived
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.alpha import average_precision
from mimsi_index.results import Evaluation

MOST_FOLDS = 100
_STRATIFIED_BELOW = 1000  # more answers are split whatever they say, so that concepts can share fits


@reads
def evaluate(view: View, concept: str | None, folds: int, group_by: str | None) -> list[Evaluation]:
    if not 2 <= checks.count(folds, "folds") <= MOST_FOLDS:
        raise InvalidInput(f"folds must be from 2 to {MOST_FOLDS}, not {folds}.")
    group_by = None if group_by is None else checks.text(group_by, "group_by")
    wanted = subjects.tags(view) if concept is None else [subjects.get(view, subjects.CONCEPT, concept)]
    wanted.sort(key=lambda subject: subjects.canonical(subject.name))
    tallies = [votes.teaching(view, subject) for subject in wanted]
    splits = [_split(view, tally, folds, group_by) for tally in tallies]
    found = [Evaluation(subject.name, *_counts(own.relevant)) for subject, own in zip(wanted, tallies, strict=True)]
    able = [c for c, tally in enumerate(tallies) if view.header.count and _spans_folds(tally.relevant, splits[c])]
    fitted = models.of_concepts(view, [wanted[c] for c in able])
    held_out = models.held_out_scores(fitted, [splits[c] for c in able], grouped=group_by is not None)
    for c, model, scores in zip(able, fitted, held_out, strict=True):
        right, wrong = _counts(model.relevant[scores >= model.threshold])
        found[c] = Evaluation(
            wanted[c].name,
            *_counts(model.relevant),
            precision=right / max(right + wrong, 1),
            recall=right / found[c].relevant,
            average_precision=float(average_precision(scores, model.relevant)),
            threshold=model.threshold,
        )
    return found


def _split(view: View, tally: votes.Tally, folds: int, group_by: str | None) -> Rows:
    """Each judged image's fold. Groups are dealt out in turn, those with a yes first."""
    groups = _groups(view, tally.rows.tobytes(), group_by)
    with_yes = np.bincount(groups, tally.relevant) > 0
    order = np.argsort(~with_yes, kind="stable") if len(with_yes) < _STRATIFIED_BELOW else np.arange(len(with_yes))
    return np.argsort(order)[groups] % folds


@derived(depends_on=[RECORDS], room=1)
def _groups(view: View, rows: bytes, group_by: str | None) -> Rows:
    """A number for each row's group, in an order that depends on ids and values alone."""
    records = view.records(np.frombuffer(rows, np.int64))
    keys: list[Hashable] = [None] * len(records)
    if group_by is not None:
        keys = [fields.group_of(record, group_by) for record in records]
        if records and all(key is None for key in keys):
            raise InvalidInput(f"No judged image has a value for {group_by!r}. Name a metadata field, or $folder.")
    lots = [xxh3_64_intdigest(repr(key or record.id).encode()) for key, record in zip(keys, records, strict=True)]
    return np.unique(np.array(lots, np.uint64), return_inverse=True)[1]


def _counts(relevant: Mask) -> tuple[int, int]:
    return int(relevant.sum()), int((~relevant).sum())


def _spans_folds(relevant: Mask, split: Rows) -> bool:
    return all(len(np.unique(split[own])) >= 2 for own in (relevant, ~relevant))
