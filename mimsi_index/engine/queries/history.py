"""What people have said: the receipts, the answers that stand, and the concepts."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np

from mimsi_index.engine import checks
from mimsi_index.engine.catalog.catalog import EXAMPLE_PREFIX
from mimsi_index.engine.judgments import log, retries, subjects, votes
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import Concept, Judgment, Receipt, Ref
from mimsi_index.store import LogRecord, Subject


@reads
def history(
    view: View, concept: str | None, user: str | None, since: datetime | None, limit: int | None, key: str | None
) -> list[Receipt]:
    """The latest `limit` receipts that match, oldest first. Costs O(receipts passed over)."""
    start, user = log.timestamp(since), checks.user(user)
    records: Iterable[tuple[int, LogRecord | None]] = view.txn.log.items_backwards(view.header.receipts)
    if concept is not None:
        records = ((number, view.txn.log.get(number)) for number in reversed(_receipts_about(view, concept)))
    if key is not None:
        own = retries.receipt_number(view, key)
        is_about = own is not None and (concept is None or own in _receipts_about(view, concept))
        records = [(own, view.txn.log.get(own))] if own is not None and is_about else []
    matching = (
        log.receipt(view, number, record)
        for number, record in records
        if record and record.time >= start and user in (None, record.user)
    )
    return list(itertools.islice(matching, None if limit is None else checks.count(limit, "limit")))[::-1]


@reads
def judgments(view: View, concept: str | None, like: Ref | None) -> list[Judgment]:
    subject = subjects.find(view, *subjects.target(view, concept, like))
    return [] if subject is None else judgments_of(view, subject)


def judgments_of(view: View, subject: Subject, column: int = 0) -> list[Judgment]:
    """The answers that stand for a concept, or for one class of a cluster set, oldest first."""
    given, tally = votes.answers(view, subject), votes.tally(view, subject)
    places = np.flatnonzero((tally.yes[:, column] | tally.no[:, column]) & (tally.sources[:, column] >= 0))
    places = places[np.argsort(tally.sources[places, column])]
    rows, sources = tally.rows[places], tally.sources[places, column]
    receipts = given.receipts[sources].tolist()
    records = {number: view.txn.log.get(number) for number in set(receipts)}
    signed = {n: (r.user, datetime.fromtimestamp(r.time, UTC), n) for n, r in records.items() if r is not None}
    is_implied = (given.values[sources] == votes.IMPLIED) | (given.classes[sources] != column)
    return [
        Judgment(name, relevant, *signed[receipt], given.box(source), implied, not live)
        for name, relevant, receipt, source, implied, live in zip(
            view.ids(rows),
            tally.yes[places, column].tolist(),
            receipts,
            sources.tolist(),
            is_implied.tolist(),
            view.live[rows].tolist(),
            strict=True,
        )
        if live or not name.startswith(EXAMPLE_PREFIX)
    ]


@reads
def concepts(view: View, hidden: bool) -> list[Concept]:
    wanted = subjects.every(view, subjects.CONCEPT) if hidden else subjects.tags(view)
    return sorted((_described(view, subject) for subject in wanted), key=lambda own: subjects.canonical(own.name))


def _described(view: View, subject: Subject) -> Concept:
    tally, settings = votes.shown(view, subject), subject.settings
    return Concept(
        subject.name,
        subject.hidden,
        settings.method,
        settings.prompt,
        settings.threshold,
        settings.alpha,
        int(tally.yes.sum()),
        int(tally.no.sum()),
    )


def _receipts_about(view: View, name: str) -> Sequence[int]:
    """Of a concept, even an undone one, or else of a cluster set."""
    kind = subjects.kind_of(view, name)
    subject = subjects.holder(view, kind, name) or subjects.get(view, kind, name)
    own = {receipt for number in subjects.absorbed(view, subject) for receipt, _ in view.txn.entries.of(number).items()}
    return sorted(own.union(*(log.undoers(view, number) for number in own)))
