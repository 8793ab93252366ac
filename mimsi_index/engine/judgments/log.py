"""The judgment log: receipts, history and undo. It only grows, except by erasure."""

from __future__ import annotations

import itertools
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import NO_ROWS, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.results import Receipt
from mimsi_index.store import Entry, LogRecord, Table
from mimsi_index.store.records import CLEAR, NO, YES


def answer_table(yes: Rows = NO_ROWS, no: Rows = NO_ROWS, clear: Rows = NO_ROWS, label: int = 0) -> NDArray[np.int32]:
    """Rows as `Entry.answers`. `label` numbers the class in a cluster set."""
    groups = [np.unique(rows) for rows in (yes, no, clear)]
    table = np.full((sum(map(len, groups)), 3), label, np.int32)
    table[:, 0] = np.concatenate(groups)
    table[:, 2] = np.repeat([YES, NO, CLEAR], [len(group) for group in groups])
    return table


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
    return receipt(view, insert(view, record, entries), record)


def insert(view: View, record: LogRecord, entries: Mapping[int, Entry]) -> int:
    """Put a complete record at the end of the log, and apply it. Returns its receipt's id."""
    header = view.header
    header.receipts += 1
    view.txn.put(Table.LOG, header.receipts, record)
    for number, entry in entries.items():
        view.txn.put(Table.ENTRIES, (number, header.receipts), entry)
    changes: dict[int, Entry | None] = dict(entries)
    for target in record.undoes:
        changes |= dict.fromkeys(_mark(view, target, header.receipts, True))
    subjects.fold(view, changes)
    if record.undoes or any("merged_into" in entry.settings for entry in entries.values()):
        header.rewritten_at = header.generation
    return header.receipts


def undo(view: View, receipt_id: int | Receipt | None, user: str | None) -> Receipt:
    """Undo one receipt or, given None, the user's latest that stands and is no undo itself."""
    user = checks.user(user)
    if receipt_id is None:
        for receipt_id in range(view.header.receipts, 0, -1):
            record = view.txn.load(LogRecord, Table.LOG, receipt_id)
            if record and record.user == user and record.action != "undo" and not _undoers(view, receipt_id):
                return _undo(view, [receipt_id], user)
        raise NotFound("There is nothing to undo." if user is None else f"{user!r} has nothing to undo.")
    number = _receipt_number(receipt_id)
    if not 0 < number <= view.header.receipts or view.txn.get(Table.LOG, number) is None:
        raise NotFound(f"{view.engine.path.name} has no receipt {number}. See its history.")
    if undoers := _undoers(view, number):
        raise InvalidInput(f"Receipt {number} is already undone. To bring it back, undo receipt {undoers[0]}.")
    return _undo(view, [number], user)


def undo_user(view: View, whose: str, since: datetime | None, user: str | None) -> Receipt:
    whose, start = checks.name(checks.user(whose), "A user's name"), _timestamp(since)
    records = view.txn.numbered(LogRecord, Table.LOG)
    targets = [number for number, record in records if record.user == whose and record.time >= start]
    if all(_undoers(view, number) for number in targets):
        raise NotFound(f"{whose!r} has nothing to undo{'' if since is None else ' since then'}.")
    return _undo(view, targets, checks.user(user))


def history(
    view: View, *, concept: str | None, user: str | None, since: datetime | None, limit: int | None
) -> list[Receipt]:
    """The latest `limit` receipts that match, oldest first. Costs O(receipts passed over)."""
    start, user = _timestamp(since), checks.user(user)
    numbers: Sequence[int] = range(1, view.header.receipts + 1)
    if concept is not None:
        kind = subjects.CLUSTER_SET if subjects.find(view, subjects.CLUSTER_SET, concept) else subjects.CONCEPT
        subject = subjects.holder(view, subjects.CONCEPT, concept) or subjects.get(view, kind, concept)
        entries = (view.txn.scan(Table.ENTRIES, number) for number in subjects.absorbed(view, subject))
        own = {int.from_bytes(key) for key, _ in itertools.chain(*entries)}
        numbers = sorted(own.union(*(_undoers(view, number) for number in own)))
    records = ((number, view.txn.load(LogRecord, Table.LOG, number)) for number in reversed(numbers))
    matching = (
        receipt(view, number, record)
        for number, record in records
        if record and record.time >= start and user in (None, record.user)
    )
    return list(itertools.islice(matching, None if limit is None else checks.count(limit, "limit")))[::-1]


def receipt(view: View, number: int, record: LogRecord) -> Receipt:
    counts, names = np.zeros(3, np.int64), []
    for subject_number in record.subjects:
        subject = subjects.numbered(view, subject_number)
        entry = view.txn.load(Entry, Table.ENTRIES, (subject_number, number))
        if subject is not None and subject.kind != subjects.EXAMPLE:
            names.append(subject.name)
        if entry is not None and entry.answers is not None:
            counts += np.bincount(entry.answers[:, 2], minlength=3)
    yes, no, cleared = counts[[YES, NO, CLEAR]].tolist()
    when, undone = datetime.fromtimestamp(record.time, UTC), bool(_undoers(view, number))
    return Receipt(number, record.action, when, record.user, names, yes, no, cleared, record.undoes, undone)


def _undo(view: View, targets: list[int], user: str | None) -> Receipt:
    records = filter(None, (view.txn.load(LogRecord, Table.LOG, target) for target in targets))
    touched = sorted({number for record in records for number in record.subjects})
    record = LogRecord("undo", time.time(), user, touched, targets)
    return receipt(view, insert(view, record, {}), record)


def _mark(view: View, target: int, undoer: int, undone: bool) -> set[int]:
    """Start or end one undo's hold on a receipt, and pass the change down a chain of undos.

    Returns the subjects whose live entries changed.
    """
    touched: set[int] = set()
    pending = [(target, undoer, undone)]
    while pending:
        target, undoer, undone = pending.pop()
        before = _undoers(view, target)
        after = [other for other in before if other != undoer] + [undoer] * undone
        view.txn.put(Table.UNDONE, target, after) if after else view.txn.delete(Table.UNDONE, target)
        record = view.txn.load(LogRecord, Table.LOG, target)
        if record is not None and bool(before) != bool(after):
            touched.update(record.subjects)
            pending += [(earlier, target, not after) for earlier in record.undoes]
    return touched


def _undoers(view: View, number: int) -> list[int]:
    return view.txn.get(Table.UNDONE, number) or []


def _receipt_number(value: object) -> int:
    if isinstance(value, Receipt):
        return value.id
    return checks.count(int(value) if isinstance(value, str) and value.isdecimal() else value, "A receipt's id")


def _timestamp(since: datetime | None) -> float:
    if since is not None and not isinstance(since, datetime):
        raise InvalidInput(f"since must be a datetime, not {type(since).__name__}.")
    # A receipt shows its time rounded to the microsecond, and must match a `since` copied from it.
    return -np.inf if since is None else since.timestamp() - 1e-6
