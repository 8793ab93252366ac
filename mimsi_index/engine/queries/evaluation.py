"""`evaluate`: how well some of the answers predict the others, and whether that speaks for the collection."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

import numpy as np
from xxhash import xxh3_64_intdigest

from mimsi_index.arrays import Mask, Rows, Vector
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import fields
from mimsi_index.engine.judgments import subjects, votes
from mimsi_index.engine.methods import models, tags
from mimsi_index.engine.methods.predictions import ConceptPredictions, Predictions
from mimsi_index.engine.queries import estimates
from mimsi_index.engine.queries.estimates import Findings
from mimsi_index.engine.snapshots.derived import RECORDS, derived
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import representative
from mimsi_index.learn.alpha import average_precision
from mimsi_index.results import Evaluation
from mimsi_index.store import Subject

MOST_FOLDS = 100
_STRATIFIED_BELOW = 1000  # more answers are split whatever they say, so that concepts can share fits
_COMPARED = 2000
_NEARLY_ALL = 0.95
_ANSWERS_A_SKIP = 10  # a skipped question is filled in by the model, which must not grade itself


@reads
def evaluate(view: View, concept: str | None, folds: int, group_by: str | None) -> list[Evaluation]:
    check_folds(folds, group_by)
    wanted = subjects.tags(view) if concept is None else [subjects.get(view, subjects.CONCEPT, concept)]
    wanted.sort(key=lambda subject: subjects.canonical(subject.name))
    tallies = [votes.teaching(view, subject) for subject in wanted]
    splits = [split(view, tally.rows, tally.relevant, folds, group_by) for tally in tallies]
    found = [Evaluation(subject.name, *_counts(own.relevant)) for subject, own in zip(wanted, tallies, strict=True)]
    able = [c for c, tally in enumerate(tallies) if view.header.count and _spans_folds(tally.relevant, splits[c])]
    fitted = models.of_concepts(view, [wanted[c] for c in able])
    held_out = models.held_out_scores(fitted, [splits[c] for c in able], grouped=group_by is not None)
    others = comparison_rows(view)
    for c, model, scores, usual in zip(able, fitted, held_out, models.scores(fitted, others).T, strict=True):
        tagged, unjudged = tags.given(model, model.judged, scores), ~np.isin(others, model.judged)
        judged = on_answers(wanted[c].name, model.relevant, scores, tagged)
        found[c], usual = replace(judged, threshold=model.threshold), usual[unjudged]
        if covers_collection(view, model.judged) or representative.looks_random(
            scores, tagged, usual, tags.given(model, others[unjudged], usual)
        ):
            found[c] = from_sample(found[c])
    for c, subject in enumerate(wanted):
        if audited := audit_findings(view, subject, group_by, partial(ConceptPredictions, view, subject.name)):
            found[c] = from_audit(found[c], audited, 0)
    return found


def check_folds(folds: int, group_by: str | None) -> None:
    if not 2 <= checks.count(folds, "folds") <= MOST_FOLDS:
        raise InvalidInput(f"folds must be from 2 to {MOST_FOLDS}, not {folds}.")
    if group_by is not None:
        checks.text(group_by, "group_by")


def on_answers(name: str, relevant: Mask, scores: Vector, tagged: Mask) -> Evaluation:
    """From the held-out scores and tags of the judged images."""
    if not relevant.any():
        return Evaluation(name, *_counts(relevant))
    right, wrong = _counts(relevant[tagged])
    return Evaluation(
        name,
        *_counts(relevant),
        judged_precision=right / max(right + wrong, 1),
        judged_recall=right / int(relevant.sum()),
        judged_average_precision=float(average_precision(scores, relevant)),
    )


def from_sample(own: Evaluation) -> Evaluation:
    """With the figures of the answers as those of the collection."""
    return replace(
        own,
        precision=own.judged_precision,
        recall=own.judged_recall,
        average_precision=own.judged_average_precision,
        basis="sample",
    )


def from_audit(own: Evaluation, audited: Findings, column: int) -> Evaluation:
    return replace(own, precision=audited.precision[column].value, recall=audited.recall[column].value, basis="audit")


def audit_findings(
    view: View, subject: Subject, group_by: str | None, predictions: Callable[[], Predictions]
) -> Findings | None:
    """What an audit says of the whole collection, if it has enough answers. `group_by` asks about other groups."""
    if group_by is not None or not view.header.count or view.txn.audits.get(subject.number) is None:
        return None
    found = estimates.findings(predictions(), None, 0.95)
    has_enough = found.answers >= max(representative.FEWEST, _ANSWERS_A_SKIP * len(found.skipped))
    return found if found.is_covered and has_enough else None


def comparison_rows(view: View) -> Rows:
    """Live rows at random, to compare the judged ones with."""
    rows = view.live_rows()
    return np.sort(np.random.default_rng(len(rows)).choice(rows, min(len(rows), _COMPARED), replace=False))


def covers_collection(view: View, judged: Rows) -> bool:
    return bool(np.count_nonzero(view.live[judged]) >= _NEARLY_ALL * view.header.count)


def split(view: View, rows: Rows, classes: Rows | Mask, folds: int, group_by: str | None) -> Rows:
    """Each judged image's fold. Groups are dealt out in turn, class by class; for a concept, those with a yes first."""
    groups = _groups(view, rows.tobytes(), group_by)
    highest = np.zeros(groups.max(initial=-1) + 1, np.int64)
    np.maximum.at(highest, groups, classes)
    order = np.argsort(-highest, kind="stable") if len(highest) < _STRATIFIED_BELOW else np.arange(len(highest))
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


def _spans_folds(relevant: Mask, folds: Rows) -> bool:
    return all(len(np.unique(folds[own])) >= 2 for own in (relevant, ~relevant))
