"""Typed tables: each knows its keys and its values, so that no other package deals in prefixes or bytes."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import lmdb
import numpy as np
from xxhash import xxh3_64_intdigest

from mimsi_index.arrays import NO_ROWS, Mask, Rows
from mimsi_index.store import codec, pages
from mimsi_index.store.keys import FIRST_LEARNED, Key, Prefix
from mimsi_index.store.records import Entry

K = TypeVar("K")
V = TypeVar("V")

_BITS_A_PIECE = 8 * 4000  # one page, so that setting a bit rewrites no more than that
_BYTES_A_PIECE = 4000  # one page


class KeyValues:
    """Checksummed values under prefixed keys. Only the store's own modules use this directly."""

    def __init__(self, txn: lmdb.Transaction, *, unlearned: bool = False) -> None:
        self._txn = txn
        self._unlearned = unlearned  # the learned state is another release's, and reads as absent

    def get(self, table: Prefix, key: Key = ()) -> Any:
        """The stored value, or None. Arrays in it are read-only."""
        whole = table.key(key)
        sealed = None if self._hides(whole) else self._txn.get(whole)
        return None if sealed is None else codec.decode(whole, sealed)

    def get_many(self, table: Prefix, keys: Iterable[bytes]) -> list[Any]:
        """`get` for many keys of a table of facts."""
        wholes = [table.prefix + key for key in keys]
        found = zip(wholes, map(self._txn.get, wholes), strict=True)
        return [None if sealed is None else codec.decode(whole, sealed) for whole, sealed in found]

    def load(self, kind: type[V], table: Prefix, key: Key = ()) -> V | None:
        """The stored dataclass, or None. Learned state with other fields counts as absent."""
        value = self.get(table, key)
        try:
            return None if value is None else codec.restore(kind, value)
        except TypeError:
            if table.prefix >= FIRST_LEARNED:
                return None
            raise

    def put(self, table: Prefix, key: Key, value: Any) -> None:
        whole = table.key(key)
        pages.put(self._txn, whole, codec.encode(whole, value))

    def put_in_pieces(self, table: Prefix, name: bytes, value: Any) -> None:
        """For a large value that is replaced again and again. The name must hold no value yet.

        LMDB puts a value on consecutive pages. Small writes scatter the free ones, so each copy would grow the file.
        """
        packed = codec.pack(value)
        for whole, start in zip(_piece_keys(table, name), range(0, len(packed), _BYTES_A_PIECE), strict=False):
            self._txn.put(whole, codec.seal(packed[start : start + _BYTES_A_PIECE], xxh3_64_intdigest(whole)))

    def get_from_pieces(self, table: Prefix, name: bytes) -> Any:
        pieces = []
        for whole in _piece_keys(table, name):
            if self._hides(whole) or (sealed := self._txn.get(whole)) is None:
                break
            pieces.append(codec.unseal(sealed, xxh3_64_intdigest(whole)))
        try:
            return codec.unpack(b"".join(pieces)) if pieces else None
        except ValueError:  # a piece is missing
            raise codec.Broken from None

    def put_many(self, table: Prefix, values: Mapping[bytes, Any]) -> None:
        wholes = sorted((table.prefix + key, value) for key, value in values.items())
        self._txn.cursor().putmulti([(whole, codec.encode(whole, value)) for whole, value in wholes])

    def delete(self, table: Prefix, key: Key) -> None:
        self._txn.delete(table.key(key))

    def scan(self, table: Prefix, prefix: Key = (), start: Key = ()) -> Iterator[tuple[bytes, Any]]:
        """In key order from `start`, each key under `prefix` (without it) and its value."""
        head = table.key(prefix)
        cursor = self._txn.cursor()
        if not self._hides(head) and cursor.set_range(head + table.key(start)[1:]):
            for key, sealed in cursor:
                if key[: len(head)] != head:
                    return
                yield bytes(key[len(head) :]), codec.decode(key, sealed)

    def numbered(self, kind: type[V], table: Prefix, prefix: Key = (), after: int = 0) -> Iterator[tuple[int, V]]:
        """`scan` for dataclasses under keys that end in a number."""
        for key, value in self.scan(table, prefix, after + 1):
            yield int.from_bytes(key), codec.restore(kind, value)

    def clear(self, table: Prefix, prefix: Key = (), before: Key | None = None) -> None:
        self._clear(table.key(prefix), None if before is None else table.key(before))

    def _hides(self, key: bytes) -> bool:
        return self._unlearned and key >= FIRST_LEARNED

    def _clear(self, head: bytes, before: bytes | None = None) -> None:
        cursor = self._txn.cursor()
        cursor.set_range(head)
        while (key := bytes(cursor.key())).startswith(head) and (before is None or key < before):
            cursor.delete()


class Lookup(Generic[K, V]):
    """A map to plain values. `encode` turns a key into bytes."""

    def __init__(self, values: KeyValues, table: Prefix, encode: Callable[[K], bytes]) -> None:
        self._values, self._table, self._encode = values, table, encode

    def get(self, key: K) -> V | None:
        return self._values.get(self._table, self._encode(key))

    def get_many(self, keys: Iterable[K]) -> list[V | None]:
        return self._values.get_many(self._table, map(self._encode, keys))

    def put(self, key: K, value: V) -> None:
        self._values.put(self._table, self._encode(key), value)

    def put_many(self, values: Mapping[K, V]) -> None:
        self._values.put_many(self._table, {self._encode(key): value for key, value in values.items()})

    def delete(self, key: K) -> None:
        self._values.delete(self._table, self._encode(key))


class Numbered(Generic[V]):
    """Records under numbers from 1 up, in order."""

    def __init__(self, values: KeyValues, table: Prefix, kind: type[V], prefix: tuple[int, ...] = ()) -> None:
        self._values, self._table, self._kind, self._prefix = values, table, kind, prefix

    def get(self, number: int) -> V | None:
        return self._values.load(self._kind, self._table, (*self._prefix, number))

    def put(self, number: int, record: V) -> None:
        self._values.put(self._table, (*self._prefix, number), record)

    def delete(self, number: int) -> None:
        self._values.delete(self._table, (*self._prefix, number))

    def items(self, after: int = 0) -> Iterator[tuple[int, V]]:
        return self._values.numbered(self._kind, self._table, self._prefix, after)

    def items_backwards(self, last: int) -> Iterator[tuple[int, V]]:
        """From the number `last` down. It reads ever longer spans forwards, so a gap in the numbers costs little."""
        span = 1
        while last > 0:
            after, found = max(last - span, 0), []
            for item in self.items(after):
                if item[0] > last:
                    break
                found.append(item)
            yield from reversed(found)
            last, span = after, 2 * span

    def clear(self) -> None:
        self._values.clear(self._table, self._prefix)


class Hashed(Generic[V]):
    """Records under hashes."""

    def __init__(self, values: KeyValues, table: Prefix, kind: type[V]) -> None:
        self._values, self._table, self._kind = values, table, kind

    def get(self, key: bytes) -> V | None:
        return self._values.load(self._kind, self._table, key)

    def put(self, key: bytes, record: V) -> None:
        self._values.put(self._table, key, record)

    def items(self) -> Iterator[tuple[bytes, V]]:
        return ((key, codec.restore(self._kind, value)) for key, value in self._values.scan(self._table))


class Entries:
    """What each receipt said about each subject."""

    def __init__(self, values: KeyValues) -> None:
        self._values = values

    def of(self, subject: int) -> Numbered[Entry]:
        """A subject's entries, by receipt."""
        return Numbered(self._values, Prefix.ENTRIES, Entry, (subject,))

    def items(self) -> Iterator[tuple[int, int, Entry]]:
        """Every entry, after its subject and its receipt."""
        for key, value in self._values.scan(Prefix.ENTRIES):
            yield int.from_bytes(key[:8]), int.from_bytes(key[8:]), codec.restore(Entry, value)


class Journal:
    """The rows that each generation changed."""

    def __init__(self, values: KeyValues, table: Prefix) -> None:
        self._values, self._table = values, table

    def note(self, generation: int, rows: Sequence[int] | Rows) -> None:
        earlier, noted = self._values.get(self._table, generation), np.array(rows, np.int32)
        self._values.put(self._table, generation, noted if earlier is None else np.concatenate([earlier, noted]))

    def after(self, generation: int) -> Rows:
        """With repeats, in no order."""
        return np.concatenate([NO_ROWS, *(rows for _, rows in self._values.scan(self._table, start=generation + 1))])

    def drop_through(self, generation: int) -> None:
        self._values.clear(self._table, before=generation + 1)


class Bitmap:
    """A bit for each row."""

    def __init__(self, values: KeyValues, table: Prefix) -> None:
        self._values, self._table = values, table

    def read(self, rows: int) -> Mask:
        bits = np.zeros(rows // 8 + 1, np.uint8)
        for number, piece in self._values.scan(self._table):
            start = int.from_bytes(number) * _BITS_A_PIECE // 8
            bits[start : start + len(piece)] = np.frombuffer(piece, np.uint8)
        return np.unpackbits(bits, count=rows).view(bool)

    def set(self, rows: Sequence[int] | Rows, value: bool) -> int:
        """Returns how many bits changed. Costs O(len(rows)) and a page for each piece that they touch."""
        numbers, places = np.divmod(np.asarray(rows, np.int64), _BITS_A_PIECE)
        changed = 0
        for number in np.unique(numbers).tolist():
            own, piece = places[numbers == number], self._values.get(self._table, number) or b"\0"
            before = np.unpackbits(np.frombuffer(piece, np.uint8), count=max(8 * len(piece), int(own.max()) + 1))
            after = before.copy()
            after[own] = value
            if flipped := int(np.count_nonzero(after != before)):
                self._values.put(self._table, number, np.packbits(after).tobytes())
            changed += flipped
        return changed

    def clear(self) -> None:
        self._values.clear(self._table)


class Learned:
    """Learned values by name. One that another release stored in another shape reads as absent."""

    def __init__(self, values: KeyValues, table: Prefix) -> None:
        self._values, self._table = values, table

    def get(self, kind: type[V], name: str) -> V | None:
        return self._values.load(kind, self._table, name.encode())

    def put(self, name: str, value: object) -> None:
        self._values.put(self._table, name.encode(), value)

    def clear(self) -> None:
        self._values.clear(self._table)


class Frozen:
    """As `Learned`, for large values that are put only after a `clear`."""

    def __init__(self, values: KeyValues, table: Prefix) -> None:
        self._values, self._table = values, table

    def get(self, kind: type[V], name: str) -> V | None:
        try:
            return codec.restore(kind, self._values.get_from_pieces(self._table, name.encode()))
        except codec.UnknownFields:
            return None

    def put(self, name: str, value: object) -> None:
        self._values.put_in_pieces(self._table, name.encode(), value)

    def clear(self) -> None:
        self._values.clear(self._table)


def _piece_keys(table: Prefix, name: bytes) -> Iterator[bytes]:
    yield table.key(name)
    for number in itertools.count(1):
        yield table.key((name, number))


def hashed(text: str) -> bytes:
    """A key for text that may be longer than LMDB's keys."""
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
