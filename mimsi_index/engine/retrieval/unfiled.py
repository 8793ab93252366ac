"""The rows that have changed since the search file was written. In a small index, which has none, that is all rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mimsi_index.arrays import Mask, Matrix, Rows, chunks, positions_in
from mimsi_index.engine.snapshots.derived import REFRESHES, VECTORS, derived
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.store import SearchFile

_HELD_FLOATS = 1 << 24  # more vectors than this are streamed from the store, not cached


@dataclass(frozen=True)
class Unfiled:
    """The live rows that the file of global vectors does not cover, and their vectors if they are few enough."""

    rows: Rows
    vectors: Matrix | None
    filed: Mask | None  # the rows whose codes in the file still hold; None if all do

    def batches(self, view: View) -> Iterator[tuple[Rows, Matrix]]:
        if self.vectors is None:
            yield from stored_batches(view, self.rows)
        elif len(self.rows):
            yield self.rows, self.vectors

    def filter_for_file(self, allowed: Mask | None) -> Mask | None:
        """The allowed rows that a search of the file may return."""
        if self.filed is None:
            return allowed
        return self.filed if allowed is None else allowed & self.filed


def stored_batches(view: View, rows: Rows) -> Iterator[tuple[Rows, Matrix]]:
    return ((part, view.txn.vectors(part)) for part in chunks(rows, CHUNK))


def changed_since(view: View, file: SearchFile | None) -> Rows:
    """The rows added, replaced or removed since a file was written, ascending."""
    changed = None if file is None else view.changed_vectors(file.generation)
    return view.live_rows() if changed is None else changed


def _file_generation(view: View) -> int:
    return 0 if view.header.search is None else view.header.search.generation


@derived(depends_on=[REFRESHES], follows=[VECTORS, _file_generation, lambda view: view.header.rows])
def unfiled(view: View) -> Unfiled:
    file = view.header.search
    changed = changed_since(view, file)
    rows, filed = changed[view.live[changed]], None
    if file is not None and len(changed) and changed[0] < file.rows:
        filed = view.live.copy()
        filed[changed] = False
    held = len(rows) * view.header.encoder.dimension <= _HELD_FLOATS
    return Unfiled(rows, _vectors(view, rows) if held else None, filed)


def _vectors(view: View, rows: Rows) -> Matrix:
    """The rows' vectors, read from the store only where those of an earlier snapshot do not serve."""
    earlier = unfiled.earlier(view)
    changed = None if earlier is None else view.changed_vectors(earlier.generation)
    if earlier is None or changed is None or earlier.value.vectors is None or not len(earlier.value.rows):
        return view.txn.vectors(rows)
    positions, known = positions_in(earlier.value.rows, rows)
    vectors, stale = earlier.value.vectors[positions], ~known | positions_in(changed, rows)[1]
    vectors[stale] = view.txn.vectors(rows[stale])
    return vectors
