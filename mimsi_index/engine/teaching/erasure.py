"""Erasing images, users, concepts and cluster sets from the facts. The bytes leave the disk at the next compaction."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mimsi_index.arrays import Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog, refs
from mimsi_index.engine.judgments import log, retries, subjects
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots.engine import writes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import NotFound
from mimsi_index.results import Refs
from mimsi_index.store import Change, Entry, LogRecord, Subject


@writes
def remove(view: View, images: Refs, purge: bool) -> None:
    """Take images out. A purge also erases them, with their judgments and the feedback on them as examples."""
    rows = np.unique(refs.rows(view, images, removed=purge))
    catalog.remove(view, rows[view.live[rows]])
    if purge and len(rows):
        examples = list(filter(None, (subjects.holder(view, subjects.EXAMPLE, str(row)) for row in rows.tolist())))
        receipts = _receipts_of(view, [example.number for example in examples])
        for example in examples:
            subjects.erase(view, example)
        catalog.erase(view, rows)
        touched, struck = _strike_from_log(view, rows)
        retries.erase(view, receipts | struck, of_images=True)
        _finish(view, touched)
    view.afterwards.append(lambda: upkeep.after_write(view.engine))


@writes
def forget_user(view: View, user: str) -> int:
    """Erase a user's name and answers, and the subjects that nobody else has touched. Returns their receipts' count.

    What they set on a subject that others use (its name, its classes), and their undos of others, stay unsigned.
    """
    txn, user = view.txn, checks.name(checks.user(user), "A user's name")
    own = {receipt: record for receipt, record in txn.log.items() if record.user == user}
    if not own:
        raise NotFound(f"{view.engine.path.name} holds nothing by the user {user!r}.")
    retries.erase(view, {*own, *(undoer for receipt in own for undoer in log.undoers(view, receipt))})
    shared = set()
    for subject in filter(None, map(txn.subjects.get, {n for record in own.values() for n in record.subjects})):
        entries = (item for number in subjects.absorbed(view, subject) for item in txn.entries.of(number).items())
        if any(receipt not in own for receipt, _ in entries):
            shared.add(subject.number)
        else:
            subjects.erase(view, subject)
    for receipt, record in own.items():
        kept = [number for number in record.subjects if number in shared and _strip_answers(view, number, receipt)]
        undoes = [target for target in record.undoes if txn.log.get(target) is not None]
        if kept or undoes:
            remaining = kept or [number for number in record.subjects if number in shared]
            txn.log.put(receipt, LogRecord(record.action, record.time, None, remaining, undoes))
        else:
            txn.log.delete(receipt)
            txn.undoers.delete(receipt)
    _finish(view, shared)
    return len(own)


@writes
def forget_name(view: View, kind: str, name: str) -> None:
    """Erase every concept or cluster set of a name, even a deleted or undone one. Their receipts stay, empty.

    One that was renamed or merged lives on in something else that people use. It keeps its answers, and loses the name.
    An id stands for its own subject only, and not for others of the same name.
    """
    wanted = subjects.canonical(checks.name(name, f"A {kind}'s name"))
    of_kind = [subject for _, subject in view.txn.subjects.items() if subject.kind == kind]
    meant, identified = of_kind, subjects.with_id(view, name)
    if identified is not None and identified.kind == kind:
        meant, wanted = [identified], subjects.canonical(identified.name)
    named = [own for own in meant if subjects.canonical(own.name) == wanted and not _has_heir(view, own)]
    erased = {number for subject in named for number in subjects.absorbed(view, subject)}
    receipts = _receipts_of(view, erased)
    for subject in of_kind:
        if subject.number in erased:
            subjects.erase(view, subject)
    renamed = [own.number for own in meant if own.number not in erased and _drop_name(view, own, wanted)]
    if not erased and not renamed:
        raise NotFound(f"{view.engine.path.name} has no {kind} called {name!r}.")
    retries.erase(view, receipts | _receipts_of(view, renamed))
    _finish(view, renamed)


def _receipts_of(view: View, numbers: Iterable[int]) -> set[int]:
    return {receipt for number in numbers for receipt, _ in view.txn.entries.of(number).items()}


def _has_heir(view: View, subject: Subject) -> bool:
    heir = subject.settings.merged_into
    return heir is not None and view.txn.subjects.get(heir) is not None


def _drop_name(view: View, subject: Subject, unwanted: str) -> bool:
    """Replace a name wherever it is a subject's first name, a later one, or a prompt no longer in force."""
    stand_in, entries, found = f"forgotten {subject.number}", view.txn.entries.of(subject.number), False
    if subjects.canonical(subject.first_name) == unwanted:
        view.txn.subjects.put(subject.number, replace(subject, first_name=stand_in))
        found = True
    replacements = {"name": stand_in}
    if not subject.exists or subjects.canonical(subject.settings.prompt or "") != unwanted:
        replacements["prompt"] = ""
    for receipt, entry in list(entries.items()):
        for key, replacement in replacements.items():
            if subjects.canonical(entry.settings.get(key, "")) == unwanted:
                entry.settings[key] = replacement
                entries.put(receipt, entry)
                found = True
    if found:
        view.txn.texts.delete(subject.number)
    return found


def _strike_from_log(view: View, rows: Rows) -> tuple[set[int], set[int]]:
    """Take the answers about some rows out of the log. Returns the subjects and receipts that had any. Costs O(log)."""
    txn, gone, touched, struck = view.txn, set(rows.tolist()), set(), set()
    for receipt, record in list(txn.log.items()):
        if record.implied is not None and not gone.isdisjoint(record.implied.tolist()):
            txn.log.put(receipt, replace(record, implied=record.implied[~np.isin(record.implied, rows)]))
            touched.update(record.subjects)
            struck.add(receipt)
    for number, receipt, entry in list(txn.entries.items()):
        if entry.answers is not None and not gone.isdisjoint(entry.answers[:, 0].tolist()):
            entry.answers = entry.answers[~np.isin(entry.answers[:, 0], rows)]
            entry.boxes = [box for box in entry.boxes if box[0] not in gone]
            txn.entries.of(number).put(receipt, entry)
            touched.add(number)
            struck.add(receipt)
    return touched, struck


def _strip_answers(view: View, number: int, receipt: int) -> bool:
    """Leave of an entry only what it changes in a definition. Returns whether anything is left."""
    entries = view.txn.entries.of(number)
    stripped = replace(entries.get(receipt) or Entry(), answers=None, boxes=[], complete=False)
    if stripped == Entry():
        entries.delete(receipt)
        return False
    entries.put(receipt, stripped)
    return True


def _finish(view: View, touched: Iterable[int]) -> None:
    subjects.replay(view, dict.fromkeys(touched))
    catalog.keep_judged(view, log.judged_rows(view))
    view.txn.derived.clear()
    view.header.note(Change.ERASURE, Change.REWRITE)
