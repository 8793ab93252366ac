"""A new index from an archive. It is built beside its place, and moved there once it is whole."""

from __future__ import annotations

import os
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Bags, Features, Mask, Metric, offsets_of
from mimsi_index.encoders import Encoder
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog, paths
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots import opening
from mimsi_index.engine.snapshots.engine import Engine, Options
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.transfer.facts_out import ENCODER_FIELDS, OPAQUE_FIELDS
from mimsi_index.errors import InvalidInput
from mimsi_index.formats import archive, drafts
from mimsi_index.results import Progress
from mimsi_index.store import EncoderRecord, Entry, Header, ImageRecord, LogRecord, Store, Subject, Table, folder
from mimsi_index.store.records import CLEAR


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
    encoder = EncoderRecord(**{name: manifest["encoder"][name] for name in ENCODER_FIELDS})
    _require(encoder.metric in get_args(Metric), "its metric is unknown")
    if not Path(encoder.options.get("model_dir", ".")).is_dir():  # a folder of the machine that exported
        del encoder.options["model_dir"]
    header = Header(encoder, settings=dict(manifest["settings"]))
    header.subjects, header.receipts = manifest["next_subject"] - 1, manifest["next_receipt"] - 1
    Store.create(draft, header, Options.timeout)
    known = np.zeros(manifest["next_image"], bool)
    with closing(Engine(draft, Options())) as engine:
        for number in range(manifest["parts"]):
            with engine.write() as view:
                known[_read_images(view, export, f"images/{number:06}")] = True
            if progress:
                progress(view.header.rows, len(known))
        with engine.write() as view:
            view.header.rows = len(known)
            numbers = _read_subjects(view, export)
            receipts = _read_log(view, export, known)
            subjects.fold(view, dict.fromkeys(numbers))
            _require((view.header.count, receipts) == (manifest["images"], manifest["receipts"]), "a part is missing")


def _read_images(view: View, export: archive.Reader, part: str) -> list[int]:
    """Images keep their numbers, by which the log names them. A purged image has left a gap."""
    lines = list(export.lines(f"{part}/records.jsonl"))
    records = {checks.count(line["number"], "A number"): _record(line) for line in lines}
    ids = {record.id.encode(): row for row, record in records.items()}
    is_new = (
        all(row is None for row in view.txn.get_many(Table.IDS, ids))
        and min(records, default=np.inf) >= view.header.rows
    )
    _require(len(ids) == len(lines) and is_new, "an image is listed twice")
    view.header.rows = max(records, default=view.header.rows - 1) + 1
    view.txn.put_many(Table.IDS, ids)
    catalog.put_records(view, records)
    if present := [line for line in lines if line["present"]]:
        vectors = checks.matrix(export.array(f"{part}/vectors.npy"), "vectors.npy")
        _require(len(vectors) == len(present), "the vectors do not match the images")
        bags = boxes = None
        if view.header.encoder.region_dimension:
            sizes = [line["regions"] for line in present]
            bags = Bags(checks.matrix(export.array(f"{part}/regions.npy"), "regions.npy"), offsets_of(sizes))
            boxes = checks.matrix(export.array(f"{part}/boxes.npy"), "boxes.npy")
            fits = min(sizes) > 0 and len(bags.regions) == sum(sizes) and boxes.shape == (sum(sizes), 4)
            _require(fits, "the regions do not match the images")
        catalog.put_features(view, [line["number"] for line in present], Features(vectors, bags), boxes)
    if files := {row: record for row, record in records.items() if record.paths or record.digest}:
        catalog.put_records(view, paths.enter(view, files))
    return list(records)


def _record(line: dict[str, Any]) -> ImageRecord:
    return ImageRecord(
        id=checks.image_id(line["id"]),
        metadata=checks.metadata(line["metadata"]) if "metadata" in line else {},
        paths=[path.encode(errors="surrogateescape") for path in line.get("paths", ())],
        window=[int(side) for side in line["window"]] if "window" in line else None,
        **{name: bytes.fromhex(line[name]) for name in OPAQUE_FIELDS if name in line},
    )


def _read_subjects(view: View, export: archive.Reader) -> list[int]:
    numbers = []
    for line in export.lines("subjects.jsonl"):
        number, kind = line["number"], line["kind"]
        is_known = kind in (subjects.CONCEPT, subjects.EXAMPLE, subjects.CLUSTER_SET)
        _require(is_known and 0 < number <= view.header.subjects, "a subject is out of range")
        view.txn.put(Table.SUBJECTS, number, Subject(number, kind, str(line["first_name"]), exists=False))
        if line.get("text") is not None:
            view.txn.put(Table.TEXTS, number, archive.untagged(line["text"]))
        numbers.append(number)
    return numbers


def _read_log(view: View, export: archive.Reader, known: Mask) -> int:
    txn, count, last = view.txn, 0, 0
    for line in export.lines("log.jsonl"):
        receipt, implied = line["receipt"], line["implied"]
        _require(last < receipt <= view.header.receipts, "the receipts are out of order")
        record = LogRecord(str(line["action"]), float(line["time"]), checks.user(line["user"]))
        record.subjects, record.undoes = [*map(int, line["subjects"])], [*map(int, line["undoes"])]
        record.implied = None if implied is None else _images(np.array(implied, np.int32), known)
        txn.put(Table.LOG, receipt, record)
        if line["undone_by"]:
            txn.put(Table.UNDONE, receipt, [*map(int, line["undone_by"])])
        for own in line["entries"]:
            is_known = own["subject"] in record.subjects and txn.get(Table.SUBJECTS, own["subject"]) is not None
            _require(is_known, f"receipt {receipt} is about an unknown subject")
            txn.put(Table.ENTRIES, (own["subject"], receipt), _entry(own, known))
        count, last = count + 1, receipt
    return count


def _entry(own: dict[str, Any], known: Mask) -> Entry:
    answers = None if own["answers"] is None else np.array(own["answers"], np.int32).reshape(len(own["answers"]), 3)
    if answers is not None:
        _images(answers[:, 0], known)
        _require(bool(((answers[:, 2] >= 0) & (answers[:, 2] <= CLEAR)).all()), "an answer is unknown")
    boxes = [[int(row), *checks.box(box)] for row, *box in own["boxes"]]
    return Entry(dict(archive.untagged(own["settings"])), answers, boxes, bool(own["complete"]))


def _images(rows: NDArray[np.int32], known: Mask) -> NDArray[np.int32]:
    _require(bool(((rows >= 0) & (rows < len(known))).all() and known[rows].all()), "an answer is about no image")
    return rows


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
