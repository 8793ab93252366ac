"""One snapshot of an index, with the derived values that every use case needs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from xxhash import xxh3_64_intdigest

from mimsi_index.arrays import NO_ROWS, Features, Links, Mask, Matrix, Rows, chunks
from mimsi_index.engine.snapshots.cache import Cache
from mimsi_index.engine.snapshots.embedded import EmbeddedImages
from mimsi_index.errors import Damaged
from mimsi_index.learn.space import Space
from mimsi_index.neighbors.graph import EXACT_LIMIT
from mimsi_index.store import ImageRecord, Table, Transaction
from mimsi_index.store.tables import Key

if TYPE_CHECKING:
    from mimsi_index.engine.snapshots.engine import Engine

T = TypeVar("T")

NEIGHBORS = 10
SPACE_SAMPLE = 4096
SPACE = b"space"
CHUNK = 4096  # rows to read at a time when a job covers the index


class View:
    """Images are rows here. A row keeps its number for good; it is *live* while it has vectors."""

    def __init__(self, engine: Engine, txn: Transaction, cache: Cache, writing: bool) -> None:
        self.engine = engine
        self.txn = txn
        self.header = txn.header
        self.cache = cache
        self.writing = writing
        self.kept: dict[tuple[Table, Key], Any] = {}
        self.to_store: dict[Hashable, Callable[[Transaction], None]] = {}  # learned state; see `Engine.read`
        self.afterwards: list[Callable[[], None]] = []  # follow-up work; see `Engine`
        self.repairs = self.afterwards
        self._live: tuple[tuple[int, int], Mask] | None = None

    def cached(self, shelf: str, key: Hashable, stamp: Any, build: Callable[[], T], room: int | None = None) -> T:
        """The handle's value under that stamp (not None), built if need be. Treat it as read-only."""
        known, value = self.cache.get(shelf, key)
        if known != stamp:
            value = build()
            self.remember(shelf, key, stamp, value, room)
        return value

    def remember(self, shelf: str, key: Hashable, stamp: Any, value: Any, room: int | None = None) -> None:
        if not self.writing:  # a write may still fail, and its generation then goes to another
            self.cache.put(shelf, key, stamp, value, room)

    def keep(self, table: Table, key: Key, value: Any) -> None:
        """Offer learned state to the store; see `Engine.read`."""
        self.kept[table, key] = value

    @property
    def live(self) -> Mask:
        header = self.header
        state = header.rows, header.churn  # a write changes one of them whenever it changes the mask
        if self._live is None or self._live[0] != state:
            self._live = (
                state,
                self.cached("live", None, (header.vectors_at, header.rows), lambda: self.txn.live.read(header.rows)),
            )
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
        return Features(self.txn.vectors(rows), self.txn.bags(rows))

    def links(self, rows: Rows) -> Links:
        """The rows' links to live rows. A row that the graph has not reached yet has none."""
        links, _ = self.txn.links(rows, NEIGHBORS)
        gone = ~self.live[links.neighbors] & (links.neighbors >= 0)
        if gone.any():
            links.neighbors[gone], links.weights[gone] = -1, 0
            links.weights[:] /= np.maximum(links.weights.sum(1, keepdims=True), 1e-30)
        return links

    def changed_vectors(self, since: int) -> Rows | None:
        """The rows added, replaced or removed after a generation, ascending; None if a refresh has come between."""
        return self._changed(Table.VECTOR_CHANGES, since, self.header.vectors_at)

    def changed_records(self, since: int) -> Rows | None:
        return self._changed(Table.RECORD_CHANGES, since, self.header.records_at)

    def sample(self, size: int) -> Rows:
        """Live rows in a random order.

        While the index is solved exactly, the order depends on the ids alone, not on how the images arrived.
        """
        rows = self.live_rows()
        if len(rows) > max(size, EXACT_LIMIT):
            return np.random.default_rng(0).choice(rows, size, replace=False)
        keys = np.array([xxh3_64_intdigest(name.encode()) for name in self.ids(rows)], np.uint64)
        return rows[np.argsort(keys)[:size]]

    def fit_space(self) -> Space:
        return Space.fit(self.features(self.sample(SPACE_SAMPLE)), self.header.encoder.metric)

    @property
    def space_stamp(self) -> list[int]:
        """Changes whenever `space` does, and at a purge. Until the first refresh, the space follows every change."""
        header = self.header
        return [header.epoch, header.erased_at, 0 if header.refreshed_count else header.vectors_at]

    @property
    def space(self) -> Space:
        """The statistics frozen by the last refresh. Needs an image in the index."""
        return self.cached(
            "space", None, self.space_stamp, lambda: self.txn.load(Space, Table.FROZEN, SPACE) or self.fit_space()
        )

    def embedded(self, rows: Rows) -> Matrix:
        """`space.embed` of live rows, through the handle's cache."""
        return self.cached("embedded", None, self.space_stamp, EmbeddedImages).get(self, rows)

    def _changed(self, journal: Table, since: int, latest: int) -> Rows | None:
        if since >= latest:
            return NO_ROWS
        if since < self.header.refreshed_at:
            return None
        through, rows = self.cache.get(journal.name, since)
        if through != latest:
            through, rows = (through, rows) if through is not None and through < latest else (since, NO_ROWS)
            rows = np.unique(np.concatenate([rows, *(own for _, own in self.txn.scan(journal, start=through + 1))]))
            self.remember(journal.name, since, latest, rows, room=128)
        return rows
