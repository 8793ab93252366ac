"""`mimsi label`, `table`, `dataset`, `export` and `import`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import mimsi_index
from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output, counted
from mimsi_index.cli.program import main, with_index, with_output
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from mimsi_index import Index
    from mimsi_index.results import LabelReport

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
_FORMATS = click.Choice(["csv", "tsv", "jsonl", "parquet"])
_SHOWN = 20


@main.command()
@with_index
@click.argument("words", metavar="[CONCEPT IMAGE... | SOURCE...]", nargs=-1)
@click.option("-n", "--no", multiple=True, metavar="IMAGE", help="An image that does not show CONCEPT. Repeatable.")
@click.option("--complete", is_flag=True, help="The images named show no other tag; of a SOURCE, no other of its tags.")
@arguments.user_option
@arguments.key_option
@click.option("--xmp", is_flag=True, help="Read the XMP keywords of the pictures under each SOURCE, or of all.")
@click.option("--dry-run", is_flag=True, help="Say what a SOURCE holds, and store nothing.")
@click.option("--concept", metavar="NAME", help="What a table of images, or of images and answers, is about.")
@click.option("--column", "columns", multiple=True, metavar="COLUMN", help="A column of labels. Repeatable.")
@click.option("--image-column", metavar="COLUMN", help="The column of images, by heading or number.")
@click.option("--answer-column", metavar="COLUMN", help="The column that says yes or no to each row's label.")
@click.option("--separator", metavar="TEXT", help="What separates the labels in a cell, or 'none'.")
@click.option("--encoding", metavar="NAME", help="The table's encoding, such as cp1252.")
@click.option("--vouch", is_flag=True, help="Also take suggestions left unchanged in Label Studio or CVAT.")
def label(
    index: Index,
    out: Output,
    words: tuple[str, ...],
    no: tuple[str, ...],
    complete: bool,
    user: str | None,
    key: str | None,
    **how: Any,
) -> None:
    """Tag images, or import labels.

    \b
    mimsi label INDEX tiger a.jpg zoo/ -n b.jpg   ids, files or folders
    mimsi label INDEX labels.csv                  a CSV, TSV, JSON Lines or Parquet table
    mimsi label INDEX project.json                an export of Label Studio or CVAT
    mimsi label INDEX animals/                    a folder a class
    mimsi label INDEX --xmp                       keywords, embedded and in sidecars
    """
    if not (words or how["xmp"]):
        raise InvalidInput("Name a concept and its images, a table or a folder of labels, or --xmp.")
    if not no and (how["xmp"] or len(words) == 1 or all(map(_is_table, words))):
        if len(words) == 1 and not (os.path.lexists(words[0]) or Path(words[0]).suffix or how["xmp"]):
            raise InvalidInput(f"There is no file or folder {words[0]!r}. If that is a concept, name its images too.")
        with out.progress("Reading keywords") as progress:
            report = index.import_labels(*words, complete=complete, user=user, key=key, progress=progress, **how)
        _show(out, report, how["dry_run"], complete)
    elif any(how.values()) or not words:
        raise InvalidInput("-n goes with a concept and its images; --dry-run and the options after it with a SOURCE.")
    else:
        concept, *images = words
        if Path(concept).suffix and os.path.lexists(concept):
            raise InvalidInput(f"{concept} is a file. Name the concept first, and then its images.")
        if table := next((word for word in images if _is_table(word) and word not in index), None):
            raise InvalidInput(f"To read {table} as a list of the images that show {concept!r}, use --concept.")
        yes, others = arguments.refs(index, images), arguments.refs(index, no)
        if both := set(yes) & set(others):
            raise InvalidInput(f"{both.pop()} is given as both yes and no. Give one answer for it.")
        labels = {ref: {concept: True} for ref in yes} | {ref: {concept: False} for ref in others}
        out.receipt(index.label(labels, complete and [own.name for own in index.concepts()], user=user, key=key))


def _is_table(word: str) -> bool:
    return Path(word).suffix.lower() in (*_TABLES, ".txt", ".json", ".xml", ".zip")


def _show(out: Output, report: LabelReport, dry_run: bool, complete: bool) -> None:
    if not out.as_json:
        for reading in report.readings:
            out.remark(reading)
        _list(out, [f"Left out: {own}" for own in report.unmatched], None if dry_run else _SHOWN)
        if report.new_concepts:
            more = len(report.new_concepts) - _SHOWN
            out.remark(f"New: {', '.join(report.new_concepts[:_SHOWN])}{f' and {more:,} more' * (more > 0)}.")
    details = [
        f"{report.relevant:,} yes and {report.irrelevant:,} no for {counted(report.images, 'image')} "
        f"and {counted(len(report.concepts), 'concept')}",
        "an implied no wherever a label is absent" * (complete and bool(report.images)),
        f"{report.overruled:,} against earlier answers" * bool(report.overruled),
        f"{counted(report.superseded, 'answer')} passed over as changed since" * bool(report.superseded),
        f"{counted(report.predictions, 'prediction')} passed over" * bool(report.predictions),
        f"{len(report.unmatched):,} left out" * bool(report.unmatched),
    ]
    head = f"Receipt {report.receipt.id}" if report.receipt else "Dry run" if dry_run else "Nothing to store"
    out.result(report, f"{head}: {'; '.join(filter(None, details))}.")


def _list(out: Output, lines: Sequence[str], most: int | None) -> None:
    for line in lines[:most]:
        out.remark(line)
    if most is not None and len(lines) > most:
        out.remark(f"... and {len(lines) - most:,} more. --json lists them all.")


@main.command()
@with_index
@click.argument("target", required=False, type=click.Path(allow_dash=True))
@click.option("--tags", is_flag=True, help="Write the tags; a table as TARGET means this.")
@click.option("--answers", is_flag=True, help="Write the yes and no answers, as a training set.")
@click.option("--xmp", is_flag=True, help="Write the tags to sidecars: beside the pictures, or under TARGET.")
@click.option("-k", type=int, help="The most predicted tags an image gets (5). With 0, only people's tags.")
@click.option("--min-score", type=float, help="The score that a predicted tag needs, in place of its threshold.")
@arguments.where_option
@click.option("--concept", "concepts", multiple=True, help="With --answers: only this one, even if hidden. Repeatable.")
@click.option("--implied/--no-implied", default=None, help="With --answers: write the negatives of --complete (yes).")
@click.option("--naming", type=click.Choice(["full", "stem"]), help="With --xmp: photo.jpg.xmp (full) or photo.xmp.")
@click.option("--format", type=_FORMATS, help="Of a table, if its name does not tell.")
@click.option("--overwrite", is_flag=True, default=None, help="Replace TARGET if it exists.")
def export(index: Index, out: Output, target: str | None, tags: bool, answers: bool, xmp: bool, **options: Any) -> None:
    """Export the whole index, its tags or its answers.

    \b
    mimsi export INDEX all.zip               every fact, for `mimsi import`
    mimsi export INDEX tags.csv              tags, as .csv, .tsv, .jsonl or .parquet; - is stdout
    mimsi export INDEX train.csv --answers   the yes and no answers
    mimsi export INDEX --xmp                 tags, as keywords in sidecars
    """
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if answers and (tags or xmp):
        raise InvalidInput("--answers goes with neither --tags nor --xmp. Export one at a time.")
    if xmp:
        _allow(given, "--xmp", "k", "min_score", "where", "naming")
        with out.progress("Writing sidecars") as progress:
            sidecars = index.export_xmp(target, progress=progress, **given)
        _list(out, [] if out.as_json else [f"Skipped {path}: {reason}" for path, reason in sidecars.skipped], _SHOWN)
        skipped = f", {len(sidecars.skipped):,} skipped" * bool(sidecars.skipped)
        out.result(
            sidecars, f"Wrote {counted(sidecars.written, 'sidecar')}; {sidecars.unchanged:,} unchanged{skipped}."
        )
        if sidecars.skipped and not sidecars.written + sidecars.unchanged:
            raise SystemExit(1)
    elif target is None:
        raise InvalidInput("Name the file to write, such as all.zip or tags.csv, or pass --xmp.")
    elif tags or answers or target == "-" or "format" in given or Path(target).suffix.lower() in _TABLES:
        _export_table(index, out, target, answers, given)
    elif Path(target).suffix.lower() in (".json", ".txt", ".xls", ".xlsx", ".xmp"):
        raise InvalidInput(f"{target} would hold the whole index. Name a .zip, a .csv, .tsv or .jsonl, or pass --xmp.")
    else:
        _allow(given, "a whole index", "overwrite")
        with out.progress("Exporting") as progress:
            whole = index.export(target, progress=progress, **given)
        out.result(
            whole, f"Wrote {counted(whole.images, 'image')} and {counted(whole.receipts, 'receipt')} to {target}."
        )


def _export_table(index: Index, out: Output, target: str, answers: bool, given: dict[str, Any]) -> None:
    own = ("concepts", "implied") if answers else ("k", "min_score")
    _allow(given, "--answers" if answers else "tags", "where", "format", "overwrite", *own)
    file = sys.stdout.buffer if target == "-" else target
    with out.progress("Exporting") as progress:
        report = (index.export_answers if answers else index.export_tags)(file, progress=progress, **given)
    if report.hidden and answers and "concepts" not in given:
        out.remark(f"Left out {counted(report.hidden, 'hidden concept')}. Name one with --concept to export it.")
    if target != "-":
        out.result(report, f"Wrote {counted(report.rows, 'answer' if answers else 'tag')} to {target}.")


def _allow(given: dict[str, Any], what: str, *names: str) -> None:
    for option in click.get_current_context().command.params:
        if option.name in given and option.name not in names:
            raise InvalidInput(f"{option.opts[0]} does not apply to an export of {what}. Leave it out.")


@main.command()
@with_index
@click.argument("concepts", metavar="[CONCEPT]...", nargs=-1)
@click.option("-o", "--output", type=click.Path(allow_dash=True), help="Write a .parquet, .csv, .tsv or .jsonl file.")
@click.option("--image", "images", multiple=True, help="Only this id, file or folder, or - for a pipe. Repeatable.")
@arguments.where_option
@click.option("--field", "fields", multiple=True, help="Only this metadata field. Repeatable.")
@click.option("--scores/--no-scores", default=True, help="Without CONCEPT: score every tag and cluster set (yes).")
@click.option("--tags", is_flag=True, help="Add people's tags and the predicted ones, as two lists.")
@click.option("--vectors", is_flag=True, help="Add the vectors.")
@click.option("--encodings", is_flag=True, help="Add the vectors, regions and middle layers, for `mimsi tag`.")
@click.option("--format", type=_FORMATS, help="Of the file, if its name does not tell.")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
def table(
    index: Index,
    out: Output,
    concepts: tuple[str, ...],
    output: str | None,
    images: tuple[str, ...],
    fields: tuple[str, ...],
    scores: bool,
    format: Any,
    overwrite: bool,
    **options: Any,
) -> None:
    """Give a row an image, with its metadata, scores and classes.

    A CONCEPT may also be a cluster set or a search phrase.
    """
    options["concepts"], options["metadata"] = concepts or (None if scores else ()), fields or True
    options["refs"] = arguments.refs(index, images) if images else None
    if output is None and format is None:
        found = index.table(**options)
        rows = found.to_pylist()
        out.table(rows, found.column_names, (list(row.values()) for row in rows), "No image matches.")
    elif output in (None, "-"):
        index.export_table(sys.stdout.buffer, format=format, **options)
    else:
        with out.progress("Exporting") as progress:
            report = index.export_table(str(output), format=format, overwrite=overwrite, progress=progress, **options)
        out.result(report, f"Wrote {counted(report.rows, 'row')} to {output}.")


@main.command()
@with_index
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("concepts", metavar="[CONCEPT... | SET]", nargs=-1)
@click.option(
    "--layout",
    type=click.Choice(["folders", "metadata"]),
    default="folders",
    show_default=True,
    help="A folder a class, or Hugging Face's metadata.jsonl.",
)
@click.option("--predicted", is_flag=True, help="Add predictions, marked as such.")
@click.option("--min-score", type=float, help="The score that a prediction needs, in place of its threshold.")
@arguments.where_option
def dataset(index: Index, out: Output, folder: Path, concepts: tuple[str, ...], **options: Any) -> None:
    """Copy the labelled pictures into a folder that training code loads."""
    with out.progress("Copying") as progress:
        report = index.export_dataset(folder, concepts or None, progress=progress, **options)
    _list(out, [] if out.as_json else [f"Skipped {image}: {reason}" for image, reason in report.skipped], _SHOWN)
    predictions = f", with {counted(report.predictions, 'prediction')}" * bool(report.predictions)
    out.result(report, f"Wrote {counted(report.images, 'picture')} to {folder}{predictions}.")


@main.command("import")
@click.argument("path", metavar="INDEX", type=click.Path(path_type=Path))
@click.argument("export", type=click.Path(path_type=Path))
@with_output
def import_(out: Output, path: Path, export: Path) -> None:
    """Make a new index from the file that `mimsi export` wrote."""
    with out.progress("Importing") as progress, mimsi_index.Index.import_from(path, export, progress=progress) as index:
        info = index.info()
    out.result(info, f"Made {path} with {counted(info.images, 'image')} and {counted(info.concepts, 'concept')}.")
