"""Writing a table to a path or a binary file, in the format that is named or that its extension tells."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import IO, TYPE_CHECKING, Any

from mimsi_index import arrow
from mimsi_index.errors import InvalidInput
from mimsi_index.formats import drafts, tables

if TYPE_CHECKING:
    from pyarrow import Table

Target = str | os.PathLike[str] | IO[bytes]
Rows = Sequence[Sequence[Any]]

PARQUET = ".parquet"


def write_rows(
    target: Target, kind: str | None, overwrite: bool, columns: Mapping[str, str], batches: Iterable[Rows]
) -> int:
    """Returns the number of rows. `columns` maps each heading to the name of its type in `_arrow_batches`."""
    suffix = _suffix(target, kind)
    with _opened(target, overwrite) as file:
        if suffix == PARQUET:
            return _write_parquet(file, _arrow_batches(columns, batches))
        return tables.write(file, tables.FORMATS[suffix], list(columns), batches)


def write_arrow(target: Target, kind: str | None, overwrite: bool, batches: Iterator[Table]) -> int:
    """Returns the number of rows. The first batch gives the columns, and has no rows."""
    suffix = _suffix(target, kind)
    with _opened(target, overwrite) as file:
        if suffix == PARQUET:
            return _write_parquet(file, batches)
        header, known = next(batches).column_names, tables.FORMATS[suffix]
        return tables.write(file, known, header, (_plain_rows(batch, known) for batch in batches))


def _suffix(target: Target, kind: str | None) -> str:
    suffix = f".{kind}" if kind else ".csv" if hasattr(target, "write") else drafts.named(target).suffix
    if suffix.lower() not in (*tables.FORMATS, PARQUET):
        raise InvalidInput(
            f"A table is written as .csv, .tsv, .jsonl or .parquet, not as {suffix!r}. Name it so, or pass a format."
        )
    return suffix.lower()


def _opened(target: Any, overwrite: bool) -> AbstractContextManager[IO[bytes]]:
    if hasattr(target, "encoding"):
        raise InvalidInput('A table is written to a path or to a binary file. Open the file with "wb".')
    if hasattr(target, "write"):
        return nullcontext(target)
    return drafts.writing(drafts.named(target), overwrite=overwrite)


def _write_parquet(file: IO[bytes], batches: Iterator[Table]) -> int:
    schema, count = next(batches).schema, 0
    repetitive = [field.name for field in schema if field.type == arrow.library().string()]
    with arrow.library().parquet.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
        for batch in filter(len, batches):
            writer.write_table(batch)
            count += len(batch)
    return count


def _arrow_batches(columns: Mapping[str, str], batches: Iterable[Rows]) -> Iterator[Table]:
    pa = arrow.library()
    types = {"text": pa.string(), "path": pa.string(), "number": pa.float64(), "bool": pa.bool_()}
    types |= {"box": pa.list_(pa.float64()), "window": pa.list_(pa.int64()), "time": pa.timestamp("s", "UTC")}
    schema = pa.schema({heading: types[kind] for heading, kind in columns.items()})

    def column(kind: str, values: Sequence[Any]) -> Any:
        if kind == "time":
            return pa.array(values, pa.string()).cast(types[kind])
        return pa.array(map(arrow.path_text, values) if kind == "path" else values, types[kind])

    yield schema.empty_table()
    for rows in filter(None, batches):
        yield pa.table(list(map(column, columns.values(), zip(*rows, strict=True))), schema=schema)


def _plain_rows(batch: Table, kind: tables.Format) -> Rows:
    """In a delimited file, a list is JSON."""
    pa, columns = arrow.library(), []
    for column in batch.columns:
        if column.type == pa.float32():  # by way of its shortest text, or 0.1 would be written as 0.10000000149
            column = column.cast(pa.string()).cast(pa.float64())
        values = column.to_pylist()
        if kind != "jsonl" and pa.types.is_nested(column.type):
            values = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
        columns.append(values)
    return list(zip(*columns, strict=True))
