"""A cluster set's classes and settings, read from its subject.

Answers name a class by a number. The setting "class N" holds its first name, or None once it is removed, and
"name N" a later name, so that adding, renaming and removing can each be undone alone.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from mimsi_index.engine import checks
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.judgments.subjects import CLUSTER_SET
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import NotFound
from mimsi_index.store import Subject, Table

CLASS, NAME = "class ", "name "
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class ClusterSettings:
    """How a set learns. `correct`, `move` and `reweight` switch the three parts of the second paper's feedback."""

    method: Literal["auto", "cm"] = "auto"
    measure: str = "cm"
    correct: bool = True
    move: bool = True
    reweight: bool = True


@dataclass(frozen=True)
class Definition:
    """Class j of every array is called `names[j]` and has the number `labels[j]` in the log."""

    subject: Subject
    settings: ClusterSettings
    names: list[str]
    labels: list[int]

    @classmethod
    def of(cls, subject: Subject) -> Definition:
        given, classes, taken = subject.settings, {}, set()
        for key, first_name in given.items():
            if key.startswith(CLASS) and first_name is not None:
                label = int(key.removeprefix(CLASS))
                name = given.get(f"{NAME}{label}", first_name)
                while subjects.canonical(name) in taken:  # an undo can bring back a name that was given out again
                    name += "'"
                taken.add(subjects.canonical(name))
                classes[label] = name
        settings = ClusterSettings(**{key: given[key] for key in vars(ClusterSettings()) if key in given})
        return cls(subject, settings, list(classes.values()), list(classes))

    def find(self, name: str) -> int | None:
        wanted = subjects.canonical(class_name(name))
        return next((j for j, own in enumerate(self.names) if subjects.canonical(own) == wanted), None)

    def column(self, name: str) -> int:
        column = self.find(name)
        if column is None:
            shown = ", ".join(map(repr, self.names[:_NAMES_SHOWN])) + ", ..." * (len(self.names) > _NAMES_SHOWN)
            raise NotFound(f"The cluster set {self.subject.name!r} has no class {name!r}. Its classes are {shown}.")
        return column


def class_name(name: object) -> str:
    return checks.name(name, "A class's name")


def find(view: View, name: str) -> Definition | None:
    return _standing(subjects.find(view, CLUSTER_SET, name))


def get(view: View, name: str) -> Definition:
    found = find(view, name)
    if found is None:
        raise NotFound(f"{view.engine.path.name} has no cluster set called {name!r}. Create it first.")
    return found


def numbered(view: View, number: int) -> Definition:
    found = _standing(subjects.numbered(view, number))
    if found is None:
        raise NotFound(f"This cluster set was deleted from {view.engine.path.name}, or its creation was undone.")
    return found


def every(view: View) -> list[Definition]:
    return [found for subject in subjects.every(view, CLUSTER_SET) if (found := _standing(subject))]


def new_labels(view: View, subject: Subject, names: Iterable[str]) -> list[int]:
    """Numbers that the set has never used. They come from the names, so that two indexes' logs can be merged."""
    used = {key for _, entry in view.txn.scan(Table.ENTRIES, subject.number) for key in entry["settings"]}
    labels = []
    for name in names:
        label = zlib.crc32(subjects.canonical(name).encode()) >> 2
        while f"{CLASS}{label}" in used:
            label += 1
        used.add(f"{CLASS}{label}")
        labels.append(label)
    return labels


def _standing(subject: Subject | None) -> Definition | None:
    """A set whose creation was undone has no class, though later receipts about it still stand."""
    found = Definition.of(subject) if subject is not None and subject.exists else None
    return found if found is not None and found.names else None
