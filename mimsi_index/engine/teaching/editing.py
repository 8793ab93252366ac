"""Every change to a cluster set. Each is one receipt, made inside a write."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mimsi_index.arrays import Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import definition, log, subjects
from mimsi_index.engine.judgments.definition import CLASS, NAME, ClusterSettings, Definition
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.measures import measure_named
from mimsi_index.results import Receipt, Refs
from mimsi_index.store import Entry, Subject

MAX_CLASSES = 1000
METHODS = ("auto", "cm")


def create(view: View, name: str, seeds: Mapping[str, Refs], changes: dict[str, Any], user: str | None) -> int:
    """Returns the set's number."""
    if not isinstance(seeds, Mapping) or not seeds:
        raise InvalidInput('seeds maps each class to some of its images, such as {"forest": refs, "river": refs}.')
    if existing := definition.find(view, name):
        raise InvalidInput(
            f"There is already a cluster set called {existing.subject.name!r}. Open it, or delete it first."
        )
    if changes["method"] is None and any(value is not None for value in changes.values()):
        changes = changes | {"method": "cm"}  # the other settings mean nothing to the default learner
    subject = subjects.obtain(view, subjects.CLUSTER_SET, name)
    entry = _seeded(view, subject, [], seeds)
    entry.settings |= vars(ClusterSettings()) | _checked(ClusterSettings(), changes)
    log.append(view, "create", user, {subject.number: entry})
    return subject.number


def feedback(
    view: View,
    own: Definition,
    name: str,
    relevant: Refs | None,
    irrelevant: Refs | None,
    clear: Refs | None,
    user: str | None,
) -> Receipt:
    label = own.labels[own.column(name)]
    yes, no, cleared = refs.rows(view, relevant), refs.rows(view, irrelevant), refs.rows(view, clear, removed=True)
    log.require_disjoint(view, yes, no, cleared)
    if not len(yes) + len(no) + len(cleared):
        raise InvalidInput("There is no answer in this feedback. Name a relevant, irrelevant or cleared image.")
    return _logged(view, own, "feedback", Entry(answers=log.answer_table(yes, no, cleared, label)), user)


def label(view: View, own: Definition, members: Mapping[str, Refs], user: str | None) -> Receipt:
    if not isinstance(members, Mapping):
        raise InvalidInput('label takes a mapping from classes to their images, such as {"forest": refs}.')
    rows = {name: refs.rows(view, images) for name, images in members.items()}
    if not any(map(len, rows.values())):
        raise InvalidInput("There is no answer in these labels. Name at least one class and one image.")
    labels = [own.labels[own.column(name)] for name in rows]
    return _logged(view, own, "label", Entry(answers=_exclusive(view, rows, labels)), user)


def add_class(view: View, own: Definition, name: str, seeds: Refs, user: str | None) -> Receipt:
    return _logged(view, own, "add class", _seeded(view, own.subject, own.names, {name: seeds}), user)


def rename_class(view: View, own: Definition, name: str, new_name: str, user: str | None) -> Receipt:
    column, new_name = own.column(name), definition.class_name(new_name)
    _require_distinct([*own.names[:column], *own.names[column + 1 :], new_name])
    return _logged(view, own, "rename class", Entry({f"{NAME}{own.labels[column]}": new_name}), user)


def remove_class(view: View, own: Definition, name: str, user: str | None) -> Receipt:
    label = own.labels[own.column(name)]
    if len(own.labels) == 1:
        raise InvalidInput(f"{name!r} is the last class of {own.subject.name!r}. Delete the cluster set instead.")
    return _logged(view, own, "remove class", Entry({f"{CLASS}{label}": None}), user)


def configure(view: View, own: Definition, changes: dict[str, Any], user: str | None) -> Receipt:
    settings = _checked(own.settings, changes)
    if not settings:
        raise InvalidInput(f"There is nothing to change. Give one of {', '.join(changes)}.")
    return _logged(view, own, "configure", Entry(settings), user)


def rename(view: View, own: Definition, new_name: str, user: str | None) -> Receipt:
    return _logged(view, own, "rename", Entry({"name": checks.name(new_name, "A cluster set's name")}), user)


def delete(view: View, own: Definition, user: str | None) -> Receipt:
    return _logged(view, own, "delete", Entry({"deleted": True}), user)


def _logged(view: View, own: Definition, action: str, entry: Entry, user: str | None) -> Receipt:
    return log.append(view, action, user, {own.subject.number: entry})


def _seeded(view: View, subject: Subject, old_names: list[str], seeds: Mapping[str, Refs]) -> Entry:
    """The entry that adds classes with their seeds."""
    names = [definition.class_name(name) for name in seeds]
    if len(old_names) + len(names) > MAX_CLASSES:
        raise InvalidInput(f"A cluster set holds {MAX_CLASSES:,} classes at most, not {len(old_names) + len(names):,}.")
    _require_distinct(old_names + names)
    rows = {name: refs.rows(view, images) for name, images in zip(names, seeds.values(), strict=True)}
    for name, own in rows.items():
        if not len(own):
            raise InvalidInput(f"The class {name!r} has no seeds. Give it at least one image.")
    labels = definition.new_labels(view, subject, names)
    settings = {f"{CLASS}{label}": name for label, name in zip(labels, names, strict=True)}
    return Entry(settings, _exclusive(view, rows, labels))


def _exclusive(view: View, members: dict[str, Rows], labels: list[int]) -> np.ndarray:
    """A yes for each class's rows, as `Entry.answers`."""
    owners: dict[int, tuple[int, str]] = {}
    for label, (name, rows) in zip(labels, members.items(), strict=True):
        for row in rows.tolist():
            if owners.setdefault(row, (label, name))[0] != label:
                raise InvalidInput(
                    f"The image {view.records([row])[0].id!r} is given for both {owners[row][1]!r} and {name!r}. "
                    "Classes exclude each other: keep it in one."
                )
    tables = [log.answer_table(rows, label=label) for label, rows in zip(labels, members.values(), strict=True)]
    return np.concatenate(tables)


def _require_distinct(names: list[str]) -> None:
    seen: dict[str, int] = {}
    for place, name in enumerate(names):
        if (first := seen.setdefault(subjects.canonical(name), place)) != place:
            raise InvalidInput(f"There is already a class called {names[first]!r}. Give {name!r} another name.")


def _checked(current: ClusterSettings, changes: dict[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in changes.items() if value is not None}
    if settings.get("method", "auto") not in METHODS:
        raise InvalidInput(f"There is no method {settings['method']!r} for cluster sets. Choose auto or cm.")
    if "measure" in settings:
        settings["measure"] = measure_named(settings["measure"])
    for switch in settings.keys() - {"method", "measure"}:
        if not isinstance(settings[switch], bool | np.bool_):
            raise InvalidInput(f"{switch} must be True or False, not {settings[switch]!r}.")
        settings[switch] = bool(settings[switch])
    if settings.get("method", current.method) == "auto" and not settings.get("correct", True):
        raise InvalidInput('The method "auto" always obeys people\'s answers. To switch that off, use the method "cm".')
    return settings
