"""`mimsi topics`, `duplicates` and `outliers`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output, counted
from mimsi_index.cli.program import main, with_index
from mimsi_index.errors import NotFound

if TYPE_CHECKING:
    from mimsi_index import Index
    from mimsi_index.results import Where

_TYPICAL = 3


@main.command()
@with_index
@click.option("--count", type=int, help="How many topics. By default, their number is chosen.")
@arguments.where_option
@click.option("--word", "words", multiple=True, help="Name the topics with these words. Repeatable.")
@click.option(
    "--members", type=click.IntRange(1), metavar="N", help="Print the ids of topic N, the most typical first."
)
def topics(
    index: Index, out: Output, count: int | None, where: Where | None, words: tuple[str, ...], members: int | None
) -> None:
    """Sort the images into named groups, without any answers."""
    found = index.topics(count, where, words=words or None)
    if members is None:
        rows = ((number, topic.name, len(topic.ids), topic.ids[:_TYPICAL]) for number, topic in enumerate(found, 1))
        out.table(found, ("topic", "name", "images", "most typical"), rows, "No image matches.")
    elif members <= len(found):
        out.lines(found[members - 1].ids)
    else:
        raise NotFound(f"There is no topic {members}, only {counted(len(found), 'topic')}.")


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


@main.command()
@with_index
@click.option("-k", type=int, default=20, show_default=True, help="How many images.")
@arguments.where_option
@arguments.hits_options
def outliers(index: Index, out: Output, k: int, where: Where | None, sheet: Path | None) -> None:
    """List the images that are least like the others."""
    out.hits(index.outliers(k, where), sheet=sheet)
