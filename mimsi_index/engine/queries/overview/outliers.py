"""`outliers`: every image is measured against a bounded sample of the images that pass the filter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Matrix, Rows, Vector, chunks
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.queries import filters
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import REFRESHES, VECTORS, derived
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.outliers import Reference, strangeness
from mimsi_index.neighbors import exact
from mimsi_index.results import Hits

_SAMPLE = 2048
_SMALL_SAMPLE = 256  # draws up the shortlist of a large collection
_SHORTLIST = 8192
_CHUNK = 1024
_USUAL_K = 500  # so many are ranked at least, so that one stored ranking serves most calls


@dataclass(frozen=True)
class Outliers:
    rows: Rows
    scores: Vector


@reads
def outliers(view: View, k: int, where: Any) -> Hits:
    k, allowed = checks.count(k), filters.allowed(view, where)
    wanted = max(k, _USUAL_K)
    found = _of_all(view) if allowed is None and wanted == _USUAL_K else _ranked(view, allowed, wanted)
    return hits.of_rows(view, found.rows[:k], found.scores[:k], where=where)


@derived(depends_on=[REFRESHES, VECTORS], stored=Outliers, room=1)
def _of_all(view: View) -> Outliers:
    return _ranked(view, None, _USUAL_K)


def _ranked(view: View, allowed: Mask | None, k: int) -> Outliers:
    rows = view.live_rows() if allowed is None else np.flatnonzero(allowed)
    if not len(rows):
        return Outliers(NO_ROWS, np.empty(0, np.float32))
    sample, shortlist = space.sample(view, _SAMPLE, allowed), max(_SHORTLIST, 4 * k)
    if len(rows) > 2 * shortlist:
        rows = np.sort(rows[exact.best(_scores(view, rows, sample[:_SMALL_SAMPLE]), shortlist)])
    scores = _scores(view, rows, sample)
    order = exact.best(scores, k)
    return Outliers(rows[order], scores[order])


def _scores(view: View, rows: Rows, sample: Rows) -> Vector:
    """The global vector tells what an image shows, and the middle layer how it looks.

    They are used as stored. The learner's space keeps only the directions in which the collection varies, and a stray
    differs in the others.
    """
    signs = [_signs(view.txn.vectors, rows, sample, optional=False)]
    if view.header.encoder.middle_dimension:
        signs.append(_signs(view.txn.middle, rows, sample, optional=True))
    return strangeness(np.hstack(signs))


def _signs(read: Callable[[Rows], Any], rows: Rows, sample: Rows, *, optional: bool) -> Matrix:
    """Where the vectors are `optional`, zeros stand for none, and such an image gives no sign."""

    def present(vectors: Matrix) -> Mask:
        return np.asarray(vectors.any(1)) if optional else np.ones(len(vectors), bool)

    sampled = read(sample)
    if not present(sampled).any():
        return np.empty((len(rows), 0))
    reference = Reference.of(sampled[present(sampled)])
    return np.concatenate([reference.signs(own) * present(own)[:, None] for own in map(read, chunks(rows, _CHUNK))])
