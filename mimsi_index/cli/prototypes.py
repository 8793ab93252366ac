"""`mimsi prototype`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from mimsi_index import Index


@main.command()
@with_index
@click.argument("concept")
@click.option("--save", type=click.Path(dir_okay=False, path_type=Path), help="Write the region to a new picture file.")
@click.option("--side", type=int, default=512, metavar="PIXELS", help="The longest side of that picture.")
def prototype(index: Index, out: Output, concept: str, save: Path | None, side: int) -> None:
    """Show the region that best stands for a concept."""
    found = index.prototype(concept)
    if save is not None:
        if save.exists():
            raise InvalidInput(f"{save} exists already. Choose another name, or delete it first.")
        crop = index.thumbnail(found.id, side, box=found.box)
        try:
            crop.save(save)
        except (ValueError, KeyError):
            raise InvalidInput(f"{save.name} names no picture format. End it with .png or .jpg.") from None
    out.table(found, ("id", "box", "alpha", "path"), [(found.id, found.box, found.alpha, found.path)])
