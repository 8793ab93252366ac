"""A file of concepts, loaded: from pictures to their scores and tags."""

from __future__ import annotations

import dataclasses
import functools
import io
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import Features, Matrix
from mimsi_index.encoders import Encoder, Encoding
from mimsi_index.engine import checks
from mimsi_index.engine.catalog.features import fit_to, from_encodings
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods.assignment import UNASSIGNED, leading
from mimsi_index.engine.queries.annotation import TagRule
from mimsi_index.engine.snapshots import encoding
from mimsi_index.engine.snapshots.engine import cores
from mimsi_index.engine.transfer import feature_arrays
from mimsi_index.errors import InvalidInput, NotFound, UnreadableImage
from mimsi_index.formats import archive, concept_file, drafts
from mimsi_index.learn.auto.standalone import Model
from mimsi_index.paths import expanded
from mimsi_index.results import Box, Tag
from mimsi_index.store import EncoderRecord
from mimsi_index.store.records import LEARNED

IMAGES_A_PASS = 256


@dataclasses.dataclass(frozen=True)
class _Parsed:
    encoder: EncoderRecord
    names: list[str]
    cluster_sets: dict[str, list[str]]
    model: Model


@dataclasses.dataclass(frozen=True)
class Loaded:
    """Holds its file's bytes, and so pickles as compactly as the file. Each process parses them once."""

    name: str
    content: bytes = dataclasses.field(repr=False)
    own_encoder: Encoder | None
    encoder_options: dict[str, Any]
    threads: int | None

    @functools.cached_property
    def parsed(self) -> _Parsed:
        return _parse(self.name, self.content)

    def __reduce__(self) -> tuple[Any, ...]:
        return Loaded, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def encoder(self) -> Encoder:
        """Loads no model."""
        record = self.parsed.encoder
        if self.own_encoder is not None:
            return self.own_encoder
        if record.name == encoding.VECTORS:
            raise InvalidInput(f"{self.name} was taught on your own vectors, and cannot encode pictures. Pass vectors.")
        return encoding.resolve(record, None, self.encoder_options, Path(self.name))

    def encodings(self, images: Sequence[Any]) -> Iterator[list[Encoding | UnreadableImage]]:
        """Of pictures, vectors and `Encoding`s, a batch at a time."""
        with ThreadPoolExecutor(self.threads or cores()) as pool:
            for start in range(0, len(images), IMAGES_A_PASS):
                part = images[start : start + IMAGES_A_PASS]
                yield list((map if all(map(_is_encoded, part)) else pool.map)(self._encoding, part))

    def chances(self, features: Features) -> Matrix:
        """The model's chances for checked features. Those that lack a part are scored by their vectors alone."""
        record, path = self.parsed.encoder, Path(self.name)
        if self._is_whole(features):
            return self.parsed.model.chances(fit_to(record, features, path))
        bare = dataclasses.replace(record, region_dimension=0, middle_dimension=0)
        return self.parsed.model.chances_of_vectors(fit_to(bare, Features(features.vectors), path).vectors)

    def chances_of_each(self, encodings: Sequence[Encoding]) -> Matrix:
        """As `chances`. Images with and without regions may be mixed."""
        found = np.empty((len(encodings), self.parsed.model.width), np.float32)
        kinds = [(own.bag is None, own.middle is None) for own in encodings]
        for kind in set(kinds):
            places = [place for place, own in enumerate(kinds) if own == kind]
            found[places] = self.chances(self._features([encodings[place] for place in places]))
        return found

    def boxes(self, image: Encoding, columns: list[int]) -> list[Box | None]:
        """Of the region that decides each of some concepts."""
        features = self._features([image])
        if image.boxes is None or not self._is_whole(features):
            return [None] * len(columns)
        places = self.parsed.model.best_regions(fit_to(self.parsed.encoder, features, Path(self.name)), columns)
        boxes = np.asarray(image.boxes, float).round(3).tolist()
        return [None if place is None else tuple(boxes[place]) for place in places]

    def rule(self, k: int, min_score: float | None) -> TagRule:
        concepts, rivalry = self.parsed.model.concepts, self.parsed.model.rivalry
        return TagRule([own.threshold for own in concepts], [own.yeses for own in concepts], k, min_score, rivalry)

    def _features(self, encodings: Sequence[Encoding]) -> Features:
        return from_encodings(encodings, self.parsed.encoder.metric)[0]

    def _is_whole(self, features: Features) -> bool:
        record = self.parsed.encoder
        has_middle = features.middle is not None or not record.middle_dimension
        return has_middle and (features.bags is not None) == bool(record.region_dimension)

    def _encoding(self, image: Any) -> Encoding | UnreadableImage:
        from mimsi_index import images

        if _is_encoded(image):
            return image if isinstance(image, Encoding) else Encoding(np.asarray(image))
        encoder = self.encoder()
        try:
            source = expanded(image) if isinstance(image, str | os.PathLike) else image
            return encoder.encode(images.decode(source, encoder.size))
        except UnreadableImage as error:
            return error


def load(path: str | os.PathLike[str], encoder: Any, options: dict[str, Any], threads: int | None) -> Loaded:
    path = drafts.named(path)
    with drafts.reading(path) as file:
        content = file.read()
    record = _parse(path.name, content).encoder
    if threads is not None and not checks.count(threads, "threads"):
        raise InvalidInput("threads must be a whole number from 1 up, not 0.")
    own = None if encoder is None else encoding.expected(record, encoder, options)
    if own is not None and own.identity != record.identity:
        raise InvalidInput(
            f"{path.name} was taught with the encoder {record.identity!r}, not with {own.identity!r}. Use that one, or "
            "move the taught index with `mimsi reencode` and export its concepts again."
        )
    return Loaded(path.name, content, own, options, threads)


def scores(loaded: Loaded, images: Any) -> Matrix:
    return loaded.parsed.model.split(_chances(loaded, images))[0]


def memberships(loaded: Loaded, cluster_set: str, images: Any) -> Matrix:
    names = [subjects.canonical(name) for name in loaded.parsed.cluster_sets]
    if (wanted := subjects.canonical(checks.name(cluster_set, "A cluster set's name"))) not in names:
        raise NotFound(f"{loaded.name} has no cluster set called {cluster_set!r}.")
    chances = loaded.parsed.model.split(_chances(loaded, images))[1][names.index(wanted)]
    return chances / np.maximum(chances.sum(1, keepdims=True), np.finfo(np.float32).tiny)


def annotate(loaded: Loaded, image: Any, k: int, min_score: float | None) -> list[Tag]:
    (encoded,), parsed = _readable(next(loaded.encodings([image]))), loaded.parsed
    found, sets = parsed.model.split(loaded.chances_of_each([encoded]))
    columns = loaded.rule(k, min_score).chosen(found)[1].tolist()
    tags = [
        Tag(parsed.names[column], float(found[0, column]), "predicted", box)
        for column, box in zip(columns, loaded.boxes(encoded, columns), strict=True)
    ]
    for (name, classes), chances in zip(parsed.cluster_sets.items(), sets, strict=True):
        (column,), (chance,) = leading(chances)
        if column != UNASSIGNED:
            tags.append(Tag(classes[column], float(chance), "predicted", cluster_set=name))
    return tags


@functools.lru_cache(2)
def _parse(name: str, content: bytes) -> _Parsed:
    path = Path(name)
    with concept_file.reading(io.BytesIO(content), path) as reader:
        if reader.members.manifest.get("model_version") != LEARNED:
            raise InvalidInput(
                f"The models in {name} come from a release with another learner. Export the concepts again, or import "
                "this file into an index of similar pictures and export them from there."
            )
        with archive.as_damage(path):
            taught, model = reader.taught(), reader.model(Model)
            encoder = feature_arrays.read_encoder(reader.members.manifest["encoder"])
            archive.require(not Path(encoder.name).is_absolute(), "its encoder is a folder")
            names = [own.name for own in taught if not own.classes]
            shape = len(model.concepts), [own.size for own in model.sets]
            fits = shape == (len(names), [len(own.classes) for own in taught if own.classes])
            archive.require(fits, "its models do not match its concepts")
    return _Parsed(encoder, names, {own.name: own.classes for own in taught if own.classes}, model)


def _chances(loaded: Loaded, images: Any) -> Matrix:
    parts = [loaded.chances_of_each(_readable(part)) for part in loaded.encodings(checks.several_images(images))]
    return np.concatenate(parts or [loaded.chances_of_each([])])


def _readable(encodings: list[Encoding | UnreadableImage]) -> list[Encoding]:
    for own in encodings:
        if isinstance(own, UnreadableImage):
            raise own
    return [own for own in encodings if isinstance(own, Encoding)]


def _is_encoded(image: Any) -> bool:
    return isinstance(image, Encoding | list | tuple) or (isinstance(image, np.ndarray) and image.ndim == 1)
