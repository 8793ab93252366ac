"""`mimsi concepts`, `define`, `rename`, `merge` and `delete`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index

if TYPE_CHECKING:
    from mimsi_index import Index


@main.command()
@with_index
@click.option("--hidden", "--all", is_flag=True, help="Include remembered searches and hidden tags.")
def concepts(index: Index, out: Output, hidden: bool) -> None:
    """List the tags and their answers."""
    found = index.concepts(hidden=hidden)
    rows = ((c.name, c.relevant, c.irrelevant, c.method, c.hidden or None, c.threshold, c.prompt) for c in found)
    empty = "No concepts yet." if hidden else "No tags yet. --hidden lists remembered searches too."
    out.table(found, ("concept", "yes", "no", "method", "hidden", "threshold", "prompt"), rows, empty)


def _fraction(word: str) -> float | str:
    return word if word == "auto" else float(word)


@main.command()
@with_index
@click.argument("name")
@click.option("--method", type=click.Choice(["auto", "lnp"]), help="The default learner, or the first paper's.")
@click.option("--prompt", help="Text to search by in place of the name.")
@click.option("--hidden/--visible", default=None, help="Whether to keep it out of annotate and exports.")
@click.option("--threshold", type=_fraction, metavar="SCORE|auto", help="The score from which annotate gives the tag.")
@click.option("--alpha", type=_fraction, metavar="0..1|auto", help="For lnp: the weight of the whole-image graph.")
@arguments.user_option
@arguments.key_option
def define(index: Index, out: Output, name: str, **settings: Any) -> None:
    """Create a tag, or change a concept's settings."""
    out.receipt(index.define(name, **settings))


@main.command()
@with_index
@click.argument("name")
@click.argument("new_name")
@arguments.user_option
@arguments.key_option
def rename(index: Index, out: Output, name: str, new_name: str, user: str | None, key: str | None) -> None:
    """Give a concept another name."""
    out.receipt(index.rename(name, new_name, user=user, key=key))


@main.command()
@with_index
@click.argument("name")
@click.argument("into")
@arguments.user_option
@arguments.key_option
def merge(index: Index, out: Output, name: str, into: str, user: str | None, key: str | None) -> None:
    """Move a concept's answers into another."""
    out.receipt(index.merge(name, into, user=user, key=key))


@main.command()
@with_index
@click.argument("name")
@click.option("--purge", is_flag=True, help="Erase its name and its answers from the log, for good.")
@arguments.user_option
@arguments.key_option
def delete(index: Index, out: Output, name: str, purge: bool, user: str | None, key: str | None) -> None:
    """Delete a concept. Without --purge this can be undone."""
    if purge:
        index.forget_concept(name, key=key)
        out.erased(name)
    else:
        out.receipt(index.delete(name, user=user, key=key))
