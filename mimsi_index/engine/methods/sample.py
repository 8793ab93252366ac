"""The sample of the collection that all cluster sets learn its shape from. It is drawn once between refreshes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Matrix, Rows, positions_in
from mimsi_index.engine.snapshots.view import View
from mimsi_index.store import Table

SIZE = 4096
_KEY = b"cluster sample"
_REMEMBERED_FLOATS = 1 << 22


@dataclass(frozen=True)
class Sample:
    """`rows` ascend. They were live in `generation`."""

    space: list[int]
    generation: int
    rows: Rows

    @property
    def stamp(self) -> list[int]:
        return [*self.space, self.generation]


def sample(view: View) -> Sample:
    """Needs an image in the index. The stored sample wins over the handle's, so that all processes agree."""
    stored = view.txn.load(Sample, Table.SHARED, _KEY)
    if stored is not None and _holds(view, stored):
        return stored
    _, drawn = view.cache.get("cluster sample")
    if drawn is None or not _holds(view, drawn):
        drawn = Sample(view.space_stamp, view.header.generation, np.sort(view.sample(SIZE)))
        view.remember("cluster sample", None, drawn.stamp, drawn)
    view.keep(Table.SHARED, _KEY, drawn)
    return drawn


def untouched(view: View, generation: int, rows: Rows) -> bool:
    """Whether none of some rows has been added, replaced or removed after a generation."""
    changed = view.changed_vectors(generation)
    return generation <= view.header.generation and changed is not None and not positions_in(changed, rows)[1].any()


def _holds(view: View, drawn: Sample) -> bool:
    """A refresh normally comes long before half of the index has changed, but `bulk` holds it back."""
    if drawn.space != view.space_stamp or drawn.generation > view.header.generation:
        return False
    changed = view.changed_vectors(drawn.generation)
    return changed is not None and 2 * len(changed) <= view.header.count and bool(view.live[drawn.rows].any())


class Points:
    """A function of the images' vectors, known for some rows and remembered for a bounded number of others."""

    def __init__(self, rows: Rows, values: Matrix, compute: Callable[[Matrix], Matrix]) -> None:
        self._rows, self._values, self._compute = rows, values, compute
        self._others: dict[int, Matrix] = {}

    def at(self, view: View, rows: Rows) -> Matrix:
        """Takes live rows. Treat the result as read-only."""
        if np.array_equal(rows, self._rows):
            return self._values
        places, known = positions_in(self._rows, rows)
        values = np.empty((len(rows), self._values.shape[1]), np.float32)
        values[known] = self._values[places[known]]
        others, missing = self._others, []
        for place, row in zip(np.flatnonzero(~known).tolist(), rows[~known].tolist(), strict=True):
            if (value := others.get(row)) is None:
                missing.append(place)
            else:
                values[place] = value
        if missing:
            values[missing] = computed = self._compute(view.txn.vectors(rows[missing]))
            if len(others) * values.shape[1] > _REMEMBERED_FLOATS:
                others = self._others = {}
            others.update(zip(rows[missing].tolist(), computed, strict=True))
        return values
