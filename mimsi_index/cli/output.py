"""Tables for people and JSON for programs on stdout; progress and remarks on stderr."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mimsi_index.serialising import to_json

if TYPE_CHECKING:
    from mimsi_index import ClusterSet
    from mimsi_index.results import Hits, Judgment, Progress, Receipt

IDS_ONLY = "mimsi.ids_only"  # the key under which --ids is noted in the context


def printable(text: str) -> str:
    """Text that cannot move the cursor or recolour a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@dataclasses.dataclass(frozen=True)
class Output:
    as_json: bool

    def result(self, value: Any, sentence: str) -> None:
        """`value` as JSON, or else a sentence."""
        click.echo(to_json(value) if self.as_json else printable(sentence))

    def table(self, value: Any, header: Sequence[str], rows: Iterable[Sequence[Any]], empty: str = "Nothing.") -> None:
        """`value` as JSON, or else a table. Empty columns are left out; no cell is cut, so ids can be copied."""
        if self.as_json or not (cells := [[_cell(item) for item in row] for row in rows]):
            self.result(value, empty)
            return
        from rich.cells import cell_len

        columns = [column for column in zip(header, *cells, strict=True) if any(column[1:])]
        widths = [max(map(cell_len, column)) for column in columns]
        lines = [
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip()
            for line in zip(*columns, strict=True)
        ]
        click.secho(lines[0], bold=True)
        click.echo("\n".join(lines[1:]))

    def lines(self, items: Sequence[Any]) -> None:
        """A JSON list, or else an item a line, for a shell to read."""
        if self.as_json:
            click.echo(to_json(items))
        elif items:
            click.echo("\n".join(printable(str(item)) for item in items))

    def judgments(self, found: Sequence[Judgment]) -> None:
        rows = ((j.id, j.relevant, j.implied or None, j.removed or None, j.user, j.time, j.receipt) for j in found)
        self.table(found, ("id", "answer", "implied", "removed", "user", "time", "receipt"), rows, "No answers yet.")

    def erased(self, name: str) -> None:
        self.result({"erased": name}, f"Erased {name!r}. `mimsi compact` wipes it from the disk.")

    def hits(self, hits: Hits, empty: str = "No image matches.", sheet: Path | None = None) -> None:
        if sheet is not None:
            hits.save_sheet(sheet)
        if click.get_current_context().meta.get(IDS_ONLY):
            self.lines([hit.id for hit in hits])
            return
        rows = ((hit.id, hit.score, hit.judgment, hit.path) for hit in hits)
        self.table(hits, ("id", "score", "answer", "path"), rows, empty)

    def classified(self, cluster_set: ClusterSet, hits: Hits, empty: str, sheet: Path | None = None) -> None:
        """As `hits`, with the class of each in the table."""
        if sheet is not None:
            hits.save_sheet(sheet)
        classes = cluster_set.assign([hit.id for hit in hits])
        rows = ((hit.id, own, hit.score, hit.path) for hit, own in zip(hits, classes, strict=True))
        self.table(hits, ("id", "class", "score", "path"), rows, empty)

    def receipt(self, receipt: Receipt) -> None:
        self.result(receipt, f"Receipt {receipt.id}: {described(receipt)}.")

    def remark(self, sentence: str) -> None:
        click.echo(printable(sentence), err=True)

    @contextmanager
    def progress(self, title: str) -> Iterator[Progress | None]:
        """A callback that draws a bar, if someone is watching."""
        if not sys.stderr.isatty():
            yield None
            return
        from rich import progress
        from rich.console import Console

        columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
        with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)


def described(receipt: Receipt) -> str:
    names = receipt.concepts
    about = ", ".join(map(repr, names)) if len(names) <= 4 else counted(len(names), "concept")
    counts = (receipt.relevant, "yes"), (receipt.irrelevant, "no"), (receipt.cleared, "cleared")
    details = [f"{count:,} {word}" for count, word in counts if count]
    if receipt.undoes:
        details.append(
            f"receipt {receipt.undoes[0]}" if len(receipt.undoes) == 1 else f"{len(receipt.undoes)} receipts"
        )
    return f"{receipt.action} {about}".strip() + (f" ({', '.join(details)})" if details else "")


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    if isinstance(value, Path) and value.is_relative_to(Path.cwd()):
        value = value.relative_to(Path.cwd())
    if isinstance(value, tuple | list):
        return ", ".join(map(_cell, value))
    return printable(str(value))
