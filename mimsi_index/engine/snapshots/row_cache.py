"""A bounded cache of what a function makes of each image's vectors. Hold one in a `derived` value."""

from __future__ import annotations

import threading
from collections.abc import Callable

import numpy as np

from mimsi_index.arrays import Matrix, Rows, chunks
from mimsi_index.engine.snapshots.view import View
from mimsi_index.store import Change

_CHUNK = 256  # with their bags, so many images stay in the processor's cache


class RowCache:
    """`compute(view, rows)` gives `width` numbers a row. When `budget` bytes are spent, the cache starts again."""

    def __init__(self, compute: Callable[[View, Rows], Matrix], width: int, budget: int, chunk: int = _CHUNK) -> None:
        self._compute, self._width, self._budget, self._chunk = compute, width, budget, chunk
        self._lock = threading.Lock()
        self._generation = 0  # of the last change of vectors that the cache has seen
        self._places = np.zeros(0, np.int32)  # row -> its place in the slab, or 0
        self._slab: Matrix = np.empty((0, width), np.float32)
        self._filled = 1

    def get(self, view: View, rows: Rows) -> Matrix:
        """The (len(rows), width) values of rows that have vectors."""
        with self._lock:
            if self._catch_up(view) and self._fill(view, rows):
                return self._slab.take(self._places[rows], axis=0)
        values = np.empty((len(rows), self._width), np.float32)
        for part, target in zip(chunks(rows, self._chunk), chunks(values, self._chunk), strict=True):
            target[:] = self._compute(view, part)
        return values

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

    def _fill(self, view: View, rows: Rows) -> bool:
        """False if the rows would not fit even in an empty slab."""
        room = min(self._budget // (4 * self._width), 2 * view.header.rows + 1)  # memory is only committed as it fills
        if len(rows) >= room:
            return False
        missing = rows[self._places[rows] == 0]
        if self._filled + len(missing) > len(self._slab):
            self._places[:], self._filled, missing = 0, 1, rows
            if len(self._slab) != room:
                self._slab = np.empty((room, self._width), np.float32)
        for part in chunks(np.unique(missing), self._chunk) if len(missing) else ():
            end = self._filled + len(part)
            self._slab[self._filled : end] = self._compute(view, part)
            self._places[part], self._filled = np.arange(self._filled, end), end
        return True
