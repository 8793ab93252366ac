"""Recall and speed of `query(like=vector)` for text vectors and for image vectors, beside an exact scan and FAISS.

python -m tools.benchmarks.text_vector_recall [SIZE] [--vectors FILE.npz]

The index is generated from real vectors: each is one image, a share of one of its neighbours, and noise. A tenth
arrives after the last refresh, and comes from another collection. By default, Corel-5k comes first and EuroSAT late.
A file holds the same as four arrays: `first`, `late`, `first_texts` and `late_texts`.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import faiss
import numpy as np

from mimsi_index import Index
from mimsi_index.arrays import Matrix, Rows, Vector, unit
from tools.data import datasets
from tools.report import table

K = 10
RECALL, LOWEST_RECALL = 0.98, 0.7
_NEIGHBORS = 50
_NOISE = 0.15  # its length; real vectors have length 1
_HELD_OUT = 100

Search = Callable[[Vector], Iterable[int]]


def real_vectors() -> dict[str, Matrix]:
    first, late = datasets.corel5k(), datasets.eurosat()
    return {
        "first": datasets.encoded(first).vectors,
        "late": datasets.encoded(late).vectors,
        "first_texts": datasets.text_vectors(first.words70),
        "late_texts": datasets.text_vectors([f"a satellite image of {name}" for name in late.names]),
    }


def generated(real: Matrix, count: int, random: np.random.Generator) -> Matrix:
    neighbors = faiss.knn(real, real, _NEIGHBORS + 1)[1][:, 1:]
    sources, shares = random.integers(len(real), size=count), random.random((count, 1), np.float32)
    vectors = real[sources] + shares * real[neighbors[sources, random.integers(_NEIGHBORS, size=count)]]
    return unit(unit(vectors) + _NOISE * unit(random.standard_normal(vectors.shape, np.float32)))


def measure(search: Search, queries: Matrix, true: Rows) -> tuple[float, float, float]:
    """Mean recall, lowest recall, and the median time in milliseconds."""
    search(queries[0])
    seconds, recalls = [], []
    for query, expected in zip(queries, true.tolist(), strict=True):
        start = time.perf_counter()
        found = search(query)
        seconds.append(time.perf_counter() - start)
        recalls.append(len(set(found).intersection(expected)) / K)
    return float(np.mean(recalls)), min(recalls), 1000 * float(np.median(seconds))


def tuned_ivf(first: Matrix, late: Matrix) -> Callable[[Matrix, Rows], tuple[float, float, float]]:
    """FAISS with 8-bit codes and exact re-scoring, given the fewest probes that reach the goals on each query set."""
    cells = round(1.6 * len(first) ** 0.5)
    index = faiss.index_factory(first.shape[1], f"IVF{cells},SQ8,RFlat", faiss.METRIC_INNER_PRODUCT)
    index.train(first[: 40 * cells])
    index.add(first)
    index.add(late)
    index.k_factor = 4

    def best(queries: Matrix, true: Rows) -> tuple[float, float, float]:
        for probes in (*(2**power for power in range(3, cells.bit_length())), cells):
            faiss.extract_index_ivf(index).nprobe = probes
            result = measure(lambda query: index.search(query[None], K)[1][0].tolist(), queries, true)
            if result[0] >= RECALL and result[1] >= LOWEST_RECALL:
                break
        return result

    return best


def workload(real: Mapping[str, Matrix], size: int) -> tuple[Matrix, Matrix, dict[str, Matrix]]:
    """The vectors that come first, those that come late, and the sets of queries. No query image is a source."""
    random = np.random.default_rng(0)
    first, late = (random.permutation(unit(real[name].astype(np.float32))) for name in ("first", "late"))
    queries = {
        "text": unit(real["first_texts"]),
        "text, for the late kind": unit(real["late_texts"]),
        "image": first[:_HELD_OUT],
        "image of the late kind": late[:_HELD_OUT],
    }
    return generated(first[_HELD_OUT:], size, random), generated(late[_HELD_OUT:], size // 10, random), queries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=100_000)
    parser.add_argument("--vectors", type=Path)
    arguments = parser.parse_args()
    real = real_vectors() if arguments.vectors is None else np.load(arguments.vectors)
    first, late, query_sets = workload(real, arguments.size)
    vectors, peer, rows = np.concatenate([first, late]), tuned_ivf(first, late), []
    with tempfile.TemporaryDirectory() as folder, Index.create(Path(folder) / "index", "vectors") as index:
        index.add_vectors(range(len(first)), first)
        index.add_vectors(range(len(first), len(vectors)), late)
        for name, queries in query_sets.items():
            true = faiss.knn(queries, vectors, K, faiss.METRIC_INNER_PRODUCT)[1]
            ours = measure(lambda query: [int(hit.id) for hit in index.query(like=query, k=K)], queries, true)
            scan = measure(lambda query: np.argpartition(vectors @ query, -K)[-K:].tolist(), queries[:20], true[:20])
            rows.append((name, len(queries), *ours, scan[2], *peer(queries, true)[::2]))
    header = ("queries", "", "recall", "lowest", "ms", "numpy scan ms", "FAISS recall", "FAISS ms")
    table(f"Top {K} of {len(vectors):,}", header, rows)


if __name__ == "__main__":
    main()
