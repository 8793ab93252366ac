"""Routes for the methods whose arguments or results need another form over HTTP, and a few that save round trips."""

from __future__ import annotations

import dataclasses
import inspect
import secrets
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

from pydantic import Field

from mimsi_index import ClusterSet, Index, Info, InvalidInput, LabelReport, NotFound, Receipt, ReencodeReport
from mimsi_index.encoders import NAMES
from mimsi_index.results import Box, Progress, Ref, Where
from mimsi_index.server import arguments, replies
from mimsi_index.server.files import Scratch
from mimsi_index.server.limits import MAX_K
from mimsi_index.server.served import Served

F = TypeVar("F", bound=Callable[..., Any])
_SomeRefs = Annotated[list[arguments.Ref], Field(max_length=MAX_K)]
_EncoderName = Literal[NAMES]  # type: ignore[valid-type]


@dataclass(frozen=True)
class ImageSummary:
    """An image without its vectors. `version` changes whenever its thumbnail may."""

    id: str
    paths: list[Path]
    metadata: dict[str, Any]
    scene: Path | None
    window: tuple[int, ...] | None
    version: str


@dataclass(frozen=True)
class FilmLink:
    """`url` is relative to the root of the API, where `openapi.json` is."""

    url: str


@dataclass(frozen=True)
class Raster:
    """A scene in square cells of `cell` pixels, row by row from its top left corner.

    A class is 1 for `names[0]`, 2 for `names[1]`, and 0 where no tile has one.
    """

    scene: Path
    names: list[str]
    colors: list[tuple[int, int, int]]
    cell: int
    classes: list[list[int]]
    confidence: list[list[float]]


def _taking_options_of(method: Callable[..., Any], without: Collection[str] = ()) -> Callable[[F], F]:
    """Says that an adapter's `**options` are the parameters of a method, so that they are not written twice."""

    def declare(adapter: F) -> F:
        own = inspect.signature(adapter)
        theirs = list(inspect.signature(method).parameters.values())[1:]
        options = [one.replace(kind=one.KEYWORD_ONLY) for one in theirs if one.name not in without]
        adapter.__signature__ = own.replace(parameters=[*list(own.parameters.values())[:-1], *options])  # type: ignore[attr-defined]
        return adapter

    return declare


def info(index: Index) -> Info:
    """Counts, sizes and the encoder's identity. `generation` grows with every change. `path` is the folder's name."""
    own = index.info()
    error = own.upkeep_error and replies.without_folders(own.upkeep_error, [index.path])
    return dataclasses.replace(own, path=Path(index.path.name), upkeep_error=error)


def verify(index: Index) -> list[str]:
    """Check every stored byte, and rebuild damaged learned state. Returns the problems found."""
    return [replies.without_folders(problem, [index.path]) for problem in index.verify()]


def images(served: Served, refs: _SomeRefs) -> list[ImageSummary]:
    """`get` for many images, without their vectors. An image that is not in the index is left out."""
    found = []
    for ref in refs:
        with suppress(NotFound):
            own = served.index.get(ref)
            found.append(ImageSummary(own.id, own.paths, own.metadata, own.scene, own.window, served.version(own)))
    return found


def thumbnail(served: Served, ref: Ref, side: int = 256, *, box: Box | None = None, scene: bool = False) -> bytes:
    """An image, or a box of it, as an upright JPEG at most `side` pixels long. With `scene`, a tile's whole scene."""
    return served.thumbnail(ref, side, box, scene)


def film_link(served: Served, ref: Ref) -> FilmLink:
    """An address that plays the film of a frame for some hours, without a token. It takes range requests."""
    return FilmLink(f"v1/{quote(served.name)}/films/{served.films.new_ticket(ref)}")


def reencode(
    index: Index, encoder: _EncoderName, *, progress: Progress | None = None, key: str | None = None
) -> ReencodeReport:
    """Move the index to another built-in encoder, keeping every id and judgment. An interrupted call resumes."""
    return index.reencode(encoder, progress=progress, key=key)


@_taking_options_of(Index.feedback)
def feedback(index: Index, text: str | None = None, **options: Any) -> Receipt:
    """Answer yes or no for a `concept`, for the `text` of a search or, with `like`, for an indexed example.

    `clear` withdraws this user's earlier answers. `regions` gives the box that an answer is about.
    A concept that this creates is hidden: it stays out of `annotate` and of exports.
    """
    concept = options.pop("concept", None)
    if None not in (text, concept):
        raise InvalidInput("text and concept mean the same. Give one of them.")
    return index.feedback(concept if text is None else text, **options)


@_taking_options_of(Index.create_clusters)
def create_clusters(index: Index, **options: Any) -> Receipt:
    """Sort every image into classes that exclude each other. As for any other change, the answer is the receipt."""
    key = options["key"] = secrets.token_hex(16) if options.get("key") is None else options["key"]
    index.create_clusters(**options)
    return index.history(key=key)[0]


@_taking_options_of(Index.import_labels, without=("sources", "find_files"))
def import_labels(
    index: Index,
    table: arguments.Upload | None = None,
    format: Literal["csv", "tsv", "jsonl", "parquet", "json", "xml", "zip"] = "csv",
    **options: Any,
) -> LabelReport:
    """Read labels under one receipt from an uploaded `table` or, with `xmp`, from the keywords of all pictures.

    The table names images by their ids, or by the paths or file names that they were added under.
    """
    with Scratch() as folder:
        sources = [] if table is None else [folder / f"labels.{format}"]
        for source in sources:
            source.write_bytes(table or b"")
        report = index.import_labels(*sources, find_files=False, **options)
    report.unmatched = [dataclasses.replace(own, source=Path(own.source.name)) for own in report.unmatched]
    return report


@_taking_options_of(Index.import_concepts, without=("source",))
def import_concepts(index: Index, file: arguments.Upload, **options: Any) -> Receipt:
    """Learn the concepts and cluster sets of an uploaded `file` from `export_concepts`, under one receipt."""
    with Scratch() as folder:
        (folder / "the upload").write_bytes(file)
        return index.import_concepts(folder / "the upload", **options)


def export_xmp(
    index: Index,
    target: Path,
    *,
    k: int = 5,
    min_score: float | None = None,
    where: Where | None = None,
    naming: Literal["full", "stem"] = "full",
    progress: Progress | None = None,
) -> dict[str, int]:
    """The tags of `export_tags` as a ZIP file of XMP sidecars. Nothing is written beside the pictures."""
    folder = target.with_suffix("")
    folder.mkdir()
    report = index.export_xmp(folder, k=k, min_score=min_score, where=where, naming=naming, progress=progress)
    shutil.make_archive(str(folder), "zip", folder)
    return {"written": report.written, "unchanged": report.unchanged, "skipped": len(report.skipped)}


def raster(clusters: ClusterSet, scene: arguments.Scene | None = None) -> Raster:
    """The classes of a tiled scene as a map with confidences. `scene` may be left out if the index has one."""
    own = clusters.raster(scene)
    confidence = own.confidence.astype(float).round(3).tolist()
    return Raster(own.scene, list(own.names), own.colors, own.cell, own.classes.tolist(), confidence)


def export_map(
    clusters: ClusterSet, target: Path, scene: arguments.Scene | None = None, format: Literal["png", "tif"] = "png"
) -> None:
    """The map of `raster` as a PNG with a legend, or as a GeoTIFF in the scene's coordinates."""
    clusters.raster(scene).save(target)


def centers(clusters: ClusterSet) -> list[list[float]]:
    """The centre of each class, in the units of the stored vectors."""
    return clusters.centers.tolist()


def weights(clusters: ClusterSet) -> list[list[float]]:
    """The weight vector of each class: inverse variances of features scaled to [0, 1]."""
    return clusters.weights.tolist()
