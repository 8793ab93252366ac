"""Subjects: the concepts, examples and cluster sets that people judge images for.

To get a subject's definition, replay its log entries and skip the undone ones. That makes every change undoable.
The result is stored as a `Subject`, so that readers need not replay anything.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.snapshots.derived import SUBJECTS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.results import Ref
from mimsi_index.store import Change, Entry, Subject

CONCEPT, EXAMPLE, CLUSTER_SET = "concept", "example", "cluster set"
_PUBLIC_ID = re.compile(r"mimsi:subject:([0-9]{1,9})")


def canonical(name: str) -> str:
    """The form in which names match: without regard to case, Unicode form or outer spaces."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).strip()


def public_id(subject: Subject) -> str:
    """Stands for the subject's name in any call, and outlasts renames and merges."""
    return f"mimsi:subject:{subject.number}"


def find(view: View, kind: str, name: str) -> Subject | None:
    subject = holder(view, kind, checks.name(name, f"A {kind}'s name"))
    if subject is not None and not subject.exists and _PUBLIC_ID.fullmatch(name.strip()):
        raise NotFound(f"The creation of the {kind} {subject.name!r} was undone.")
    return subject if subject is not None and subject.exists else None


def get(view: View, kind: str, name: str) -> Subject:
    subject = find(view, kind, name)
    if subject is None:
        raise NotFound(f"{view.engine.path.name} has no {kind} called {name!r}.")
    return subject


def kind_of(view: View, name: str) -> str:
    """For a call that takes a concept or a cluster set: which of them a name means. A concept comes first."""
    if (subject := with_id(view, name)) is not None:
        return CLUSTER_SET if subject.kind == CLUSTER_SET else CONCEPT
    return CLUSTER_SET if not find(view, CONCEPT, name) and find(view, CLUSTER_SET, name) else CONCEPT


def with_id(view: View, name: str) -> Subject | None:
    """The subject whose `public_id` a name is, even a deleted or merged one."""
    match = _PUBLIC_ID.fullmatch(checks.name(name))
    return view.txn.subjects.get(int(match[1])) if match else None


def target(view: View, concept: str | None, like: Ref | None) -> tuple[str, str]:
    """The kind and name of the subject that a call is about. An example is named by its row."""
    if concept is not None and like is None:
        return CONCEPT, concept
    if like is not None and concept is None:
        return EXAMPLE, str(refs.row(view, like))
    raise InvalidInput("Name either a concept or, with like=, an indexed example.")


def holder(view: View, kind: str, name: str) -> Subject | None:
    """The subject that owns a name, even one whose every receipt is undone. The name may be a `public_id`."""
    if match := _PUBLIC_ID.fullmatch(name):
        return _identified(view, kind, int(match[1]))
    number = view.txn.names.get((kind, canonical(name)))
    return None if number is None else view.txn.subjects.get(number)


@derived(depends_on=[SUBJECTS])
def every(view: View, kind: str) -> list[Subject]:
    """The subjects of a kind that exist, oldest first."""
    return [subject for _, subject in view.txn.subjects.items() if subject.kind == kind and subject.exists]


def tags(view: View) -> list[Subject]:
    """The concepts that are not hidden, oldest first."""
    return [subject for subject in every(view, CONCEPT) if not subject.hidden]


def obtain(view: View, kind: str, name: str) -> Subject:
    """In a write: the subject of that name, new if need be. It comes to exist with its first entry."""
    name = checks.name(name, f"A {kind}'s name")
    subject = holder(view, kind, name)
    if subject is None:
        view.header.subjects += 1
        subject = Subject(view.header.subjects, kind, name, exists=False)
        view.txn.names.put((kind, canonical(name)), subject.number)
        view.txn.subjects.put(subject.number, subject)
    return subject


def live_entries(view: View, number: int, after: int = 0) -> Iterator[tuple[int, Entry]]:
    """A subject's own entries that have not been undone, with their receipts, oldest first."""
    undoers = view.txn.undoers
    return (item for item in view.txn.entries.of(number).items(after) if undoers.get(item[0]) is None)


def absorbed(view: View, subject: Subject) -> list[int]:
    """The numbers of a subject and of all that were merged into it."""
    found, pending = {subject.number: subject}, list(subject.absorbed)
    while pending:
        number = pending.pop()
        if number not in found and (other := view.txn.subjects.get(number)):
            found[number] = other
            pending += other.absorbed
    return list(found)


def replay(view: View, changes: Mapping[int, Entry | None]) -> None:
    """Bring definitions up to date: by one new entry each or, for None, from all their live entries.

    The subjects that these were merged into have changed too.
    """
    pending, replayed = list(changes), {}
    for number in pending:
        if number not in replayed and (subject := view.txn.subjects.get(number)):
            _release_name(view, subject)
            replayed[number] = subject = _replayed(view, subject, changes.get(number))
            view.txn.subjects.put(number, subject)
            view.header.note(Change.SUBJECTS)
            if subject.settings.merged_into is not None:
                pending.append(subject.settings.merged_into)
    for subject in replayed.values():
        _claim_name(view, subject)


def erase(view: View, subject: Subject) -> None:
    _release_name(view, subject)
    view.txn.subjects.delete(subject.number)
    view.txn.texts.delete(subject.number)
    view.txn.audits.delete(subject.number)
    view.txn.entries.of(subject.number).clear()
    view.header.note(Change.SUBJECTS)


def _identified(view: View, kind: str, number: int) -> Subject:
    """Unlike a name, an id is never read as a search phrase or as a new concept."""
    subject, passed = view.txn.subjects.get(number), {number}
    while subject and (heir := subject.settings.merged_into) is not None and heir not in passed:
        subject = view.txn.subjects.get(heir)
        passed.add(heir)
    if subject is None or subject.kind != kind or subject.settings.deleted:
        raise NotFound(f"This {kind} was deleted from {view.engine.path.name}.")
    return subject


def _replayed(view: View, subject: Subject, new: Entry | None) -> Subject:
    if new is None:
        subject = Subject(subject.number, subject.kind, subject.first_name)
        entries = [entry for _, entry in live_entries(view, subject.number)]
    else:
        entries = [new]
    for entry in entries:
        subject.apply(entry)
    # A set whose creation was undone has no class, though later receipts about it may still stand.
    is_defined = subject.classes if subject.kind == CLUSTER_SET else entries
    subject.exists = bool(is_defined) and not subject.settings.deleted
    subject.changed_at = view.header.generation
    return subject


def _release_name(view: View, subject: Subject) -> None:
    key = subject.kind, canonical(subject.name)
    if view.txn.names.get(key) == subject.number:
        view.txn.names.delete(key)


def _claim_name(view: View, subject: Subject) -> None:
    if subject.settings.deleted:
        return
    other = holder(view, subject.kind, subject.name)
    if other is None or not other.exists:
        view.txn.names.put((subject.kind, canonical(subject.name)), subject.number)
    elif subject.exists:
        raise InvalidInput(f"There is already a {subject.kind} called {other.name!r}. Rename or delete it first.")
