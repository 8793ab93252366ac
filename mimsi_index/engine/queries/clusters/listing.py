"""A set's definition, classes, members, counts, answers and centres. A set is named by its number."""

from __future__ import annotations

from typing import Any

import numpy as np

from mimsi_index.arrays import NO_ROWS, Matrix, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.judgments import class_colors, cluster_sets, retries, subjects
from mimsi_index.engine.methods.assignment import UNASSIGNED, Assignment, leading
from mimsi_index.engine.methods.cm import classes as cm
from mimsi_index.engine.queries import examples, history, images, selection
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.neighbors import exact
from mimsi_index.results import ClusterSettings, Hits, Judgment, Where
from mimsi_index.store import Subject


@reads
def number_of(view: View, name: str, key: str | None) -> int:
    try:
        return cluster_sets.named(view, name).number
    except NotFound:
        if key is None or (number := retries.cluster_set_of(view, key)) is None:
            raise
        return number


@reads
def numbers(view: View) -> list[int]:
    return [subject.number for subject in subjects.every(view, subjects.CLUSTER_SET)]


@reads
def name(view: View, number: int) -> str:
    return cluster_sets.numbered(view, number).name


@reads
def class_names(view: View, number: int) -> list[str]:
    return cluster_sets.class_names(cluster_sets.numbered(view, number))


@reads
def settings(view: View, number: int) -> ClusterSettings:
    stored = cluster_sets.numbered(view, number).settings
    return ClusterSettings(**{key: getattr(stored, key) for key in vars(ClusterSettings())})


@reads
def assign(view: View, number: int, wanted: Any, where: Where | None) -> list[str | None]:
    cluster_set = cluster_sets.numbered(view, number)
    names = [*cluster_sets.class_names(cluster_set), None]  # UNASSIGNED picks the last
    chosen = selection.of(view, wanted, where)
    indexed, outside = _classes(view, cluster_set, chosen.rows), leading(_outside(view, cluster_set, chosen))[0]
    return [names[column] for column in chosen.in_order(indexed.tolist(), outside.tolist())]


@reads
def memberships(view: View, number: int, wanted: Any, where: Where | None) -> Matrix:
    cluster_set, chosen = cluster_sets.numbered(view, number), selection.of(view, wanted, where)
    found = np.zeros((len(chosen.is_indexed), len(cluster_set.classes)), np.float32)
    if len(chosen.rows):
        found[chosen.is_indexed] = Assignment(view, cluster_set).memberships(chosen.rows)
    found[~chosen.is_indexed] = _outside(view, cluster_set, chosen)
    return found


@reads
def colors(view: View, number: int) -> dict[str, str]:
    cluster_set = cluster_sets.numbered(view, number)
    return dict(zip(cluster_sets.class_names(cluster_set), class_colors.of(view, cluster_set), strict=True))


@reads
def counts(view: View, number: int, where: Where | None) -> dict[str, int]:
    cluster_set = cluster_sets.numbered(view, number)
    classes = _classes(view, cluster_set, images.selected(view, None, where))
    sizes = np.bincount(classes[classes != UNASSIGNED], minlength=len(cluster_set.classes))
    return dict(zip(cluster_sets.class_names(cluster_set), sizes.tolist(), strict=True))


@reads
def members(view: View, number: int, name: str | None, k: int | None, offset: int, where: Where | None) -> Hits:
    cluster_set, offset = cluster_sets.numbered(view, number), checks.count(offset, "offset")
    column = UNASSIGNED if name is None else cluster_sets.column(cluster_set, name)
    end, rows = view.header.count if k is None else offset + checks.count(k), images.selected(view, None, where)
    if not len(rows):
        return Hits()
    assignment = Assignment(view, cluster_set)
    classes, shares = assignment.classes(rows)
    rows, shares = rows[classes == column], shares[classes == column]
    order = exact.best(shares, min(end, len(rows)))[offset:]
    said = [confirmed or None for confirmed in assignment.confirmed(rows[order]).tolist()]
    return hits.of_rows(view, rows[order], shares[order], judgments=said, where=where)


@reads
def judgments(view: View, number: int, name: str) -> list[Judgment]:
    cluster_set = cluster_sets.numbered(view, number)
    return history.judgments_of(view, cluster_set, cluster_sets.column(cluster_set, name))


@reads
def centers_and_weights(view: View, number: int) -> tuple[Matrix, Matrix]:
    """The second paper's, whichever method the set uses. Centres are in the units of the stored vectors."""
    cluster_set = cluster_sets.numbered(view, number)
    if not view.header.count:
        raise InvalidInput(f"{view.engine.path.name} holds no images, so {cluster_set.name!r} has no centres.")
    clusters = cm.clusters(view, cluster_set)
    return clusters.statistics.unscale(clusters.centers), clusters.weights


def _classes(view: View, cluster_set: Subject, rows: Rows) -> Rows:
    return Assignment(view, cluster_set).classes(rows)[0] if len(rows) else NO_ROWS


def _outside(view: View, cluster_set: Subject, chosen: selection.Selection) -> Matrix:
    """The memberships of the images from outside the index."""
    if not chosen.outside:
        return np.zeros((0, len(cluster_set.classes)), np.float32)
    selection.require_images(view)
    assignment = Assignment(view, cluster_set)
    return np.concatenate([assignment.outside(examples.whole(view, batch)) for batch in chosen.batches(view)])
