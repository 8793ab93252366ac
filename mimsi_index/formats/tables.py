"""CSV, TSV and JSON Lines as rows of text, in and out."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Literal

from mimsi_index.errors import InvalidInput
from mimsi_index.formats import drafts

Format = Literal["csv", "tsv", "jsonl"]
Row = tuple[int, list[str]]  # the line it starts on, and its cells up to the last that is not empty

FORMATS: dict[str, Format] = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
MAX_BYTES = 1 << 30
MAX_CELLS = 200_000_000

# A spreadsheet that expects another delimiter starts a cell after any semicolon, tab or line break.
_FORMULA = r"(?='*(?:[^\S\t\r\n]|\")*[-+=@\uff0b\uff0d\uff1d\uff20])"
_UNSAFE = re.compile(r"(?:^|(?<=[;\t\r\n]))" + _FORMULA)
_DEFUSED = re.compile(r"(?:^|(?<=[;\t\r\n]))'" + _FORMULA)
_SIGNS = re.compile(r"[-+=@\uff0b\uff0d\uff1d\uff20]")


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """A file's text, and the encoding it was read in."""
    import chardet

    with drafts.reading(path) as file:
        if path.stat().st_size > MAX_BYTES:
            raise InvalidInput(f"{path.name} is larger than {MAX_BYTES >> 30} GiB. Split it.")
        content = file.read()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidInput(f"{path.name} is a workbook or an archive, not a table of text. Save the sheet as CSV.")
    modern = chardet.EncodingEra.MODERN_WEB
    encoding = encoding or chardet.detect(content, encoding_era=modern, max_bytes=MAX_BYTES)["encoding"]
    if encoding is None:
        raise InvalidInput(f"{path.name} is not text. Save it as CSV UTF-8, or pass --encoding.")
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InvalidInput(f"There is no encoding {encoding!r}. Try cp1252 or utf-8.") from None
    except UnicodeError:
        raise InvalidInput(f"{path.name} is not valid {encoding}. Save it as CSV UTF-8, or pass --encoding.") from None


def delimited_rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not empty. Raises `csv.Error`, with the line as its message, at a stray quote."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line, defused = 1, "'" in text
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield line, [_DEFUSED.sub("", cell) if "'" in cell else cell for cell in cells] if defused else cells
            line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(line) from None


def json_rows(path: Path, text: str) -> list[Row]:
    """The keys of all the objects as a header, then a row an object. Values other than text stay JSON."""
    places: dict[str, int] = {}
    rows: list[Row] = []
    for line, content in enumerate(text.split("\n"), 1):
        if content.strip():
            try:
                members = json.loads(content).items()
            except (ValueError, RecursionError, AttributeError):
                raise InvalidInput(
                    f"Line {line} of {path.name} is not a JSON object. Write one object a line."
                ) from None
            cells = [""] * len(places)
            for key, value in members:
                if key not in places:
                    places[key] = len(places)
                    cells.append("")
                    require_size(path.name, len(rows), len(places))
                if value is not None:
                    cells[places[key]] = value if isinstance(value, str) else _json(value)
            rows.append((line, cells))
    return [(0, list(places)), *rows]


def require_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InvalidInput(f"{name} has more than {MAX_CELLS:,} cells. Split it, or write one row a label.")


def write(file: IO[bytes], kind: Format, header: Sequence[str], batches: Iterable[Sequence[Sequence[Any]]]) -> int:
    """Returns the number of rows. A value is text, a number, a bool, a tuple of numbers or None."""
    count = 0
    if kind != "jsonl":
        file.write(_delimited(kind, [header]).encode("utf-8-sig"))  # Excel takes UTF-8 without the mark for cp1252
    for rows in batches:
        count += len(rows)
        text = _json_lines(header, rows) if kind == "jsonl" else _delimited(kind, rows)
        file.write(text.encode(errors="backslashreplace"))  # in JSON, that is how a lone surrogate is spelled
    return count


def _json_lines(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    return "".join([_json(dict(zip(header, row, strict=True))) + "\n" for row in rows])


_json = json.JSONEncoder(ensure_ascii=False).encode


def _delimited(kind: Format, rows: Sequence[Sequence[Any]]) -> str:
    text = io.StringIO()
    columns = [map({value: _cell(value) for value in set(own)}.get, own) for own in zip(*rows, strict=True)]
    csv.writer(text, delimiter="\t" if kind == "tsv" else ",").writerows(zip(*columns, strict=True))
    return text.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _UNSAFE.sub("'", value) if _SIGNS.search(value) else value
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, tuple):
        return " ".join(map(str, value))
    return "" if value is None else str(value)
