"""A bounded cache of images in the form that the kernel compares."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import numpy as np

from mimsi_index.arrays import NO_ROWS, Bags, Features, Rows, chunks

if TYPE_CHECKING:
    from mimsi_index.engine.view import View

BUDGET = 160 << 20  # bytes; when they are spent the cache starts again
_CHUNK = 1024


class EmbeddedImages:
    """Appends each embedded image to one slab. Valid for one `Space`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._vectors_at = 0
        self._places = NO_ROWS  # row -> its place in the slab + 1, or 0
        self._slab: Features | None = None
        self._filled = 0

    def get(self, view: View, rows: Rows) -> Features:
        with self._lock:
            if self._catch_up(view):
                missing = np.unique(rows[self._places[rows] == 0])
                if all(self._append(part, _embed(view, part)) for part in chunks(missing, _CHUNK)) and self._slab:
                    return self._slab.take(self._places[rows] - 1)
        return Features.join([_embed(view, part) for part in chunks(rows, _CHUNK)] or [_embed(view, rows)])

    def _catch_up(self, view: View) -> bool:
        """Forget the rows that have changed. False for a snapshot older than the cache."""
        header = view.header
        if view.writing or header.vectors_at < self._vectors_at:
            return False
        if len(self._places) < header.rows:
            places = np.zeros(header.rows + header.rows // 8, np.int64)
            places[: len(self._places)] = self._places
            self._places = places
        changed = view.changed_vectors(self._vectors_at) if self._filled else NO_ROWS
        self._places[slice(None) if changed is None else changed] = 0
        self._vectors_at = header.vectors_at
        return True

    def _append(self, rows: Rows, images: Features) -> bool:
        slab = self._slab = self._slab or _empty_slab(images)
        start, end = self._filled, self._filled + len(rows)
        fits = end <= len(slab)
        if fits and slab.bags is not None and images.bags is not None:
            offsets = slab.bags.offsets[start] + images.bags.offsets
            if fits := offsets[-1] <= len(slab.bags.regions):
                slab.bags.offsets[start : end + 1] = offsets
                slab.bags.regions[offsets[0] : offsets[-1]] = images.bags.regions
        if not fits:
            self._places[:], self._filled, self._slab = 0, 0, None
            return False
        slab.vectors[start:end] = images.vectors
        self._places[rows] = np.arange(start, end) + 1
        self._filled = end
        return True


def _embed(view: View, rows: Rows) -> Features:
    return view.space.embed(view.features(rows))


def _empty_slab(like: Features) -> Features:
    """Memory is only committed as the slab fills."""
    size = like.vectors.nbytes + (0 if like.bags is None else like.bags.regions.nbytes)
    room = BUDGET * len(like) // size
    vectors = np.empty((room, like.vectors.shape[1]), np.float32)
    if like.bags is None:
        return Features(vectors)
    regions = np.empty((room * len(like.bags.regions) // len(like), like.bags.regions.shape[1]), np.float32)
    return Features(vectors, Bags(regions, np.zeros(room + 1, np.int64)))
