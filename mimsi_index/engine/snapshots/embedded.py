"""A bounded cache of images in the form that the kernel compares."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import numpy as np

from mimsi_index.arrays import NO_ROWS, Matrix, Rows, chunks

if TYPE_CHECKING:
    from mimsi_index.engine.snapshots.view import View

BUDGET = 160 << 20  # bytes; when they are spent the cache starts again
_CHUNK = 128  # with their bags, so many images stay in the processor's cache


class EmbeddedImages:
    """Appends each embedded image to one slab. Valid for one `Space`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._vectors_at = 0
        self._places = np.zeros(0, np.int32)  # row -> its place in the slab, or 0
        self._slab: Matrix = np.empty((0, 0), np.float32)
        self._filled = 1

    def get(self, view: View, rows: Rows) -> Matrix:
        with self._lock:
            if self._catch_up(view) and self._fill(view, rows):
                return self._slab.take(self._places[rows], axis=0)
        return np.concatenate([_embed(view, part) for part in [*chunks(rows, _CHUNK), NO_ROWS]])

    def _catch_up(self, view: View) -> bool:
        """Forget the rows that have changed. False for a snapshot older than the cache."""
        header = view.header
        if view.writing or header.vectors_at < self._vectors_at:
            return False
        if len(self._places) < header.rows:
            places = np.zeros(header.rows + header.rows // 8, np.int32)
            places[: len(self._places)] = self._places
            self._places = places
        if self._filled > 1 and header.vectors_at > self._vectors_at:
            changed = view.changed_vectors(self._vectors_at)
            self._places[slice(None) if changed is None else changed] = 0
        self._vectors_at = header.vectors_at
        return True

    def _fill(self, view: View, rows: Rows) -> bool:
        """False if the rows would not fit even in an empty slab."""
        width = view.space.width
        room = min(BUDGET // (4 * width), 2 * view.header.rows + 1)  # memory is only committed as it fills
        if len(rows) >= room:
            return False
        missing = rows[self._places[rows] == 0]
        if self._filled + len(missing) > len(self._slab):
            self._places[:], self._filled, missing = 0, 1, rows
            if len(self._slab) != room:
                self._slab = np.empty((room, width), np.float32)
        for part in chunks(np.unique(missing), _CHUNK) if len(missing) else ():
            end = self._filled + len(part)
            self._slab[self._filled : end] = _embed(view, part)
            self._places[part], self._filled = np.arange(self._filled, end), end
        return True


def _embed(view: View, rows: Rows) -> Matrix:
    return view.space.embed(view.features(rows))
