"""From everyone's answers to those that stand. A concept is counted as a cluster set with one class."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, positions_in
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.derived import REWRITES, SUBJECT, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import Box
from mimsi_index.store import Entry, Subject
from mimsi_index.store.records import CLEAR, NO, YES

IMPLIED = 3  # beside NO, YES and CLEAR: a no that follows from `complete=`


@dataclass(frozen=True)
class Answers:
    """A subject's answers that have not been undone, oldest first, as columns. Rows may have been removed."""

    rows: Rows = field(default_factory=NO_ROWS.copy)
    classes: Rows = field(default_factory=NO_ROWS.copy)
    values: Rows = field(default_factory=NO_ROWS.copy)
    users: Rows = field(default_factory=NO_ROWS.copy)  # positions in `user_names`
    receipts: Rows = field(default_factory=NO_ROWS.copy)
    user_names: tuple[str | None, ...] = ()
    boxes: dict[tuple[int, int], Box] = field(default_factory=dict)  # by (receipt, row)
    last_receipt: int = 0

    def take(self, which: Mask | slice) -> Answers:
        columns = self.rows, self.classes, self.values, self.users, self.receipts
        rows, classes, values, users, receipts = (column[which] for column in columns)
        return replace(self, rows=rows, classes=classes, values=values, users=users, receipts=receipts)

    def box(self, position: int) -> Box | None:
        """The region that the answer at a position named."""
        return None if position < 0 else self.boxes.get((int(self.receipts[position]), int(self.rows[position])))


@dataclass(frozen=True)
class Tally:
    """n judged rows, ascending, and whether each is, or is not, of each of k classes; both (n, k).

    A row has one `yes` at most, and then a `no` for every other class. `sources` (n, k) holds the position among the
    `Answers` of the one that settled each.
    """

    rows: Rows
    yes: Mask
    no: Mask
    sources: Rows

    @property
    def relevant(self) -> Mask:
        """For a concept: whether each row shows it."""
        return self.yes[:, 0]

    def take(self, which: Mask) -> Tally:
        return self if which.all() else Tally(self.rows[which], self.yes[which], self.no[which], self.sources[which])


def answers(view: View, subject: Subject) -> Answers:
    """For a cluster set, only the answers about its present classes; `classes` are positions among those."""
    logged = _logged(view, subject)
    if subject.kind != subjects.CLUSTER_SET:
        return logged
    labels = np.array([label for label, _ in subject.classes], np.int64)
    order = np.argsort(labels)
    places, present = positions_in(labels[order], logged.classes)
    return replace(logged.take(present), classes=order[places[present]])


@derived(depends_on=[REWRITES, SUBJECT])
def tally(view: View, subject: Subject) -> Tally:
    """What stands for a subject. Rows may have been removed.

    An example is relevant to itself until someone says otherwise; that has the source -1.
    """
    found = count(answers(view, subject), len(subject.classes) or 1)
    if subject.kind != subjects.EXAMPLE or (row := int(subject.name)) in found.rows:
        return found
    at = found.rows.searchsorted(row)
    yes, no = np.insert(found.yes, at, True, axis=0), np.insert(found.no, at, False, axis=0)
    return Tally(np.insert(found.rows, at, row), yes, no, np.insert(found.sources, at, -1, axis=0))


def teaching(view: View, subject: Subject) -> Tally:
    """The part of the tally that a method can learn from: live images, and removed ones that kept their vectors."""
    found = tally(view, subject)
    return found.take(view.has_vectors(found.rows))


def shown(view: View, subject: Subject) -> Tally:
    """The part of the tally that is about live images."""
    found = tally(view, subject)
    return found.take(view.live[found.rows])


def count(given: Answers, k: int) -> Tally:
    """Apply the rules to answers about k classes. Costs O(answers log answers + judged rows * k).

    A user's latest answer about a class replaces their earlier one, and CLEAR withdraws it. Their latest yes, while it
    stands, is their no for every other class. Between users the majority wins, and the latest answer breaks a tie.
    An IMPLIED no counts only where no explicit answer stands.
    """
    rows, places = np.unique(given.rows, return_inverse=True)
    values, cells = given.values, places * k + given.classes
    voters = places * (int(given.users.max(initial=0)) + 1) + given.users
    ayes, noes = explicit_votes(given, k)
    if (is_implied := values == IMPLIED).any():
        implied = np.flatnonzero(is_implied & _is_last(voters, is_implied | (values == CLEAR)))
        noes = np.append(noes, implied[~np.isin(places[implied], places[np.append(ayes, noes)])])

    def last(positions: Rows) -> Rows:
        table = np.full(len(rows) * k, -1)
        np.maximum.at(table, cells[positions], positions)
        return table.reshape(len(rows), k)

    def number(positions: Rows) -> Rows:
        return np.bincount(cells[positions], minlength=len(rows) * k).reshape(len(rows), k)

    in_favour, last_yes = number(ayes), last(ayes)
    has_said_yes = np.zeros(voters.max(initial=0) + 1, bool)
    has_said_yes[voters[ayes]] = True
    against = in_favour.sum(1, keepdims=True) - in_favour + number(noes[~has_said_yes[voters[noes]]])
    newest = last_yes.max(1, keepdims=True)
    runner_up = np.where(last_yes == newest, -1, last_yes).max(1, keepdims=True)
    last_no = np.maximum(last(noes), np.where(last_yes == newest, runner_up, newest))
    yes = (in_favour > against) | ((in_favour == against) & (last_yes > last_no))
    no = ~yes & (last_no >= 0)
    return Tally(rows, yes, no, np.where(yes, last_yes, last_no)).take((yes | no).any(1))


def explicit_votes(given: Answers, k: int) -> tuple[Rows, Rows]:
    """The positions of the yeses, and of the noes, that their users have not replaced or withdrawn."""
    voters = given.rows * (int(given.users.max(initial=0)) + 1) + given.users
    latest = _is_last(voters * k + given.classes, given.values != IMPLIED)
    ayes = np.flatnonzero(latest & _is_last(voters, given.values == YES))
    return ayes, np.flatnonzero(latest & (given.values == NO))


def _is_last(keys: Rows, among: Mask) -> Mask:
    """Marks the last position of each key among some."""
    backwards = np.flatnonzero(among)[::-1]
    marks = np.zeros(len(keys), bool)
    marks[backwards[np.unique(keys[backwards], return_index=True)[1]]] = True
    return marks


@derived(depends_on=[REWRITES], follows=[SUBJECT])
def _logged(view: View, subject: Subject) -> Answers:
    """With classes as the log numbers them. Costs O(new answers) while the log has only grown."""
    earlier = _logged.earlier(view, subject)
    known = Answers() if earlier is None else earlier.value
    entries: list[tuple[int, Entry]] = []
    for number in subjects.absorbed(view, subject):
        entries += subjects.live_entries(view, number, known.last_receipt)
    entries.sort(key=lambda item: item[0])
    codes, boxes = {name: code for code, name in enumerate(known.user_names)}, dict(known.boxes)
    tables, users, receipts = [np.empty((0, 3), np.int32)], [0], [0]
    for receipt, entry in entries:
        record = view.txn.log.get(receipt)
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
        np.concatenate([known.classes, table[:, 1]]),
        np.concatenate([known.values, table[:, 2]]),
        np.concatenate([known.users, np.repeat(users, sizes)]),
        np.concatenate([known.receipts, np.repeat(receipts, sizes)]),
        tuple(codes),
        boxes,
        view.header.receipts,
    )
