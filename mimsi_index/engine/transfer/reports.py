"""What imports and exports return."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from mimsi_index.results import Receipt


@dataclass(frozen=True)
class Unmatched:
    """A row or a file that was left out, wholly or in part. `line` counts from 1, and is None outside a table."""

    source: Path
    line: int | None
    name: str
    reason: str

    def __str__(self) -> str:
        place = self.name if self.line is None else f"{self.source.name}, line {self.line}, {self.name!r}"
        return f"{place}: {self.reason}"


@dataclass
class LabelReport:
    """`receipt` is None after a dry run, and if there was no answer to store.

    `readings` says how each source was understood. `overruled` counts the answers that contradict those that stood,
    and `predictions` the exported predictions that were passed over.
    """

    receipt: Receipt | None = None
    images: int = 0
    relevant: int = 0
    irrelevant: int = 0
    concepts: list[str] = field(default_factory=list)
    new_concepts: list[str] = field(default_factory=list)
    overruled: int = 0
    predictions: int = 0
    unmatched: list[Unmatched] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)


@dataclass
class TableReport:
    """`hidden` counts the hidden concepts that were left out."""

    rows: int
    hidden: int


@dataclass
class SidecarReport:
    """`skipped` lists (picture, reason). A picture without tags gets no sidecar, and counts as unchanged."""

    written: int = 0
    unchanged: int = 0
    skipped: list[tuple[Path, str]] = field(default_factory=list)


@dataclass(frozen=True)
class ExportReport:
    images: int
    receipts: int
    bytes: int
