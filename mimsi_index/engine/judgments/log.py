"""The judgment log: one receipt for each call that changed what people have said. It only grows, except by erasure."""

from __future__ import annotations

import itertools
import time
from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import NO_ROWS, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Receipt, Refs
from mimsi_index.store import Change, Entry, LogRecord
from mimsi_index.store.records import CLEAR, NO, YES


def answer_table(yes: Rows = NO_ROWS, no: Rows = NO_ROWS, clear: Rows = NO_ROWS, label: int = 0) -> NDArray[np.int32]:
    """Rows as `Entry.answers`. `label` numbers the class in a cluster set."""
    groups = [np.unique(rows) for rows in (yes, no, clear)]
    table = np.full((sum(map(len, groups)), 3), label, np.int32)
    table[:, 0] = np.concatenate(groups)
    table[:, 2] = np.repeat([YES, NO, CLEAR], [len(group) for group in groups])
    return table


def checked_answers(
    view: View, relevant: Refs | None, irrelevant: Refs | None, clear: Refs | None, label: int = 0
) -> NDArray[np.int32]:
    """The arguments of a `feedback` call as `Entry.answers`."""
    yes, no, cleared = refs.rows(view, relevant), refs.rows(view, irrelevant), refs.rows(view, clear, removed=True)
    require_disjoint(view, yes, no, cleared)
    if not len(yes) + len(no) + len(cleared):
        raise InvalidInput("There is no answer in this feedback. Name a relevant, irrelevant or cleared image.")
    return answer_table(yes, no, cleared, label)


def require_disjoint(view: View, *groups: Rows) -> None:
    """Refuse an image that stands in two of the lists of one call."""
    for first, second in itertools.combinations(groups, 2):
        if both := set(first.tolist()) & set(second.tolist()):
            raise InvalidInput(
                f"The image {view.records([min(both)])[0].id!r} is in more than one of relevant, irrelevant "
                "and clear. Give one answer for it."
            )


def append(
    view: View, action: str, user: str | None, entries: Mapping[int, Entry], implied: Rows | None = None
) -> Receipt:
    """Log one receipt with an entry for each of some subjects, by number."""
    record = LogRecord(action, time.time(), checks.user(user), list(entries))
    record.implied = None if implied is None else np.unique(implied).astype(np.int32)
    return insert(view, record, entries)


def insert(view: View, record: LogRecord, entries: Mapping[int, Entry]) -> Receipt:
    """Put a complete record at the end of the log, and apply it."""
    header, txn = view.header, view.txn
    header.receipts += 1
    txn.log.put(header.receipts, record)
    for number, entry in entries.items():
        txn.entries.of(number).put(header.receipts, entry)
    implied = NO_ROWS if record.implied is None else record.implied
    txn.judged.set(np.concatenate([implied, *(entry.answered() for entry in entries.values())]), True)
    changes: dict[int, Entry | None] = dict(entries)
    for target in record.undoes:
        changes |= dict.fromkeys(_mark_undone(view, target, header.receipts))
    subjects.replay(view, changes)
    if record.undoes or any(entry.absorbs for entry in entries.values()):
        header.note(Change.REWRITE)
    return receipt(view, header.receipts, record)


def receipt(view: View, number: int, record: LogRecord) -> Receipt:
    counts, names = np.zeros(3, np.int64), []
    for subject_number in record.subjects:
        subject, entry = view.txn.subjects.get(subject_number), view.txn.entries.of(subject_number).get(number)
        if subject is not None and subject.kind != subjects.EXAMPLE:
            names.append(subject.name)
        if entry is not None and entry.answers is not None:
            counts += np.bincount(entry.answers[:, 2], minlength=3)
    yes, no, cleared = counts[[YES, NO, CLEAR]].tolist()
    when, undone = datetime.fromtimestamp(record.time, UTC), bool(undoers(view, number))
    return Receipt(number, record.action, when, record.user, names, yes, no, cleared, record.undoes, undone)


def judged_rows(view: View) -> Rows:
    """The rows that any receipt has an answer about, undone or not, with repeats. Costs O(log)."""
    txn = view.txn
    examples = [int(subject.name) for _, subject in txn.subjects.items() if subject.kind == subjects.EXAMPLE]
    implied = (record.implied for _, record in txn.log.items() if record.implied is not None)
    answered = (entry.answered() for _, _, entry in txn.entries.items())
    return np.concatenate([np.array(examples, np.int64), *implied, *answered])


def undoers(view: View, number: int) -> list[int]:
    """The receipts that keep a receipt undone."""
    return view.txn.undoers.get(number) or []


def timestamp(since: datetime | None) -> float:
    """The earliest time of a record that counts as `since`."""
    if since is not None and not isinstance(since, datetime):
        raise InvalidInput(f"since must be a datetime, not {type(since).__name__}.")
    # A receipt shows its time rounded to the microsecond, and must match a `since` copied from it.
    return -np.inf if since is None else since.timestamp() - 1e-6


def _mark_undone(view: View, target: int, undoer: int) -> set[int]:
    """Undo a receipt. If that was an undo itself, what it undid comes back, and so on down the chain.

    Returns the subjects whose live entries changed.
    """
    touched: set[int] = set()
    pending = [(target, undoer, True)]
    while pending:
        target, undoer, undone = pending.pop()
        before = undoers(view, target)
        after = [other for other in before if other != undoer]
        if undone:
            after.append(undoer)
        if after:
            view.txn.undoers.put(target, after)
        else:
            view.txn.undoers.delete(target)
        record = view.txn.log.get(target)
        if record is not None and bool(before) != bool(after):
            touched.update(record.subjects)
            pending += [(earlier, target, not after) for earlier in record.undoes]
    return touched
