"""Pairs of images that may be versions of one picture.

The neighbour graph proposes most. But the global vector follows what a picture shows, so that other shots can crowd a
small or blurred copy out of its links. The nearest middle layers and the nearest fingerprints are therefore added.
"""

from __future__ import annotations

from typing import cast

import numpy as np

from mimsi_index.arrays import Matrix, Rows, Vector, as_float32, chunks
from mimsi_index.engine.queries.overview import links
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.images import alignment, fingerprint
from mimsi_index.neighbors import exact
from mimsi_index.neighbors.graph import neighborhoods

_BY_LOOK = 8
_BY_FINGERPRINT = 2
_SCANNED_QUERIES = 4096  # for more, it is quicker to find everyone's neighbours at once


def pairs(view: View, rows: Rows) -> tuple[Rows, Vector]:
    """Distinct (n, 2) pairs of rows, the lower first, that involve some ascending live rows.

    Also returns their distances, in units of the usual one to a neighbour; infinity for a pair that is not linked.
    """
    linked, distances = links.nearest(view, rows)
    neighbors = np.hstack([linked, _by_look(view, rows), _by_fingerprint(view, rows)])
    distances = np.pad(distances, ((0, 0), (0, _BY_LOOK + _BY_FINGERPRINT)), constant_values=np.inf)
    used = (neighbors >= 0) & (neighbors != rows[:, None])
    sources, targets, distances = rows[used.nonzero()[0]], neighbors[used], distances[used]
    keys = np.minimum(sources, targets) * view.header.rows + np.maximum(sources, targets)
    order = np.argsort(distances, kind="stable")
    keys, first = np.unique(keys[order], return_index=True)
    return np.stack(np.divmod(keys, view.header.rows), axis=1), distances[order][first] / links.usual_distance(view)


def _by_look(view: View, rows: Rows) -> Rows:
    whitening = space.current(view).middle_whitening
    if whitening is None:
        return np.full((len(rows), _BY_LOOK), -1)
    having, looks = [], []
    for part in chunks(view.live_rows(), CHUNK):
        middle = cast(Matrix, view.txn.middle(part))
        having.append(part[middle.any(1)])
        looks.append(whitening(middle)[middle.any(1)].astype(np.float16))
    return _nearest(rows, np.concatenate(having), np.concatenate(looks), _BY_LOOK)


def _by_fingerprint(view: View, rows: Rows) -> Rows:
    having, spectra = [], []
    for part in chunks(view.live_rows(), CHUNK):
        prints = [record.fingerprint if record.scene is None else None for record in view.records(part)]
        having.append(part[[bool(own) for own in prints]])
        spectra.append(alignment.spectra(fingerprint.patterns(list(filter(None, prints)))).astype(np.float16))
    return _nearest(rows, np.concatenate(having), np.concatenate(spectra), _BY_FINGERPRINT)


def _nearest(rows: Rows, among: Rows, points: Matrix, k: int) -> Rows:
    """For each row, its k nearest of the rows `among`, whose unit `points` are given; -1 where there are none."""
    found, is_among = np.full((len(rows), k), -1), np.isin(rows, among)
    queries = np.searchsorted(among, rows[is_among])
    if len(queries) > _SCANNED_QUERIES:
        near = neighborhoods(points, k, "cosine").neighbors[queries]
    else:
        near = exact.nearest(as_float32(points[queries]), as_float32(points), k + 1, "cosine")
        near = np.take_along_axis(near, np.argsort(near == queries[:, None], axis=1, kind="stable"), 1)[:, :k]
    found[is_among, : near.shape[1]] = np.where(near >= 0, among[near], -1)
    return found
