"""`mimsi add`, `reencode`, `tiles` and `frames`."""

from __future__ import annotations

import functools
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import mimsi_index
from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output, counted
from mimsi_index.cli.program import Callback, main, with_index, with_output
from mimsi_index.errors import InvalidInput, MimsiError, NotFound
from mimsi_index.paths import expanded

if TYPE_CHECKING:
    from mimsi_index import AddReport, Index

_ENCODERS = "siglip2, siglip, dinov2, classic, a model's name on the Hugging Face hub, or its folder"
_MISSING_NAMED = 10
_CONNECT_SECONDS = 10
_TASKS_A_DASK_THREAD = 4


class _Numbers(click.ParamType):
    """Numbers with commas between them."""

    name = "numbers"

    def __init__(self, kind: type, *counts: int) -> None:
        self._kind, self._counts = kind, counts

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> tuple[Any, ...]:
        with suppress(ValueError):
            if len(numbers := tuple(map(self._kind, value.replace(",", " ").split()))) in self._counts:
                return numbers
        self.fail(f"{value!r} is not {' or '.join(map(str, self._counts))} numbers with commas between.", param, ctx)


def with_encoding(callback: Callback) -> Callback:
    """Add the options of the encoder and of its workers, and pass `encoder_options` and `pool`."""

    @click.option("--model-dir", type=click.Path(path_type=Path), help="Read the model from here, not from the hub.")
    @click.option("--precision", type=click.Choice(["int8", "fp16", "fp32"]), help="[default: int8; fp16 on a GPU]")
    @click.option("--revision", metavar="NAME", help="The commit, branch or tag of a hub model.  [default: main]")
    @click.option("--detail", type=int, metavar="N", help="Also find regions in N x N zoomed crops; 2 to 4.")
    @click.option("--provider", multiple=True, metavar="NAME", help="An onnxruntime provider, for a GPU. Repeatable.")
    @click.option("--features", metavar="SET", help="Of the classic encoder: paper1 or paper2.  [default: both]")
    @click.option("--threads", type=click.IntRange(1), metavar="N", help="Cores to encode on.  [default: all]")
    @click.option("--dask", metavar="ADDRESS", help="Encode on the dask cluster with this scheduler.")
    @functools.wraps(callback)
    def run(provider: tuple[str, ...], threads: int | None, dask: str | None, **options: Any) -> None:
        names = "model_dir", "precision", "revision", "detail", "features"
        given = {name: options.pop(name) for name in names} | {"providers": provider}
        chosen = {name: value for name, value in given.items() if value}
        if dask is None:
            callback(encoder_options=chosen, pool={"threads": threads}, **options)
        else:
            with _cluster(dask) as pool:
                callback(encoder_options=chosen, pool=pool, **options)

    return run


@main.command()
@click.argument("path", metavar="INDEX", type=click.Path(path_type=Path, readable=False))
@click.argument("files", metavar="FILE_OR_FOLDER...", nargs=-1, required=True)
@click.option("--metadata", multiple=True, metavar="NAME=VALUE", help="For every image found. Repeatable.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Leave out, in rescans too. Repeatable; '' for none.")
@click.option("--prune", is_flag=True, help="Remove the images whose files are gone. Their judgments stay.")
@click.option("--gps", is_flag=True, help="Read positions from EXIF.")
@click.option("--tile", type=int, metavar="PIXELS", help="Cut each file into square tiles of this side.")
@click.option("--overlap", type=float, metavar="FRACTION", help="Of neighbouring tiles.  [default: 0.5]")
@click.option("--bands", type=_Numbers(int, 1, 3), metavar="R,G,B", help="A scene's bands to show, counted from 1.")
@click.option("--nodata", type=float, metavar="VALUE", help="A scene's fill value, if its file declares none.")
@click.option("--value-range", type=_Numbers(float, 2), metavar="LOW,HIGH", help="Black and white in deep scenes.")
@click.option("--encoder", metavar="NAME", help=f"Of a new index: {_ENCODERS}.  [default: siglip2]")
@with_encoding
@click.option("--timeout", type=float, default=60, metavar="SECONDS", help="How long to wait for another writer.")
@arguments.key_option
@with_output
def add(
    path: Path,
    files: tuple[str, ...],
    out: Output,
    metadata: tuple[str, ...],
    tile: int | None,
    encoder: str | None,
    encoder_options: dict[str, Any],
    pool: dict[str, Any],
    timeout: float,
    **options: Any,
) -> None:
    """Add pictures and films, or rescan them. Creates the index if it is missing.

    Only new and changed files are encoded, and an interrupted run resumes. Exits with 1 if no picture can be used.
    """
    cut = {name: value for name in ("overlap", "bands", "nodata") if (value := options.pop(name)) is not None}
    if cut and tile is None:
        raise InvalidInput(f"--{next(iter(cut))} is for tiles. Give --tile too.")
    options |= {
        "metadata": arguments.metadata(metadata),
        "exclude": list(filter(None, options["exclude"])) if options["exclude"] else None,
        "tiles": None if tile is None else mimsi_index.Tiling(tile, **cut),
    }
    with _created(path, encoder=encoder, encoder_options=encoder_options, timeout=timeout) as index:
        with out.progress("Adding") as progress:
            report = index.add(files, progress=progress, **options, **pool)
        _tell(out, report, options["prune"])
        if not (report.ids or report.missing) and (report.skipped or not len(index)):
            raise InvalidInput(f"No picture was added from {', '.join(files[:3])}{', ...' * (len(files) > 3)}.")


@main.command()
@with_index
@click.argument("encoder")
@with_encoding
@arguments.key_option
def reencode(
    index: Index, out: Output, encoder: str, encoder_options: dict[str, Any], pool: dict[str, Any], key: str | None
) -> None:
    """Move an index to another encoder, keeping every judgment. An interrupted run resumes.

    ENCODER is named as for `mimsi add`.
    """
    with out.progress("Encoding") as progress:
        report = index.reencode(encoder, encoder_options=encoder_options, progress=progress, key=key, **pool)
    for name, reason in () if out.as_json else report.waiting:
        out.remark(f"Waiting: {name}. {reason}")
    waiting = f" Out of reach, and waiting for `mimsi add`: {len(report.waiting):,}." if report.waiting else ""
    out.result(report, f"{index.path.name} uses {encoder}. Encoded {counted(report.encoded, 'image')}.{waiting}")


@main.command()
@with_index
@click.argument("scene", required=False, type=click.Path(path_type=Path, readable=False))
@click.option("--at", type=_Numbers(float, 2), metavar="X,Y", help="Only the tiles that hold this pixel.")
@click.option("--on-map", is_flag=True, help="X,Y is in the scene's own coordinates.")
def tiles(index: Index, out: Output, scene: Path | None, at: tuple[float, float] | None, on_map: bool) -> None:
    """List the ids of a scene's tiles, one a line; without SCENE, the scenes."""
    if (at and scene is None) or (on_map and not at):
        raise InvalidInput("A position needs both a SCENE and --at X,Y.")
    if scene is None:
        found: list[Any] = index.scenes()
    else:
        found = index.tiles_at(scene, *at, on_map=on_map) if at else index.tiles(scene)
    out.lines(found)


@main.command()
@with_index
@click.argument("film", type=click.Path(path_type=Path, readable=False))
def frames(index: Index, out: Output, film: Path) -> None:
    """List the ids of a film's frames in order, one a line."""
    out.lines(index.frames(film))


def _tell(out: Output, report: AddReport, prune: bool) -> None:
    if not out.as_json:
        for path, reason in report.skipped:
            out.remark(f"Skipped {path}: {reason}")
        for path in report.missing[:_MISSING_NAMED]:
            out.remark(f"Missing: {path}")
    counts = {name: getattr(report, name) for name in ("updated", "moved", "unchanged", "pruned")}
    counts |= {"skipped": len(report.skipped), "missing": len(report.missing)}
    details = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    advice = " Missing images stay in the index until --prune." if report.missing and not prune else ""
    if report.ids or report.missing or out.as_json or not report.skipped:
        out.result(report, f"Added {counted(report.added, 'image')}{details and '; '}{details}.{advice}")


@contextmanager
def _created(path: Path, **options: Any) -> Iterator[Index]:
    """The index, created if need be, and taken away again if the command fails before it holds anything."""
    folder = Path(os.path.realpath(expanded(path)))
    existed = folder.exists()
    try:
        index, is_new = mimsi_index.Index.open(folder, **options), False
    except NotFound:
        index, is_new = mimsi_index.Index.create(folder, exist_ok=True, **options), True
    with index:
        try:
            yield index
        except BaseException:
            if is_new and not len(index) and not index.history():
                index.close()
                shutil.rmtree(folder)
                if existed:
                    folder.mkdir()
            raise


@contextmanager
def _cluster(address: str) -> Iterator[dict[str, Any]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InvalidInput("--dask needs dask.distributed. Install mimsi-index[dask].") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InvalidInput(f"No dask scheduler answers at {address}: {error}.") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # a task carries its file, by design
        threads = sum(client.nthreads().values())
        try:
            yield {"executor": client.get_executor(pure=False), "in_flight": max(_TASKS_A_DASK_THREAD * threads, 16)}
        except KilledWorker:
            raise MimsiError(
                "A picture keeps killing dask's workers; give them more memory. Finished work is kept."
            ) from None
