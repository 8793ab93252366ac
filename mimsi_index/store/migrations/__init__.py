"""Migrations: the steps that turn an index of an older format into one of today's.

The header holds the number of the format. A step therefore commits together with the number that it reaches: a
migration that is killed has done whole steps only, and the next one goes on from there.

To add a format, raise `records.FORMAT`, write the step in a module of this package, list it in `STEPS`, and add an
archive to `tests/formats/` with `python -m tools.fixture`. A step names its keys and fields by literals and imports no
record, because the records will change again and the step must not.
"""

from __future__ import annotations

from collections.abc import Callable

from mimsi_index.store import records
from mimsi_index.store.migrations import to_format_2
from mimsi_index.store.migrations.overlay import Overlay

HEADER = b"H"  # the one key that is the same in every format

STEPS: dict[int, Callable[[Overlay], None]] = {1: to_format_2.step}  # by the format that the step starts from


def stored_format(data: Overlay) -> int:
    return data.load(HEADER).get("format", 1)  # format 1 did not store its number


def take_step(data: Overlay) -> None:
    """Change the data from its format to the next."""
    old = stored_format(data)
    STEPS[old](data)
    data.save(HEADER, data.load(HEADER) | {"format": old + 1})


def take_all_steps(data: Overlay) -> None:
    while stored_format(data) < records.FORMAT:
        take_step(data)
