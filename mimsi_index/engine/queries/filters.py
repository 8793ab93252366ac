"""`where=`: a mapping of conditions, evaluated to a mask over rows."""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import dates, fields, refs
from mimsi_index.engine.methods import tags
from mimsi_index.engine.queries import class_filters
from mimsi_index.engine.snapshots.derived import RECORDS, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.store.ledger import as_folder

_COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", "$exists", *_COMPARISONS)
_MODELS = "$concept", "$cluster"
_MAX_DEPTH = 32
_CACHED_CONDITIONS = 16  # paging and teaching repeat a filter


def allowed(view: View, where: Any) -> Mask | None:
    """The live rows that pass, or None if there is no filter."""
    if where is None or (isinstance(where, Mapping) and not where):
        return None
    return _all(view, where, view.live, 0)


def passing(view: View, where: Any, among: Mask) -> Mask:
    """The rows of `among` that pass."""
    return _all(view, where, among, 0)


def split(where: Any) -> tuple[Any, dict[str, Any]]:
    """A filter as two that must both hold: the conditions on facts, and those that ask a model about each image."""
    if not isinstance(where, Mapping):
        return where, {}
    asking = {key: value for key, value in where.items() if _asks_a_model({key: value}, 0)}
    return {key: value for key, value in where.items() if key not in asking}, asking


def _asks_a_model(where: Any, depth: int) -> bool:
    if depth > 2 * _MAX_DEPTH:
        return False
    if isinstance(where, Mapping):
        nested = (value for key, value in where.items() if key in ("$and", "$or", "$not"))
        return any(key in _MODELS for key in where) or any(_asks_a_model(own, depth + 1) for own in nested)
    return isinstance(where, list | tuple) and any(_asks_a_model(own, depth + 1) for own in where)


def _all(view: View, where: Any, among: Mask, depth: int) -> Mask:
    """The rows of `among` that pass every condition of a mapping."""
    if not isinstance(where, Mapping):
        raise InvalidInput(f'A filter is a mapping such as {{"album": "zoo"}}, not {type(where).__name__}.')
    if depth > _MAX_DEPTH:
        raise InvalidInput(f"A filter may nest {_MAX_DEPTH} deep at most.")
    # Concepts and clusters cost a model's score for each row, so they see only what the rest lets through.
    for key in sorted(where, key=lambda key: key in _MODELS):
        among = among & _condition(view, checks.text(key, "A filter's field"), where[key], among, depth + 1)
    return among


def _condition(view: View, key: str, value: Any, among: Mask, depth: int) -> Mask:
    if key in ("$and", "$or"):
        if not isinstance(value, list | tuple):
            raise InvalidInput(f"{key} takes a list of filters.")
        passing = among if key == "$and" else np.zeros_like(among)
        for part in value:
            passing = _all(view, part, passing, depth) if key == "$and" else passing | _all(view, part, among, depth)
        return passing
    if key == "$not":
        return ~_all(view, value, among, depth)
    if key == fields.FOLDER:
        return _in_folders(view, value)
    if key in (fields.SCENE, fields.FILM):
        return fields.select(view, key, lambda field: field.equal_to_any(fields.comparable_paths(value, key)))
    if key == "$id":
        passing = np.zeros_like(among)
        passing[[row for ref in checks.several(value) if (row := refs.find(view, ref)) is not None]] = True
        return passing
    if key == "$concept":
        return _showing(view, value, among)
    if key == "$cluster":
        return class_filters.members(view, value, among)
    if key.startswith("$"):
        raise InvalidInput(
            f"A filter cannot start with {key}. "
            "Use a field, $and, $or, $not, $folder, $scene, $film, $id, $concept or $cluster."
        )
    if not isinstance(value, Mapping):
        value = {"$in" if isinstance(value, list | tuple | set | frozenset | np.ndarray) else "$eq": value}
    tests = checks.plain({test: _keeping_spans(operand) for test, operand in value.items()})
    return _field(view, key, json.dumps(tests))


@derived(depends_on=[RECORDS, VECTORS], room=_CACHED_CONDITIONS)
def _field(view: View, name: str, tests: str) -> Mask:
    """The tests come as JSON, which can be a key of the cache and tells True from 1."""
    masks, bounds = [], []
    for test, value in json.loads(tests).items():
        if test not in _OPERATORS:
            raise InvalidInput(f"{test!r} is not an operator. For {name!r}, use one of {', '.join(_OPERATORS)}.")
        if test in _COMPARISONS:
            if isinstance(value, bool) or not isinstance(value, int | float | str):
                raise InvalidInput(f"{test} compares {name!r} with a number, a date or text, not {value!r}.")
            bounds.append((_COMPARISONS[test], value))
        elif test == "$exists":
            masks.append(_exists(view, name) == bool(value))
        elif isinstance(value, list) != (test in ("$in", "$nin")):
            raise InvalidInput(f"For {name!r}, $in and $nin take a list, and $eq and $ne take one value.")
        else:
            equal = _equal(view, name, value if isinstance(value, list) else [value])
            masks.append(~equal if test in ("$ne", "$nin") else equal)
    if bounds:
        masks.append(fields.select(view, name, lambda field: field.within(bounds)))
    if not masks:
        raise InvalidInput(f"The filter on {name!r} is empty. Give a value or an operator.")
    return masks[0] if len(masks) == 1 else np.logical_and.reduce(masks)


def _equal(view: View, name: str, values: list[Any]) -> Mask:
    equal = fields.select(view, name, lambda field: field.equal_to_any(values))
    return equal | ~_exists(view, name) if None in values else equal


def _exists(view: View, name: str) -> Mask:
    return fields.select(view, name, lambda field: field.rows.astype(np.int64))


def _keeping_spans(value: Any) -> Any:
    """Numpy's dates as text, since they would become instants as metadata."""
    if isinstance(value, list | tuple | set | frozenset) or np.ndim(value):
        return [str(item) if _is_span(item) else item for item in value]
    return str(value) if _is_span(value) else value


def _is_span(value: Any) -> bool:
    return isinstance(value, np.datetime64) and dates.span_prefix(str(value)) is not None


def _in_folders(view: View, folders: Any) -> Mask:
    prefixes = tuple(map(as_folder, fields.comparable_paths(folders, fields.FOLDER)))
    return fields.select(view, fields.FOLDER, lambda f: f.matching(lambda own: as_folder(own).startswith(prefixes)))


def _showing(view: View, value: Any, among: Mask) -> Mask:
    """Takes a name, names, or {name: lowest score}."""
    for name, lowest in (value if isinstance(value, Mapping) else dict.fromkeys(checks.several(value))).items():
        among = tags.showing(view, checks.name(name), None if lowest is None else checks.number(lowest, name), among)
    return among
