"""Erasing images, users and concepts from the facts. The bytes leave the disk at the next compaction."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import NotFound
from mimsi_index.store import Entry, LogRecord, Subject, Table


def purge(view: View, rows: Rows) -> None:
    """Erase images, removed or not, with their judgments and the feedback on them as examples. Costs O(log)."""
    txn, rows = view.txn, np.unique(rows)
    if not len(rows):
        return
    catalog.remove(view, rows[view.live[rows]])
    images = dict(zip(rows.tolist(), view.records(rows), strict=True))
    if files := {row: image for row, image in images.items() if image.paths or image.digest}:
        from mimsi_index.engine.catalog.paths import forget_paths

        forget_paths(view, files)  # one that waits after a reencode is not live, but has paths
    for row, image in images.items():
        txn.delete(Table.IDS, image.id.encode())
        if image.digest is not None and txn.get(Table.DIGESTS, image.digest) == row:
            txn.delete(Table.DIGESTS, image.digest)
        if example := subjects.holder(view, subjects.EXAMPLE, str(row)):
            subjects.erase(view, example)
    catalog.put_records(view, dict.fromkeys(rows.tolist()))

    gone, touched = set(rows.tolist()), set()
    for receipt, record in list(txn.numbered(LogRecord, Table.LOG)):
        if record.implied is not None and not gone.isdisjoint(record.implied.tolist()):
            record.implied = record.implied[~np.isin(record.implied, rows)]
            txn.put(Table.LOG, receipt, record)
            touched.update(record.subjects)
        for number in record.subjects:
            entry = txn.load(Entry, Table.ENTRIES, (number, receipt))
            if entry and entry.answers is not None and not gone.isdisjoint(entry.answers[:, 0].tolist()):
                entry.answers = entry.answers[~np.isin(entry.answers[:, 0], rows)]
                entry.boxes = [box for box in entry.boxes if box[0] not in gone]
                txn.put(Table.ENTRIES, (number, receipt), entry)
                touched.add(number)
    _finish(view, touched)


def forget(view: View, user: str) -> int:
    """Erase a user's name and answers, and the subjects that nobody else has touched. Returns their receipts' count.

    What they set on a subject that others use (its name, its classes), and their undos of others, stay unsigned.
    """
    txn, user = view.txn, checks.name(checks.user(user), "A user's name")
    own = {receipt: record for receipt, record in txn.numbered(LogRecord, Table.LOG) if record.user == user}
    if not own:
        raise NotFound(f"{view.engine.path.name} holds nothing by the user {user!r}.")
    shared = set()
    for number in {number for record in own.values() for number in record.subjects}:
        subject = subjects.numbered(view, number)
        if subject is not None and _used_by_others(view, subject, set(own)):
            shared.add(number)
        elif subject is not None:
            subjects.erase(view, subject)
    for receipt, record in own.items():
        kept = [number for number in record.subjects if number in shared and _keep_settings(view, number, receipt)]
        undoes = [target for target in record.undoes if txn.get(Table.LOG, target) is not None]
        if kept or undoes:
            remaining = kept or [number for number in record.subjects if number in shared]
            txn.put(Table.LOG, receipt, LogRecord(record.action, record.time, None, remaining, undoes))
        else:
            txn.delete(Table.LOG, receipt)
            txn.delete(Table.UNDONE, receipt)
    _finish(view, shared)
    return len(own)


def purge_subject(view: View, kind: str, name: str) -> None:
    """Erase a concept or a cluster set, and those merged into it, with their answers. Their receipts stay, empty."""
    for number in subjects.absorbed(view, subjects.get(view, kind, name)):
        if subject := subjects.numbered(view, number):
            subjects.erase(view, subject)
    _finish(view, set())


def _used_by_others(view: View, subject: Subject, own: set[int]) -> bool:
    entries = (key for number in subjects.absorbed(view, subject) for key, _ in view.txn.scan(Table.ENTRIES, number))
    return any(int.from_bytes(key) not in own for key in entries)


def _keep_settings(view: View, number: int, receipt: int) -> bool:
    """Strip an entry to its settings. Returns whether anything is left."""
    entry = view.txn.load(Entry, Table.ENTRIES, (number, receipt))
    if entry is None or not entry.settings:
        view.txn.delete(Table.ENTRIES, (number, receipt))
        return False
    view.txn.put(Table.ENTRIES, (number, receipt), Entry(entry.settings))
    return True


def _finish(view: View, touched: set[int]) -> None:
    subjects.fold(view, dict.fromkeys(touched))
    upkeep.forget_learned(view)
    view.header.erased_at = view.header.rewritten_at = view.header.generation
