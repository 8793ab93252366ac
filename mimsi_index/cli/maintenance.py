"""`mimsi info`, `refresh`, `warm`, `verify`, `backup` and `compact`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index

if TYPE_CHECKING:
    from mimsi_index import Index


@main.command()
@with_index
def info(index: Index, out: Output) -> None:
    """Show an index's encoder, counts and size."""
    found = index.info()
    out.table(found, ("field", "value"), ((name.replace("_", " "), value) for name, value in vars(found).items()))


@main.command()
@with_index
def refresh(index: Index, out: Output) -> None:
    """Rebuild the graphs and solve everything in full. Never required."""
    with out.progress("Refreshing"):
        index.refresh()
    out.result(index.info(), "Refreshed.")


@main.command()
@with_index
@click.option("--models/--no-models", default=True, help="Whether to download and build the encoder's model too.")
def warm(index: Index, out: Output, models: bool) -> None:
    """Do now what the first search would have to wait for."""
    with out.progress("Warming"):
        index.warm(models=models)
    out.result(index.info(), "Ready.")


@main.command()
@with_index
def verify(index: Index, out: Output) -> None:
    """Check every stored byte. Exits with 1 if anything is wrong."""
    with out.progress("Verifying"):
        problems = index.verify()
    out.table({"problems": problems}, ("problem",), ([problem] for problem in problems), "The index is sound.")
    if problems:
        raise click.exceptions.Exit(1)


@main.command()
@with_index
@click.argument("target", type=click.Path(path_type=Path))
def backup(index: Index, out: Output, target: Path) -> None:
    """Copy the index to a new folder, even while others write."""
    with out.progress("Copying"):
        index.backup(target)
    out.result({"path": target}, f"Backed up to {target}.")


@main.command()
@with_index
def compact(index: Index, out: Output) -> None:
    """Give unused space back, and wipe what was erased."""
    with out.progress("Compacting"):
        freed = index.compact()
    out.result({"freed": freed}, f"Freed {freed / 1e6:,.1f} MB.")
