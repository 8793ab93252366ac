"""Cluster sets as the rest of the engine uses them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from mimsi_index.arrays import Features, Mask, Matrix, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import definition
from mimsi_index.engine.judgments.definition import Definition
from mimsi_index.engine.methods.assignment import UNASSIGNED, Assignment, leading
from mimsi_index.engine.methods.cm.centers import Centers
from mimsi_index.engine.queries.clusters.review import doubtful
from mimsi_index.engine.queries.examples import Example
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import measures
from mimsi_index.results import Tag


def members(view: View, value: Any, among: Mask) -> Mask:
    """The `$cluster` filter. Takes "set/class" or {set: class or classes}; the class None means unassigned."""
    if isinstance(value, str) and "/" in value:
        value = _split(view, value)
    if not isinstance(value, Mapping) or not value:
        raise InvalidInput(f'$cluster takes {{"set": "class"}} or the text "set/class", not {value!r}.')
    for set_name, wanted in value.items():
        own, names = definition.get(view, set_name), [None] if wanted is None else checks.several(wanted)
        among = _within(view, own, [UNASSIGNED if name is None else own.column(name) for name in names], among)
    return among


def beside(view: View, set_name: str, example: Example, among: Mask) -> Mask:
    """The rows of `among` that share an example's class. An unassigned example has the other unassigned images."""
    own = definition.get(view, set_name)
    return _within(view, own, [_class_of(view, own, example)], among)


def emphasis(view: View, set_name: str, example: Example) -> Matrix | None:
    """The (1, d) emphasis that feedback has put on the features in an example's class (Eq. 6), if it has a class."""
    own = definition.get(view, set_name)
    column = _class_of(view, own, example)
    return None if column == UNASSIGNED else Centers(view, own).clusters.emphasis[[column]]


def tags(view: View, rows: Rows) -> list[list[Tag]]:
    """Each live row's class in each set."""
    found = [list[Tag]() for _ in rows]
    for own in definition.every(view) if len(rows) else []:
        assignment = Assignment(view, own)
        classes, shares = assignment.classes(rows)
        columns = found, classes.tolist(), shares.tolist(), assignment.confirmed(rows).tolist()
        for image_tags, column, share, confirmed in zip(*columns, strict=True):
            if column != UNASSIGNED:
                source: Literal["user", "predicted"] = "user" if confirmed else "predicted"
                image_tags.append(Tag(own.names[column], share, source, cluster_set=own.subject.name))
    return found


def outside_tags(view: View, features: Features) -> list[Tag]:
    """The class in each set of one image that is not in the index."""
    found = []
    for own in definition.every(view) if view.header.count else []:
        (column,), (share,) = leading(Assignment(view, own).outside(features.vectors))
        if column != UNASSIGNED:
            found.append(Tag(own.names[column], float(share), "predicted", cluster_set=own.subject.name))
    return found


def solve_in_full(view: View) -> None:
    """After a refresh has dropped the learned state: cluster again, and replay every set's receipts."""
    for own in definition.every(view) if view.header.count else []:
        if not isinstance(Assignment(view, own).scorer, Centers):
            Centers(view, own)


def warm(view: View) -> None:
    """Load what a round needs."""
    for own in definition.every(view) if view.header.count else []:
        if own.settings.method == own.settings.measure == "cm":
            measures.compile_cm()
        doubtful(view, own, 0, 1, None)


def _class_of(view: View, own: Definition, example: Example) -> int:
    assignment = Assignment(view, own)
    if example.row is None:
        return int(leading(assignment.outside(example.features.vectors))[0][0])
    return int(assignment.classes(np.array([example.row]))[0][0])


def _within(view: View, own: Definition, columns: list[int], among: Mask) -> Mask:
    rows, passing = np.flatnonzero(among), np.zeros_like(among)
    if len(rows):
        passing[rows] = np.isin(Assignment(view, own).classes(rows)[0], columns)
    return passing


def _split(view: View, text: str) -> dict[str, str]:
    """Either name may hold a slash too."""
    readings = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "/"]
    known = (pair for pair in readings if pair[0].strip() and definition.find(view, pair[0]))
    return dict([next(known, readings[0])])
