"""Large collections generated from the DINOv2 encodings of Corel-5k: one real image, half of another, and noise.

python -m tools.data.synthetic SIZE...    builds the cached indexes ahead of the benchmarks
"""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from mimsi_index import Index
from mimsi_index.arrays import Matrix, Rows, unit
from tools.data import datasets

BATCH = 10_000
REGIONS = 6
_NOISE = 0.25  # the length of the noise; real vectors have length 1
_QUERY_SEED = 1 << 30
_BOXES = np.array([(x / 3, y / 2, (x + 1) / 3, (y + 1) / 2) for y in range(2) for x in range(3)])


@dataclass(frozen=True)
class Generated:
    """(n, 384) unit vectors, (n, 6, 384) bags, and the Corel-5k image that each mostly is, whose keywords it has."""

    ids: list[str]
    vectors: Matrix
    bags: Matrix | None
    sources: Rows

    @property
    def metadata(self) -> list[dict[str, int]]:
        """`shard` is spread evenly over 0 to 9,999, whatever the picture shows."""
        return [{"shard": shard_of(int(name))} for name in self.ids]


def shard_of(number: int | Rows) -> int | Rows:
    return number * 7919 % 10_000


def batches(count: int, *, bags: bool = True, start: int = 0, encoder: str = "dinov2") -> Iterator[Generated]:
    """Images `start` to `start + count`, where `start` is a multiple of BATCH. Image i always has the id `str(i)`."""
    for first in range(start, start + count, BATCH):
        yield _batch(first, min(BATCH, start + count - first), bags, encoder)


def vectors_and_bags(count: int, *, bags: bool = True, start: int = 0, encoder: str = "dinov2") -> Generated:
    """All of `batches` at once. With bags, 100,000 images take 1.1 GB."""
    parts = list(batches(count, bags=bags, start=start, encoder=encoder))
    return Generated(
        [name for part in parts for name in part.ids],
        np.concatenate([part.vectors for part in parts]),
        np.concatenate([part.bags for part in parts]) if bags else None,
        np.concatenate([part.sources for part in parts]),
    )


def outsiders(count: int, *, bags: bool = False, encoder: str = "dinov2") -> Generated:
    """Images from the same distribution that no index holds."""
    return vectors_and_bags(count, bags=bags, start=_QUERY_SEED, encoder=encoder)


def fill(index: Index, count: int, encoder: str = "dinov2") -> None:
    with index.bulk():
        for batch in batches(count, encoder=encoder):
            index.add_vectors(batch.ids, batch.vectors, batch.bags, batch.metadata, boxes=[_BOXES] * len(batch.ids))


def shared_path(count: int, encoder: str = "dinov2") -> Path:
    return datasets.cache_folder() / f"generated-{encoder}-{count}.mimsi"


def shared_index(count: int, encoder: str = "dinov2") -> Path:
    """A cached index of the first `count` images, with bags. Benchmarks may add concepts to it."""
    path = shared_path(count, encoder)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            draft = path.with_suffix(".partial")
            shutil.rmtree(draft, ignore_errors=True)
            with Index.create(draft, encoder="vectors") as index:
                fill(index, count, encoder)
            draft.rename(path)
    return path


def teach(index: Index, count: int, concepts: int = 100, answers: int = 150) -> list[str]:
    """Give an index of `count` images tags for the most frequent keywords, a third of the answers yes.

    Returns their names. A tag that is there already is left alone.
    """
    corel = datasets.corel5k()
    truth = corel.truth(corel.words)
    sources = np.concatenate([_pairs(first)[:, 0] for first in range(0, count, BATCH)])[:count]
    known, names = {concept.name for concept in index.concepts()}, []
    for word in np.argsort(-truth.sum(0), kind="stable")[:concepts].tolist():
        names.append(name := f"tag {corel.words[word]}")
        if name not in known:
            shown, random = truth[sources, word], np.random.default_rng(word)
            yes = random.permutation(np.flatnonzero(shown))[: answers // 3]
            no = random.permutation(np.flatnonzero(~shown))[: answers - len(yes)]
            index.define(name)
            index.feedback(name, yes, no)
    return names


@cache
def _real(encoder: str) -> tuple[Matrix, Matrix]:
    found = datasets.encoded(datasets.corel5k(), encoder)
    places = found.bags.offsets[:-1, None] + np.arange(REGIONS) % found.bags.sizes[:, None]
    return found.vectors, found.bags.regions[places]


def _pairs(first: int) -> Rows:
    return np.random.default_rng([first, 0]).integers(len(datasets.corel5k()), size=(BATCH, 2))


def _batch(first: int, count: int, bags: bool, encoder: str) -> Generated:
    vectors, regions = _real(encoder)
    pairs = _pairs(first)[:count]

    def mixed(real: Matrix, stream: int) -> Matrix:
        points = real[pairs[:, 0]] + np.float32(0.5) * real[pairs[:, 1]]
        noise = np.frombuffer(np.random.default_rng([first, stream]).bytes(points.size), np.int8).reshape(points.shape)
        points += (noise + np.float32(0.5)) * np.float32(_NOISE / np.sqrt(256**2 / 12 * points.shape[-1]))
        return unit(points)

    ids = [str(number) for number in range(first, first + count)]
    return Generated(ids, mixed(vectors, 1), mixed(regions, 2) if bags else None, pairs[:, 0])


if __name__ == "__main__":
    for size in sys.argv[1:]:
        print(shared_index(int(size)), flush=True)
