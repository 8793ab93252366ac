"""A row an image, as Arrow tables: its metadata, and its scores, classes, tags and vector as far as they are wanted."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mimsi_index import arrow
from mimsi_index.arrays import NO_ROWS, Bags, Rows, chunks, offsets_of
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import copies
from mimsi_index.engine.judgments import cluster_sets, subjects
from mimsi_index.engine.methods import models
from mimsi_index.engine.methods.assignment import UNASSIGNED, Assignment
from mimsi_index.engine.queries import images
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.engine.transfer import tags
from mimsi_index.formats import targets
from mimsi_index.results import Progress, Refs, TableReport, Where
from mimsi_index.store import Subject

if TYPE_CHECKING:
    from pyarrow import Array, Table

_BAGS_A_BATCH = 1024


@dataclass(frozen=True)
class Request:
    """The arguments of `Index.table`."""

    concepts: Any
    refs: Refs | None
    where: Where | None
    metadata: Any
    tags: bool
    vectors: bool
    encodings: bool


@reads
def table(view: View, request: Request) -> Table:
    return arrow.library().concat_tables(_batches(view, request, None))


@reads
def export(
    view: View, target: targets.Target, kind: str | None, overwrite: bool, request: Request, progress: Progress | None
) -> TableReport:
    rows = targets.write_arrow(target, kind, overwrite, _batches(view, request, progress))
    return TableReport(rows, tags.hidden_left_out(view, _chosen(view, request.concepts)[0]))


def _batches(view: View, request: Request, progress: Progress | None) -> Iterator[Table]:
    """The first has no rows."""
    pa, rows = arrow.library(), images.selected(view, request.refs, request.where)
    fields = None
    if request.metadata is not True:
        fields = [checks.text(str(name), "A field's name") for name in checks.several(request.metadata or None)]
    records = (record for part in chunks(rows, CHUNK) for record in view.records(part))
    metadata = arrow.MetadataColumns(() if fields == [] else (record.metadata for record in records), fields)
    chosen, phrases = _chosen(view, request.concepts)
    scores, path_of = _Scores(view, chosen, phrases, needed=len(rows) > 0), copies.path_chooser(request.where)
    tagging = tags.Tagging(view, view.live, tags.MOST_PREDICTED, None) if request.tags else None
    done = 0
    for part in itertools.chain([NO_ROWS], chunks(rows, _BAGS_A_BATCH if request.encodings else CHUNK)):
        own = view.records(part)
        columns = {
            "id": pa.array([record.id for record in own], pa.string()),
            "path": pa.array([arrow.path_text(path_of(record)) for record in own], pa.string()),
            **scores.of(part),
        }
        for cluster_set in (subject for subject in chosen if subject.kind == subjects.CLUSTER_SET):
            columns |= _classes(view, cluster_set, part)
        if tagging:
            columns |= _tags(tagging, part)
        if (request.vectors or request.encodings) and view.header.encoder.dimension:
            columns |= _vectors(view, part)
        if request.encodings:
            columns |= _bags_and_middle(view, part)
        yield pa.table(columns | metadata.of([record.metadata for record in own], taken=columns))
        done += len(part)
        if progress:
            progress(done, len(rows))


def _chosen(view: View, names: Any) -> tuple[list[Subject], list[str]]:
    """The concepts and cluster sets among some names, and the other names, which are scored as search phrases."""
    if names is None:
        return tags.visible(view), []
    found = {checks.name(name): tags.find(view, name) for name in checks.several(names)}
    return [own for own in found.values() if own], [name for name, own in found.items() if own is None]


class _Scores:
    """Each concept's score, and people's answer where there is one."""

    def __init__(self, view: View, chosen: list[Subject], phrases: list[str], needed: bool) -> None:
        concepts = [subject for subject in chosen if subject.kind == subjects.CONCEPT]
        self._names = [concept.name for concept in concepts] + phrases
        self._models = models.of_concepts(view, concepts) if needed else []
        self._models += [models.of_name(view, phrase) for phrase in phrases if needed]

    def of(self, rows: Rows) -> dict[str, Array]:
        pa, columns = arrow.library(), {}
        scores = models.scores(self._models, rows) if len(rows) else np.empty((0, len(self._names)), np.float32)
        for name, own in zip(self._names, scores.T, strict=True):
            columns[f"score.{name}"] = pa.array(own)
            columns[f"answer.{name}"] = pa.array(own == 1, mask=(own > 0) & (own < 1))  # only people give 1 and 0
        return columns


def _classes(view: View, cluster_set: Subject, rows: Rows) -> dict[str, Array]:
    pa, classes, shares, confirmed = arrow.library(), NO_ROWS, np.empty(0, np.float32), np.empty(0, bool)
    if len(rows):
        assignment = Assignment(view, cluster_set)
        (classes, shares), confirmed = assignment.classes(rows), assignment.confirmed(rows)
    unassigned, name = classes == UNASSIGNED, cluster_set.name
    return {
        f"class.{name}": pa.array(cluster_sets.class_names(cluster_set)).take(pa.array(classes, mask=unassigned)),
        f"membership.{name}": pa.array(shares, pa.float32()),
        f"source.{name}": pa.array(["predicted", "user"]).take(pa.array(confirmed.astype(np.int8), mask=unassigned)),
    }


def _tags(tagging: tags.Tagging, rows: Rows) -> dict[str, Array]:
    pa, found = arrow.library(), tagging.of(rows)
    return {
        heading: pa.array(
            [[tag.concept for tag in own if tag.source == source and tag.cluster_set is None] for own in found],
            pa.list_(pa.string()),
        )
        for heading, source in (("tags", "user"), ("predicted_tags", "predicted"))
    }


def _vectors(view: View, rows: Rows) -> dict[str, Array]:
    empty = np.empty((0, view.header.encoder.dimension), np.float32)
    return {"vector": arrow.vectors(view.txn.vectors(rows) if len(rows) else empty)}


def _bags_and_middle(view: View, rows: Rows) -> dict[str, Array]:
    """Unit regions lose nothing at half precision, since the index stores them with no more."""
    encoder, columns = view.header.encoder, {}
    bags, middle = (view.txn.bags(rows), view.txn.middle(rows)) if len(rows) else (None, None)
    if encoder.region_dimension:
        bags = bags or Bags(np.empty((0, encoder.region_dimension)), offsets_of([]))
        regions = arrow.vectors(bags.regions.astype(np.float16 if encoder.metric == "cosine" else np.float32))
        columns["bag"] = arrow.library().ListArray.from_arrays(bags.offsets.astype(np.int32), regions)
    if encoder.middle_dimension:
        columns["middle"] = arrow.vectors(np.empty((0, encoder.middle_dimension), "f4") if middle is None else middle)
    return columns
