"""Images under the host's own ids, from its vectors or from an encoder's."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mimsi_index.arrays import Bags, Features, Matrix, Metric, offsets_of
from mimsi_index.encoders import Encoding
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog, refs
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import AddReport
from mimsi_index.store import ImageRecord, Table

BATCH = 8192
ON_EXISTING = ("replace", "skip", "error")


def add_vectors(
    engine: Engine, ids: Any, vectors: Any, bags: Any, boxes: Any, metadata: Any, on_existing: str
) -> AddReport:
    """Checks every batch before it commits the first, so that bad input changes nothing."""
    engine.require_writable()
    names = checked_ids(ids)
    vectors, bags, boxes = (_sliceable(value) for value in ([] if vectors is None else vectors, bags, boxes))
    if len(names) == 1 and len(vectors) and np.ndim(vectors[0]) == 0:
        vectors = [vectors]
    for what, given in ("vectors", vectors), ("bags", bags), ("boxes", boxes):
        if given is not None and len(given) != len(names):
            raise InvalidInput(f"There are {len(names)} ids but {len(given)} {what}. Pass one for each id.")
    each = checks.metadata_each(metadata, len(names))
    with engine.read() as view:
        encoder = dataclasses.replace(view.header.encoder)
        check_existing(view, names, on_existing)

    def batch(part: slice) -> tuple[Features, Matrix | None]:
        own_bags, own_boxes = (None if value is None else value[part] for value in (bags, boxes))
        return checked_features(vectors[part], own_bags, own_boxes, encoder.metric, part.start)

    parts = [slice(start, start + BATCH) for start in range(0, len(names), BATCH)]
    if len(parts) > 1:
        for part in parts:
            catalog.fit_to(encoder, batch(part)[0], engine.path)
    report = AddReport(ids=names)
    for part in parts:
        features, outlines = batch(part)
        with engine.write() as view:
            require_encoder(view, encoder.identity)
            store_images(view, names[part], features, outlines, each[part], on_existing, report)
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
) -> None:
    """One checked batch. Metadata of None keeps what a known image has."""
    check_existing(view, ids, on_existing)
    live = view.live
    records, wanted = [], np.ones(len(ids), bool)
    rows = view.txn.get_many(Table.IDS, [name.encode() for name in ids])
    for place, (name, own, row) in enumerate(zip(ids, metadata, rows, strict=True)):
        if row is None:
            records.append(ImageRecord(name, own or {}))
            report.added += 1
            continue
        present = bool(live[row])
        if present and on_existing == "skip":
            wanted[place] = False
            report.unchanged += 1
            continue
        (record,) = view.records([row])
        record.metadata = record.metadata if own is None else own
        records.append(record)
        report.updated += present
        report.added += not present
    if not wanted.all():
        boxes = None if boxes is None or features.bags is None else boxes[np.repeat(wanted, features.bags.sizes)]
        features = features.take(np.flatnonzero(wanted))
    catalog.put_features(view, catalog.register(view, records), features, boxes)


def from_encodings(encodings: Sequence[Encoding], metric: Metric) -> tuple[Features, Matrix | None]:
    """An encoder's output as one checked batch, with its regions' boxes."""
    bags, boxes = [item.bag for item in encodings], [item.boxes for item in encodings]
    return checked_features(
        [item.vector for item in encodings],
        None if all(bag is None for bag in bags) else bags,
        None if any(box is None for box in boxes) else boxes,
        metric,
    )


def checked_features(
    vectors: Any, bags: Any, boxes: Any, metric: Metric, first_row: int = 0
) -> tuple[Features, Matrix | None]:
    cosine = metric == "cosine"
    checked = checks.matrix(vectors, '"vectors"', normalize=cosine, first_row=first_row)
    if bags is None:
        if boxes is not None:
            raise InvalidInput("boxes outline the regions of bags. Pass bags too.")
        return Features(checked), None
    shapes = [_shape(bag) for bag in bags]
    for row, shape in enumerate(shapes):
        if len(shape) != 2 or not 0 < shape[0] <= checks.MAX_REGIONS or shape[1] != shapes[0][1]:
            raise InvalidInput(
                f"Bag {first_row + row} has shape {shape}. Each must be (regions, d), "
                f"with 1 to {checks.MAX_REGIONS} regions and the same d."
            )
    offsets = offsets_of([shape[0] for shape in shapes])
    try:
        regions = checks.matrix(np.concatenate(bags), '"bags"', normalize=cosine)
    except InvalidInput:
        for row, bag in enumerate(bags):  # again, to name the bag
            checks.matrix(bag, f"bag {first_row + row}", normalize=cosine)
        raise
    outlines = None
    if boxes is not None:
        if any(_shape(own) != (shape[0], 4) for own, shape in zip(boxes, shapes, strict=True)):
            raise InvalidInput("boxes must hold one (regions, 4) array for each bag.")
        outlines = checks.matrix(np.concatenate(boxes), '"boxes"')
        if outlines.min() < -1e-3 or outlines.max() > 1.001:
            raise InvalidInput("boxes are fractions of the image, from 0 to 1.")
    return Features(checked, Bags(regions, offsets)), outlines


def _shape(value: Any) -> tuple[int, ...]:
    try:
        return np.shape(value)
    except ValueError:  # ragged
        return ()


def _sliceable(values: Any) -> Any:
    if values is None or isinstance(values, list | tuple):
        return values
    return np.atleast_1d(values) if hasattr(values, "__array__") else checks.several(values)
