"""`mimsi create`, `add-vectors`, `add-images` and `vectors`: images that are known by your own ids."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import mimsi_index
from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output, counted
from mimsi_index.cli.program import main, with_index, with_output
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from mimsi_index import AddReport, Index
    from mimsi_index.results import Where

_REQUIRED_ARRAYS = {"ids", "vectors"}
_OPTIONAL_ARRAYS = {"bags", "boxes", "middle"}

_metadata_option = click.option("--metadata", multiple=True, metavar="NAME=VALUE", help="For every image. Repeatable.")
_existing_option = click.option(
    "--on-existing",
    type=click.Choice(["replace", "skip", "error"]),
    default="replace",
    show_default=True,
    help="What to do with an id that is in the index already.",
)


@main.command()
@click.argument("path", metavar="INDEX", type=click.Path(path_type=Path))
@click.option("--encoder", metavar="NAME", help="As for `mimsi add`, or vectors for embeddings of your own.")
@click.option("--metric", type=click.Choice(["cosine", "l2", "l1"]), help="How your own embeddings are compared.")
@click.option("--exist-ok", is_flag=True, help="Succeed if a matching index is there already.")
@with_output
def create(out: Output, path: Path, **options: Any) -> None:
    """Make an empty index. `mimsi add` does this by itself."""
    with mimsi_index.Index.create(path, **options) as index:
        out.result(index.info(), f"{path} is ready.")


@main.command()
@with_index
@click.argument("files", metavar="FILE.npz...", nargs=-1, required=True, type=click.Path(path_type=Path))
@_metadata_option
@_existing_option
@arguments.key_option
def add_vectors(
    index: Index, out: Output, files: tuple[Path, ...], metadata: tuple[str, ...], key: str | None, **options: Any
) -> None:
    """Add images by their vectors.

    Write each file with `numpy.savez(FILE, ids=..., vectors=...)`. It may also hold `bags`, `boxes` and `middle`.
    The files are stored one after another, and each gets a report. For a known id, the file's vector and bag
    replace the stored ones.
    """
    with index.bulk():
        for number, file in enumerate(files):
            options["key"] = f"{key}/{number}" if key and number else key
            _tell(out, index.add_vectors(**_arrays(file), metadata=arguments.metadata(metadata), **options))


@main.command()
@with_index
@click.argument("words", metavar="ID FILE [ID FILE]...", nargs=-1, required=True)
@_metadata_option
@_existing_option
@click.option("--gps", is_flag=True, help="Read positions from EXIF.")
@arguments.key_option
def add_images(index: Index, out: Output, words: tuple[str, ...], metadata: tuple[str, ...], **options: Any) -> None:
    """Add pictures under your own ids, without storing their paths."""
    if len(words) % 2:
        raise InvalidInput("Give an id and then a file for each picture.")
    ids, files = words[::2], [Path(word) for word in words[1::2]]
    with out.progress("Adding") as progress:
        report = index.add_images(ids, files, arguments.metadata(metadata), progress=progress, **options)
    _tell(out, report)


@main.command()
@with_index
@click.argument("file", metavar="FILE.npz", type=click.Path(path_type=Path))
@click.argument("images", nargs=-1)
@arguments.where_option
def vectors(index: Index, out: Output, file: Path, images: tuple[str, ...], where: Where | None) -> None:
    """Write the ids and global vectors of some images, or of all, to a new file that `add-vectors` reads."""
    import numpy as np

    if file.suffix.lower() != ".npz":
        raise InvalidInput(f"Name the file to write first, and end it with .npz; {file} does not.")
    ids = arguments.selected_ids(index, images, where)
    matrix = index.vectors(ids)
    with file.open("xb") as target:
        np.savez(target, ids=np.array(ids, str), vectors=matrix)
    out.result({"file": file, "images": len(ids)}, f"Wrote {counted(len(ids), 'vector')} to {file}.")


def _arrays(file: Path) -> dict[str, Any]:
    import numpy as np

    advice = f"Write {file} with numpy.savez(FILE, ids=..., vectors=...), from arrays of numbers or text."
    try:
        with file.open("rb") as source, np.lib.npyio.NpzFile(source) as archive:
            arrays = dict(archive)
    except (ValueError, zipfile.BadZipFile):
        raise InvalidInput(f"The file cannot be read as arrays. {advice}") from None
    if not _REQUIRED_ARRAYS <= set(arrays) <= _REQUIRED_ARRAYS | _OPTIONAL_ARRAYS:
        raise InvalidInput(f"The file holds {', '.join(arrays) or 'no array'}. {advice}")
    return arrays | {"ids": arrays["ids"].tolist()}


def _tell(out: Output, report: AddReport) -> None:
    for name, reason in () if out.as_json else report.skipped:
        out.remark(f"Skipped {name}: {reason}")
    details = f"{report.updated:,} updated, {report.unchanged:,} unchanged"
    out.result(report, f"Added {counted(report.added, 'image')}; {details}.")
