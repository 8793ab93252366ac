"""Images as files. Byte-for-byte copies are one image to the index, but each is a duplicate to its owner."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, Rows
from mimsi_index.engine.catalog import copies, identity
from mimsi_index.engine.queries import filters
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import Hit
from mimsi_index.store import ImageRecord


@dataclass(frozen=True)
class File:
    """One path of an image. An image without a file stands for itself."""

    row: int
    record: ImageRecord
    path: bytes | None

    def hit(self, score: float) -> Hit:
        path = None if self.path is None else identity.as_path(self.path)
        return Hit(self.record.id, path, score, None, self.record.metadata)


def paths_of(record: ImageRecord) -> list[bytes]:
    """A tile is only a part of its scene, so it is listed once however many copies the scene has."""
    return copies.without_companions(record) if record.scene is None else record.paths[:1]


def of_rows(view: View, rows: Rows) -> list[File]:
    """A symbolic link comes after its image's other files, so that whoever keeps only the first keeps a picture."""
    found = []
    for row, record in zip(rows.tolist(), view.records(rows), strict=True):
        paths = paths_of(record)
        found += [File(row, record, path) for path in sorted(paths, key=os.path.islink)] or [File(row, record, None)]
    return found


def passing(view: View, files: Sequence[File], where: Any) -> Mask:
    """Whether each file passes a checked filter. Of two copies, one may be inside a folder and the other not."""
    mask = np.ones(len(files), bool)
    for key, value in (where or {}).items():
        if key == "$not":
            mask &= ~passing(view, files, value)
        elif key in ("$and", "$or"):
            parts = np.array([passing(view, files, part) for part in value], bool).reshape(len(value), len(files))
            mask &= parts.all(0) if key == "$and" else parts.any(0)
        else:
            rows, named = filters.allowed(view, {key: value}), copies.paths_chooser({key: value})
            assert rows is not None
            is_named = [len(paths_of(file.record)) < 2 or file.path in named(file.record) for file in files]
            mask &= rows[[file.row for file in files]] & is_named
    return mask
