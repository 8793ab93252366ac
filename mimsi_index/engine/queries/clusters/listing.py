"""What a set says about the index: classes, members, counts, answers, centres and maps."""

from __future__ import annotations

from datetime import UTC, datetime

import numpy as np

from mimsi_index.arrays import NO_ROWS, Matrix, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import standing
from mimsi_index.engine.judgments.definition import Definition
from mimsi_index.engine.methods import ranking
from mimsi_index.engine.methods.assignment import UNASSIGNED, Assignment
from mimsi_index.engine.methods.cm.centers import Centers
from mimsi_index.engine.queries import filters
from mimsi_index.engine.queries.clusters.review import doubtful
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.clustering import Clusters
from mimsi_index.neighbors import exact
from mimsi_index.results import Hits, Judgment, Refs, Where
from mimsi_index.store import LogRecord, Table


def assign(view: View, own: Definition, images: Refs | None, where: Where | None) -> list[str | None]:
    names = [*own.names, None]  # UNASSIGNED picks the last
    return [names[column] for column in _classes(view, own, _rows(view, images, where)).tolist()]


def memberships(view: View, own: Definition, images: Refs | None, where: Where | None) -> Matrix:
    rows = _rows(view, images, where)
    return Assignment(view, own).memberships(rows) if len(rows) else np.zeros((0, len(own.names)), np.float32)


def counts(view: View, own: Definition, where: Where | None) -> dict[str, int]:
    classes = _classes(view, own, _rows(view, None, where))
    sizes = np.bincount(classes[classes != UNASSIGNED], minlength=len(own.names))
    return dict(zip(own.names, sizes.tolist(), strict=True))


def members(view: View, own: Definition, name: str | None, k: int | None, offset: int, where: Where | None) -> Hits:
    column, offset = UNASSIGNED if name is None else own.column(name), checks.count(offset, "offset")
    end, rows = view.header.count if k is None else offset + checks.count(k), _rows(view, None, where)
    if not len(rows):
        return Hits()
    assignment = Assignment(view, own)
    classes, shares = assignment.classes(rows)
    rows, shares = rows[classes == column], shares[classes == column]
    order = exact.best(shares, min(end, len(rows)))[offset:]
    said = [confirmed or None for confirmed in assignment.confirmed(rows[order]).tolist()]
    return ranking.hits(view, rows[order], shares[order], judgments=said, where=where)


def review(view: View, own: Definition, name: str, k: int, where: Where | None) -> Hits:
    column, k, allowed = own.column(name), min(checks.count(k), view.header.count), filters.allowed(view, where)
    return ranking.hits(view, *doubtful(view, own, column, k, allowed), where=where) if k else Hits()


def judgments(view: View, own: Definition, name: str) -> list[Judgment]:
    column, given, judged = own.column(name), standing.answers(view, own), standing.standing(view, own)
    places = np.flatnonzero(judged.yes[:, column] | judged.no[:, column])
    places = places[np.argsort(judged.sources[places, column])]
    rows, sources = judged.rows[places], judged.sources[places, column]
    receipts = given.receipts[sources].tolist()
    records = {number: view.txn.load(LogRecord, Table.LOG, number) for number in set(receipts)}
    signed = {n: (r.user, datetime.fromtimestamp(r.time, UTC), n) for n, r in records.items() if r is not None}
    return [
        Judgment(image, relevant, *signed[receipt], implied=implied, removed=not live)
        for image, relevant, receipt, implied, live in zip(
            view.ids(rows),
            judged.yes[places, column].tolist(),
            receipts,
            (given.classes[sources] != column).tolist(),
            view.live[rows].tolist(),
            strict=True,
        )
    ]


def clusters(view: View, own: Definition) -> Clusters:
    if not view.header.count:
        raise InvalidInput(f"{view.engine.path.name} holds no images, so {own.subject.name!r} has no centres.")
    return Centers(view, own).clusters


def _rows(view: View, images: Refs | None, where: Where | None) -> Rows:
    if images is not None and where is not None:
        raise InvalidInput("Name the images either by refs or with where=, not both.")
    if images is not None:
        return refs.rows(view, images)
    allowed = filters.allowed(view, where)
    return np.flatnonzero(view.live if allowed is None else allowed)


def _classes(view: View, own: Definition, rows: Rows) -> Rows:
    return Assignment(view, own).classes(rows)[0] if len(rows) else NO_ROWS
