"""One metadata field across the index, in a form that numpy can filter."""

from __future__ import annotations

import functools
import os
import unicodedata
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Mask, Rows, chunks
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import dates, identity
from mimsi_index.engine.snapshots.derived import RECORDS, REFRESHES, derived
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.errors import InvalidInput
from mimsi_index.store import ImageRecord

FOLDER, SCENE, FILM = "$folder", "$scene", "$film"
_FEWEST_PATCHED = 2048  # changed records are read on top of a stored field up to this, or a 64th of the index


@dataclass(frozen=True)
class Field:
    """The field's distinct values, and a (row, value) pair for each time it has one. A list gives several pairs."""

    values: list[Any]
    rows: NDArray[np.int32]
    codes: NDArray[np.int32]
    generation: int

    @functools.cached_property
    def _code_of(self) -> dict[Hashable, int]:
        return {value: code for code, value in enumerate(self.values)}

    @functools.cached_property
    def _numbers(self) -> NDArray[np.longdouble]:
        return np.array([v if isinstance(v, int | float) else np.nan for v in self.values], np.longdouble)

    @functools.cached_property
    def _texts(self) -> tuple[NDArray[Any], Mask]:
        is_text = np.array([isinstance(value, str) for value in self.values], bool)
        return np.array([v if isinstance(v, str) else "" for v in self.values], np.dtypes.StringDType()), is_text

    @functools.cached_property
    def _by_value(self) -> tuple[Rows, Rows]:
        order = np.argsort(self.codes, kind="stable")
        return self.rows[order].astype(np.int64), np.searchsorted(self.codes[order], np.arange(len(self.values) + 1))

    @functools.cached_property
    def _times(self) -> tuple[NDArray[np.bytes_], Rows]:
        """The values that are dates or times, ascending, and their codes."""
        times = {code: time for code, value in enumerate(self.values) if (time := dates.to_the_second(value))}
        texts, codes = np.array([time.encode() for time in times.values()], "S20"), np.array(list(times), np.int64)
        order = np.argsort(texts)
        return texts[order], codes[order]

    def equal_to_any(self, wanted: Collection[Any]) -> Rows:
        """A date, month or year also equals every time within it. Costs O(rows returned)."""
        rows, starts = self._by_value
        codes = [code for value in wanted if (code := self._code_of.get(_comparable(value))) is not None]
        for prefix in filter(None, map(dates.span_prefix, wanted)):
            codes += self._times[1][self._span(prefix)].tolist()
        return np.concatenate([rows[:0], *(rows[starts[code] : starts[code + 1]] for code in codes)])

    def within(self, bounds: list[tuple[Callable[[Any, Any], Any], Any]]) -> Rows:
        """Rows with a value that passes every comparison."""
        return self._having(np.logical_and.reduce([self._compared(compare, bound) for compare, bound in bounds]))

    def matching(self, test: Callable[[Any], bool]) -> Rows:
        return self._having(np.array([test(value) for value in self.values], bool))

    def _compared(self, compare: Callable[[Any, Any], Any], bound: Any) -> Mask:
        """Numbers compare with numbers, text with text, and times with the whole span that the bound names."""
        if isinstance(bound, str):
            passing = compare(self._texts[0], _comparable(bound)) & self._texts[1]
        else:
            passing = compare(self._numbers, np.longdouble(bound))
        if prefix := dates.span_prefix(bound):
            codes, span = self._times[1], self._span(prefix)
            passing[codes[: span.start]] = compare(-1, 0)
            passing[codes[span]] = compare(0, 0)
            passing[codes[span.stop :]] = compare(1, 0)
        return passing

    def _span(self, prefix: str) -> slice:
        """The part of `_times` that begins with a prefix."""
        return slice(*np.searchsorted(self._times[0], np.array([prefix, prefix + "~"], "S20")))

    def _having(self, passing: Mask) -> Rows:
        return self.rows.compress(passing.take(self.codes)).astype(np.int64)


def select(view: View, name: str, choose: Callable[[Field], Rows]) -> Mask:
    """The rows that `choose` picks from the current state of a field. Removed rows may be among them."""
    base = _base(view, name)
    mask = np.zeros(view.header.rows, bool)
    mask[choose(base)] = True
    changed = view.changed_records(base.generation)
    if changed is not None and len(changed):
        mask[changed] = False
        mask[choose(_changes(view, name, base.generation))] = True
    return mask


def values_of(record: ImageRecord, name: str) -> list[Hashable]:
    """A dotted name is looked up whole first, then as a path through nested mappings."""
    if name == FOLDER:
        return [identity.composed(os.path.dirname(path)) for path in record.paths]  # noqa: PTH120 (bytes)
    if name in (SCENE, FILM):
        return list(map(identity.composed, record.paths)) if group_of(record, name) else []
    value = _named(record.metadata, name)
    if value is None and "." in name:
        value = record.metadata
        for key in name.split("."):
            value = _named(value, key) if isinstance(value, dict) else None
    return [_comparable(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def comparable_paths(paths: Any, condition: str) -> set[bytes]:
    """The paths in a filter, in every form that the values of `FOLDER`, `SCENE` and `FILM` may have."""
    found: set[bytes] = set()
    for path in checks.several(paths):
        if not isinstance(path, str | os.PathLike):
            raise InvalidInput(f"{condition} takes paths, not {path!r}.")
        found.update(map(identity.composed, identity.spellings(path)))
    return found


def group_of(record: ImageRecord, name: str) -> Hashable:
    """What the images of one group share: a field's value, their folder, scene or film. None is no group."""
    if name in (SCENE, FILM):
        return record.scene if name == SCENE or record.is_frame else None
    return tuple(values_of(record, name)) or None


def _named(metadata: dict[str, Any], name: str) -> Any:
    if name in metadata or name.isascii():
        return metadata.get(name)
    return next((value for key, value in metadata.items() if _comparable(key) == _comparable(name)), None)


def _comparable(value: Any) -> Hashable:
    """Text gets one Unicode form. True and False become bytes, which no metadata holds, so as not to equal 1 and 0."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    return repr(value).encode() if isinstance(value, bool | dict | list) else value


@derived(depends_on=[REFRESHES], follows=[RECORDS], stored=Field, room=64)
def _base(view: View, name: str) -> Field:
    """The field as of some generation, since which few records have changed."""
    if earlier := _base.earlier(view, name):
        changed = view.changed_records(earlier.value.generation)
        if changed is not None and len(changed) <= max(_FEWEST_PATCHED, view.header.count // 64):
            return earlier.value
    return _scan(view, name, view.live_rows())


@derived(depends_on=[RECORDS], room=64)
def _changes(view: View, name: str, since: int) -> Field:
    """The field in the records that changed after a generation."""
    changed = view.changed_records(since)
    return _scan(view, name, view.live_rows() if changed is None else changed)


def _scan(view: View, name: str, rows: Rows) -> Field:
    code_of: dict[Hashable, int] = {}
    owners, codes = [], []
    for part in chunks(rows[view.live[rows]], CHUNK):
        for row, record in zip(part.tolist(), view.records(part), strict=True):
            for value in values_of(record, name):
                owners.append(row)
                codes.append(code_of.setdefault(value, len(code_of)))
    return Field(list(code_of), np.array(owners, np.int32), np.array(codes, np.int32), view.header.generation)
