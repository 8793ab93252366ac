"""Data frames as tables of labels. Those of pandas, polars and Arrow are known by their methods, not by import."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mimsi_index import arrow
from mimsi_index.errors import InvalidInput
from mimsi_index.formats import drafts, tables
from mimsi_index.formats.tables import Row

SOURCE = Path("the data frame")  # what reports call it

_NO_LABELS = ("vector", "bag", "middle")


def is_frame(value: object) -> bool:
    """Whether a value is a data frame, a pandas Series or an Arrow table."""
    return any(hasattr(value, method) for method in ("reset_index", "to_pydict", "to_dicts"))


def read_parquet(path: Path) -> Any:
    pa = arrow.library()
    with drafts.reading(path) as file:
        try:
            parquet = pa.parquet.ParquetFile(file)
            tables.require_size(path.name, parquet.metadata.num_rows, parquet.metadata.num_columns)
            return parquet.read([name for name in parquet.schema_arrow.names if name not in _NO_LABELS])
        except pa.ArrowException as error:
            raise InvalidInput(f"{path.name} cannot be read as Parquet: {error}") from None


def rows(frame: Any) -> list[Row]:
    """The headings, and then each row as the text that a CSV file would hold. Rows count from 1."""
    columns = _columns(frame)
    if not columns:
        raise InvalidInput("The data frame has no columns.")
    tables.require_size(SOURCE.name, len(columns[0][1]), len(columns))
    cells = zip(*([_cell(value) for value in values] for _, values in columns), strict=True)
    return [(0, [str(heading) for heading, _ in columns]), *enumerate(map(list, cells), 1)]


def _columns(frame: Any) -> list[tuple[Any, list[Any]]]:
    if hasattr(frame, "to_pydict"):
        return [(name, frame.column(place).to_pylist()) for place, name in enumerate(frame.column_names)]
    if hasattr(frame, "to_dicts"):
        return list(frame.to_dict(as_series=False).items())
    if frame.ndim == 1:
        return _series_columns(frame)
    index = frame.index
    only_counts = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
    levels = [] if only_counts else [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [(level.name or "id", level.to_series()) for level in levels] + list(frame.items())
    return [(heading, _values(column)) for heading, column in columns]


def _series_columns(series: Any) -> list[tuple[Any, list[Any]]]:
    """Its index names the images. Yes and no are about the concept that it is named for; all else are labels."""
    values = _values(series)
    is_answers = all(value is None or isinstance(value, bool | int | float) for value in values)
    heading = (series.name or "answer") if is_answers else "label"
    return [("id", _values(series.index.to_series())), (heading, values)]


def _values(column: Any) -> list[Any]:
    """Of a pandas column, with None for each kind of missing value."""
    return [None if missing else value for value, missing in zip(column.tolist(), column.isna().tolist(), strict=True)]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, Mapping | list | tuple | set | frozenset) or getattr(value, "ndim", 0) > 0:
        return json.dumps(value, default=_jsonable)
    return str(value)


def _jsonable(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
