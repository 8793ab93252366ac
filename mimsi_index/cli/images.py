"""`mimsi ids`, `get`, `update`, `remove` and `scene-size`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output, counted
from mimsi_index.cli.program import main, with_index

if TYPE_CHECKING:
    from mimsi_index import Index
    from mimsi_index.results import Where


@main.command()
@with_index
@arguments.where_option
def ids(index: Index, out: Output, where: Where | None) -> None:
    """List the ids of images, one a line."""
    out.lines(index.ids(where))


@main.command()
@with_index
@click.argument("image")
def get(index: Index, out: Output, image: str) -> None:
    """Show an image's paths and metadata; with --json, its vectors too."""
    found = index.get(arguments.ref(index, image))
    rows = [("id", found.id), *(("path", path) for path in found.paths), ("window", found.window)]
    out.table(found, ("field", "value"), [row for row in (*rows, *found.metadata.items()) if row[1] is not None])


@main.command()
@with_index
@click.argument("images", nargs=-1, required=True)
@click.option("--metadata", multiple=True, required=True, metavar="NAME=VALUE", help="null deletes it. Repeatable.")
@arguments.key_option
def update(index: Index, out: Output, images: tuple[str, ...], metadata: tuple[str, ...], key: str | None) -> None:
    """Change the metadata of images."""
    found = arguments.refs(index, images)
    index.update(found, arguments.metadata(metadata), key=key)
    out.result({"updated": len(found)}, f"Updated {counted(len(found), 'image')}.")


@main.command()
@with_index
@click.argument("images", nargs=-1, required=True)
@click.option("--purge", is_flag=True, help="Erase their ids and judgments too, for good.")
@arguments.key_option
def remove(index: Index, out: Output, images: tuple[str, ...], purge: bool, key: str | None) -> None:
    """Take images out of all results. Their answers go on teaching, and their files are not touched."""
    found = list(dict.fromkeys(arguments.refs(index, images, removed=purge or key is not None)))
    index.remove(found, purge=purge, key=key)
    sequel = "`mimsi compact` wipes them from the disk." if purge else "Their judgments go on teaching."
    out.result({"removed": len(found)}, f"{'Erased' if purge else 'Removed'} {counted(len(found), 'image')}. {sequel}")


@main.command()
@with_index
@click.argument("scene", type=click.Path(path_type=Path, readable=False))
def scene_size(index: Index, out: Output, scene: Path) -> None:
    """Show a tiled scene's width and height in pixels."""
    width, height = index.scene_size(scene)
    out.result({"width": width, "height": height}, f"{width} x {height}")
