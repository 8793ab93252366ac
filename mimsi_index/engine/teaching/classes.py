"""Every change to a cluster set. Each is one receipt. A set is named by its number, which outlasts a rename."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mimsi_index.arrays import Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import class_colors, cluster_sets, log, subjects
from mimsi_index.engine.methods import models
from mimsi_index.engine.snapshots.engine import writes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.measures import measure_named
from mimsi_index.results import Receipt, Refs
from mimsi_index.store import Entry, Subject
from mimsi_index.store.records import Settings

MAX_CLASSES = 1000


@writes
def create(
    view: View, name: str, seeds: Mapping[str, Refs | None] | Sequence[str], changes: dict[str, Any], user: str | None
) -> int:
    """Returns the set's number."""
    if isinstance(seeds, list | tuple) and view.header.encoder.text:
        _require_distinct([cluster_sets.checked_name(own) for own in seeds])
        seeds = dict.fromkeys(seeds)
    if not isinstance(seeds, Mapping) or not seeds:
        raise InvalidInput(
            'seeds maps each class to some of its images, such as {"forest": refs, "river": refs}. '
            "If the index's encoder reads text, a list of names will do."
        )
    subject = subjects.obtain(view, subjects.CLUSTER_SET, name)
    if subject.exists:
        raise InvalidInput(f"There is already a cluster set called {subject.name!r}. Open it, or delete it first.")
    if changes["method"] is None and any(value is not None for value in changes.values()):
        changes = changes | {"method": "cm"}  # the other settings mean nothing to the default learner
    entry = _seeded(view, subject, seeds, changes["method"] or Settings.method)
    entry.settings = {key: getattr(Settings, key) for key in changes} | _checked(Settings(), changes)
    _append(view, subject.number, "create", entry, user)
    return subject.number


@writes
def feedback(
    view: View,
    number: int,
    name: str,
    relevant: Refs | None,
    irrelevant: Refs | None,
    clear: Refs | None,
    user: str | None,
) -> Receipt:
    label = cluster_sets.label(cluster_sets.numbered(view, number), name)
    answers = log.checked_answers(view, relevant, irrelevant, clear, label)
    return _append(view, number, "feedback", Entry(answers=answers), user)


@writes
def label(view: View, number: int, members: Mapping[str, Refs], user: str | None) -> Receipt:
    subject = cluster_sets.numbered(view, number)
    if not isinstance(members, Mapping):
        raise InvalidInput('label takes a mapping from classes to their images, such as {"forest": refs}.')
    rows = {name: refs.rows(view, images) for name, images in members.items()}
    if not any(map(len, rows.values())):
        raise InvalidInput("There is no answer in these labels. Name at least one class and one image.")
    labels = [cluster_sets.label(subject, name) for name in rows]
    return _append(view, number, "label", Entry(answers=_exclusive(view, rows, labels)), user)


@writes
def add_class(view: View, number: int, name: str, seeds: Refs | None, user: str | None) -> Receipt:
    subject = cluster_sets.numbered(view, number)
    entry = _seeded(view, subject, {cluster_sets.checked_name(name): seeds}, subject.settings.method)
    return _append(view, number, "add class", entry, user)


@writes
def rename_class(view: View, number: int, name: str, new_name: str, user: str | None) -> Receipt:
    subject = cluster_sets.numbered(view, number)
    names, new_name = cluster_sets.class_names(subject), cluster_sets.checked_name(new_name)
    del names[cluster_sets.column(subject, name)]
    _require_distinct([*names, new_name])
    entry = Entry(renamed_classes=[(cluster_sets.label(subject, name), new_name)])
    return _append(view, number, "rename class", entry, user)


@writes
def remove_class(view: View, number: int, name: str, user: str | None) -> Receipt:
    subject = cluster_sets.numbered(view, number)
    entry = Entry(removed_classes=[cluster_sets.label(subject, name)])
    if len(subject.classes) == 1:
        raise InvalidInput(f"{name!r} is the last class of {subject.name!r}. Delete the cluster set instead.")
    return _append(view, number, "remove class", entry, user)


@writes
def set_colors(view: View, number: int, colors: Mapping[str, Any], user: str | None) -> Receipt:
    subject = cluster_sets.numbered(view, number)
    if not isinstance(colors, Mapping) or not colors:
        raise InvalidInput('colors maps classes to their colours, such as {"forest": "#228b22", "river": "navy"}.')
    pairs = [(cluster_sets.label(subject, name), class_colors.checked(color)) for name, color in colors.items()]
    return _append(view, number, "set colors", Entry(colors=pairs), user)


@writes
def configure(view: View, number: int, changes: dict[str, Any], user: str | None) -> Receipt:
    settings = _checked(cluster_sets.numbered(view, number).settings, changes)
    if not settings:
        raise InvalidInput(f"There is nothing to change. Give one of {', '.join(changes)}.")
    return _append(view, number, "configure", Entry(settings), user)


@writes
def rename(view: View, number: int, new_name: str, user: str | None) -> Receipt:
    cluster_sets.numbered(view, number)
    return _append(view, number, "rename", Entry({"name": checks.name(new_name, "A cluster set's name")}), user)


def _append(view: View, number: int, action: str, entry: Entry, user: str | None) -> Receipt:
    models.refit_afterwards(view, number)
    return log.append(view, action, user, {number: entry})


def _seeded(view: View, subject: Subject, seeds: Mapping[str, Refs | None], method: str) -> Entry:
    """The entry that adds classes with their seeds."""
    old_names, names = cluster_sets.class_names(subject), [cluster_sets.checked_name(name) for name in seeds]
    if len(old_names) + len(names) > MAX_CLASSES:
        raise InvalidInput(f"A cluster set holds {MAX_CLASSES:,} classes at most, not {len(old_names) + len(names):,}.")
    _require_distinct(old_names + names)
    rows = {name: refs.rows(view, images) for name, images in zip(names, seeds.values(), strict=True)}
    for name, own in rows.items():
        if not len(own) and not (view.header.encoder.text and models.reads_class_names(method)):
            raise InvalidInput(
                f"The class {name!r} has no seeds. Give it at least one image. A name alone is enough only for "
                'the method "auto", in an index whose encoder reads text.'
            )
    labels = cluster_sets.new_labels(view, subject, names)
    return Entry(answers=_exclusive(view, rows, labels), added_classes=list(zip(labels, names, strict=True)))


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


def _checked(current: Settings, changes: dict[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in changes.items() if value is not None}
    if "method" in settings:
        models.checked_method(subjects.CLUSTER_SET, settings["method"])
    if "measure" in settings:
        settings["measure"] = measure_named(settings["measure"])
    for switch in settings.keys() - {"method", "measure"}:
        if not isinstance(settings[switch], bool | np.bool_):
            raise InvalidInput(f"{switch} must be True or False, not {settings[switch]!r}.")
        settings[switch] = bool(settings[switch])
    if settings.get("method", current.method) == "auto" and not settings.get("correct", True):
        raise InvalidInput('The method "auto" always obeys people\'s answers. To switch that off, use the method "cm".')
    return settings
