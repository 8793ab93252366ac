"""Typed access to one snapshot of the store. Nothing returned here points into LMDB's memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import lmdb
import msgpack
import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Bags, Links, Mask, Matrix, Rows, as_float32, offsets_of
from mimsi_index.errors import Damaged
from mimsi_index.store import blocks, codec, tables
from mimsi_index.store.records import EncoderRecord, Header, ImageRecord
from mimsi_index.store.tables import Column, Key, Table

T = TypeVar("T")

_BOX_SCALE = 255  # a region's box takes one byte a side


class Transaction:
    """Reads see one snapshot. In a write, changes to `header` are stored at the commit."""

    def __init__(self, txn: lmdb.Transaction, header: Header, origin: bytes) -> None:
        self._txn = txn
        self.header = header
        self.origin = origin  # differs between data files, so between two indexes that had the same path

    def get(self, table: Table, key: Key = ()) -> Any:
        """The stored value, or None. Arrays in it are read-only."""
        sealed = self._txn.get(table.key(key))
        return None if sealed is None else codec.unpack(codec.unseal(sealed))

    def load(self, kind: type[T], table: Table, key: Key = ()) -> T | None:
        """The stored dataclass, or None."""
        value = self.get(table, key)
        return None if value is None else codec.restore(kind, value)

    def put(self, table: Table, key: Key, value: Any) -> None:
        self._txn.put(table.key(key), codec.seal(codec.pack(value)))

    def delete(self, table: Table, key: Key) -> None:
        self._txn.delete(table.key(key))

    def scan(self, table: Table, prefix: Key = (), start: Key = ()) -> Iterator[tuple[bytes, Any]]:
        """In key order from `start`, each key under `prefix` (without it) and its value."""
        head = table.key(prefix)
        cursor = self._txn.cursor()
        if cursor.set_range(head + table.key(start)[1:]):
            for key, sealed in cursor:
                if key[: len(head)] != head:
                    return
                yield bytes(key[len(head) :]), codec.unpack(codec.unseal(sealed))

    def numbered(self, kind: type[T], table: Table, prefix: Key = (), after: int = 0) -> Iterator[tuple[int, T]]:
        """`scan` for dataclasses under keys that end in a number."""
        for key, value in self.scan(table, prefix, after + 1):
            yield int.from_bytes(key), codec.restore(kind, value)

    def clear(self, table: Table, prefix: Key = (), before: Key | None = None) -> None:
        self._clear(table.key(prefix), None if before is None else table.key(before))

    def live(self) -> Mask:
        """For each row, whether it has vectors."""
        bits = self.get(Table.LIVE) or b""
        return np.unpackbits(np.frombuffer(bits or b"\0", np.uint8), count=self.header.rows).view(bool)

    def put_live(self, live: Mask) -> None:
        self.put(Table.LIVE, (), np.packbits(live).tobytes())

    def records(self, rows: Iterable[int]) -> list[ImageRecord | None]:
        """None stands for a purged image."""
        payloads = blocks.read(self._txn, tables.RECORDS, rows)
        return [None if payload is None else ImageRecord(*msgpack.unpackb(payload)) for payload in payloads]

    def put_records(self, records: Mapping[int, ImageRecord | None]) -> None:
        pack = msgpack.Packer().pack
        payloads = {row: record and pack(list(vars(record).values())) for row, record in records.items()}
        blocks.write(self._txn, tables.RECORDS, payloads)  # type: ignore[arg-type]

    def stored_vectors(self, rows: Rows, encoder: EncoderRecord | None = None) -> NDArray[np.floating]:
        """The (n, d) global vectors in the precision they are stored in."""
        encoder = encoder or self.header.encoder
        content = b"".join(self._present(tables.VECTORS[encoder.slot], rows))
        return np.frombuffer(content, _precision(encoder)).reshape(len(rows), encoder.dimension)

    def vectors(self, rows: Rows) -> Matrix:
        return as_float32(self.stored_vectors(rows))

    def bags(self, rows: Rows) -> Bags | None:
        encoder = self.header.encoder
        if not encoder.region_dimension:
            return None
        payloads, sizes = self._bag_payloads(rows)
        content = b"".join([payload[4 * size :] for payload, size in zip(payloads, sizes, strict=True)])
        regions = np.frombuffer(content, _precision(encoder)).reshape(-1, encoder.region_dimension)
        return Bags(as_float32(regions), offsets_of(sizes))

    def boxes(self, rows: Rows) -> list[Matrix]:
        """Each image's (regions, 4) boxes. A region without an outline has a box of zeros."""
        payloads, sizes = self._bag_payloads(rows)
        return [
            np.frombuffer(payload, np.uint8, 4 * size).reshape(size, 4) / np.float32(_BOX_SCALE)
            for payload, size in zip(payloads, sizes, strict=True)
        ]

    def has_vectors(self, rows: Rows, encoder: EncoderRecord) -> Mask:
        payloads = blocks.read(self._txn, tables.VECTORS[encoder.slot], rows.tolist())
        return np.array([payload is not None for payload in payloads], bool)

    def put_features(
        self, encoder: EncoderRecord, rows: Sequence[int], vectors: Matrix, bags: Bags | None, boxes: Matrix | None
    ) -> None:
        """`boxes` is (regions, 4), in the order of `bags.regions`."""
        stored = vectors.astype(_precision(encoder))
        blocks.write(self._txn, tables.VECTORS[encoder.slot], dict(zip(rows, map(bytes, stored), strict=True)))
        if bags is not None:
            regions = bags.regions.astype(_precision(encoder))
            sides = np.zeros((len(regions), 4)) if boxes is None else np.rint(boxes * _BOX_SCALE)
            sides = sides.astype(np.uint8)
            spans = zip(rows, bags.offsets[:-1].tolist(), bags.offsets[1:].tolist(), strict=True)
            payloads = {row: sides[start:end].tobytes() + regions[start:end].tobytes() for row, start, end in spans}
            blocks.write(self._txn, tables.BAGS[encoder.slot], payloads)

    def delete_features(self, slot: int, rows: Iterable[int] | None = None) -> None:
        """Delete the rows' vectors and bags in a slot, or everything in it."""
        absent = None if rows is None else dict.fromkeys(rows)
        for column in tables.VECTORS[slot], tables.BAGS[slot]:
            self._clear(column.prefix) if absent is None else blocks.write(self._txn, column, absent)

    def links(self, rows: Rows, k: int, *, prototype: bool = False) -> tuple[Links, Matrix]:
        """The rows' links as stored, and the (n, k) closeness of each neighbour. An unlinked row has none."""
        layout = _link_layout(k)
        empty = np.array([(-1, 0, -np.inf)], layout).tobytes()
        column = (tables.PROTOTYPE_LINKS if prototype else tables.LINKS)[self.header.graph_slot]
        payloads = blocks.read(self._txn, column, rows.tolist())
        stored = np.frombuffer(b"".join([payload or empty for payload in payloads]), layout)
        return Links(stored["neighbors"].astype(np.int64), stored["weights"].copy()), stored["closeness"].copy()

    def put_links(self, slot: int, rows: Rows, links: Links, closeness: Matrix, *, prototype: bool = False) -> None:
        stored = np.empty(len(rows), _link_layout(links.neighbors.shape[1]))
        stored["neighbors"], stored["weights"], stored["closeness"] = links.neighbors, links.weights, closeness
        payloads = stored.view(f"V{stored.itemsize}").tolist()
        column = (tables.PROTOTYPE_LINKS if prototype else tables.LINKS)[slot]
        blocks.write(self._txn, column, dict(zip(rows.tolist(), payloads, strict=True)))

    def delete_links(self, slot: int, rows: Iterable[int] | None = None) -> None:
        """Delete the rows' links on both graphs in a slot, or everything in it."""
        absent = None if rows is None else dict.fromkeys(rows)
        for column in tables.LINKS[slot], tables.PROTOTYPE_LINKS[slot]:
            self._clear(column.prefix) if absent is None else blocks.write(self._txn, column, absent)

    def _present(self, column: Column, rows: Rows) -> list[codec.Buffer]:
        payloads = [payload for payload in blocks.read(self._txn, column, rows.tolist()) if payload is not None]
        if len(payloads) < len(rows):
            raise Damaged("An image's vectors are missing. Run `mimsi verify`, and restore the index from a backup.")
        return payloads

    def _bag_payloads(self, rows: Rows) -> tuple[list[codec.Buffer], list[int]]:
        encoder = self.header.encoder
        payloads = self._present(tables.BAGS[encoder.slot], rows)
        region_size = 4 + encoder.region_dimension * _precision(encoder).itemsize
        return payloads, [len(payload) // region_size for payload in payloads]

    def _clear(self, head: bytes, before: bytes | None = None) -> None:
        cursor = self._txn.cursor()
        cursor.set_range(head)
        while (key := bytes(cursor.key())).startswith(head) and (before is None or key < before):
            cursor.delete()


def _precision(encoder: EncoderRecord) -> np.dtype[Any]:
    return np.dtype("<f2" if encoder.metric == "cosine" else "<f4")


def _link_layout(k: int) -> np.dtype[Any]:
    return np.dtype([("neighbors", "<i4", (k,)), ("weights", "<f4", (k,)), ("closeness", "<f4", (k,))])
