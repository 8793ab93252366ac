"""Images under the host's own ids, from its vectors or from an encoder's."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mimsi_index.arrays import Features, Matrix
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog, refs
from mimsi_index.engine.catalog.features import checked_features, fit_to
from mimsi_index.engine.judgments.retries import Attempt
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import AddReport
from mimsi_index.store import ImageRecord

BATCH = 8192
ON_EXISTING = ("replace", "skip", "error")


def add_vectors(
    engine: Engine,
    ids: Any,
    vectors: Any,
    bags: Any,
    boxes: Any,
    middle: Any,
    metadata: Any,
    on_existing: str,
    key: str | None,
) -> AddReport:
    """Checks every batch before it commits the first, so that bad input changes nothing."""
    engine.require_writable()
    names = checked_ids(ids)
    vectors, bags, boxes, middle = map(_sliceable, ([] if vectors is None else vectors, bags, boxes, middle))
    if len(names) == 1 and len(vectors) and np.ndim(vectors[0]) == 0:
        vectors = [vectors]
    if len(names) == 1 and middle is not None and len(middle) and np.ndim(middle[0]) == 0:
        middle = [middle]
    for what, given in ("vectors", vectors), ("bags", bags), ("boxes", boxes), ("middle layers", middle):
        if given is not None and len(given) != len(names):
            raise InvalidInput(f"There are {len(names)} ids but {len(given)} {what}. Pass one for each id.")
    each = checks.metadata_each(metadata, len(names))
    attempt = Attempt(key, "add_vectors", names, vectors, bags, boxes, middle, each, on_existing)
    with engine.read() as view:
        encoder = dataclasses.replace(view.header.encoder)
        report = attempt.result(view) if attempt.was_stored(view) else AddReport()
        done = report.added + report.updated + report.unchanged
        check_existing(view, names[done:], on_existing)

    def batch(part: slice) -> tuple[Features, Matrix | None]:
        own_bags, own_boxes, own_middle = (None if value is None else value[part] for value in (bags, boxes, middle))
        return checked_features(vectors[part], own_bags, own_boxes, encoder.metric, part.start, middle=own_middle)

    parts = [slice(start, start + BATCH) for start in range(done, len(names), BATCH)]
    if len(parts) > 1:
        for part in parts:
            fit_to(encoder, batch(part)[0], engine.path)
    for part in parts:
        features, outlines = batch(part)
        with engine.write() as view:
            require_encoder(view, encoder.identity)
            store_images(view, names[part], features, outlines, each[part], on_existing, report)
            attempt.record(view, report)
    report.ids = names
    upkeep.after_write(engine)
    return report


def checked_ids(ids: Any) -> list[str]:
    names = [checks.image_id(value) for value in checks.several(ids)]
    if len(set(names)) < len(names):
        raise InvalidInput(f"The id {Counter(names).most_common(1)[0][0]!r} is given twice. Pass each id once.")
    return names


def check_existing(view: View, ids: Sequence[str], on_existing: str) -> None:
    if on_existing not in ON_EXISTING:
        raise InvalidInput(f"on_existing is one of {', '.join(ON_EXISTING)}, not {on_existing!r}.")
    if on_existing == "error":
        for name in ids:
            if refs.find(view, name) is not None:
                raise InvalidInput(f'{view.engine.path.name} already holds {name!r}. Pass on_existing="replace".')


def require_encoder(view: View, identity: str) -> None:
    """Vectors are made outside the write lock, so another process may have switched encoders since."""
    if view.header.encoder.identity != identity:
        raise InvalidInput(f"{view.engine.path.name} was re-encoded during this call. Repeat it.")


def store_images(
    view: View,
    ids: Sequence[str],
    features: Features,
    boxes: Matrix | None,
    metadata: Sequence[dict[str, Any] | None],
    on_existing: str,
    report: AddReport,
    read_from_pictures: Sequence[dict[str, Any]] | None = None,
    fingerprints: Sequence[bytes | None] | None = None,
) -> None:
    """One checked batch. Metadata of None keeps what a known image has, but for what its old picture said."""
    check_existing(view, ids, on_existing)
    live = view.live
    records, wanted = [], np.ones(len(ids), bool)
    rows = view.txn.ids.get_many(ids)
    for place, (name, own, row) in enumerate(zip(ids, metadata, rows, strict=True)):
        photo = read_from_pictures[place] if read_from_pictures else {}
        fingerprint = fingerprints[place] if fingerprints else None
        if row is None:
            records.append(ImageRecord(name, photo | (own or {}), fingerprint=fingerprint))
            report.added += 1
            continue
        present = bool(live[row])
        if present and on_existing == "skip":
            wanted[place] = False
            report.unchanged += 1
            continue
        (record,) = view.records([row])
        if own is None and read_from_pictures:
            from mimsi_index.images.metadata import without_photo_keys

            own = without_photo_keys(record.metadata)
        record.metadata = photo | (record.metadata if own is None else own)
        if record.digest is None and not record.paths and record.scene is None:  # else it describes the image's file
            record.fingerprint = fingerprint
        records.append(record)
        report.updated += present
        report.added += not present
    if not wanted.all():
        boxes = None if boxes is None or features.bags is None else boxes[np.repeat(wanted, features.bags.sizes)]
        features = features.take(np.flatnonzero(wanted))
    catalog.put_features(view, catalog.register(view, records), features, boxes)


def _sliceable(values: Any) -> Any:
    if values is None or isinstance(values, list | tuple):
        return values
    return np.atleast_1d(values) if hasattr(values, "__array__") else checks.several(values)
