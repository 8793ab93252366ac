"""A cluster set's classes. Class j of every array is `subject.classes[j]`; the log knows it by its label."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

from mimsi_index.engine import checks
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import NotFound
from mimsi_index.store import Subject

_NAMES_SHOWN = 12
_CLASS_ID_PREFIX = "mimsi:class:"


def named(view: View, name: str) -> Subject:
    found = subjects.find(view, subjects.CLUSTER_SET, name)
    if found is None:
        raise NotFound(f"{view.engine.path.name} has no cluster set called {name!r}. Create it first.")
    return found


def numbered(view: View, number: int) -> Subject:
    found = view.txn.subjects.get(number)
    if found is None or not found.exists:
        raise NotFound(f"This cluster set was deleted from {view.engine.path.name}, or its creation was undone.")
    return found


def class_names(cluster_set: Subject) -> list[str]:
    names: dict[str, str] = {}
    for _, name in cluster_set.classes:
        while subjects.canonical(name) in names:  # an undo can bring back a name that was given out again
            name += "'"
        names[subjects.canonical(name)] = name
    return list(names.values())


def class_ids(cluster_set: Subject) -> list[str]:
    """Each stands for its class's name in any call, and outlasts a rename."""
    return [f"{_CLASS_ID_PREFIX}{label}" for label, _ in cluster_set.classes]


def column(cluster_set: Subject, name: str) -> int:
    """The position of a class, given its name or its id."""
    names, wanted = class_names(cluster_set), subjects.canonical(checked_name(name))
    for position, own in enumerate(names):
        if subjects.canonical(own) == wanted:
            return position
    if wanted.startswith(_CLASS_ID_PREFIX):
        if wanted not in (ids := class_ids(cluster_set)):
            raise NotFound(f"This class was removed from the cluster set {cluster_set.name!r}.")
        return ids.index(wanted)
    shown = ", ".join(map(repr, names[:_NAMES_SHOWN])) + ", ..." * (len(names) > _NAMES_SHOWN)
    raise NotFound(f"The cluster set {cluster_set.name!r} has no class {name!r}. Its classes are {shown}.")


def label(cluster_set: Subject, name: str) -> int:
    """The number of a class in the log."""
    return cluster_set.classes[column(cluster_set, name)][0]


def checked_name(name: object) -> str:
    return checks.name(name, "A class's name")


def new_labels(view: View, cluster_set: Subject, names: Iterable[str]) -> list[int]:
    """Labels that the set has never used. They come from the names, so that two indexes' logs can be merged."""
    entries = view.txn.entries.of(cluster_set.number).items()
    used = {label for _, entry in entries for label, _ in entry.added_classes}
    labels = []
    for name in names:
        label = zlib.crc32(subjects.canonical(name).encode()) >> 2
        while label in used:
            label += 1
        used.add(label)
        labels.append(label)
    return labels
