"""From everyone's answers to the one that stands for each image."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import Box
from mimsi_index.store import Entry, LogRecord, Subject, Table
from mimsi_index.store.records import CLEAR, NO, YES

IMPLIED = 3  # beside NO, YES and CLEAR


@dataclass(frozen=True)
class Answers:
    """A subject's answers that have not been undone, oldest first, as columns. Rows may have been removed."""

    rows: Rows = field(default_factory=NO_ROWS.copy)
    labels: Rows = field(default_factory=NO_ROWS.copy)
    values: Rows = field(default_factory=NO_ROWS.copy)
    users: Rows = field(default_factory=NO_ROWS.copy)  # positions in `user_names`
    receipts: Rows = field(default_factory=NO_ROWS.copy)
    user_names: tuple[str | None, ...] = ()
    boxes: dict[tuple[int, int], Box] = field(default_factory=dict)  # by (receipt, row)
    last_receipt: int = 0


@dataclass(frozen=True)
class Verdicts:
    """The judged rows, ascending; whether each is relevant; and the position of the answer that settled it."""

    rows: Rows
    relevant: Mask
    sources: Rows


def answers(view: View, subject: Subject) -> Answers:
    """Costs O(new answers) while the log has only grown."""
    stamp = view.header.rewritten_at, subject.changed_at
    known_stamp, known = view.cache.get("answers", subject.number)
    if known_stamp == stamp:
        return known
    if known is None or known_stamp[0] != stamp[0] or known_stamp[1] > stamp[1]:
        known = Answers()
    found = _extended(view, subject, known)
    view.remember("answers", subject.number, stamp, found)
    return found


def verdicts(view: View, subject: Subject) -> Verdicts:
    """What stands for a concept or an example. Rows may have been removed.

    An example is relevant to itself until someone says otherwise; that verdict has the source -1.
    """

    def build() -> Verdicts:
        given = answers(view, subject)
        found = settle(given.rows, given.values, given.users)
        if subject.kind != subjects.EXAMPLE or (row := int(subject.name)) in found.rows:
            return found
        at = found.rows.searchsorted(row)
        return Verdicts(
            np.insert(found.rows, at, row), np.insert(found.relevant, at, True), np.insert(found.sources, at, -1)
        )

    return view.cached("verdicts", subject.number, (view.header.rewritten_at, subject.changed_at), build)


def box_of(given: Answers, source: int) -> Box | None:
    """The region that the answer at a position named."""
    return None if source < 0 else given.boxes.get((int(given.receipts[source]), int(given.rows[source])))


def settle(rows: Rows, values: Rows, users: Rows) -> Verdicts:
    """Apply the rules to answers in time order. Costs O(n log n).

    A user's latest answer replaces their earlier one, and CLEAR withdraws it. Between users the majority wins,
    and the latest answer breaks a tie. An IMPLIED negative counts only where no explicit answer stands.
    """
    voters = rows * (int(users.max(initial=0)) + 1) + users
    votes = _latest(voters, values != IMPLIED)
    votes = votes[values[votes] != CLEAR]
    implied = _latest(voters, (values == IMPLIED) | (values == CLEAR))
    implied = implied[(values[implied] == IMPLIED) & ~np.isin(rows[implied], rows[votes])]
    votes = np.sort(np.concatenate([votes, implied]))
    judged, places = np.unique(rows[votes], return_inverse=True)
    yes = values[votes] == YES
    latest = np.full((2, len(judged)), -1)
    np.maximum.at(latest, (yes.astype(np.intp), places), votes)
    margin = np.bincount(places, 2.0 * yes - 1, len(judged))
    relevant = (margin > 0) | ((margin == 0) & (latest[YES] > latest[NO]))
    return Verdicts(judged, relevant, np.where(relevant, latest[YES], latest[NO]))


def _latest(keys: Rows, among: Mask) -> Rows:
    """The last position of each key among some."""
    backwards = np.flatnonzero(among)[::-1]
    return backwards[np.unique(keys[backwards], return_index=True)[1]]


def _extended(view: View, subject: Subject, known: Answers) -> Answers:
    entries: list[tuple[int, Entry]] = []
    for number in subjects.absorbed(view, subject):
        entries += subjects.live_entries(view, number, known.last_receipt)
    entries.sort(key=lambda item: item[0])
    codes, boxes = {name: code for code, name in enumerate(known.user_names)}, dict(known.boxes)
    tables, users, receipts = [np.empty((0, 3), np.int32)], [0], [0]
    for receipt, entry in entries:
        record = view.txn.load(LogRecord, Table.LOG, receipt)
        assert record is not None
        own = [] if entry.answers is None else [entry.answers]
        if entry.complete and record.implied is not None:
            own.append(np.column_stack([record.implied, np.tile([0, IMPLIED], (len(record.implied), 1))]))
        tables += own
        users += [codes.setdefault(record.user, len(codes))] * len(own)
        receipts += [receipt] * len(own)
        boxes |= {(receipt, int(row)): (left, top, right, bottom) for row, left, top, right, bottom in entry.boxes}
    table, sizes = np.concatenate(tables), [len(part) for part in tables]
    return Answers(
        np.concatenate([known.rows, table[:, 0]]),
        np.concatenate([known.labels, table[:, 1]]),
        np.concatenate([known.values, table[:, 2]]),
        np.concatenate([known.users, np.repeat(users, sizes)]),
        np.concatenate([known.receipts, np.repeat(receipts, sizes)]),
        tuple(codes),
        boxes,
        view.header.receipts,
    )
