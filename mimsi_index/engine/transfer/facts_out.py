"""All the facts of one snapshot, into an archive."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from mimsi_index.arrays import Rows, chunks
from mimsi_index.engine.methods import texts
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.transfer import feature_arrays
from mimsi_index.errors import InvalidInput
from mimsi_index.formats import archive, drafts, tables, targets
from mimsi_index.results import ExportReport, Progress
from mimsi_index.store import Entry, ImageRecord

OPAQUE_FIELDS = ("digest", "fingerprint", "scene")
IMAGES_A_PART = 4096  # at most

_VALUES_A_PART = 1 << 20  # of global vectors; the bags are some times as many


@reads
def export(view: View, target: str | os.PathLike[str], overwrite: bool, progress: Progress | None) -> ExportReport:
    path = drafts.named(target)
    if path.suffix.lower() in (*tables.FORMATS, targets.PARQUET):
        raise InvalidInput(
            f"A whole index is exported as a .zip file. For {path.name}, export the tags or the answers."
        )
    header, encoder = view.header, view.header.encoder
    size = min(IMAGES_A_PART, _VALUES_A_PART // max(encoder.dimension, encoder.region_dimension, 1))
    parts = list(chunks(np.arange(header.rows), size))
    with archive.writing(path, overwrite) as out:
        for number, rows in enumerate(parts):
            _write_images(view, out, f"images/{number:06}", rows)
            if progress:
                progress(int(rows[-1]) + 1, header.rows)
        out.lines("subjects.jsonl", _subjects(view))
        vocabulary = out.lines("vocabulary.jsonl", map(vars, filter(None, [view.txn.texts.get(texts.VOCABULARY)])))
        audits = ({"subject": number, **vars(audit)} for number, audit in view.txn.audits.items())
        audit_count = out.lines("audits.jsonl", audits, compress=False)
        receipts = out.lines("log.jsonl", _log(view), compress=False)
        keys = out.lines("keys.jsonl", ({"key": key, **vars(write)} for key, write in view.txn.keyed.items()))
        out.manifest(
            {
                "encoder": feature_arrays.described(encoder),
                "settings": header.settings,
                "parts": len(parts),
                "images": header.count,
                "receipts": receipts,
                "keys": keys,
                "audits": audit_count,
                "vocabulary": vocabulary,
                "next_image": header.rows,
                "next_subject": header.subjects + 1,
                "next_receipt": header.receipts + 1,
            }
        )
    return ExportReport(header.count, receipts, path.stat().st_size)


def _write_images(view: View, out: archive.Writer, folder: str, rows: Rows) -> None:
    """A removed image that was judged still has its vectors."""
    txn, encoder = view.txn, view.header.encoder
    encoded = rows[txn.has_vectors(rows, encoder)] if encoder.dimension else rows[:0]
    sizes = dict(zip(encoded.tolist(), feature_arrays.write(view, out, folder, encoded), strict=True))
    images = zip(rows.tolist(), txn.records(rows.tolist()), view.live[rows].tolist(), strict=True)
    lines = (_image(row, record, present, sizes.get(row)) for row, record, present in images if record is not None)
    out.lines(f"{folder}/records.jsonl", lines)


def _image(row: int, record: ImageRecord, present: bool, regions: int | None) -> dict[str, Any]:
    """`regions` is None for an image without vectors."""
    line: dict[str, Any] = {"number": row, "id": record.id, "present": present}
    more = {
        "teaches": not present and regions is not None,
        "regions": regions,
        "metadata": record.metadata,
        "paths": [path.decode(errors="surrogateescape") for path in record.paths],
        "window": record.window,
        "companions": [digest.hex() for digest in record.companions or ()],
        **{name: value.hex() for name in OPAQUE_FIELDS if (value := getattr(record, name))},
    }
    return line | {name: value for name, value in more.items() if value}


def _subjects(view: View) -> Iterator[dict[str, Any]]:
    for number, subject in view.txn.subjects.items():
        text = view.txn.texts.get(number)
        yield {"number": number, "kind": subject.kind, "first_name": subject.first_name, "text": text and vars(text)}


def _log(view: View) -> Iterator[dict[str, Any]]:
    txn = view.txn
    for receipt, record in txn.log.items():
        entries = ((number, txn.entries.of(number).get(receipt)) for number in record.subjects)
        yield {
            "receipt": receipt,
            **vars(record),
            "implied": None if record.implied is None else record.implied.tolist(),
            "undone_by": txn.undoers.get(receipt) or [],
            "entries": [_entry(number, entry) for number, entry in entries if entry is not None],
        }


def _entry(subject: int, entry: Entry) -> dict[str, Any]:
    return {"subject": subject, **vars(entry), "answers": None if entry.answers is None else entry.answers.tolist()}
