"""Parquet files with a vector a row, read a few rows at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mimsi_index import arrow
from mimsi_index.arrays import Mask, Matrix
from mimsi_index.errors import InvalidInput
from mimsi_index.formats import drafts
from mimsi_index.formats.headings import Role, role_of

if TYPE_CHECKING:
    from pyarrow import Array

_ROWS_A_BATCH = 256
_BUFFER_BYTES = 1 << 20


@dataclass(frozen=True)
class Columns:
    """The headings of the columns that name the images, and of those that describe them."""

    names: list[str]
    vector: str
    bag: str | None
    middle: str | None


@dataclass(frozen=True)
class Batch:
    """`names` has all n rows. The arrays have only the `usable` ones."""

    names: dict[str, Array]
    usable: Mask
    vectors: Matrix
    bags: list[Matrix] | None
    middle: Matrix | None


def layout(path: Path, vector_column: str | None) -> tuple[Columns, list[int]]:
    """The columns to read, and the size of each row group."""
    with _opened(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    lists = [field.name for field in schema if _holds_vectors(field.type)]
    if vector_column is None:
        candidates = ["vector"] if "vector" in lists else lists
    else:
        candidates = [vector_column] if vector_column in lists else []
    if len(candidates) != 1:
        held = f"Name one of {', '.join(lists)} with --vector-column" if lists else "It has no list of floats"
        raise InvalidInput(f"It is not clear which column of {path.name} holds the vectors. {held}.")
    names = [name for name in schema.names if role_of(name) is Role.IMAGE or name.casefold() in ("key", "uuid", "url")]
    names = [name for name in names if not arrow.library().types.is_nested(schema.field(name).type)]
    bag, middle = (name if name in schema.names and candidates == ["vector"] else None for name in ("bag", "middle"))
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    return Columns(names, candidates[0], bag, middle), sizes


def batches(path: Path, columns: Columns, row_groups: list[int], dimension: int) -> Iterator[Batch]:
    wanted = list(filter(None, [*columns.names, columns.vector, columns.bag, columns.middle]))
    with _opened(path) as file:
        for batch in file.iter_batches(_ROWS_A_BATCH, row_groups, wanted, use_threads=False):
            usable = np.ones(batch.num_rows, bool)
            for name in wanted[len(columns.names) :]:
                usable &= batch[name].is_valid().to_numpy(zero_copy_only=False)
            vectors = _matrix(path, batch[columns.vector].filter(usable), dimension)
            sound = np.isfinite(vectors).all(1) & vectors.any(1)
            usable[usable] = sound
            bags = None if columns.bag is None else _bags(path, batch[columns.bag].filter(usable))
            middle = None if columns.middle is None else _matrix(path, batch[columns.middle].filter(usable))
            yield Batch({name: batch[name] for name in columns.names}, usable, vectors[sound], bags, middle)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Buffered, or a row group would be read whole."""
    pa = arrow.library()
    with drafts.reading(path) as file:
        try:
            yield pa.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except pa.ArrowException as error:
            raise InvalidInput(f"{path.name} cannot be read as Parquet: {error}") from None


def _holds_vectors(kind: Any) -> bool:
    types = arrow.library().types
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(is_list and types.is_floating(kind.value_type))


def _matrix(path: Path, lists: Array, width: int | None = None) -> Matrix:
    """Without a width, the first row gives it."""
    lengths = _lengths(lists)
    width = int(lengths[:1].sum()) if width is None else width
    if len(odd := lengths[lengths != width]):
        raise InvalidInput(
            f"{path.name} has a vector of {odd[0]} values where {width} are needed. Use the same encoder."
        )
    return lists.flatten().to_numpy(zero_copy_only=False).astype(np.float32, copy=False).reshape(len(lists), width)


def _bags(path: Path, lists: Array) -> list[Matrix]:
    return np.split(_matrix(path, lists.flatten()), np.cumsum(_lengths(lists))[:-1])


def _lengths(lists: Array) -> np.ndarray:
    import pyarrow.compute

    return pyarrow.compute.list_value_length(lists).fill_null(0).to_numpy()
