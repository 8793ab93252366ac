"""How well `duplicates` finds edited versions, against perceptual hashes and a cosine threshold.

python -m tools.benchmarks.duplicates [COLLECTION...]

Each collection gets one edited version of 300 of its pictures, 50 of each kind. A found pair is right if it is a
version and its original. Any other pair counts as wrong, even where the collection had duplicates of its own.
A peer's threshold, and the peer's kind of hash, are the best for that very collection.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image, ImageOps
from xxhash import xxh3_64_intdigest

from mimsi_index import Encoding, Index
from mimsi_index.arrays import Mask, Matrix, Rows, unit
from mimsi_index.encoders import DEFAULT, named
from mimsi_index.images import decode
from tools import report
from tools.data import datasets
from tools.data.edits import EDITS

COLLECTIONS = "grocery", "ade20k", "dogs", "eurosat", "plankton"
VERSIONS = 300
HASHES = imagehash.phash, imagehash.dhash, imagehash.whash
HASH_SIDES = 8, 16


@dataclass(frozen=True)
class Versions(datasets.Dataset):
    """Edited pictures in the benchmarks' cache. Version i is of the kind `i % len(EDITS)`, and of `originals[i]`."""

    originals: Rows

    @property
    def paths(self) -> list[Path]:
        return [datasets.cache_folder() / self.name / image for image in self.ids]


class Replay:
    """An encoder that looks each picture's encoding up in the cache."""

    identity, metric, size = "replay", "cosine", named(DEFAULT).size

    def __init__(self, *sets: datasets.Dataset) -> None:
        self._known = {}
        for dataset in sets:
            found = datasets.encoded(dataset)
            for path, vector, middle in zip(dataset.paths, found.vectors, found.middle, strict=True):
                self._known[xxh3_64_intdigest(decode(path, self.size).tobytes())] = Encoding(vector, middle=middle)

    def encode(self, image: Image.Image) -> Encoding:
        return self._known[xxh3_64_intdigest(image.tobytes())]


def versions_of(collection: datasets.Dataset) -> Versions:
    originals = np.random.default_rng(0).choice(len(collection), VERSIONS, replace=False)
    kinds = list(EDITS) * (VERSIONS // len(EDITS))
    ids = [f"{number}-{kind}.jpg" for number, kind in enumerate(kinds)]
    versions, sources = Versions(f"{collection.name}-versions", ids, originals), collection.paths
    for number, (path, kind) in enumerate(zip(versions.paths, kinds, strict=True)):
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            EDITS[kind](decode(sources[originals[number]]), np.random.default_rng(number)).save(path, quality=85)
    return versions


def figures(found: Mask, pairs: int) -> list[float]:
    """Precision, recall, and the recall of each kind, from which versions are among so many found pairs."""
    return [found.sum() / max(pairs, 1), found.mean(), *found.reshape(-1, len(EDITS)).mean(0)]


def at_best_threshold(likeness: Matrix, truth: Rows) -> list[float]:
    """The figures at the best F1, from the (n, n) likeness of all pictures and the (versions, 2) true pairs."""
    right, everything = likeness[tuple(truth.T)], np.sort(likeness[np.triu_indices(len(likeness), 1)])
    found, pairs = right >= right[:, None], len(everything) - np.searchsorted(everything, right)
    best = (found.sum(1) / (pairs + len(right))).argmax()
    return figures(found[best], pairs[best])


def hash_likenesses(paths: list[Path]) -> Iterator[tuple[str, Matrix]]:
    """The agreement of two pictures' hashes, or of one's with that of the other's mirror image if that is higher."""
    pictures = [decode(path).convert("L") for path in paths]
    for function in HASHES:
        for side in HASH_SIDES:
            plain, mirrored = (
                np.float32([function(turn(picture), side).hash.ravel() for picture in pictures]) * 2 - 1
                for turn in (Image.Image.copy, ImageOps.mirror)
            )
            across = plain @ mirrored.T
            yield f"{function.__name__} {side * side}", np.maximum(plain @ plain.T, np.maximum(across, across.T))


def ours(index: Index, place_of: dict[str, int], truth: Rows) -> list[float]:
    groups = [sorted(place_of[str(hit.path or hit.id)] for hit in group) for group in index.duplicates()]
    pairs = {pair for group in groups for pair in combinations(group, 2)}
    return figures(np.array([tuple(pair) in pairs for pair in truth.tolist()]), len(pairs))


def measure(name: str, folder: Path, peers: bool) -> Iterator[list[object]]:
    collection = datasets.collection(name)
    versions = versions_of(collection)
    paths, truth = collection.paths + versions.paths, np.c_[versions.originals, len(collection) + np.arange(VERSIONS)]
    vectors = unit(np.concatenate([datasets.encoded(own).vectors for own in (collection, versions)]))
    place_of, encoder = {str(path): place for place, path in enumerate(paths)}, Replay(collection, versions)

    with Index.create(folder / "files", encoder) as index:
        index.add(paths)
        start = time.process_time()
        yield ["with the pictures", *ours(index, place_of, truth)]
        print(f"{name}: {1000 * (time.process_time() - start) / len(paths):.2f} ms an image", file=sys.stderr)
    with Index.create(folder / "fingerprints", encoder) as index:
        index.add_images(place_of, (path.read_bytes() for path in paths))
        yield ["with fingerprints only", *ours(index, place_of, truth)]
    with Index.create(folder / "vectors", "vectors") as index:
        index.add_vectors(place_of, vectors)
        yield ["with vectors only", *ours(index, place_of, truth)]
    if peers:
        hashes = [[kind, *at_best_threshold(likeness, truth)] for kind, likeness in hash_likenesses(paths)]
        yield max(hashes, key=lambda row: row[1] * row[2] / (row[1] + row[2]))
        cosines = {"cosine": vectors, "centred cosine": unit(vectors - vectors.mean(0))}
        rows = [[kind, *at_best_threshold(own @ own.T, truth)] for kind, own in cosines.items()]
        yield max(rows, key=lambda row: row[1] * row[2] / (row[1] + row[2]))


def main(names: list[str], peers: bool = True) -> None:
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            report.table(name, ["method", "precision", "recall", *EDITS], list(measure(name, Path(folder), peers)))


if __name__ == "__main__":
    main(sys.argv[1:] or list(COLLECTIONS))
