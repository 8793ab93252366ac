"""`mimsi thumbnail` and `prototype`, which write pictures."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from PIL.Image import Image

    from mimsi_index import Index


@main.command()
@with_index
@click.argument("image")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--side", type=int, default=256, show_default=True, metavar="PIXELS", help="The longest side.")
@arguments.box_option
@click.option("--scene", is_flag=True, help="The whole scene that a tile is cut from.")
def thumbnail(index: Index, out: Output, image: str, file: Path, **options: Any) -> None:
    """Write a small, upright copy of an image to a new picture file."""
    picture = index.thumbnail(arguments.ref(index, image), **options)
    _save(picture, file)
    out.result({"file": file, "width": picture.width, "height": picture.height}, f"Wrote {file}.")


@main.command()
@with_index
@click.argument("concept")
@click.option("--save", type=click.Path(dir_okay=False, path_type=Path), help="Write the region to a new picture file.")
@click.option("--side", type=int, default=512, metavar="PIXELS", help="The longest side of that picture.")
def prototype(index: Index, out: Output, concept: str, save: Path | None, side: int) -> None:
    """Show the region that best stands for a concept."""
    found = index.prototype(concept)
    if save is not None:
        _save(index.thumbnail(found.id, side, box=found.box), save)
    out.table(found, ("id", "box", "alpha", "path"), [(found.id, found.box, found.alpha, found.path)])


def _save(picture: Image, file: Path) -> None:
    if file.exists():
        raise InvalidInput(f"{file} exists already. Choose another name, or delete it first.")
    try:
        picture.save(file)
    except (ValueError, KeyError):
        raise InvalidInput(f"{file.name} names no picture format. End it with .png or .jpg.") from None
