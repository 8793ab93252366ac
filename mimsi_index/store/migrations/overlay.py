"""An LMDB transaction with changes laid over it in memory."""

from __future__ import annotations

import bisect
import heapq
import itertools
import operator
from collections.abc import Iterator
from typing import Any

import lmdb

from mimsi_index.store import codec, pages

Item = tuple[bytes, codec.Buffer]


class Changes:
    """Sealed values by key. None stands for a deleted key."""

    def __init__(self) -> None:
        self.values: dict[bytes, bytes | None] = {}
        self._keys: list[bytes] = []

    def sorted_keys(self) -> list[bytes]:
        if len(self._keys) != len(self.values):
            self._keys = sorted(self.values)
        return self._keys


class Overlay:
    """What a migration step reads and changes. Nothing reaches the disk before `write_through`.

    A step uses `load`, `scan`, `save` and `delete`, with whole keys and plain values (a record is a dict). The other
    methods are those of an LMDB read transaction, so that a reader can use an older index without changing it.
    """

    def __init__(self, txn: lmdb.Transaction, changes: Changes | None = None) -> None:
        self._txn = txn
        self.changes = changes or Changes()

    def load(self, key: bytes) -> Any:
        """Raises `codec.Broken` if the value is missing or damaged."""
        return codec.decode(key, self.get(key) or b"")

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, Any]]:
        """The keys that start with `prefix`, in order, and their values. The caller may save and delete meanwhile.

        A damaged value is passed over and stays damaged, so that the index still opens and `verify` can name it.
        """
        for key, sealed in itertools.takewhile(lambda item: item[0].startswith(prefix), self.items_from(prefix)):
            try:
                value = codec.decode(key, sealed)
            except codec.Broken:
                continue
            yield key, value

    def save(self, key: bytes, value: Any) -> None:
        self.changes.values[key] = codec.encode(key, value)

    def delete(self, key: bytes) -> None:
        self.changes.values[key] = None

    def write_through(self) -> None:
        """Put the changes into the transaction underneath, which must be a write."""
        for key, sealed in sorted(self.changes.values.items()):
            if sealed is None:
                self._txn.delete(key)
            else:
                pages.put(self._txn, key, sealed)

    def items_from(self, start: bytes) -> Iterator[Item]:
        """Every key from `start` on, in order, with its sealed value."""
        cursor = self._txn.cursor()
        stored = map(bytes, cursor.iternext(values=False)) if cursor.set_range(start) else ()
        changed = self.changes.sorted_keys()
        later = (changed[place] for place in range(bisect.bisect_left(changed, start), len(changed)))
        for key in map(operator.itemgetter(0), itertools.groupby(heapq.merge(stored, later))):
            if (sealed := self.get(key)) is not None:
                yield key, sealed

    def get(self, key: bytes) -> codec.Buffer | None:
        return self.changes.values[key] if key in self.changes.values else self._txn.get(key)

    def cursor(self) -> Cursor:
        return Cursor(self)

    def stat(self) -> Any:
        return self._txn.stat()


class Cursor:
    """The part of LMDB's cursor that readers use."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._start = b""

    def set_range(self, start: bytes) -> bool:
        self._start = start
        return next(iter(self), None) is not None

    def __iter__(self) -> Iterator[Item]:
        return self._overlay.items_from(self._start)
