"""From the cells of a column of labels to the names in each."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mimsi_index.errors import InvalidInput
from mimsi_index.formats.headings import Role, answers_of, is_blank
from mimsi_index.formats.layout import Column
from mimsi_index.formats.statements import Answer, is_marked

WHOLE = "none"  # as a separator: each cell is one name

_MARKS = {";": "semicolons", ",": "commas", "|": "bars", "\n": "line breaks", " ": "spaces"}
_QUOTED = r"""'([^']*)'|"([^"]*)\""""
_PYTHON_LIST = re.compile(rf"\[(?:\s*(?:{_QUOTED})\s*(?:,|(?=\])))+\]")  # as pandas writes a column of lists


def described(separator: str) -> str:
    return _MARKS.get(separator, repr(separator))


def split(
    path: Path, column: Column, separator: str | None, is_concept: Callable[[str], bool]
) -> tuple[dict[str, list[Answer] | None], str]:
    """The answers in each distinct cell (None where a list holds more than names), and the separator used."""
    cells = set(column.cells)
    if separator == WHOLE or (separator is None and column.role is Role.CONCEPT):
        return {cell: [(cell, True)] if cell.strip() else [] for cell in cells}, WHOLE
    listed = dict(filter(None, map(_literal, cells)))
    cells -= listed.keys()
    separator = separator or _separator(path, column, cells, is_concept)
    for cell in cells:
        whole = separator == WHOLE or (separator == " " and is_marked(cell))
        listed[cell] = _names([cell] if whole else cell.split(None if separator == " " else separator))
    return listed, separator


def _separator(path: Path, column: Column, cells: set[str], is_concept: Callable[[str], bool]) -> str:
    """The one separator that fits every cell. No cell decides against the others how they are split."""
    marks = ";\n|" if column.role is Role.CLASS else ";\n,|"
    examples = {mark: min(own) for mark in marks if (own := [cell for cell in cells if mark in cell.strip()])}
    phrases = {cell for cell in cells if not (is_marked(cell) or any(mark in cell.strip() for mark in examples))}
    unknown = {cell for cell in phrases if len(cell.split()) > 1 and not is_concept(" ".join(cell.split()))}
    at_spaces = bool(unknown) and _splits_at_spaces(column, phrases, is_concept)
    if at_spaces is None and examples:  # lists with a separator may hold names of several words, unless they are rare
        rows = Counter(column.cells)
        at_spaces = sum(rows[cell] for cell in unknown) > sum(rows[cell] for cell in cells - phrases)
    if at_spaces is None:
        raise InvalidInput(
            f"In {column} of {path.name}, {min(unknown)[:60]!r} could be one name or several. "
            f"Say which with --separator {WHOLE} or --separator ' ' (separator= in Python)."
        )
    if at_spaces:
        examples[" "] = min(unknown)
    if len(examples) > 1:
        readings = " or at ".join(f"{described(mark)} ({cell[:60]!r})" for mark, cell in examples.items())
        raise InvalidInput(
            f"The labels in {column} of {path.name} could be split at {readings}. "
            "Mend the odd cells, or choose with --separator (separator= in Python)."
        )
    return next(iter(examples), WHOLE)


def _splits_at_spaces(column: Column, cells: set[str], is_concept: Callable[[str], bool]) -> bool | None:
    """Whether cells of several words are lists of keywords. None if they may as well be names."""
    phrases = {tuple(cell.casefold().split()) for cell in cells if cell.strip()}
    words = {word for phrase in phrases for word in phrase}
    # Keywords come in ever new combinations, while names of several words bring new words with them.
    if column.role in (Role.CLASS, Role.LABEL):
        return None if len(words) < len(phrases) and len(set(map(len, phrases))) > 1 else False
    if column.role is Role.LABELS and 3 * len(words) < len(phrases):
        return True
    if all((word,) in phrases or is_concept(word) for word in words):
        return True
    return False if column.role is not Role.LABELS and len(words) == sum(map(len, phrases)) else None


def _literal(cell: str) -> tuple[str, list[Answer] | None] | None:
    """A cell that is a list, or a mapping from names to answers."""
    text = cell.strip()
    if not text.startswith(("[", "{")):
        return None
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if isinstance(value, dict):
            given = {name: str(answer) for name, answer in value.items() if answer is not None}
            known = answers_of(set(given.values()))
            whole = known.keys() >= set(given.values())
            return cell, [(name, known[answer]) for name, answer in given.items()] if whole else None
        return cell, _names(list(map(str, value))) if all(type(item) in (str, int) for item in value) else None
    if _PYTHON_LIST.fullmatch(text):
        return cell, _names([single or double for single, double in re.findall(_QUOTED, text)])
    return None


def _names(parts: list[str]) -> list[Answer]:
    """A class number that a spreadsheet wrote as 3.0 is the class 3."""
    names = (part.strip("\0").strip() for part in parts)
    return [(re.sub(r"^(\d+)\.0$", r"\1", name), True) for name in names if not is_blank(name)]
