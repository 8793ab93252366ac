"""From everyone's answers about a set's classes to those that stand."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Rows, positions_in
from mimsi_index.engine.judgments import verdicts
from mimsi_index.engine.judgments.definition import Definition
from mimsi_index.engine.snapshots.view import View
from mimsi_index.store.records import NO, YES


@dataclass(frozen=True)
class ClassAnswers:
    """The answers about a set's present classes, oldest first, as columns. Rows may have been removed."""

    rows: Rows
    classes: Rows
    values: Rows
    users: Rows
    receipts: Rows

    def take(self, which: Mask | slice) -> ClassAnswers:
        return ClassAnswers(*(column[which] for column in vars(self).values()))


@dataclass(frozen=True)
class Standing:
    """n judged rows, ascending, and whether each is, or is not, of each of k classes; both (n, k).

    A row has one `yes` at most, and then a `no` for every other class. `sources` (n, k) holds the position of the
    answer that settled each.
    """

    rows: Rows
    yes: Mask
    no: Mask
    sources: Rows

    def among(self, mask: Mask) -> Standing:
        kept = mask[self.rows]
        return self if kept.all() else Standing(*(column[kept] for column in vars(self).values()))


def answers(view: View, own: Definition) -> ClassAnswers:
    given, order = verdicts.answers(view, own.subject), np.argsort(own.labels)
    places, present = positions_in(np.array(own.labels)[order], given.labels)
    return ClassAnswers(given.rows, order[places], given.values, given.users, given.receipts).take(present)


def standing(view: View, own: Definition) -> Standing:
    stamp = view.header.rewritten_at, own.subject.changed_at
    return view.cached("standing", own.subject.number, stamp, lambda: settle(answers(view, own), len(own.names)), 64)


def settle(given: ClassAnswers, k: int) -> Standing:
    """Costs O(answers log answers + judged rows * k).

    A user's latest answer about a class replaces their earlier one. Their latest yes, while it stands, is their no
    for every other class. Between users the majority wins, and the latest answer breaks a tie.
    """
    rows, places = np.unique(given.rows, return_inverse=True)
    voters = places * (int(given.users.max(initial=0)) + 1) + given.users
    latest = is_last(voters * k + given.classes, np.ones(len(voters), bool))
    ayes = np.flatnonzero(latest & is_last(voters, given.values == YES))
    noes = np.flatnonzero(latest & (given.values == NO))

    def last(positions: Rows) -> Rows:
        table = np.full((len(rows), k), -1)
        np.maximum.at(table, (places[positions], given.classes[positions]), positions)
        return table

    def count(positions: Rows) -> Rows:
        cells = places[positions] * k + given.classes[positions]
        return np.bincount(cells, minlength=len(rows) * k).reshape(len(rows), k)

    in_favour, last_yes = count(ayes), last(ayes)
    margin = 2 * in_favour - in_favour.sum(1, keepdims=True) - count(noes[~np.isin(voters[noes], voters[ayes])])
    newest = last_yes.max(1, keepdims=True)
    runner_up = np.where(last_yes == newest, -1, last_yes).max(1, keepdims=True)
    last_no = np.maximum(last(noes), np.where(last_yes == newest, runner_up, newest))
    yes = (margin > 0) | ((margin == 0) & (last_yes > last_no))
    no = ~yes & (last_no >= 0)
    judged = (yes | no).any(1)
    sources = np.where(yes, last_yes, last_no)
    return Standing(rows[judged], yes[judged], no[judged], sources[judged])


def is_last(keys: Rows, among: Mask) -> Mask:
    """Marks the last position of each key among some."""
    backwards = np.flatnonzero(among)[::-1]
    marks = np.zeros(len(keys), bool)
    marks[backwards[np.unique(keys[backwards], return_index=True)[1]]] = True
    return marks
