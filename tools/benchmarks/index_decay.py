"""Whether an index that grew an image at a time, or had half of its images replaced, is as good as a fresh one.

python -m tools.benchmarks.index_decay [SIZE]

Measures recall on SIZE generated images, and teaching on Corel-5k; nothing calls refresh.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mimsi_index import Index
from mimsi_index.arrays import Matrix, chunks
from tools import report
from tools.benchmarks import search_speed, teaching_quality
from tools.data import datasets, synthetic

BATCH = 25

Build = Callable[[Index, Sequence[str], Matrix, Sequence[Matrix]], None]


def fresh(index: Index, ids: Sequence[str], vectors: Matrix, bags: Sequence[Matrix]) -> None:
    index.add_vectors(ids, vectors, bags)


def one_at_a_time(index: Index, ids: Sequence[str], vectors: Matrix, bags: Sequence[Matrix]) -> None:
    """In the data's own order, in which Corel-5k's themes arrive one after another."""
    for image, vector, bag in zip(ids, vectors, bags, strict=True):
        index.add_vectors(image, vector, [bag])


def half_replaced(index: Index, ids: Sequence[str], vectors: Matrix, bags: Sequence[Matrix]) -> None:
    """The second half starts as strangers: the same vectors with their dimensions reversed."""
    late = np.arange(len(ids) // 2, len(ids))
    with index.bulk():
        index.add_vectors(ids[: late[0]], vectors[: late[0]], bags[: late[0]])
        index.add_vectors([f"stranger {i}" for i in late], vectors[late, ::-1], [bags[i][:, ::-1] for i in late])
    for part in chunks(late, BATCH):
        index.remove([f"stranger {i}" for i in part])
        index.add_vectors([ids[i] for i in part], vectors[part], [bags[i] for i in part])


def recall(build: Build, folder: Path, size: int) -> float:
    data, queries = synthetic.vectors_and_bags(size), synthetic.outsiders(search_speed.QUERIES).vectors
    with Index.create(folder / "generated", encoder="vectors") as index:
        build(index, data.ids, data.vectors, data.bags)
        found = [{hit.id for hit in index.query(like=query, k=10)} for query in queries]
    return float(
        np.mean(
            [
                len(own & true) / 10
                for own, true in zip(found, search_speed.truth(data.vectors, queries, None), strict=True)
            ]
        )
    )


def teaching(build: Build, folder: Path) -> list[float]:
    corel = datasets.corel5k()
    encoded, found = datasets.encoded(corel), {kind: [] for kind in teaching_quality.KINDS}
    with Index.create(folder / "corel") as index:
        build(index, corel.ids, encoded.vectors, [encoded.bags[image] for image in range(len(corel))])
        for start in teaching_quality.starts(corel.truth(), 1):
            for kind, name in ("unnamed", teaching_quality.UNNAMED), ("named", corel.concepts[start.concept]):
                ours = teaching_quality.Ours(index, corel.ids, name)
                quality = teaching_quality.ranking_quality(ours, start)
                found[kind].append([quality[cell] for cell in ("1", "5", "51")])
                ours.forget()
    return np.concatenate([np.mean(own, axis=0) for own in found.values()]).tolist()


def main(size: int = 20_000) -> None:
    rows = []
    for build in fresh, one_at_a_time, half_replaced:
        with tempfile.TemporaryDirectory() as name:
            rows.append(
                [build.__name__.replace("_", " "), recall(build, Path(name), size), *teaching(build, Path(name))]
            )
    cells = [f"{kind}, {cell}" for kind in ("unnamed", "named") for cell in ("1", "5", "50")]
    report.table("Decay", ["built", f"recall@10 of {size:,}", *cells], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
