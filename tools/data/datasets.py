"""The benchmark data sets in $MIMSI_DATA, and their encodings, cached in $MIMSI_BENCH_CACHE.

python -m tools.data.datasets [ENCODER...]    fills the cache ahead of the benchmarks
"""

from __future__ import annotations

import csv
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path
from xxhash import xxh3_64_hexdigest

from mimsi_index.arrays import Bags, Features, Mask, Matrix, Rows
from mimsi_index.encoders import DEFAULT, Encoder, Encoding, TextEncoder, named
from mimsi_index.images import decode

if TYPE_CHECKING:
    from mimsi_index import Index

COLLECTIONS = ("ade20k", "dogs", "grocery", "plankton", "eurosat", "corel5k")
SINGLE_LABEL = ("dogs", "grocery", "plankton", "eurosat")


@dataclass(frozen=True)
class Dataset:
    """Images in a fixed order. An id is the image's path inside the data set's folder."""

    name: str
    ids: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def paths(self) -> list[Path]:
        folder = data_folder() / self.name
        return [folder / image for image in self.ids]


@dataclass(frozen=True)
class Collection(Dataset):
    """Images with any number of keywords each. A keyword that an image lacks is absent from it.

    `concepts` are the keywords that benchmarks search for.
    """

    keywords: list[list[str]]
    concepts: list[str]

    def truth(self, words: Sequence[str] | None = None) -> Mask:
        """(images, words): whether the image has the word. By default, the words are the concepts."""
        words = self.concepts if words is None else words
        return np.array([[word in keywords for word in words] for keywords in self.keywords])

    def classified(self) -> Classified:
        """The same images as classes. For the collections in `SINGLE_LABEL`."""
        return _classified(self.name, {image: word for image, (word,) in zip(self.ids, self.keywords, strict=True)})


@dataclass(frozen=True)
class Tagged(Collection):
    """A collection with a split into training and test images."""

    split: list[str]

    @property
    def words70(self) -> list[str]:
        return self.concepts

    @property
    def train(self) -> Rows:
        return np.flatnonzero(np.array(self.split) == "train")

    @property
    def test(self) -> Rows:
        return np.flatnonzero(np.array(self.split) == "test")

    @property
    def words(self) -> list[str]:
        return sorted({word for words in self.keywords for word in words})


@dataclass(frozen=True)
class Classified(Dataset):
    """Images of one class each: `names[labels[i]]` is the class of image i."""

    names: list[str]
    labels: Rows


@dataclass(frozen=True)
class Encoded:
    """The (n, d) vectors of a data set, its bags, a box for each row of `bags.regions`, and its middle layers."""

    vectors: Matrix
    bags: Bags | None
    region_boxes: Matrix | None
    middle: Matrix | None = None

    @property
    def features(self) -> Features:
        return Features(self.vectors, self.bags, self.middle)

    @property
    def boxes(self) -> list[Matrix] | None:
        """One (regions, 4) array an image."""
        if self.bags is None or self.region_boxes is None:
            return None
        return np.split(self.region_boxes, self.bags.offsets[1:-1])

    def __getitem__(self, image: int) -> Encoding:
        middle = None if self.middle is None else self.middle[image]
        if self.bags is None:
            return Encoding(self.vectors[image], middle=middle)
        span = slice(*self.bags.offsets[image : image + 2])
        boxes = None if self.region_boxes is None else self.region_boxes[span]
        return Encoding(self.vectors[image], self.bags.regions[span], boxes, middle)


def data_folder() -> Path:
    if "MIMSI_DATA" not in os.environ:
        raise SystemExit("Set MIMSI_DATA to the folder that holds the data sets: corel5k/, ade20k/ and so on.")
    return Path(os.environ["MIMSI_DATA"])


def cache_folder() -> Path:
    folder = Path(os.environ.get("MIMSI_BENCH_CACHE") or user_cache_path("mimsi-index") / "benchmarks")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def collection(name: str) -> Collection:
    """One of `COLLECTIONS`, or "corel1k". EuroSAT's classes are spelled as words, such as "annual crop"."""
    if name == "corel5k":
        return corel5k()
    if name == "corel1k":
        classes = corel1k()
        ids, keywords = classes.ids, [[classes.names[label]] for label in classes.labels]
    elif name == "eurosat":
        ids = eurosat().ids
        keywords = [[re.sub("(?<=[a-z])(?=[A-Z])", " ", image.partition("/")[0]).lower()] for image in ids]
    else:
        rows = _labels(name)
        ids, keywords = [row["path"] for row in rows], [list(filter(None, row["keywords"].split("|"))) for row in rows]
    return Collection(name, ids, keywords, sorted({word for words in keywords for word in words}))


@cache
def ade20k_boxes() -> dict[tuple[str, str], Matrix]:
    """For an image's id and one of its keywords, the (parts, 4) boxes around that thing, in fractions."""
    found: dict[tuple[str, str], list[list[float]]] = {}
    for row in _labels("ade20k", "boxes.tsv"):
        box = [float(row[side]) for side in ("left", "top", "right", "bottom")]
        found.setdefault((row["path"], row["keyword"]), []).append(box)
    return {key: np.array(boxes, np.float32) for key, boxes in found.items()}


@cache
def corel5k() -> Tagged:
    """The 4,999 images that are in a split."""
    rows = [row for row in _labels("corel5k") if row["split"] in ("train", "test")]
    words70 = (data_folder() / "corel5k" / "words70.txt").read_text().split()
    keywords = [row["keywords"].split() for row in rows]
    return Tagged("corel5k", [row["path"] for row in rows], keywords, words70, [row["split"] for row in rows])


@cache
def corel1k() -> Classified:
    return _classified("corel1k", {row["path"]: row["class"] for row in _labels("corel1k")})


@cache
def eurosat() -> Classified:
    files = sorted((data_folder() / "eurosat").glob("*/*.jpg"))
    return _classified("eurosat", {f"{file.parent.name}/{file.name}": file.parent.name for file in files})


def encoded(dataset: Dataset, encoder: Encoder | str = DEFAULT) -> Encoded:
    """Every image of the data set, in its order. The first call encodes them on all cores, which takes minutes."""
    model = _resolved(encoder)
    file = _encoded_file(dataset, model)
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                _save(file, list(pool.map(lambda path: model.encode(decode(path, model.size)), dataset.paths)))
    with np.load(file) as saved:
        bags = Bags(saved["regions"], saved["offsets"]) if "regions" in saved else None
        return Encoded(saved["vectors"], bags, saved.get("boxes"), saved.get("middle"))


def text_vectors(texts: Sequence[str], encoder: Encoder | str = DEFAULT) -> Matrix:
    """(len(texts), d). Only texts not seen before load the model."""
    model = _resolved(encoder)
    assert isinstance(model, TextEncoder)
    folder = cache_folder() / f"texts-{_digest(model.identity)}"
    folder.mkdir(exist_ok=True)
    files = [folder / f"{_digest(text)}.npy" for text in texts]
    for text, file in zip(texts, files, strict=True):
        if not file.exists():
            with _replacing(file) as output:
                np.save(output, model.encode_text([text])[0])
    return np.stack([np.load(file) for file in files])


def fresh_index(path: Path, dataset: Dataset, encoder: Encoder | str = DEFAULT, rows: Rows | None = None) -> Index:
    """A new, open index of the data set, or of some rows of it, filled from the cache. Text search works on it."""
    from mimsi_index import Index

    found = encoded(dataset, encoder)
    rows = np.arange(len(dataset)) if rows is None else rows
    images = [found[row] for row in rows]
    index = Index.create(path, encoder=encoder)
    index.add_vectors(
        [dataset.ids[row] for row in rows],
        found.vectors[rows],
        bags=None if found.bags is None else [image.bag for image in images],
        boxes=None if found.region_boxes is None else [image.boxes for image in images],
        middle=None if found.middle is None else found.middle[rows],
    )
    return index


def _labels(name: str, table: str = "labels.tsv") -> list[dict[str, str]]:
    with (data_folder() / name / table).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _classified(name: str, classes: dict[str, str]) -> Classified:
    names, labels = np.unique(list(classes.values()), return_inverse=True)
    return Classified(name, list(classes), names.tolist(), labels)


def _resolved(encoder: Encoder | str) -> Encoder:
    return named(encoder) if isinstance(encoder, str) else encoder


def _digest(*texts: str) -> str:
    return xxh3_64_hexdigest("\n".join(texts).encode())


def _encoded_file(dataset: Dataset, encoder: Encoder) -> Path:
    return cache_folder() / f"{dataset.name}-{_digest(encoder.identity, *dataset.ids)}.npz"


def _save(file: Path, encodings: list[Encoding]) -> None:
    arrays: dict[str, NDArray] = {"vectors": np.stack([encoding.vector for encoding in encodings])}
    if encodings[0].bag is not None:
        bags = Bags.of([encoding.bag for encoding in encodings])
        arrays |= {"regions": bags.regions, "offsets": bags.offsets}
    if encodings[0].boxes is not None:
        arrays["boxes"] = np.concatenate([encoding.boxes for encoding in encodings])
    if encodings[0].middle is not None:
        arrays["middle"] = np.stack([encoding.middle for encoding in encodings])
    with _replacing(file) as output:
        np.savez(output, **arrays)


@contextmanager
def _replacing(file: Path) -> Iterator[BinaryIO]:
    partial = file.with_suffix(f".{os.getpid()}.partial")
    with partial.open("wb") as output:
        yield output
    partial.replace(file)


if __name__ == "__main__":
    for name in sys.argv[1:] or [DEFAULT]:
        for dataset in (*map(collection, COLLECTIONS), corel1k()):
            print(name, dataset.name, encoded(dataset, name).vectors.shape, flush=True)
