"""Arrow tables, and the one place that imports pyarrow, which is an extra."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from pyarrow import Array, DataType, Table

    from mimsi_index.arrays import Matrix

MAX_FIELDS = 1000

_EXACT_IN_A_FLOAT = 2**53


def library() -> Any:
    """pyarrow, with its Parquet module."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InvalidInput("Arrow tables and Parquet files need pyarrow. Install mimsi-index[arrow].") from None
    return pyarrow


def path_text(path: bytes | os.PathLike[str] | str | None) -> str | None:
    """Arrow's text is UTF-8, so any other byte of a path is written as an escape."""
    return None if path is None else os.fsencode(path).decode(errors="backslashreplace")


def vectors(matrix: Matrix) -> Array:
    """An (n, d) array as a column of lists of d numbers."""
    return library().FixedSizeListArray.from_arrays(matrix.reshape(-1), matrix.shape[1])


def of_hits(hits: Sequence[Any]) -> Table:
    pa = library()
    columns = {
        "id": pa.array([hit.id for hit in hits], pa.string()),
        "path": pa.array([path_text(hit.path) for hit in hits], pa.string()),
        "score": pa.array([hit.score for hit in hits], pa.float32()),
        "judgment": pa.array([hit.judgment for hit in hits], pa.bool_()),
        "region": pa.array([hit.region for hit in hits], pa.list_(pa.float64())),
    }
    metadata = [hit.metadata for hit in hits]
    return pa.table(columns | MetadataColumns(metadata).of(metadata, taken=columns))


class MetadataColumns:
    """A column for each metadata field, of the narrowest type that holds all of its values exactly.

    A field whose values share no type is text, in which lists and mappings are JSON.
    """

    def __init__(self, metadata: Iterable[Mapping[str, Any]], fields: Sequence[str] | None = None) -> None:
        """Reads the metadata of all the rows once, so that every batch gets the same types."""
        kinds: dict[str, set[str]] = defaultdict(set)
        for own in metadata:
            for name, value in own.items():
                kinds[name].add(_kind(value))
        names = list(kinds) if fields is None else fields
        if len(names) > MAX_FIELDS:
            raise InvalidInput(f"These images have more than {MAX_FIELDS:,} metadata fields. Name those you need.")
        self._types = {name: _common_type(kinds[name] - {"NoneType"}) for name in names}

    def of(self, metadata: Sequence[Mapping[str, Any]], taken: Iterable[str]) -> dict[str, Array]:
        """A field whose name is `taken` gets the prefix "metadata."."""
        pa, taken, columns = library(), set(taken), {}
        for name, kind in self._types.items():
            heading, values = name, [own.get(name) for own in metadata]
            while heading in taken or (heading != name and heading in self._types):
                heading = f"metadata.{heading}"
            taken.add(heading)
            columns[heading] = pa.array(map(_as_text, values), pa.string()) if kind is None else pa.array(values, kind)
        return columns


def _kind(value: Any) -> str:
    if type(value) is int and abs(value) > _EXACT_IN_A_FLOAT:
        return "long" if value < 2**63 else "other"
    if type(value) is list:
        items = set(map(_kind, value))
        return "empty" if not items else "texts" if items == {"str"} else "numbers" if items <= {"int", "float"} else ""
    return type(value).__name__


def _common_type(kinds: set[str]) -> DataType | None:
    pa = library()
    candidates = (
        ({"str"}, pa.string()),
        ({"bool"}, pa.bool_()),
        ({"int", "long"}, pa.int64()),
        ({"int", "float"}, pa.float64()),
        ({"empty", "texts"}, pa.list_(pa.string())),
        ({"empty", "numbers"}, pa.list_(pa.float64())),
    )
    return next((arrow_type for held, arrow_type in candidates if kinds <= held), None)


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
