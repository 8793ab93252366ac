"""The images of an index in its space: cached embeddings, the background, and what a name says of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mimsi_index.arrays import Features, Matrix, Rows, Vector
from mimsi_index.engine.methods import texts
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import VECTORS, derived
from mimsi_index.engine.snapshots.row_cache import Columns, RowCache, RowStore
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.auto import ridge
from mimsi_index.learn.auto.names import Name, word_evidence
from mimsi_index.learn.auto.space import BACKGROUND, FEW, Background, Embedding, Encodings, Space, Vocabulary
from mimsi_index.learn.auto.space import region_places as places_in_bags

CHUNK = 128
_CACHE_BYTES = 192 << 20
_ODDS_BYTES = 2 << 20
_WORDS_BYTES = 32 << 20
_KERNEL_BYTES = 48 << 20
_MOST_KERNEL_ROWS = 1024


@dataclass(frozen=True)
class Backdrop:
    """The background, its rows in their order there, and the generation in which it was made."""

    rows: Rows
    background: Background
    generation: int

    @cached_property
    def order(self) -> Rows:
        return np.argsort(self.rows)


class Embedder:
    """Valid inside its view, which must hold a live image. Only one `with_words` reads names, or needs any text."""

    def __init__(self, view: View, with_words: bool) -> None:
        self.view, self.with_words = view, with_words

    @cached_property
    def space(self) -> Space:
        return _reading_space(self.view) if self.with_words else space.current(self.view)

    @cached_property
    def backdrop(self) -> Backdrop:
        return _backdrop(self.view, self.with_words)

    @cached_property
    def _cache(self) -> RowCache:
        return _embedded(self.view, self.with_words)

    def embedded(self, rows: Rows, *, keep: bool = True) -> Embedding:
        """Of rows that have vectors."""
        views = self._cache.get(self.view, rows, keep=keep)
        del views["places"]
        return Embedding(views, views.pop("regions", None), views.pop("normalisers", None))

    def views(self, rows: Rows, names: Sequence[str] = ridge.KERNEL_VIEWS, *, keep: bool = True) -> dict[str, Matrix]:
        """Some views alone: by default, those that the kernels read."""
        return self._cache.get(self.view, rows, names, keep=keep)

    def region_places(self, rows: Rows) -> Rows:
        """(n, r): the place in its bag of each region of an embedded image."""
        return self._cache.get(self.view, rows, ["places"])["places"]

    def can_keep(self, count: int) -> bool:
        """Whether so many embeddings fit in the cache."""
        return count * self.space.embedding_bytes <= _CACHE_BYTES

    def outside(self, images: Features, names: Matrix | None) -> tuple[Embedding, Matrix | None]:
        """The embedding of images that are not in the index, and the `odds` of some names."""
        encodings = Encodings.of(images, self.space.regions)
        embedded = self.space.embed(encodings)
        return embedded, None if names is None else self.space.name_odds(encodings, embedded.normalisers, names)

    def odds(self, rows: Rows, names: Matrix, normalisers: Matrix | None = None) -> Matrix:
        """The (n, 1 + r, t) log odds of t names. Those of a single name are remembered."""
        own = self.views(rows, ["normalisers"])["normalisers"] if normalisers is None else normalisers

        def compute(places: Rows) -> Columns:
            return {"odds": self.space.name_odds(_encodings(self.view, rows[places]), own[places], names)}

        cache = _odds_of(self.view, names.tobytes()) if len(names) == 1 else RowStore(0, CHUNK)
        return cache.get_or_compute(self.view, rows, compute, keep=len(names) == 1)["odds"]

    def words(self, rows: Rows, names: Matrix, normalisers: Matrix | None) -> Matrix:
        """The (n, t) `word_evidence` of a set's class names, which is remembered."""
        assert normalisers is not None

        def compute(places: Rows) -> Columns:
            odds = self.space.name_odds(_encodings(self.view, rows[places]), normalisers[places], names)
            return {"words": word_evidence(odds)}

        return _words_of(self.view, names.tobytes()).get_or_compute(self.view, rows, compute)["words"]

    def gram(self, rows: Rows, images: Embedding) -> ridge.Gram:
        """Of some judged rows and their embedding. Few rows' kernels to the background are kept for the next round."""
        known = (
            None if len(rows) > _MOST_KERNEL_ROWS else _to_background(self.view, self.with_words).get(self.view, rows)
        )
        return ridge.Gram.of(images, self.backdrop.background.images, known)

    def names(self, vectors: Sequence[Vector]) -> list[Name]:
        """What each name says of the background. New ones are read together."""
        view, keys = self.view, [vector.tobytes() for vector in vectors]
        found = {key: _name.known(view, key) for key in keys}
        if new := [key for key, name in found.items() if name is None]:
            backdrop, meaningless = self.backdrop, texts.vocabulary(view)[1]
            own = np.stack([np.frombuffer(key, np.float32) for key in new])
            odds = self.odds(backdrop.rows, own, backdrop.background.images.normalisers)
            for place, key in enumerate(new):
                read = Name.of(own[place], odds[..., place].copy(), self.space, backdrop.background, meaningless)
                found[key] = _name.put(view, read, key)
        return [name for key in keys if (name := found[key])]


@dataclass(frozen=True)
class WordStatistics:
    """A `Vocabulary` without its texts, which are stored apart."""

    temperature: float
    mean: Matrix
    deviation: Matrix


@derived(depends_on=space.SPACE, stored=WordStatistics)
def _word_statistics(view: View) -> WordStatistics:
    """Fitted when the first name is read, so that adding images needs no text model."""
    plain = space.current(view)
    sample = Encodings.of(view.features(space.standing_sample(view)[:FEW]), plain.regions)
    fitted = Vocabulary.fit(plain.directions(sample), texts.vocabulary(view)[0])
    return WordStatistics(fitted.temperature, fitted.mean, fitted.deviation)


@derived(depends_on=space.SPACE)
def _reading_space(view: View) -> Space:
    own = _word_statistics(view)
    return space.current(view).reading(Vocabulary(texts.vocabulary(view)[0], own.temperature, own.mean, own.deviation))


@derived(depends_on=space.SPACE)
def _embedded(view: View, with_words: bool) -> RowCache:
    own = Embedder(view, with_words).space

    def embed(view: View, rows: Rows) -> Columns:
        features = _features(view, rows.astype(np.int64).tobytes())
        images = own.embed(Encodings.of(features, own.regions))
        places = (
            np.zeros((len(rows), 0), np.int64) if features.bags is None else places_in_bags(features.bags, own.regions)
        )
        parts = {"regions": images.regions, "normalisers": images.normalisers, "places": places}
        return images.views | {name: part for name, part in parts.items() if part is not None}

    return RowCache(embed, _CACHE_BYTES, CHUNK)


@derived(depends_on=space.SPACE, follows=[VECTORS])
def _backdrop(view: View, with_words: bool) -> Backdrop:
    rows, earlier = space.standing_sample(view)[:BACKGROUND], _backdrop.earlier(view, with_words)
    if earlier and np.array_equal(rows, earlier.value.rows) and not view.were_encoded(rows, earlier.generation).any():
        return earlier.value
    embedder = Embedder(view, with_words)
    return Backdrop(rows, Background.of(embedder.space, embedder.embedded(rows)), view.header.generation)


def backdrop_generation(view: View, with_words: bool, *_: object) -> int:
    """A dependency of what is aligned with the background. It is the value's first argument that says which."""
    return _backdrop(view, with_words).generation


@derived(depends_on=[*space.SPACE, lambda view, _: backdrop_generation(view, True)], room=128)
def _name(view: View, text: bytes) -> Name:
    return Embedder(view, True).names([np.frombuffer(text, np.float32)])[0]


@derived(depends_on=[*space.SPACE, backdrop_generation])
def _to_background(view: View, with_words: bool) -> RowCache:
    def kernels(view: View, rows: Rows) -> Columns:
        embedder = Embedder(view, with_words)
        return ridge.kernels(embedder.views(rows), embedder.backdrop.background.images.views)

    return RowCache(kernels, _KERNEL_BYTES)


@derived(depends_on=space.SPACE, room=32)
def _odds_of(view: View, text: bytes) -> RowStore:
    return RowStore(_ODDS_BYTES, CHUNK)


@derived(depends_on=space.SPACE, room=8)
def _words_of(view: View, names: bytes) -> RowStore:
    return RowStore(_WORDS_BYTES, CHUNK)


@derived(depends_on=[*space.SPACE, VECTORS], room=1)
def _features(view: View, rows: bytes) -> Features:
    """The images that were embedded last are mostly those that a name is asked about next."""
    return view.features(np.frombuffer(rows, np.int64))


def _encodings(view: View, rows: Rows) -> Encodings:
    return Encodings.of(_features(view, rows.astype(np.int64).tobytes()), space.current(view).regions)
