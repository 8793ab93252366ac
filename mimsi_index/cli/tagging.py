"""`mimsi export-concepts`, `import-concepts` and `tag`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import mimsi_index
from mimsi_index.cli import arguments
from mimsi_index.cli.adding import with_encoding
from mimsi_index.cli.output import Output, counted
from mimsi_index.cli.program import main, with_index, with_output
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from mimsi_index import Index, Tagger

_names_argument = click.argument("names", metavar="[CONCEPT_OR_SET]...", nargs=-1)


@main.command()
@with_index
@click.argument("file", type=click.Path(path_type=Path))
@_names_argument
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
def export_concepts(index: Index, out: Output, file: Path, names: tuple[str, ...], overwrite: bool) -> None:
    """Write every tag and cluster set, or those named, for `mimsi tag` and `mimsi import-concepts`."""
    report = index.export_concepts(file, names or None, overwrite=overwrite)
    if report.hidden and not names:
        out.remark(f"Left out {counted(report.hidden, 'hidden concept')}. Name one to export it.")
    if report.sampled:
        out.remark(f"This small index's model holds a reduced vector of each of its {report.sampled} images.")
    held = f"{counted(len(report.names), 'concept')} and the vectors of {counted(report.examples, 'example')}"
    out.result(report, f"Wrote {held} to {file} ({report.bytes / 1e6:.1f} MB).")


@main.command()
@with_index
@click.argument("file", type=click.Path(path_type=Path))
@_names_argument
@arguments.user_option
@arguments.key_option
def import_concepts(index: Index, out: Output, file: Path, names: tuple[str, ...], **options: Any) -> None:
    """Learn what another index was taught, from the file of `mimsi export-concepts`."""
    out.receipt(index.import_concepts(file, names or None, **options))


@main.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="FOLDER", help="Write Parquet files here.")
@click.option("--vector-column", metavar="COLUMN", help="Of Parquet files that have several lists of floats.")
@click.option("--encoder", metavar="FOLDER", help="The model, if the index was built from one in a folder.")
@with_encoding
@with_output
def tag(
    out: Output,
    file: Path,
    sources: tuple[Path, ...],
    output: Path | None,
    vector_column: str | None,
    pool: dict[str, Any],
    **options: Any,
) -> None:
    """Tag pictures or vectors by the file of `mimsi export-concepts`, with no index.

    \b
    mimsi tag zoo.tagger a.jpg b.jpg            print their tags
    mimsi tag zoo.tagger photos/ -o tags/       write Parquet; run it again to resume
    mimsi tag zoo.tagger vectors/ -o tags/ --dask tcp://127.0.0.1:8786
    """
    tagger = mimsi_index.Tagger.load(file, threads=pool.pop("threads", None), **options)
    if output is None:
        if pool or any(source.is_dir() or source.suffix.lower() == ".parquet" for source in sources):
            raise InvalidInput("The tags of folders and Parquet files are written to a folder. Name it with -o.")
        _show(out, tagger, sources)
        return
    with out.progress("Tagging") as progress:
        report = tagger.tag(sources, output, vector_column=vector_column, progress=progress, **pool)
    resumed = f" ({report.resumed:,} done before)" * bool(report.resumed)
    failed = f" {report.failed:,} could not be scored; the column `error` says why." * bool(report.failed)
    out.result(report, f"Tagged {counted(report.images, 'image')} in {counted(report.parts, 'part')}{resumed}.{failed}")
    if not report.images:
        raise SystemExit(1)


def _show(out: Output, tagger: Tagger, pictures: tuple[Path, ...]) -> None:
    found = [(picture, tagger.annotate(picture)) for picture in pictures]
    rows = ((picture, tag.concept, tag.score, tag.cluster_set, tag.region) for picture, tags in found for tag in tags)
    listed = [{"image": picture, "tags": tags} for picture, tags in found]
    out.table(listed, ("image", "tag", "score", "set", "region"), rows, "No tag is likely enough.")
