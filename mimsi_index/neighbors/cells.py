"""Approximate search: FAISS inverted lists of byte codes. Callers re-score what it returns."""

from __future__ import annotations

import functools
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, as_float32
from mimsi_index.neighbors.partition import Partition
from mimsi_index.neighbors.runtime import serial_faiss

_CHUNK = 16384
_SAMPLED_A_CELL = 32
_DOUBLINGS = 4
_CHEAP_BYTES = 1 << 21  # scanning this much costs about what the rest of a query does
_BYTES_A_ROW = 64  # what a row costs a scan besides its code


class Cells:
    """Rows filed under their nearest cell. A row may be filed several times, once for each of its regions.

    Fill one, then only search it: FAISS crashes if a list changes during a search.
    """

    def __init__(self, partition: Partition, index: Any = None, memory: object = None) -> None:
        self.partition = partition
        self._index = _empty_index(partition) if index is None else index
        self._memory = memory  # what a mapped index points into

    @classmethod
    def read(cls, partition: Partition, content: mmap.mmap, *, writable: bool = False) -> Cells:
        """Search a serialised index in place, or copy it to change it. Raises ValueError if it is unreadable."""
        memory = np.frombuffer(content, np.uint8)
        with serial_faiss() as faiss:
            try:
                if writable:
                    index = faiss.deserialize_index(memory)
                else:
                    index = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(memory), memory.size))
            except (RuntimeError, MemoryError) as error:
                raise ValueError("unreadable FAISS index") from error
        if (index.nlist, index.d) != partition.centroids.shape:
            raise ValueError("a FAISS index of other cells")
        return cls(partition, index, None if writable else memory)

    def serialize(self) -> memoryview:
        with serial_faiss() as faiss:
            return faiss.serialize_index(self._index).data

    def add(self, rows: Rows, vectors: NDArray[np.floating], cells: Rows | None = None) -> None:
        """Costs O(n d), plus O(n cells d) unless the vectors' cells are given."""
        with serial_faiss() as faiss:
            for start in range(0, len(rows), _CHUNK):
                part = slice(start, start + _CHUNK)
                points = self.partition.project(as_float32(vectors[part]))
                own = np.ascontiguousarray(self.partition.cells(points)[:, 0] if cells is None else cells[part], "i8")
                codes, ids = self.partition.codes(points), np.ascontiguousarray(rows[part])
                self._index.add_core(len(ids), faiss.swig_ptr(codes), faiss.swig_ptr(ids), faiss.swig_ptr(own))

    def remove(self, rows: Rows) -> None:
        with serial_faiss() as faiss:
            self._index.remove_ids(faiss.IDSelectorBatch(rows))

    @functools.cached_property
    def cheap_probes(self) -> int:
        """How many cells can be scanned at little cost. With few rows or short vectors, that is all of them."""
        cost = max(self._index.ntotal, 1) * (self._index.code_size + _BYTES_A_ROW)
        return self._index.nlist * _CHEAP_BYTES // cost

    def near(self, query: Vector, k: int, probes: int, allowed: Mask | None = None) -> Rows:
        """Up to k rows near a vector, from the `probes` nearest cells' worth of allowed rows."""
        partition = self.partition
        point = partition.project(query)
        code = _filling_a_byte(query) if partition.metric == "cosine" else partition.codes(point)
        return self._search(code, np.argsort(-partition.affinities(point)), k, probes, allowed, _DOUBLINGS)

    def along(self, direction: Vector, k: int, probes: int, allowed: Mask | None = None) -> Rows:
        """Up to k rows whose vectors have a large inner product with a direction."""
        partition = self.partition
        if partition.axes is not None:
            direction = direction @ partition.axes
        code = _filling_a_byte(direction)
        if partition.metric == "l1":
            code /= np.float32(partition.scale)
        return self._search(code, np.argsort(partition.products(-direction)), k, probes, allowed, 0)

    def _search(self, code: Vector, order: Rows, k: int, probes: int, allowed: Mask | None, doublings: int) -> Rows:
        """Scan the cells in `order`. While the later half of those scanned holds winners, scan as many again."""
        with serial_faiss() as faiss:
            parameters, pointer = faiss.SearchParametersIVF(), faiss.swig_ptr
            probes = min(max(probes, 4 * k * len(order) // max(self._index.ntotal, 1)), len(order))
            if allowed is not None:
                bitmap = np.packbits(allowed, bitorder="little")
                parameters.sel = _alive = faiss.IDSelectorBitmap(len(bitmap), pointer(bitmap))
                probes = self._filtered_probes(order, probes, allowed)
            sign = -1 if self._index.metric_type == faiss.METRIC_INNER_PRODUCT else 1
            rows, scores = np.full(2 * k, -1), np.full(2 * k, sign * np.inf, np.float32)  # the best, then the latest
            unused = np.zeros(len(order), np.float32)
            start, end = 0, (probes + 1) // 2 if doublings and probes < len(order) else probes
            while True:
                cells = order[start:end]
                parameters.nprobe = len(cells)
                outputs = pointer(scores[k:]), pointer(rows[k:])
                self._index.search_preassigned_c(
                    1, pointer(code), k, pointer(cells), pointer(unused), *outputs, False, parameters
                )
                best = (sign * scores).argsort(kind="stable")[:k]
                rows[:k], scores[:k] = rows[best], scores[best]
                settled = doublings <= 0 or np.count_nonzero(best >= k) <= k // 20
                if end >= len(order) or (settled and rows[k - 1] >= 0):
                    return rows[:k][rows[:k] >= 0]
                start, end, doublings = end, 2 * end, doublings - 1

    def _filtered_probes(self, order: Rows, probes: int, allowed: Mask) -> int:
        """How many cells hold as many allowed rows as the first `probes` hold rows."""
        sample, sizes = self._sample
        wanted, count = sizes[order[:probes]].sum(), 4 * probes
        while True:
            cells = order[:count]
            passing = np.cumsum(allowed.take(sample[cells], mode="clip").sum(1) * sizes[cells]) / _SAMPLED_A_CELL
            if passing[-1] >= wanted or count >= len(order):
                return max(probes, int(passing.searchsorted(wanted)) + 1)
            count *= 8

    @functools.cached_property
    def _sample(self) -> tuple[Rows, Rows]:
        """Evenly spaced rows of each cell, and the cells' sizes: enough to estimate how many pass a filter."""
        lists = self._index.invlists
        sizes = np.array([lists.list_size(cell) for cell in range(self._index.nlist)])
        sample = np.zeros((len(sizes), _SAMPLED_A_CELL), np.int64)
        with serial_faiss() as faiss:
            for cell, size in enumerate(sizes.tolist()):
                if size:
                    ids = faiss.rev_swig_ptr(lists.get_ids(cell), size)
                    sample[cell] = ids[np.arange(_SAMPLED_A_CELL) * size // _SAMPLED_A_CELL]
        return sample, sizes


def _filling_a_byte(direction: Vector) -> Matrix:
    return np.rint(direction * np.float32(127 / max(float(np.abs(direction).max()), 1e-30)))


def _empty_index(partition: Partition) -> Any:
    """The partition ranks the cells, so FAISS's own quantiser stays empty."""
    cells, dimension = partition.centroids.shape
    with serial_faiss() as faiss:
        quantizer = faiss.IndexFlatL2(dimension)
        if partition.metric == "l1":
            index = faiss.IndexIVFFlat(quantizer, dimension, cells, faiss.METRIC_L1)
        else:
            # Whole-number codes are scanned in integer arithmetic, three times faster than trained 8-bit ones.
            kind = faiss.ScalarQuantizer.QT_8bit_direct_signed
            metric = faiss.METRIC_INNER_PRODUCT if partition.metric == "cosine" else faiss.METRIC_L2
            index = faiss.IndexIVFScalarQuantizer(quantizer, dimension, cells, kind, metric, False)
    index.is_trained = True
    return index
