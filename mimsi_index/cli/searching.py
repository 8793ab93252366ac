"""`mimsi query`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index

if TYPE_CHECKING:
    from mimsi_index import Index


@main.command()
@with_index
@click.argument("words", nargs=-1)
@click.option("-k", type=int, default=20, show_default=True, help="How many hits.")
@click.option("--like", multiple=True, metavar="IMAGE", help="An example: an id or any picture file. Repeatable.")
@arguments.box_option
@click.option("--unlike", multiple=True, metavar="IMAGE", help="An example of what to avoid. Repeatable.")
@click.option("--and", "all_of", multiple=True, metavar="WORDS", help="Also show this. Repeatable.")
@click.option("--not", "none_of", multiple=True, metavar="WORDS", help="Do not show this. Repeatable.")
@arguments.where_option
@click.option("--unjudged", is_flag=True, help="Leave out images that have an answer.")
@click.option("--min-score", type=float, help="Leave out hits below this score.")
@click.option("--offset", type=int, default=0, help="Skip this many hits.")
@click.option("--group-by", metavar="FIELD", help="Limit the hits with one metadata value, $folder, $scene or $film.")
@click.option("--per-group", type=int, default=1, show_default=True, help="The limit of --group-by.")
@click.option("--measure", help="Compare with the example by this measure, such as cm or manhattan.")
@click.option("--within", metavar="SET", help="Only the example's class in this cluster set.")
@arguments.hits_options
def query(
    index: Index,
    out: Output,
    words: tuple[str, ...],
    like: tuple[str, ...],
    unlike: tuple[str, ...],
    sheet: Path | None,
    **options: Any,
) -> None:
    """Search by words, by a concept or by example."""
    liked, unliked = ([arguments.ref(index, word) for word in given] for given in (like, unlike))
    hits = index.query(" ".join(words) if words else None, like=liked, unlike=unliked, **options)
    out.hits(hits, sheet=sheet)
