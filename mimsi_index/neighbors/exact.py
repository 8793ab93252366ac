"""Exact neighbours. Closeness is the inner product for "cosine" and minus the distance for "l2" and "l1"."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Metric, Rows, Vector
from mimsi_index.neighbors.runtime import serial_faiss

_BLOCK_PAIRS = 1 << 19  # a block of scores stays in the cache
_FEWEST_QUERIES = 128  # fewer waste the matrix product
_NUMPY_PAIRS = 1 << 22  # up to here, importing faiss costs more than its heaps save
_COSINE_ERROR = 1e-3  # of unit vectors stored as float16


def closeness(query: Matrix, points: Matrix, metric: Metric) -> Vector:
    """Of a (d,) query to (n, d) points, or of (m, d) queries to their own (m, n, d) points. Costs O(m n d)."""
    if metric == "cosine":
        return points @ query if query.ndim == 1 else (points @ query[..., None])[..., 0]
    gaps = points - query[..., None, :]
    if metric == "l1":
        return -np.abs(gaps, out=gaps).sum(-1)
    return -np.sqrt(np.einsum("...d,...d->...", gaps, gaps))


def least_distances(closeness: Vector, metric: Metric, dimension: int) -> Vector:
    """The smallest Euclidean distances that vectors of this closeness can have. Copies have 0."""
    if metric == "cosine":
        return np.sqrt(np.maximum(2 - 2 * (closeness + _COSINE_ERROR), 0))
    return -closeness / (dimension**0.5 if metric == "l1" else 1)


def best(scores: Vector, k: int) -> Rows:
    """The positions of the k highest scores, highest first; ties go to the earlier one. Costs O(n + k log k)."""
    if len(scores) <= max(2 * k, 256):
        return np.argsort(-scores, kind="stable")[:k]
    kept = np.flatnonzero(scores >= np.partition(scores, -k)[-k]) if k else np.empty(0, np.int64)
    return kept[np.argsort(-scores[kept], kind="stable")[:k]]


def nearest(queries: Matrix, points: Matrix, k: int, metric: Metric) -> Rows:
    """For (m, d) queries, the (m, min(k, n)) positions of the nearest of (n, d) points, nearest first.

    Costs O(m n d).
    """
    k = min(k, len(points))
    found = np.empty((len(queries), k), np.int64)
    if not found.size:
        return found
    if metric == "l1":
        with serial_faiss() as faiss:
            return faiss.knn(queries, points, k, faiss.METRIC_L1)[1]
    bias = None
    if metric == "l2":
        middle = points.mean(0)  # far from the origin, the products below would cancel
        queries, points = queries - middle, points - middle
        bias = 0.5 * np.einsum("nd,nd->n", points, points)
    step = max(_FEWEST_QUERIES, _BLOCK_PAIRS // len(points))
    select = select_by_heap if len(queries) * len(points) > _NUMPY_PAIRS else _select_by_sorting
    for start in range(0, len(queries), step):
        scores = queries[start : start + step] @ points.T
        if bias is not None:
            scores -= bias
        found[start : start + step] = scores.argmax(1)[:, None] if k == 1 else select(scores, k)
    return found


def select_by_heap(scores: Matrix, k: int) -> Rows:
    """The (m, k) positions of each row's highest scores, highest first; -1 where a row is too short."""
    with serial_faiss() as faiss:
        heap = faiss.ResultHeap(len(scores), k, keep_max=True)
        heap.heaps.addn(scores.shape[1], faiss.swig_ptr(scores), 0, 0, len(scores))
        heap.finalize()
    return heap.I


def _select_by_sorting(scores: Matrix, k: int) -> Rows:
    kept = np.argpartition(scores, -k, axis=1)[:, -k:]
    return np.take_along_axis(kept, np.argsort(-np.take_along_axis(scores, kept, 1), axis=1), 1)
