"""A bounded cache of what a function makes of each image's vectors. Hold one in a `derived` value."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Rows, chunks
from mimsi_index.engine.snapshots.view import View
from mimsi_index.store import Change

Columns = dict[str, NDArray[Any]]  # each has one entry a row

_CHUNK = 256  # with their bags, so many images stay in the processor's cache


class RowStore:
    """Named arrays by row. When `budget` bytes are spent, it starts again."""

    def __init__(self, budget: int, chunk: int) -> None:
        self._budget, self._chunk = budget, chunk
        self._lock = threading.Lock()
        self._generation = 0  # of the last change of vectors that the cache has seen
        self._places = np.zeros(0, np.int32)  # row -> its place in the slabs, or 0
        self._slabs: Columns = {}
        self._room = self._filled = 1

    def get_or_compute(
        self,
        view: View,
        rows: Rows,
        compute: Callable[[Rows], Columns],
        names: Collection[str] | None = None,
        *,
        keep: bool = True,
    ) -> Columns:
        """All or some arrays of rows that have vectors. `compute` takes the positions of those that are missing.

        A scan that would only flush the store does not `keep` them.
        """
        with self._lock:
            places = self._places[rows] if self._catch_up(view) else np.zeros(len(rows), np.int32)
            found = {name: slab.take(places, axis=0) for name, slab in self._slabs.items() if _is_in(name, names)}
        missing = np.flatnonzero(places == 0)
        for part in chunks(missing, self._chunk) if found or len(missing) else [missing]:
            computed = compute(part)
            found = found or {name: _like(own, len(rows)) for name, own in computed.items() if _is_in(name, names)}
            for name, column in found.items():
                column[part] = computed[name]
            if keep and len(part):
                self._keep(view, rows[part], computed)
        return found

    def _catch_up(self, view: View) -> bool:
        """Forget the rows that have changed. False for a snapshot older than the cache."""
        rows, generation = view.header.rows, view.header.last(Change.VECTORS)
        if view.writing or generation < self._generation:
            return False
        if len(self._places) < rows:
            places = np.zeros(rows + rows // 8, np.int32)
            places[: len(self._places)] = self._places
            self._places = places
        if self._filled > 1 and generation > self._generation:
            changed = view.changed_vectors(self._generation)
            self._places[slice(None) if changed is None else changed] = 0
        self._generation = generation
        return True

    def _keep(self, view: View, rows: Rows, computed: Columns) -> None:
        with self._lock:
            if not self._catch_up(view):
                return
            if self._filled + len(rows) > self._room:
                row_bytes = sum(column[:1].nbytes for column in computed.values())
                room = max(min(self._budget // row_bytes, 2 * view.header.rows), len(rows)) + 1
                self._places[:], self._filled = 0, 1
                if room != self._room:  # memory is only committed as it fills
                    self._room, self._slabs = room, {name: _like(own, room) for name, own in computed.items()}
            end = self._filled + len(rows)
            for name, slab in self._slabs.items():
                slab[self._filled : end] = computed[name]
            self._places[rows], self._filled = np.arange(self._filled, end), end


class RowCache(RowStore):
    """A store with one way to compute its arrays."""

    def __init__(self, compute: Callable[[View, Rows], Columns], budget: int, chunk: int = _CHUNK) -> None:
        super().__init__(budget, chunk)
        self._compute = compute

    def get(self, view: View, rows: Rows, names: Collection[str] | None = None, *, keep: bool = True) -> Columns:
        return self.get_or_compute(view, rows, lambda places: self._compute(view, rows[places]), names, keep=keep)


def _is_in(name: str, names: Collection[str] | None) -> bool:
    return names is None or name in names


def _like(column: NDArray[Any], rows: int) -> NDArray[Any]:
    return np.empty((rows, *column.shape[1:]), column.dtype)
