"""What a table says about its images: a row a label, a list of keywords a row, or a yes/no column a concept."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mimsi_index.errors import InvalidInput
from mimsi_index.formats import cvat, frames, label_studio, layout, lists, tables, targets
from mimsi_index.formats.headings import (
    NAMING,
    SPLITS,
    Role,
    answers_of,
    is_blank,
    is_fraction,
    is_number,
    is_picture_name,
)
from mimsi_index.formats.layout import Column, Table
from mimsi_index.formats.statements import PREDICTED, Answer, Hints, Matcher, Statement
from mimsi_index.results import Box

_CONFIDENCE = re.compile("score|confiden|probab", re.IGNORECASE)  # anywhere in a heading


@dataclass
class _Plan:
    """`naming` columns hold names, which `answer` says yes or no to. Each of `asking` answers for one concept."""

    naming: list[Column] = field(default_factory=list)
    answer: Column | None = None
    asking: list[tuple[str, Column]] = field(default_factory=list)


def read(
    path: Path, match: Matcher, is_concept: Callable[[str], bool], hints: Hints
) -> tuple[str, Iterator[Statement]]:
    """A sentence on how the table was understood, and a statement for each row."""
    if path.suffix.lower() == targets.PARQUET:
        return read_rows(path, frames.rows(frames.read_parquet(path)), match, is_concept, hints)
    if cvat.is_export(path):
        return cvat.read(path, match, hints)
    text, encoding = tables.read_text(path, hints.encoding)
    if label_studio.is_export(text):
        return label_studio.read(path, text, match, hints)
    notes = []
    if not (text.isascii() or encoding.lower().startswith("utf")):
        notes.append(f"text read as {encoding} (if names look wrong, undo this and pass --encoding)")
    return _understood(layout.read(path, text, match, hints.image_column), is_concept, hints, notes)


def read_rows(
    path: Path, rows: list[tables.Row], match: Matcher, is_concept: Callable[[str], bool], hints: Hints
) -> tuple[str, Iterator[Statement]]:
    """As `read`. The first row is the header, and `path` is what messages call the table."""
    return _understood(layout.of_rows(path, rows, match, hints.image_column), is_concept, hints, [])


def _understood(
    table: Table, is_concept: Callable[[str], bool], hints: Hints, notes: list[str]
) -> tuple[str, Iterator[Statement]]:
    path = table.path
    columns = [column for column in table.columns if column not in table.image_columns and any(column.cells)]
    plan = _plan(table, columns, hints)
    predicted = _predicted(table, plan)
    _refuse_confidences(table, plan, predicted, hints)
    names = [lists.split(path, column, hints.separator, is_concept) for column in plan.naming]

    parts = [f"images from {_listed(table.image_columns)}"]
    for column, (_, mark) in zip(plan.naming, names, strict=True):
        parts.append(f"labels from {column}" + f" split at {lists.described(mark)}" * (mark != lists.WHOLE))
    if answering := [plan.answer] if plan.answer else [column for _, column in plan.asking if column.number]:
        parts.append(f"yes or no from {_listed(answering)}")
    used = {column.number for column in (*plan.naming, *answering)}
    if unused := [column for column in columns if column.number not in used and column.role in (None, Role.OTHER)]:
        parts.append(f"no labels from {_listed(unused)}")
    reading = f"{path.name}: {'; '.join(parts + notes)}."
    return reading, _statements(table, plan, [answers for answers, _ in names], predicted)


def _plan(table: Table, columns: list[Column], hints: Hints) -> _Plan:
    answer = None if hints.answer_column is None else table.column(hints.answer_column)
    chosen = [table.column(name) for name in hints.columns]
    columns = [column for column in columns if column != answer]
    if hints.concept is not None:
        return _Plan(asking=[(hints.concept, answer or _sole_answers(table, chosen or columns))])
    if chosen:
        asking = [column for column in chosen if column.heading and _is_answers(column)]
        naming = [column for column in chosen if column not in asking]
        return _Plan(naming, answer or _headed_answer(columns, chosen), [(own.heading, own) for own in asking])
    columns = [column for column in columns if not _is_bookkeeping(column)]
    if not table.header_width:
        return _plan_without_header(table, columns, answer)
    overflow = [column for column in columns if column.number > table.header_width]
    plan = _plan_by_header(table, [column for column in columns if column.heading], answer)
    if overflow and not (plan.naming and plan.naming[-1].number == table.header_width and plan.answer is None):
        line = next(itertools.compress(table.lines, overflow[0].cells))
        raise InvalidInput(
            f"Line {line} of {table.path.name} has more cells than the header. Give each column a heading, "
            "or put quotes round a cell that holds the delimiter."
        )
    plan.naming += [Column(column.number, plan.naming[-1].heading, column.cells) for column in overflow]
    return plan


def _plan_by_header(table: Table, columns: list[Column], answer: Column | None) -> _Plan:
    name = table.path.name
    answering = [column for column in columns if _is_answers(column)]
    naming = [column for column in columns if column.role in NAMING and column not in answering]
    naming += [column for column in answering if column.role is Role.CONCEPT]
    unknown = [column for column in columns if column.role is None and column not in answering]
    asking = [column for column in answering if column.role in (None, Role.OTHER, Role.IMAGE, Role.FOLDER)]
    answer = answer or _headed_answer(columns, naming)
    if not naming and len(asking) < 2 and answer is None:  # beside a class, a "label" of 0 or 1 is its answer
        answer = next((column for column in answering if column.role in NAMING), None)
    if not naming and len(unknown) == 1 and not asking and not all(map(is_number, filter(None, unknown[0].cells))):
        naming = unknown
    if naming:
        asking += [column for column in answering if column.role in NAMING and column not in naming]
        if answer is None and asking:
            raise InvalidInput(
                f"In {name}, {asking[0]} may say yes or no to the label in {naming[0]}. If so, name it with "
                "--answer-column; else name the columns that hold labels with --column."
            )
        return _Plan(naming, answer)
    if len(asking) > 1 or (asking and not unknown and answer is None):
        asking = [column for column in answering if column.role not in (Role.SCORE, Role.FLAG)]
        return _Plan(asking=[(column.heading, column) for column in asking])
    if answer is not None and not unknown:
        raise InvalidInput(f"In {name}, {answer} says yes or no, but not to what. Name the concept with --concept.")
    for column in unknown:
        known = answers_of(set(column.cells))
        odd = [place for place, cell in enumerate(column.cells) if cell not in known and not is_blank(cell)]
        if 2 * len(odd) < sum(map(known.__contains__, column.cells)):
            raise InvalidInput(
                f"Line {table.lines[odd[0]]} of {name}: {_not_an_answer(column, odd[0])} Mend that line or, if the "
                "column holds labels, name it with --column."
            )
    if unknown:
        raise InvalidInput(
            f"It is not clear which of {_listed(unknown + asking)} holds the labels in {name}. Name it with --column."
        )
    raise InvalidInput(f"{name} has no column of labels. Name one with --column, or one concept with --concept.")


def _plan_without_header(table: Table, columns: list[Column], answer: Column | None) -> _Plan:
    if answer is None and len(columns) == 2 and _is_answers(columns[1]) and not _is_answers(columns[0]):
        return _Plan(columns[:1], columns[1])
    if not columns or (len(columns) == 1 and _is_answers(columns[0])):
        raise InvalidInput(f"{table.path.name} names no concept. Name the one that it is about with --concept.")
    for column in columns if len(columns) > 1 else ():
        cells = set(column.cells) - {""}
        if _is_answers(column) or all(map(is_number, cells)) or any(map(is_picture_name, cells)):
            raise InvalidInput(
                f"{table.path.name} has no header, and {column} does not look like labels. "
                "Add a header, or name the columns that hold labels with --column."
            )
    return _Plan(columns, answer)


def _headed_answer(columns: list[Column], naming: list[Column]) -> Column | None:
    answers = (
        column
        for column in columns
        if column.role is Role.ANSWER or (column.role is Role.SCORE and _is_answers(column, wholly=True))
    )
    return next((column for column in answers if column not in naming), None)


def _sole_answers(table: Table, columns: list[Column]) -> Column:
    """The column that answers for the one concept of a table. A bare list of images is a yes for each."""
    found = [column for column in columns if not _is_bookkeeping(column) and column.role is not Role.FLAG]
    answering = [column for column in found if _is_answers(column)]
    if len(answering) == 1 and not any(column.role in NAMING for column in found if column not in answering):
        return answering[0]
    if any(column.role not in (Role.OTHER, Role.IMAGE, Role.FOLDER) for column in found):
        raise InvalidInput(
            f"--concept is for a list of images, with at most one column of yes and no, but {table.path.name} has "
            f"{_listed(found)}. Name the column with --answer-column."
        )
    return Column(0, "", ["yes"] * len(table.lines))


def _is_answers(column: Column, *, wholly: bool = False) -> bool:
    """A few stray words are reported with their lines; a stray number may be a class or a count."""
    cells = {cell for cell in set(column.cells) if not is_blank(cell)}
    known = answers_of(cells)
    stray = cells - known.keys()
    if not known or not stray:
        return bool(known)
    if wholly or column.role in NAMING or any(is_number(cell) and not answers_of({cell}) for cell in stray):
        return False
    return sum(map(known.__contains__, column.cells)) > sum(map(stray.__contains__, column.cells))


def _is_bookkeeping(column: Column) -> bool:
    """Whether a column holds the split of a data set, or the source of an exported tag, whatever its heading."""
    words = {cell.strip().casefold() for cell in set(column.cells)} - {""}
    is_split = words <= SPLITS and words != {"train"}
    return column.role not in NAMING and (is_split or words <= {PREDICTED, "user"})


def _statements(
    table: Table, plan: _Plan, names: list[dict[str, list[Answer] | None]], predicted: set[int]
) -> Iterator[Statement]:
    answers = {} if plan.answer is None else answers_of(set(plan.answer.cells))
    asking, words = [], answers_of(set().union(*(column.cells for _, column in plan.asking)))
    for concept, column in plan.asking:
        cells = set(column.cells)
        known = {cell: (concept, answer) for cell, answer in words.items()}
        asking.append((column, known, {cell for cell in cells - known.keys() if not is_blank(cell)}))
    naming = list(zip(plan.naming, names, strict=True))
    regions, sets = (_cells(table, role) for role in (Role.REGION, Role.CLUSTER_SET))
    for place, (line, name, image) in enumerate(zip(table.lines, table.names, table.images, strict=True)):
        if place in predicted:
            yield Statement(line, name, image, predictions=1)
            continue
        if sets and sets[place].strip():
            yield Statement(line, name, f"It is a class of the cluster set {sets[place]!r}, not a tag.")
            continue
        found: list[Answer] = []
        problem = None
        for column, listed in naming:
            if (own := listed[column.cells[place]]) is None:
                problem = f"The value of {column} is neither a list of names nor a mapping of names to yes or no."
            else:
                found += own
        if plan.answer is not None and found and (answer := answers.get(plan.answer.cells[place])) is not True:
            problem = problem if answer is False else _not_an_answer(plan.answer, place)
            found = [(concept, False) for concept, _ in found if answer is False]
        for column, known, stray in asking:
            if (cell := column.cells[place]) in known:
                found.append(known[cell])
            elif cell in stray:
                problem = _not_an_answer(column, place)
        yield Statement(line, name, image, found, 0, _box(regions[place]) if regions else None, problem)


def _predicted(table: Table, plan: _Plan) -> set[int]:
    """The rows that say they are predictions and, in a table of exported tags, those with a score other than 1."""
    used = {column.number for column in (*plan.naming, *table.image_columns)}
    exported = any(column.role is Role.CONCEPT for column in plan.naming)
    found: set[int] = set()
    for column in table.columns:
        if column.number not in used:
            cells = set(column.cells)
            telling = {cell for cell in cells if cell.strip().casefold() == PREDICTED}
            if exported and column.heading.casefold() == "score" and column != plan.answer:
                telling |= {cell for cell in cells if is_number(cell) and float(cell.replace(",", ".")) != 1}
            if telling:
                found.update(place for place, cell in enumerate(column.cells) if cell in telling)
    return found


def _refuse_confidences(table: Table, plan: _Plan, predicted: set[int], hints: Hints) -> None:
    """A label with a confidence beside it may be a model's guess, however high the confidence is."""
    if hints.answer_column is not None:
        return
    answering = {column.number for column in (plan.answer, *(own for _, own in plan.asking)) if column}
    for column in table.columns:
        if column.number in answering or column in table.image_columns:
            continue
        is_score = column.role is Role.SCORE or bool(_CONFIDENCE.search(column.heading))
        if not (is_score or (column.role is None and (column in plan.naming or not hints.columns))):
            continue
        cells = {cell for place, cell in enumerate(column.cells) if place not in predicted}
        cells = {cell for cell in cells if not is_blank(cell)}
        doubtful = cells - answers_of(cells).keys()
        if doubtful and (is_score or all(map(is_fraction, doubtful))):
            remedy = "delete that column" if is_score else "name the columns that hold labels with --column"
            raise InvalidInput(
                f"In {table.path.name}, {column} holds values such as {min(doubtful)[:20]!r}, so the labels may be "
                f"a model's guesses or a person's answers. If a person vouches for every row, {remedy}. "
                "Otherwise add a column of yes and no, and name it with --answer-column."
            )


def _cells(table: Table, role: Role) -> Sequence[str]:
    return next((own.cells for own in table.columns if own.role is role and any(own.cells)), ())


def _box(cell: str) -> Box | None:
    """None also where a column of that name holds something else, such as a part of the world."""
    with suppress(ValueError):
        left, top, right, bottom = map(float, cell.strip("[] ").replace(",", " ").split())
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return left, top, right, bottom
    return None


def _not_an_answer(column: Column, place: int) -> str:
    return f"{column.cells[place].strip()[:60]!r} under {column} is neither yes nor no."


def _listed(columns: Sequence[Column]) -> str:
    return ", ".join(map(str, columns[:5])) + (f" and {len(columns) - 5} more" if len(columns) > 5 else "")
