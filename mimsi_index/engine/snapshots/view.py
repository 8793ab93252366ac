"""One snapshot of an index, with the derived values that every use case needs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mimsi_index.arrays import NO_ROWS, Features, Links, Mask, Rows, chunks, positions_in
from mimsi_index.engine.snapshots.derived import RECORDS, VECTORS, Cache, Dependency, Earlier, derived
from mimsi_index.errors import Damaged
from mimsi_index.store import Change, ImageRecord, Transaction
from mimsi_index.store.tables import Journal

if TYPE_CHECKING:
    from mimsi_index.engine.snapshots.engine import Engine


NEIGHBORS = 10
CHUNK = 4096  # rows to read at a time when a job covers the index


class View:
    """Images are rows here. A row keeps its number for good; it is *live* while its image is in the index."""

    def __init__(self, engine: Engine, txn: Transaction, cache: Cache, writing: bool) -> None:
        self.engine = engine
        self.txn = txn
        self.header = txn.header
        self.cache = cache
        self.writing = writing
        self.to_store: dict[Hashable, Callable[[Transaction], None]] = {}  # learned state; see `Engine.read`
        self.afterwards: list[Callable[[], object]] = []  # follow-up work; see `Engine`
        self._live: tuple[tuple[int, int], Mask] | None = None

    @property
    def live(self) -> Mask:
        header = self.header
        state = header.rows, header.churn  # a write changes one of them whenever it changes the mask
        if self._live is None or self._live[0] != state:
            self._live = state, self.txn.live.read(header.rows) if self.writing else _live(self)
        return self._live[1]

    def live_rows(self) -> Rows:
        return np.flatnonzero(self.live)

    def records(self, rows: Rows | Sequence[int]) -> list[ImageRecord]:
        """The records of rows that have not been purged."""
        found = self.txn.records(rows.tolist() if isinstance(rows, np.ndarray) else rows)
        records = [record for record in found if record is not None]
        if len(records) < len(found):
            raise Damaged("An image's record is missing. Run `mimsi verify`, and restore the index from a backup.")
        return records

    def ids(self, rows: Rows) -> list[str]:
        return [record.id for part in chunks(rows, CHUNK) for record in self.records(part)]

    def features(self, rows: Rows) -> Features:
        return self.txn.features(rows)

    def links(self, rows: Rows) -> Links:
        """The rows' links to live rows. A row that the graph has not reached yet has none."""
        links, _ = self.txn.links(rows, NEIGHBORS)
        gone = ~self.live[links.neighbors] & (links.neighbors >= 0)
        if gone.any():
            links.neighbors[gone], links.weights[gone] = -1, 0
            links.weights[:] /= np.maximum(links.weights.sum(1, keepdims=True), 1e-30)
        return links

    def has_vectors(self, rows: Rows) -> Mask:
        """Whether each row can teach: it is live, or it was removed after it had been judged."""
        found = self.live[rows]
        if not found.all():
            found[~found] = self.txn.has_vectors(rows[~found], self.header.encoder)
        return found

    def changed_vectors(self, since: int) -> Rows | None:
        """The rows added, replaced or removed after a generation, ascending; None if a refresh has come between."""
        return self._changed(_vector_changes, since, Change.VECTORS)

    def changed_records(self, since: int) -> Rows | None:
        return self._changed(_record_changes, since, Change.RECORDS)

    def were_encoded(self, rows: Rows, since: int) -> Mask:
        """Whether each row may have been given new vectors after a generation."""
        encoded = self._changed(_encodings, since, Change.VECTORS)
        return np.ones(len(rows), bool) if encoded is None else positions_in(encoded, rows)[1]

    def _changed(self, journal: Callable[[View, int], Rows], since: int, change: Change) -> Rows | None:
        if since >= self.header.last(change):
            return NO_ROWS
        return None if since < self.header.refreshed_at else journal(self, since)


@derived(depends_on=[VECTORS, lambda view: view.header.rows])
def _live(view: View) -> Mask:
    return view.txn.live.read(view.header.rows)


def _remembered(journal: Callable[[Transaction], Journal], change: Dependency) -> Callable[[View, int], Rows]:
    @derived(follows=[change], room=128)
    def rows_after(view: View, since: int) -> Rows:
        earlier = rows_after.earlier(view, since) or Earlier(NO_ROWS, since)
        return np.union1d(earlier.value, journal(view.txn).after(earlier.generation))

    return rows_after


_vector_changes = _remembered(lambda txn: txn.vector_changes, VECTORS)
_encodings = _remembered(lambda txn: txn.encodings, VECTORS)
_record_changes = _remembered(lambda txn: txn.record_changes, RECORDS)
