"""What every reader of labels gives, and the mark that keeps a prediction from being read as a label."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mimsi_index.results import Box

PREDICTED = "predicted"
MARK = f"({PREDICTED})"

Match = int | str  # an image's number, or the reason why a name leads to none
Matcher = Callable[[Sequence[str]], list[Match]]
Answer = tuple[str, bool]


@dataclass(frozen=True)
class Hints:
    """What the user says about a table. All else is read from the table itself."""

    encoding: str | None = None
    image_column: str | None = None
    columns: Sequence[str] = ()
    answer_column: str | None = None
    separator: str | None = None
    concept: str | None = None
    vouch: bool = False


@dataclass(slots=True)
class Statement:
    """What one row of a table, or one picture's keywords, says. `problem` names a part that could not be used."""

    line: int | None
    name: str
    image: Match
    answers: Sequence[Answer] = ()
    predictions: int = 0
    region: Box | None = None
    problem: str | None = None


def box_within(left: float, top: float, right: float, bottom: float) -> Box | None:
    """The part of a box, in fractions, that lies inside the picture. None if no part does."""
    left, top, right, bottom = (min(max(side, 0.0), 1.0) for side in (left, top, right, bottom))
    return (left, top, right, bottom) if left < right and top < bottom else None


def area(box: Box | None) -> float:
    return 0 if box is None else (box[2] - box[0]) * (box[3] - box[1])


def marked(concept: str) -> str:
    """A predicted tag as a keyword.

    The mark is part of the text because that is all that every photo manager keeps. The characters at which they
    cut keywords are left out, so that no piece comes back without it.
    """
    return " ".join([*re.sub(r"[,;|/\\<>]", " ", concept).split(), MARK])


def is_marked(keyword: str) -> bool:
    return MARK in keyword.casefold()
