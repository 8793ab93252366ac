"""Subjects: the concepts, examples and cluster sets that people judge images for.

A subject's definition is not stored apart from the log. Each entry may set some of its settings, and the
definition is the fold of the entries that have not been undone. That makes every change undoable.
"""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Iterator

from mimsi_index.engine import checks
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.store import Entry, Subject, Table

CONCEPT, EXAMPLE, CLUSTER_SET = "concept", "example", "cluster set"


def canonical(name: str) -> str:
    """The form in which names match: without regard to case, Unicode form or outer spaces."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).strip()


def find(view: View, kind: str, name: str) -> Subject | None:
    subject = holder(view, kind, checks.name(name, f"A {kind}'s name"))
    return subject if subject is not None and subject.exists else None


def get(view: View, kind: str, name: str) -> Subject:
    subject = find(view, kind, name)
    if subject is None:
        raise NotFound(f"{view.engine.path.name} has no {kind} called {name!r}.")
    return subject


def holder(view: View, kind: str, name: str) -> Subject | None:
    """The subject that owns a name, even one whose every receipt is undone."""
    number = view.txn.get(Table.NAMES, _name_key(kind, name))
    return None if number is None else numbered(view, number)


def numbered(view: View, number: int) -> Subject | None:
    return view.txn.load(Subject, Table.SUBJECTS, number)


def every(view: View, kind: str) -> list[Subject]:
    """The subjects of a kind that exist, oldest first."""

    def scan() -> list[Subject]:
        return [s for _, s in view.txn.numbered(Subject, Table.SUBJECTS) if s.kind == kind and s.exists]

    return view.cached("subjects", kind, view.header.subjects_at, scan)


def obtain(view: View, kind: str, name: str) -> Subject:
    """In a write: the subject of that name, new if need be. It comes to exist with its first entry."""
    name = checks.name(name, f"A {kind}'s name")
    subject = holder(view, kind, name)
    if subject is None:
        view.header.subjects += 1
        subject = Subject(view.header.subjects, kind, name, exists=False)
        view.txn.put(Table.NAMES, _name_key(kind, name), subject.number)
        view.txn.put(Table.SUBJECTS, subject.number, subject)
    return subject


def live_entries(view: View, number: int, after: int = 0) -> Iterator[tuple[int, Entry]]:
    """A subject's own entries that have not been undone, with their receipts, oldest first."""
    for receipt, entry in view.txn.numbered(Entry, Table.ENTRIES, number, after):
        if view.txn.get(Table.UNDONE, receipt) is None:
            yield receipt, entry


def absorbed(view: View, subject: Subject) -> list[int]:
    """The numbers of a subject and of all that were merged into it."""
    merged = [numbered(view, value) for key, value in subject.settings.items() if key.startswith("absorbs ")]
    return [subject.number, *(number for other in merged if other for number in absorbed(view, other))]


def fold(view: View, changes: dict[int, Entry | None]) -> None:
    """Bring definitions up to date: by one new entry each or, for None, from all their live entries."""
    header, txn = view.header, view.txn
    folded = []
    for number, new in changes.items():
        subject = numbered(view, number)
        if subject is None:
            continue
        _release_name(view, subject)
        entries = [entry for _, entry in live_entries(view, number)] if new is None else [new]
        settings = {} if new is None else subject.settings
        for entry in entries:
            settings |= entry.settings
        subject.settings, subject.exists = settings, bool(entries) and not settings.get("deleted")
        subject.changed_at = header.subjects_at = header.generation
        txn.put(Table.SUBJECTS, number, subject)
        folded.append(subject)
    for subject in folded:
        _claim_name(view, subject)
    heirs = {subject.settings["merged_into"] for subject in folded if "merged_into" in subject.settings}
    if heirs - changes.keys():
        fold(view, dict.fromkeys(heirs - changes.keys()))


def erase(view: View, subject: Subject) -> None:
    _release_name(view, subject)
    for table in Table.SUBJECTS, Table.ENTRIES, Table.TEXTS, Table.STATES:
        view.txn.clear(table, subject.number)
    view.header.subjects_at = view.header.generation


def _release_name(view: View, subject: Subject) -> None:
    key = _name_key(subject.kind, subject.name)
    if view.txn.get(Table.NAMES, key) == subject.number:
        view.txn.delete(Table.NAMES, key)


def _claim_name(view: View, subject: Subject) -> None:
    if subject.settings.get("deleted"):
        return
    other = holder(view, subject.kind, subject.name)
    if other is None or not other.exists:
        view.txn.put(Table.NAMES, _name_key(subject.kind, subject.name), subject.number)
    elif subject.exists:
        raise InvalidInput(f"There is already a {subject.kind} called {other.name!r}. Rename or delete it first.")


def _name_key(kind: str, name: str) -> bytes:
    return hashlib.blake2b(f"{kind}:{canonical(name)}".encode(), digest_size=16).digest()
