"""`mimsi label`, `export` and `import`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from mimsi_index import Index


@main.command()
@with_index
@click.argument("concept")
@click.argument("images", metavar="IMAGE...", nargs=-1)
@click.option("-n", "--no", multiple=True, metavar="IMAGE", help="An image that does not show CONCEPT. Repeatable.")
@click.option("--complete", is_flag=True, help="No other image in the index shows CONCEPT.")
@arguments.user_option
def label(
    index: Index, out: Output, concept: str, images: tuple[str, ...], no: tuple[str, ...], complete: bool, user: str | None
) -> None:
    """Tag images: ids, files or folders."""
    yes, others = arguments.refs(index, images), arguments.refs(index, no)
    if both := set(yes) & set(others):
        raise InvalidInput(f"{both.pop()} is given as both yes and no. Give one answer for it.")
    labels = {ref: {} for ref in (index.ids() if complete else ())} | {ref: {concept: True} for ref in yes}
    out.receipt(index.label(labels | {ref: {concept: False} for ref in others}, complete, user=user))
