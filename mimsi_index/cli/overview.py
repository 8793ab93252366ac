"""`mimsi topics`, `duplicates` and `outliers`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index

if TYPE_CHECKING:
    from mimsi_index import Index
    from mimsi_index.results import Where


@main.command()
@with_index
@arguments.where_option
@arguments.filter_option("--against", "Only groups that also have a file that passes this filter. Repeatable.")
def duplicates(index: Index, out: Output, where: Where | None, against: Where | None) -> None:
    """List the groups of versions of one picture, the largest picture of each first."""
    with out.progress("Comparing") as progress:
        groups = index.duplicates(where, against=against, progress=progress)
    rows = ((number, hit.id, hit.score, hit.path) for number, group in enumerate(groups, 1) for hit in group)
    out.table(groups, ("group", "id", "likeness", "path"), rows, "No duplicates.")
