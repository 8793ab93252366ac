"""A new index from an archive. It is built beside its place, and moved there once it is whole.

Every number in an archive is checked against what the archive really holds before anything is sized by it.
"""

from __future__ import annotations

import os
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from mimsi_index.arrays import Mask, Rows, TextVector
from mimsi_index.encoders import Encoder
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog, paths
from mimsi_index.engine.judgments import class_colors, log, subjects
from mimsi_index.engine.methods import models, texts
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots import opening
from mimsi_index.engine.snapshots.engine import Engine, Options
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.transfer import feature_arrays
from mimsi_index.engine.transfer.facts_out import IMAGES_A_PART, OPAQUE_FIELDS
from mimsi_index.errors import InvalidInput
from mimsi_index.formats import archive, drafts
from mimsi_index.formats.archive import bounded, require
from mimsi_index.results import Progress
from mimsi_index.store import (
    Entry,
    Header,
    ImageRecord,
    LogRecord,
    Store,
    Subject,
    folder,
)
from mimsi_index.store.audits import Audit
from mimsi_index.store.migrations import to_format_2
from mimsi_index.store.records import CLEAR, KeyedWrite, Settings

_MAX_COUNTER = 2**31 - 1
_SETTING_TYPES = get_type_hints(Settings)


def restore(
    file: str | os.PathLike[str], path: str | os.PathLike[str], encoder: Encoder | None, progress: Progress | None
) -> Engine:
    source, target = drafts.named(file), drafts.named(path).resolve()
    with archive.reading(source) as export, folder.explained(target):
        if target.exists() and not (target.is_dir() and not any(target.iterdir())):
            raise InvalidInput(f"{target} exists. An import makes a new index, so name a new or empty folder.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".mimsi-", dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            with archive.as_damage(source):
                _build(export, draft, progress)
            draft.rename(target)
        folder.sync_directory(target.parent)
    engine = opening.connect(target, Options(), encoder)
    upkeep.after_write(engine)
    return engine


def _build(export: archive.Reader, draft: Path, progress: Progress | None) -> None:
    manifest = archive.untagged(export.manifest)
    parts = bounded(manifest["parts"], len(export), "parts")
    known = np.zeros(bounded(manifest["next_image"], parts * IMAGES_A_PART, "next_image"), bool)
    Store.create(draft, _header(manifest), Options.timeout)
    with closing(Engine(draft, Options())) as engine:
        for number in range(parts):
            with engine.write() as view:
                known[_read_images(view, export, f"images/{number:06}", len(known))] = True
            if progress:
                progress(view.header.rows, len(known))
        with engine.write() as view:
            view.header.rows = len(known)
            numbers = _read_subjects(view, export, known)
            receipts = _read_log(view, export, known)
            if manifest.get("keys"):
                _read_keys(view, export)
            if manifest.get("audits"):
                _read_audits(view, export)
            view.txn.judged.set(log.judged_rows(view), True)
            subjects.replay(view, dict.fromkeys(numbers))
            require((view.header.count, receipts) == (manifest["images"], manifest["receipts"]), "a part is missing")


def _header(manifest: dict[str, Any]) -> Header:
    header = Header(feature_arrays.read_encoder(manifest["encoder"]), settings=dict(manifest["settings"]))
    header.subjects = bounded(manifest["next_subject"] - 1, _MAX_COUNTER, "next_subject")
    header.receipts = bounded(manifest["next_receipt"] - 1, _MAX_COUNTER, "next_receipt")
    return header


def _read_images(view: View, export: archive.Reader, part: str, end: int) -> list[int]:
    """Images keep their numbers, by which the log names them. A purged image has left a gap."""
    records: dict[int, ImageRecord] = {}
    sizes, removed = {}, []
    for line in export.lines(f"{part}/records.jsonl"):
        row = bounded(line["number"], end - 1, "an image's number")
        require(row >= view.header.rows and len(records) < IMAGES_A_PART, "the images are out of order")
        view.header.rows, records[row] = row + 1, _record(line)
        if line["present"] or line.get("teaches"):
            sizes[row] = bounded(line.get("regions", 0), checks.MAX_REGIONS, "the size of a bag")
            if not line["present"]:
                removed.append(row)
    ids = {record.id: row for row, record in records.items()}
    is_new = len(ids) == len(records) and all(row is None for row in view.txn.ids.get_many(ids))
    require(is_new, "an image is listed twice")
    view.txn.ids.put_many(ids)
    catalog.put_records(view, records)
    if sizes:
        stored, boxes = feature_arrays.read(export, part, view.header.encoder, list(sizes.values()))
        catalog.put_stored_features(view, list(sizes), stored, boxes)
    if removed:
        catalog.set_live(view, removed, False)
    if files := {row: record for row, record in records.items() if record.paths or record.digest}:
        catalog.put_records(view, paths.enter(view, files))
    return list(records)


def _record(line: dict[str, Any]) -> ImageRecord:
    return ImageRecord(
        id=checks.image_id(line["id"]),
        metadata=checks.metadata(line["metadata"]) if "metadata" in line else {},
        paths=[path.encode(errors="surrogateescape") for path in line.get("paths", ())],
        window=[bounded(side, _MAX_COUNTER, "a window") for side in line["window"]] if "window" in line else None,
        companions=[bytes.fromhex(digest) for digest in line.get("companions", ())] or None,
        **{name: bytes.fromhex(line[name]) for name in OPAQUE_FIELDS if name in line},
    )


def _read_subjects(view: View, export: archive.Reader, known: Mask) -> list[int]:
    numbers = [0]
    for line in export.lines("subjects.jsonl"):
        number, kind, name = line["number"], line["kind"], checks.name(line["first_name"])
        is_known = kind in (subjects.CONCEPT, subjects.EXAMPLE, subjects.CLUSTER_SET)
        require(is_known and numbers[-1] < number <= view.header.subjects, "a subject is out of range")
        view.txn.subjects.put(number, Subject(number, kind, name, exists=False))
        if kind == subjects.EXAMPLE:
            _require_images(np.array([int(name)]), known)
        if export.version > 1:  # version 1 read names in another way
            _put_text(view, number, line.get("text"))
        numbers.append(number)
    for line in export.lines("vocabulary.jsonl") if export.manifest.get("vocabulary") else ():
        _put_text(view, texts.VOCABULARY, line)
    return numbers[1:]


def _put_text(view: View, number: int, tagged: Any) -> None:
    if text := archive.untagged(tagged):
        own = TextVector(str(text["text"]), text["vectors"])
        require(texts.is_sound(view, number, own), "a text's vector is none")
        view.txn.texts.put(number, own)


def _read_keys(view: View, export: archive.Reader) -> None:
    for line in map(archive.untagged, export.lines("keys.jsonl")):
        key = line.pop("key")
        write = KeyedWrite(**line)
        require(isinstance(key, bytes) and len(key) <= 64, "a key is no hash")
        bounded(write.receipt or 0, view.header.receipts, "the receipt of a key")
        view.txn.keyed.put(key, write)


def _read_audits(view: View, export: archive.Reader) -> None:
    for line in map(archive.untagged, export.lines("audits.jsonl")):
        number = bounded(line["subject"], view.header.subjects, "a subject")
        audit = Audit(**{name: line[name] for name in vars(Audit())})
        require(view.txn.subjects.get(number) is not None and audit.is_sound(view.header.rows), "an audit is unsound")
        view.txn.audits.put(number, audit)


def _read_log(view: View, export: archive.Reader, known: Mask) -> int:
    txn, count, last = view.txn, 0, 0
    for line in export.lines("log.jsonl"):
        receipt, undoes, undoers = line["receipt"], [*map(int, line["undoes"])], [*map(int, line["undone_by"])]
        in_order = all(0 < own < receipt for own in undoes) and all(receipt < own <= _MAX_COUNTER for own in undoers)
        require(in_order and last < receipt <= view.header.receipts, "the receipts are out of order")
        record = LogRecord(str(line["action"]), float(line["time"]), checks.user(line["user"]), undoes=undoes)
        datetime.fromtimestamp(record.time, UTC)  # raises for a time that the history could not show
        record.subjects = [bounded(own, view.header.subjects, "a subject") for own in dict.fromkeys(line["subjects"])]
        if line["implied"] is not None:
            record.implied = np.array(line["implied"], np.int32).reshape(len(line["implied"]))
            _require_images(record.implied, known)
        txn.log.put(receipt, record)
        if undoers:
            txn.undoers.put(receipt, undoers)
        touched = set(record.subjects)
        for own in line["entries"]:
            subject = txn.subjects.get(own["subject"]) if own["subject"] in touched else None
            if subject is None:
                raise ValueError(f"receipt {receipt} is about an unknown subject")
            entry = _entry(own | to_format_2.entry_fields(own["settings"]) if export.version == 1 else own)
            if "method" in entry.settings:
                models.checked_method(subject.kind, entry.settings["method"])
            if entry.answers is not None:
                _require_images(entry.answers[:, 0], known)
            txn.entries.of(subject.number).put(receipt, entry)
        count, last = count + 1, receipt
    return count


def _entry(own: dict[str, Any]) -> Entry:
    entry = Entry(complete=bool(own["complete"]))
    for name, value in own["settings"].items():
        if name in _SETTING_TYPES:
            require(isinstance(value, _SETTING_TYPES[name]), f"the setting {name} has the wrong type")
            entry.settings[name] = checks.number(value, name, 0, 1) if isinstance(value, float) else value
    if own["answers"] is not None:
        entry.answers = np.array(own["answers"], np.int32).reshape(len(own["answers"]), 3)
        require(bool(np.isin(entry.answers[:, 2], range(CLEAR + 1)).all()), "an answer is unknown")
    entry.boxes = [[int(row), *checks.box(box)] for row, *box in own["boxes"]]
    entry.absorbs = [bounded(number, _MAX_COUNTER, "a subject") for number in own["absorbs"]]
    entry.added_classes = [(int(label), checks.name(name)) for label, name in own["added_classes"]]
    entry.renamed_classes = [(int(label), checks.name(name)) for label, name in own["renamed_classes"]]
    entry.removed_classes = [int(label) for label in own["removed_classes"]]
    entry.colors = [(int(label), class_colors.checked(color)) for label, color in own.get("colors", ())]
    return entry


def _require_images(rows: Rows, known: Mask) -> None:
    require(bool(((rows >= 0) & (rows < len(known))).all() and known[rows].all()), "an answer is about no image")
