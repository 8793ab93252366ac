"""Finds a table's delimiter, its header and the images of its rows.

Dialect sniffers go by the shape of the rows, and so take the commas in `a.jpg;sky, sea` for delimiters. Here the
right reading is the one under which a column names images of the index.
"""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mimsi_index.errors import InvalidInput
from mimsi_index.formats import tables
from mimsi_index.formats.headings import NAMING, Role, is_number, is_picture_name, mentions_file, role_of
from mimsi_index.formats.statements import Match, Matcher
from mimsi_index.formats.tables import Row

_DELIMITERS = "\t;,| "
_TITLE_ROWS = 30
_SAMPLE = 500
_NO_RANK = (0, 0, 0, 0)
_DECLARED = re.compile(r'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """`heading` is empty where the table gives none."""

    number: int
    heading: str
    cells: Sequence[str]

    @property
    def role(self) -> Role | None:
        return role_of(self.heading)

    def __str__(self) -> str:
        return repr(self.heading[:60]) if self.heading else f"column {self.number}"


@dataclass(frozen=True)
class Table:
    """The rows below the header: their lines, their images as named and as matched, and all the columns."""

    path: Path
    header_width: int  # 0 without a header
    lines: list[int]
    names: Sequence[str]
    images: list[Match]
    image_columns: list[Column]
    columns: list[Column]

    def column(self, wanted: str) -> Column:
        return self.columns[_place(self.path, [column.heading for column in self.columns], wanted)]


def read(path: Path, text: str, match: Matcher, image_column: str | None) -> Table:
    if not text.strip():
        raise InvalidInput(f"{path.name} is empty.")
    if re.match(r'\s*(\{\s*"|\[\s*\{)', text) or tables.FORMATS.get(path.suffix.lower()) == "jsonl":
        return of_rows(path, tables.json_rows(path, text), match, image_column)
    delimiters = _DELIMITERS
    if declared := _DECLARED.match(text):
        delimiters, text = declared[1], text[declared.end() :]
    try:
        return _delimited(path, text, delimiters, match, image_column)
    except csv.Error as error:
        raise InvalidInput(
            f"Line {error} of {path.name} has a stray quote, or a cell of more than {csv.field_size_limit():,} "
            "characters. Mend it, or save the table from a spreadsheet."
        ) from None


def of_rows(path: Path, rows: list[Row], match: Matcher, image_column: str | None) -> Table:
    """From a header and rows that are told apart already."""
    return _table(path, rows[0][1], rows[1:], match, image_column)


def _delimited(path: Path, text: str, delimiters: str, match: Matcher, image_column: str | None) -> Table:
    headers = [
        (worth, -line, delimiter)
        for delimiter in delimiters.replace(" ", "")
        for line, cells in _legible_rows(text[: 1 << 20], delimiter, _TITLE_ROWS)
        if (worth := _worth_as_header(cells, image_column))
    ]
    named = None
    if headers:
        _, line, delimiter = max(headers)
        named = _under(path, list(tables.delimited_rows(text, delimiter)), -line, match, image_column)
    if named and (image_column or any(isinstance(image, int) for image in named.images)):
        return named
    readings = {delimiter: _legible_rows(text, delimiter) for delimiter in delimiters}
    ranks = {own: max(_ranks(_sample(rows), match), default=_NO_RANK) for own, rows in readings.items()}
    delimiter = max(ranks, key=ranks.__getitem__)
    if named and not any(ranks[delimiter][:2]):  # under a column of unknown names, small numbers are not the images
        return named
    rows = list(tables.delimited_rows(text, delimiter))
    start, header = _start(path, rows, _image_place(path, [], rows, match, image_column), match)
    return _table(path, header, rows[start:], match, image_column, by_heading=False)


def _under(path: Path, rows: list[Row], line: int, match: Matcher, image_column: str | None) -> Table | None:
    """The table under the header on a line; None if that line stands among the data, and so is no header."""
    at = next(place for place, row in enumerate(rows) if row[0] == line)
    above = [cell for _, cells in rows[:at] for cell in cells if len(cells) > 1 and not is_number(cell)]
    if any(isinstance(image, int) for image in match(above)):
        return None
    header = [cell.strip().casefold() for cell in rows[at][1]]
    place = next((place for place, cell in enumerate(header) if role_of(cell) is Role.IMAGE), 0)
    again = {own: cells for own, cells in rows[at + 1 :] if header[place] and _same(_at(cells, place), header[place])}
    for own, cells in again.items():  # files that were joined
        if [cell.strip().casefold() for cell in cells] != header:
            raise InvalidInput(f"Line {own} of {path.name} starts a table with other columns. Save each as a file.")
    return _table(path, rows[at][1], [row for row in rows[at + 1 :] if row[0] not in again], match, image_column)


def _legible_rows(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(itertools.islice(tables.delimited_rows(text, delimiter), most))
    return rows


def _worth_as_header(cells: list[str], image_column: str | None) -> tuple[int, int] | None:
    """None unless a row of several cells has a heading for images."""
    heading = image_column if image_column and not image_column.isdecimal() else None
    roles = [Role.IMAGE if heading and _same(cell, heading) else role_of(cell) for cell in cells]
    if len(cells) < 2 or Role.IMAGE not in roles or any(map(is_picture_name, cells)):
        return None
    return sum(role is Role.IMAGE or role in NAMING for role in roles), len(cells)


def _start(path: Path, rows: list[Row], place: int, match: Matcher) -> tuple[int, list[str]]:
    """Where the data begins, and the header if one stands above it. Any other row up there is a title."""
    top = [cells for _, cells in rows[:_TITLE_ROWS]]
    names = [_at(cells, place) for cells in top]
    data = (isinstance(image, int) or is_picture_name(name) for name, image in zip(names, match(names), strict=True))
    above = top[: next(itertools.compress(itertools.count(), data), len(top))]
    below = {(column, cell) for _, cells in _sample(rows[len(above) :]) for column, cell in enumerate(cells) if cell}
    # A row that repeats a label of the data, or starts with a number, is about an image that the index lacks.
    data = (is_number(_at(cells, place)) or not below.isdisjoint(enumerate(cells)) for cells in above)
    above = above[: next(itertools.compress(itertools.count(), data), len(above))]
    headers = [(any(map(role_of, cells)), len(cells), -at) for at, cells in enumerate(above) if len(cells) > 1]
    return (1 - max(headers)[2], above[-max(headers)[2]]) if headers else (len(above), [])


def _table(
    path: Path, header: list[str], rows: list[Row], match: Matcher, image_column: str | None, by_heading: bool = True
) -> Table:
    if not rows:
        raise InvalidInput(f"{path.name} has a header but no rows.")
    tables.require_size(path.name, len(rows), max(len(cells) for _, cells in rows))
    cells = itertools.zip_longest(header, *(cells for _, cells in rows), fillvalue="")
    columns = [Column(number, own[0].strip(), own[1:]) for number, own in enumerate(cells, 1)]
    chosen = [column for column in columns if column.role is Role.IMAGE and by_heading and not image_column]
    chosen = chosen or [columns[_image_place(path, header, rows, match, image_column)]]
    folder = next((column for column in columns if column.role is Role.FOLDER), None)
    matches = [(column, match(column.cells if folder is None else _joined(folder, column))) for column in chosen]
    matches.sort(key=lambda own: _rank(own[0].cells[:_SAMPLE], own[1][:_SAMPLE]), reverse=True)
    matches = [own for own in matches if any(own[0].cells) and not _is_numbers(own[0])] or matches
    if not image_column and _is_numbers(matches[0][0]):
        if any(isinstance(image, int) for _, found in matches for image in found):
            _require_image_numbers(path, bool(header), matches[0][0], columns, match)
        del matches[1:]
    images = matches[0][1]
    for _, found in matches[1:]:
        images = list(map(_agreed, images, found))
    lines = [line for line, _ in rows]
    return Table(path, len(header), lines, matches[0][0].cells, images, [own for own, _ in matches], columns)


def _is_numbers(column: Column) -> bool:
    """Whether most of a column is bare numbers."""
    cells = [cell for cell in column.cells[:_SAMPLE] if cell.strip()]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _require_image_numbers(
    path: Path, has_header: bool, numbers: Column, columns: list[Column], match: Matcher
) -> None:
    """Bare numbers may count rows or tasks, and equal an image's id or file name by chance."""
    counts = [str(count) for count in range(len(numbers.cells) + 1)]
    counts_rows = [cell.strip() for cell in numbers.cells] in (counts[:-1], counts[1:])
    in_doubt, reading = (numbers.role is not Role.IMAGE if has_header else counts_rows), "only number the rows"
    has_labels = any(column.role in NAMING for column in columns)
    for other in columns:
        cells = other.cells[:_SAMPLE]
        if other is numbers or other.role in NAMING or not any(cells):
            continue
        is_headed = other.role is Role.IMAGE and cells != numbers.cells[:_SAMPLE]
        is_key = other.role is None and len(set(cells)) == len(cells) and not _is_numbers(other)
        has_names = any(_rank(cells, match(cells))[:2]) or any(map(mentions_file, cells))
        if is_headed or has_names or (is_key and counts_rows and has_labels):
            in_doubt, reading = True, f"only number the rows, while {other} names them"
    if in_doubt:
        raise InvalidInput(
            f"The numbers in {numbers} of {path.name} may name the images, or may {reading}. "
            f"Name the column of images with image_column= (--image-column), such as {numbers.number}."
        )


def _joined(folder: Column, names: Column) -> list[str]:
    return [
        f"{parent.strip()}/{name.strip()}" if parent and is_picture_name(name) and not {*name} & {*"/\\"} else name
        for parent, name in zip(folder.cells, names.cells, strict=True)
    ]


def _agreed(first: Match, second: Match) -> Match:
    if isinstance(first, str):
        return second if isinstance(second, int) else first
    return first if first == second or isinstance(second, str) else "Its columns name different images."


def _image_place(path: Path, header: list[str], rows: list[Row], match: Matcher, image_column: str | None) -> int:
    if image_column:
        return _place(path, header or [""] * max((len(cells) for _, cells in rows), default=0), image_column)
    sample = _sample(rows)
    ranks = _ranks(sample, match)
    best = max(ranks, default=_NO_RANK)
    if not any(best):
        raise InvalidInput(f"No column of {path.name} names images of the index, by id, path or file name.")
    tied = [place for place, rank in enumerate(ranks) if rank == best]
    if len(sample) > 1 and len({tuple(match([_at(cells, place) for _, cells in sample])) for place in tied}) > 1:
        raise InvalidInput(
            f"Columns {tied[0] + 1} and {tied[1] + 1} of {path.name} could both name the images. "
            "Choose one with image_column= (--image-column)."
        )
    return tied[0]


def _ranks(rows: list[Row], match: Matcher) -> list[tuple[int, int, int, int]]:
    columns = (list(dict.fromkeys(own)) for own in itertools.zip_longest(*(cells for _, cells in rows), fillvalue=""))
    return [_rank(names, match(names)) for names in columns]


def _rank(names: Sequence[str], images: Sequence[Match]) -> tuple[int, int, int, int]:
    """How sure it is that a column names images. A label or a class number can equal an id or a stem by chance."""
    matched = [name for name, image in zip(names, images, strict=True) if isinstance(image, int)]
    files, numbers = sum(map(is_picture_name, matched)), sum(map(is_number, matched))
    return files, len(matched) - numbers, sum(map(is_picture_name, names)), numbers


def _sample(rows: list[Row]) -> list[Row]:
    return rows[:: len(rows) // _SAMPLE + 1]


def _place(path: Path, headings: list[str], wanted: str) -> int:
    """A column by its heading, or by its number from 1."""
    for place, heading in enumerate(headings):
        if _same(heading, wanted):
            return place
    if wanted.isdecimal() and 0 < int(wanted) <= len(headings):
        return int(wanted) - 1
    raise InvalidInput(f"{path.name} has no column {wanted!r}. Name one by its heading, or by its number from 1.")


def _same(heading: str, wanted: str) -> bool:
    return heading.strip().casefold() == wanted.strip().casefold()


def _at(cells: list[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""
