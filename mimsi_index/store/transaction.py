"""Typed access to one snapshot of the store. Nothing returned here points into LMDB's memory."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import lmdb
import msgpack
import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Bags, Features, Links, Mask, Matrix, Rows, TextVector, as_float32, offsets_of
from mimsi_index.store import blocks, codec, keys, layout
from mimsi_index.store.audits import Audit
from mimsi_index.store.keys import FIRST_LEARNED, Column, Prefix
from mimsi_index.store.records import EncoderRecord, Header, ImageRecord, KeyedWrite, LogRecord, Subject
from mimsi_index.store.tables import (
    Bitmap,
    Entries,
    Frozen,
    Hashed,
    Journal,
    KeyValues,
    Learned,
    Lookup,
    Numbered,
    hashed,
)

_BOX_SCALE = 255  # a region's box takes one byte a side


class Transaction(KeyValues):
    """Reads see one snapshot. In a write, changes to `header` are stored at the commit."""

    def __init__(self, txn: lmdb.Transaction, header: Header, origin: bytes, *, unlearned: bool = False) -> None:
        super().__init__(txn, unlearned=unlearned)
        self.header = header
        self.origin = origin  # differs between data files, so between two indexes that had the same path

    @property
    def ids(self) -> Lookup[str, int]:
        """The row of each id."""
        return Lookup(self, Prefix.IDS, str.encode)

    @property
    def digests(self) -> Lookup[bytes, int]:
        """The row of each content hash."""
        return Lookup(self, Prefix.DIGESTS, bytes)

    @property
    def live(self) -> Bitmap:
        """The rows that are in the index now."""
        return Bitmap(self, Prefix.LIVE)

    @property
    def judged(self) -> Bitmap:
        """The rows that the log has an answer about, undone or not. They keep their vectors when they are removed."""
        return Bitmap(self, Prefix.JUDGED)

    @property
    def log(self) -> Numbered[LogRecord]:
        return Numbered(self, Prefix.LOG, LogRecord)

    @property
    def undoers(self) -> Lookup[int, list[int]]:
        """For each receipt that is undone, the receipts that undid it."""
        return Lookup(self, Prefix.UNDONE, lambda receipt: receipt.to_bytes(8))

    @property
    def subjects(self) -> Numbered[Subject]:
        return Numbered(self, Prefix.SUBJECTS, Subject)

    @property
    def names(self) -> Lookup[tuple[str, str], int]:
        """The subject that holds each kind and canonical name."""
        return Lookup(self, Prefix.NAMES, lambda key: hashed(":".join(key)))

    @property
    def entries(self) -> Entries:
        return Entries(self)

    @property
    def keyed(self) -> Hashed[KeyedWrite]:
        """The writes that were given a key."""
        return Hashed(self, Prefix.KEYED, KeyedWrite)

    @property
    def audits(self) -> Numbered[Audit]:
        """The design of each subject's audit."""
        return Numbered(self, Prefix.AUDITS, Audit)

    @property
    def vector_changes(self) -> Journal:
        """The rows that were added, replaced or removed."""
        return Journal(self, Prefix.VECTOR_CHANGES)

    @property
    def encodings(self) -> Journal:
        """The rows that were given vectors."""
        return Journal(self, Prefix.ENCODINGS)

    @property
    def record_changes(self) -> Journal:
        return Journal(self, Prefix.RECORD_CHANGES)

    @property
    def texts(self) -> Numbered[TextVector]:
        """The vectors of each subject's name, prompt or classes, and under the number 0 those of the vocabulary."""
        return Numbered(self, Prefix.TEXTS, TextVector)

    @property
    def derived(self) -> Learned:
        """What any call can compute again. A refresh and an erasure clear it."""
        return Learned(self, Prefix.DERIVED)

    @property
    def frozen(self) -> Frozen:
        """What the last refresh fitted."""
        return Frozen(self, Prefix.FROZEN)

    def unlearn(self) -> None:
        """Drop all learned state, the graph included."""
        cursor = self._txn.cursor()
        cursor.set_range(FIRST_LEARNED)
        while cursor.delete():
            pass
        self.header.unlearn()

    def sealed_items(self) -> Iterator[tuple[codec.Buffer, codec.Buffer]]:
        """Every key and value as stored, in order. Unlike the rest, these die with the transaction."""
        return iter(self._txn.cursor())

    def used_bytes(self) -> int:
        pages = self._txn.stat()
        return pages["psize"] * (pages["branch_pages"] + pages["leaf_pages"] + pages["overflow_pages"])

    def columns(self) -> list[Column]:
        encoders = filter(None, (self.header.encoder, self.header.next_encoder))
        return [keys.RECORDS, *(column for encoder in encoders for column in layout.columns(encoder)), *keys.LINKS]

    def records(self, rows: Iterable[int]) -> list[ImageRecord | None]:
        """None stands for a purged image."""
        payloads = blocks.read(self._txn, keys.RECORDS, rows)
        try:
            return [None if payload is None else ImageRecord(*msgpack.unpackb(payload)) for payload in payloads]
        except TypeError as error:
            raise codec.UnknownFields(ImageRecord) from error

    def put_records(self, records: Mapping[int, ImageRecord | None]) -> None:
        pack = msgpack.Packer().pack
        payloads = {row: record and pack(list(vars(record).values())) for row, record in records.items()}
        blocks.write(self._txn, keys.RECORDS, payloads)  # type: ignore[arg-type]

    def stored_vectors(self, rows: Rows, encoder: EncoderRecord | None = None) -> NDArray[np.floating]:
        """The (n, d) global vectors in the precision they are stored in."""
        return self._stored(layout.vectors(encoder or self.header.encoder), rows)

    def vectors(self, rows: Rows) -> Matrix:
        return as_float32(self.stored_vectors(rows))

    def bags(self, rows: Rows) -> Bags | None:
        encoder = self.header.encoder
        vectors = self.vectors(rows) if encoder.region_bits else None
        return layout.decoded_bags(encoder, self._stored_bags(rows), vectors)

    def middle(self, rows: Rows) -> Matrix | None:
        return layout.decoded_middle(self.header.encoder, self._stored_middle(rows))

    def features(self, rows: Rows) -> Features:
        return layout.decoded(self.header.encoder, self.stored_features(rows))

    def stored_features(self, rows: Rows) -> Features:
        """The features in the form that `layout.encoded` gives."""
        return Features(self.stored_vectors(rows), self._stored_bags(rows), self._stored_middle(rows))

    def boxes(self, rows: Rows) -> list[Matrix]:
        """Each image's (regions, 4) boxes. A region without an outline has a box of zeros."""
        payloads, sizes = self._bag_payloads(rows)
        return [
            np.frombuffer(payload, np.uint8, 4 * size).reshape(size, 4) / np.float32(_BOX_SCALE)
            for payload, size in zip(payloads, sizes, strict=True)
        ]

    def has_vectors(self, rows: Rows, encoder: EncoderRecord) -> Mask:
        payloads = blocks.read(self._txn, layout.vectors(encoder).column, rows.tolist())
        return np.array([payload is not None for payload in payloads], bool)

    def put_features(
        self, encoder: EncoderRecord, rows: Sequence[int], stored: Features, boxes: Matrix | None = None
    ) -> None:
        """`stored` comes from `layout.encoded`. `boxes` is (regions, 4), in the order of its regions."""
        for part, values in (layout.vectors(encoder), stored.vectors), (layout.middle(encoder), stored.middle):
            if values is not None:
                content = _row_bytes(np.ascontiguousarray(values, part.dtype))
                blocks.write(self._txn, part.column, dict(zip(rows, content, strict=True)))
        if (bags := stored.bags) is not None:
            part = layout.regions(encoder)
            regions = bags.regions.astype(part.dtype, copy=False)
            sides = np.zeros((len(regions), 4)) if boxes is None else np.rint(boxes * _BOX_SCALE)
            sides = sides.astype(np.uint8)
            spans = zip(rows, bags.offsets[:-1].tolist(), bags.offsets[1:].tolist(), strict=True)
            payloads = {row: sides[start:end].tobytes() + regions[start:end].tobytes() for row, start, end in spans}
            blocks.write(self._txn, part.column, payloads)

    def delete_features(self, slot: int, rows: Iterable[int] | None = None) -> None:
        """Delete the rows' features in a slot, or everything in it."""
        self._delete((keys.VECTORS[slot], keys.BAGS[slot], keys.MIDDLES[slot]), rows)

    def links(self, rows: Rows, k: int) -> tuple[Links, Matrix]:
        """The rows' links as stored, and the (n, k) closeness of each neighbour. An unlinked row has none."""
        layout = _link_layout(k)
        empty = np.array([(-1, 0, -np.inf)], layout).tobytes()
        column = keys.LINKS[self.header.graph_slot]
        payloads = [None] * len(rows) if self._unlearned else blocks.read(self._txn, column, rows.tolist())
        stored = np.frombuffer(b"".join([payload or empty for payload in payloads]), layout)
        return Links(stored["neighbors"].astype(np.int64), stored["weights"].copy()), stored["closeness"].copy()

    def put_links(self, slot: int, rows: Rows, links: Links, closeness: Matrix) -> None:
        stored = np.empty(len(rows), _link_layout(links.neighbors.shape[1]))
        stored["neighbors"], stored["weights"], stored["closeness"] = links.neighbors, links.weights, closeness
        column = keys.LINKS[slot]
        blocks.write(self._txn, column, dict(zip(rows.tolist(), _row_bytes(stored[:, None]), strict=True)))

    def delete_links(self, slot: int, rows: Iterable[int] | None = None) -> None:
        """Delete the rows' links in a slot, or everything in it."""
        self._delete((keys.LINKS[slot].prefix,), rows)

    def _delete(self, prefixes: tuple[bytes, ...], rows: Iterable[int] | None) -> None:
        if rows is None:
            for prefix in prefixes:
                self._clear(prefix)
            return
        absent = dict.fromkeys(rows)
        for column in self.columns():
            if column.prefix in prefixes:
                blocks.write(self._txn, column, absent)

    def _present(self, column: Column, rows: Rows) -> list[codec.Buffer]:
        payloads = [payload for payload in blocks.read(self._txn, column, rows.tolist()) if payload is not None]
        if len(payloads) < len(rows):
            raise codec.Broken
        return payloads

    def _stored(self, part: layout.Part, rows: Rows) -> NDArray[Any]:
        return np.frombuffer(b"".join(self._present(part.column, rows)), part.dtype).reshape(len(rows), part.width)

    def _stored_middle(self, rows: Rows) -> NDArray[Any] | None:
        encoder = self.header.encoder
        return self._stored(layout.middle(encoder), rows) if encoder.middle_dimension else None

    def _stored_bags(self, rows: Rows) -> Bags | None:
        if not self.header.encoder.region_dimension:
            return None
        part = layout.regions(self.header.encoder)
        payloads, sizes = self._bag_payloads(rows)
        content = b"".join([payload[4 * size :] for payload, size in zip(payloads, sizes, strict=True)])
        return Bags(np.frombuffer(content, part.dtype).reshape(-1, part.width), offsets_of(sizes))

    def _bag_payloads(self, rows: Rows) -> tuple[list[codec.Buffer], list[int]]:
        part = layout.regions(self.header.encoder)
        payloads = self._present(part.column, rows)
        region_size = 4 + part.width * part.dtype.itemsize
        return payloads, [len(payload) // region_size for payload in payloads]


def _row_bytes(table: NDArray[Any]) -> list[bytes]:
    return table.view(f"V{table.shape[1] * table.itemsize}")[:, 0].tolist()


@functools.cache
def _link_layout(k: int) -> np.dtype[Any]:
    return np.dtype([("neighbors", "<i4", (k,)), ("weights", "<f4", (k,)), ("closeness", "<f4", (k,))])
