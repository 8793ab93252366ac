"""The input of `Tagger.tag` in parts, each of which one task turns into one table.

A part's digest changes whenever its input does, so a finished part is known again by its file's name alone.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from mimsi_index import arrow
from mimsi_index.arrays import Matrix
from mimsi_index.encoders import Encoding
from mimsi_index.engine.catalog.features import checked_features
from mimsi_index.engine.methods.assignment import UNASSIGNED, leading
from mimsi_index.engine.tagging.models import IMAGES_A_PASS, Loaded
from mimsi_index.engine.transfer.tags import MOST_PREDICTED
from mimsi_index.errors import NotFound
from mimsi_index.formats import vector_files
from mimsi_index.images.folders import walk

if TYPE_CHECKING:
    from pyarrow import Array, Table

PICTURES_A_PART = 256  # on average
VECTORS_A_PART = 16384  # at least, where a file has so many


@dataclass(frozen=True)
class Pictures:
    """Files, each with the reason why it is not read, if there is one."""

    files: list[tuple[bytes, str | None]]
    digest: str

    def __len__(self) -> int:
        return len(self.files)

    def table(self, tagger: Loaded) -> Table:
        pa, readable = arrow.library(), [os.fsdecode(path) for path, reason in self.files if reason is None]
        _require_visible(readable)
        outcomes = (own for part in tagger.encodings(readable) for own in part)
        tables = []
        for start in range(0, len(self.files), IMAGES_A_PASS):
            files = self.files[start : start + IMAGES_A_PASS]
            found = [reason or next(outcomes) for _, reason in files]
            encoded = [own for own in found if isinstance(own, Encoding)]
            errors = [None if isinstance(own, Encoding) else str(own) for own in found]
            paths = {"path": pa.array([arrow.path_text(path) for path, _ in files], pa.string())}
            tables.append(_table(tagger, paths, tagger.chances_of_each(encoded), errors))
        return pa.concat_tables(tables)


@dataclass(frozen=True)
class Vectors:
    """Some row groups of a Parquet file, the first of which begins at `first_row`."""

    path: Path
    columns: vector_files.Columns
    row_groups: list[int]
    first_row: int
    rows: int
    digest: str

    def __len__(self) -> int:
        return self.rows

    def table(self, tagger: Loaded) -> Table:
        _require_visible([self.path])
        pa, record, tables, row = arrow.library(), tagger.parsed.encoder, [], self.first_row
        for batch in vector_files.batches(self.path, self.columns, self.row_groups, record.dimension):
            count = len(batch.usable)
            names = batch.names or {
                "file": pa.repeat(arrow.path_text(self.path), count),
                "row": pa.array(np.arange(row, row + count)),
            }
            errors = [None if usable else "Its vector is missing, zero or not finite." for usable in batch.usable]
            found = tagger.chances_of_each([])
            if batch.usable.any():
                features, _ = checked_features(batch.vectors, batch.bags, None, record.metric, middle=batch.middle)
                found = tagger.chances(features)
            tables.append(_table(tagger, names, found, errors))
            row += count
        return pa.concat_tables(tables)


def of_pictures(roots: Iterable[Path]) -> Iterator[Pictures]:
    """A part ends where a path's hash says so. A file that comes or goes therefore changes only its own part."""
    files: list[tuple[bytes, str | None]] = []
    for listing in walk(map(os.fsencode, roots)):
        for path, reason in sorted((dict.fromkeys(listing.files) | dict(listing.skipped)).items()):
            files.append((path, reason))
            if xxh3_64_intdigest(path) % PICTURES_A_PART == 0 or len(files) == 4 * PICTURES_A_PART:
                yield Pictures(files, _digest([(*own, _stamp(own[0])) for own in files]))
                files = []
    if files:
        yield Pictures(files, _digest([(*own, _stamp(own[0])) for own in files]))


def of_vectors(files: Iterable[Path], vector_column: str | None) -> Iterator[Vectors]:
    for path in files:
        (columns, sizes), stamp = vector_files.layout(path, vector_column), _stamp(path)
        groups, first_row, rows = [], 0, 0
        for group, size in enumerate(sizes):
            groups.append(group)
            rows += size
            if rows >= VECTORS_A_PART or (rows and group == len(sizes) - 1):
                yield Vectors(
                    path, columns, groups, first_row, rows, _digest([os.fspath(path), stamp, columns, groups])
                )
                groups, first_row, rows = [], first_row + rows, 0


def _stamp(path: bytes | Path) -> tuple[int, int] | None:
    """Without the inode and the time of its last change, which a network file system may renew on each mount."""
    try:
        status = os.stat(path)  # noqa: PTH116 (it may be bytes)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _digest(value: object) -> str:
    return xxh3_128_hexdigest(ascii(value).encode())[:20]


def _require_visible(paths: Iterable[str | Path]) -> None:
    if missing := next((path for path in paths if not os.path.lexists(path)), None):
        raise NotFound(
            f"{missing} cannot be found where it is to be tagged. Workers must see the files under the same paths as "
            "this process. If the file has just been deleted, repeat the call."
        )


def _table(tagger: Loaded, names: dict[str, Array], chances: Matrix, errors: list[str | None]) -> Table:
    """`chances` are about the rows without an error. The others hold nulls."""
    pa, parsed = arrow.library(), tagger.parsed
    scores, sets = parsed.model.split(chances)
    columns = {f"score.{name}": pa.array(own) for name, own in zip(parsed.names, scores.T, strict=True)}
    if parsed.names:
        images, concepts = tagger.rule(MOST_PREDICTED, None).chosen(scores)
        offsets = np.searchsorted(images, np.arange(len(scores) + 1)).astype(np.int32)
        columns["predicted_tags"] = pa.ListArray.from_arrays(offsets, pa.array(parsed.names).take(concepts))
    for (name, classes), memberships in zip(parsed.cluster_sets.items(), sets, strict=True):
        leaders, shares = leading(memberships)
        columns[f"class.{name}"] = pa.array(classes).take(pa.array(leaders, mask=leaders == UNASSIGNED))
        columns[f"membership.{name}"] = pa.array(shares, pa.float32())
    failed = np.array([error is not None for error in errors])
    places = pa.array(np.cumsum(~failed) - 1, mask=failed)
    texts = [error and error.encode(errors="backslashreplace").decode() for error in errors]
    columns = {heading: column.take(places) for heading, column in columns.items()}
    return pa.table(names | columns | {"error": pa.array(texts, pa.string())})
