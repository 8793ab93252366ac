"""Images as facts: storing, changing, removing and reading back their records and vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mimsi_index.arrays import Features, Matrix, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import identity, paths, refs
from mimsi_index.engine.catalog.features import fit_to
from mimsi_index.engine.snapshots.engine import reads, writes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import IndexedImage, Ref, Refs
from mimsi_index.store import Change, ImageRecord, layout

EXAMPLE_PREFIX = "mimsi:example:"  # of the ids of imported examples, which teach but are never live or listed


def register(view: View, records: Sequence[ImageRecord]) -> list[int]:
    """Store records under their ids, giving each new id a row. Returns the rows."""
    header, txn = view.header, view.txn
    ids = [record.id for record in records]
    row_of, new = dict(zip(ids, txn.ids.get_many(ids), strict=True)), {}
    for name, row in row_of.items():
        if row is None:
            new[name] = header.rows
            header.rows += 1
    txn.ids.put_many(new)
    rows = [new[name] if (row := row_of[name]) is None else row for name in ids]
    put_records(view, dict(zip(rows, records, strict=True)))
    return rows


def put_records(view: View, records: Mapping[int, ImageRecord | None]) -> None:
    if records:
        view.txn.put_records(records)
        view.txn.record_changes.note(view.header.generation, list(records))
        view.header.note(Change.RECORDS)


def put_features(view: View, rows: Sequence[int], features: Features, boxes: Matrix | None = None) -> None:
    """Give registered rows checked vectors (unit ones under "cosine"), which makes them live."""
    if rows:
        encoder = view.header.encoder
        put_stored_features(view, rows, layout.encoded(encoder, fit_to(encoder, features, view.engine.path)), boxes)


def put_stored_features(view: View, rows: Sequence[int], stored: Features, boxes: Matrix | None) -> None:
    """As `put_features`, for features that are in the index's stored form already."""
    view.txn.put_features(view.header.encoder, rows, stored, boxes)
    if view.header.next_encoder is not None:  # an unfinished reencode must do these again
        view.txn.delete_features(view.header.next_encoder.slot, rows)
    view.txn.encodings.note(view.header.generation, rows)
    set_live(view, rows, True)


def set_live(view: View, rows: Sequence[int], value: bool) -> None:
    header = view.header
    changed = view.txn.live.set(rows, value)
    header.count += changed if value else -changed
    header.churn += len(rows)
    header.note(Change.VECTORS)
    view.txn.vector_changes.note(header.generation, rows)


def remove(view: View, rows: Rows) -> None:
    """Take images out. Their records stay, without paths, so that they can return to their judgments.

    One that has been judged keeps its vectors too, and goes on teaching.
    """
    header, unique = view.header, np.unique(rows).tolist()
    if not unique:
        return
    records = dict(zip(unique, view.records(unique), strict=True))
    if any(record.paths or record.digest for record in records.values()):
        paths.forget_paths(view, records)
    for record in records.values():
        record.paths = []
    put_records(view, records)
    _delete_features(view, rows[~view.txn.judged.read(header.rows)[rows]])
    set_live(view, unique, False)


def erase(view: View, rows: Rows) -> None:
    """Leave nothing of removed images in the catalog."""
    txn, records = view.txn, dict(zip(rows.tolist(), view.records(rows), strict=True))
    if files := {row: record for row, record in records.items() if record.paths or record.digest}:
        paths.forget_paths(view, files)  # one that waits after a reencode is not live, but has paths
    for row, record in records.items():
        txn.ids.delete(record.id)
        for digest in record.digests:
            if txn.digests.get(digest) == row:
                txn.digests.delete(digest)
    put_records(view, dict.fromkeys(records))
    _delete_features(view, rows)


def keep_judged(view: View, rows: Rows) -> None:
    """After an erasure: only these rows count as judged now. Removed ones that no longer do lose their vectors.

    An imported example that no longer counts is erased.
    """
    released = view.txn.judged.read(view.header.rows) & ~view.live
    released[rows] = False
    rows_released = np.flatnonzero(released)
    _delete_features(view, rows_released)
    records = zip(rows_released.tolist(), view.txn.records(rows_released.tolist()), strict=True)
    erase(view, np.array([row for row, own in records if own and own.id.startswith(EXAMPLE_PREFIX)], np.int64))
    view.txn.judged.clear()
    view.txn.judged.set(rows, True)


def _delete_features(view: View, rows: Rows) -> None:
    for encoder in filter(None, (view.header.encoder, view.header.next_encoder)):
        view.txn.delete_features(encoder.slot, rows.tolist())


@writes
def update(view: View, images: Refs, metadata: Any) -> None:
    """Merge metadata into the images' own. A value of None deletes its name."""
    rows = refs.rows(view, images).tolist()
    records = dict(zip(rows, view.records(rows), strict=True))
    for row, change in zip(rows, checks.metadata_each(metadata, len(rows)), strict=True):
        merged = records[row].metadata | (change or {})
        kept = {key: value for key, value in merged.items() if value is not None or key not in (change or {})}
        records[row].metadata = checks.metadata(kept)
    put_records(view, records)


@reads
def get(view: View, ref: Ref) -> IndexedImage:
    rows = refs.rows(view, [ref])
    (record,), features = view.records(rows), view.features(rows)
    files = [identity.as_path(path) for path in record.paths]
    bag, boxes = (None, None) if features.bags is None else (features.bags.regions, view.txn.boxes(rows)[0])
    return IndexedImage(
        record.id,
        files,
        features.vectors[0],
        bag,
        boxes if boxes is not None and boxes.any() else None,
        record.metadata,
        files[0] if record.window and files and not record.is_frame else None,
        tuple(record.window) if record.window and not record.is_frame else None,
        features.middle[0] if features.middle is not None and features.middle.any() else None,
    )
