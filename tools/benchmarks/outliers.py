"""How many of ten planted strays `outliers` puts in its first 20, against the distance to the 20th neighbour.

python -m tools.benchmarks.outliers

The strays are blank frames, or images of another collection: drawn at random, or the ten nearest to a random one.
Photographs of scenes are not planted among other photographs of scenes, and dogs not among either.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mimsi_index import Index
from mimsi_index.arrays import Features, Matrix, unit
from mimsi_index.encoders import DEFAULT, named
from tools import report
from tools.data import datasets

STRAYS, TOP = 10, 20
SCENES = "ade20k", "corel5k"
# The brightness of each frame, and the deviation of its noise.
BLANK = (0, 0), (255, 0), (128, 0), (3, 1), (8, 3), (250, 2), (20, 0), (240, 1), (5, 2), (200, 0)
DARK = ((6, 2),) * STRAYS


def frames(kinds: tuple[tuple[int, int], ...]) -> Features:
    random, encoder = np.random.default_rng(1), named(DEFAULT)
    pictures = (random.normal(level, noise, (240, 320, 3)).clip(0, 255).astype(np.uint8) for level, noise in kinds)
    found = [encoder.encode(Image.fromarray(picture)) for picture in pictures]
    return Features(np.stack([own.vector for own in found]), None, np.stack([own.middle for own in found]))


def foreigners(name: str, features: dict[str, Features]) -> Iterator[tuple[str, Features]]:
    random = np.random.default_rng(1)
    for other, own in features.items():
        if other != name and not (name in SCENES and other in (*SCENES, "dogs")):
            drawn = random.choice(len(own), STRAYS, replace=False)
            yield other, own.take(drawn)
            yield f"{other} (alike)", own.take(np.argsort(-own.vectors @ own.vectors[drawn[0]])[:STRAYS])


def peer(vectors: Matrix) -> int:
    """The strays are the last rows."""
    cosines = np.partition(vectors @ vectors.T, -TOP - 1, axis=1)[:, -TOP - 1]
    return int((np.argsort(cosines)[:TOP] >= len(vectors) - STRAYS).sum())


def main() -> None:
    features = {}
    for name in datasets.COLLECTIONS:
        found = datasets.encoded(datasets.collection(name))
        features[name] = Features(unit(found.vectors), None, found.middle)
    blanks, rows = [("blank", frames(BLANK)), ("dark", frames(DARK))], []
    ids = [f"stray {number}" for number in range(STRAYS)]
    for name, own in features.items():
        counts = {}
        with tempfile.TemporaryDirectory() as folder, Index.create(Path(folder) / name, "vectors") as index:
            index.add_vectors(range(len(own)), own.vectors, middle=own.middle)
            for kind, strays in [*blanks, *foreigners(name, features)]:
                index.add_vectors(ids, strays.vectors, middle=strays.middle)
                ours = sum(hit.id in ids for hit in index.outliers(TOP))
                counts[kind] = ours, peer(np.r_[own.vectors, strays.vectors])
        ours_found, peer_found = np.array(list(counts.values())).T
        misses = ", ".join(f"{kind}: {ours}" for kind, (ours, _) in counts.items() if ours < 9)
        passes = [int((found >= 9).sum()) for found in (ours_found, peer_found)]
        rows.append([name, len(counts), *passes, ours_found.mean(), peer_found.mean(), misses])
    header = ["collection", "trials", "9 or more", "peer", "mean found", "peer", "our misses"]
    report.table(f"Strays in the first {TOP}", header, rows, digits=1)


if __name__ == "__main__":
    main()
