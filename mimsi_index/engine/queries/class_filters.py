"""Limiting a search to a class: `$cluster` and `within=`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import cluster_sets, subjects
from mimsi_index.engine.methods.assignment import UNASSIGNED, Assignment, leading
from mimsi_index.engine.queries import examples
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.store import Subject


def members(view: View, value: Any, among: Mask) -> Mask:
    """The `$cluster` filter. Takes "set/class" or {set: class or classes}; the class None means unassigned."""
    if isinstance(value, str) and "/" in value:
        value = _split(view, value)
    if not isinstance(value, Mapping) or not value:
        raise InvalidInput(f'$cluster takes {{"set": "class"}} or the text "set/class", not {value!r}.')
    for set_name, wanted in value.items():
        cluster_set, names = cluster_sets.named(view, set_name), [None] if wanted is None else checks.several(wanted)
        columns = [UNASSIGNED if name is None else cluster_sets.column(cluster_set, name) for name in names]
        among = within(view, cluster_set, columns, among)
    return among


def class_of(view: View, cluster_set: Subject, example: examples.Example) -> int:
    assignment = Assignment(view, cluster_set)
    if example.row is None:
        return int(leading(assignment.outside(examples.whole(view, [example])))[0][0])
    return int(assignment.classes(np.array([example.row]))[0][0])


def within(view: View, cluster_set: Subject, columns: list[int], among: Mask) -> Mask:
    """The rows of `among` that are in one of some classes."""
    rows, passing = np.flatnonzero(among), np.zeros_like(among)
    if len(rows):
        passing[rows] = np.isin(Assignment(view, cluster_set).classes(rows)[0], columns)
    return passing


def _split(view: View, text: str) -> dict[str, str]:
    """Either name may hold a slash too."""
    readings = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "/"]
    known = (pair for pair in readings if pair[0].strip() and subjects.find(view, subjects.CLUSTER_SET, pair[0]))
    return dict([next(known, readings[0])])
