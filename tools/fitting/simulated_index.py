"""A labelled collection as the learner sees it, without a store: its space, and every image embedded."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector, chunks, unit
from mimsi_index.learn.auto import questions, vocabulary
from mimsi_index.learn.auto.concept import Concept
from mimsi_index.learn.auto.names import Name
from mimsi_index.learn.auto.parts import Answers
from mimsi_index.learn.auto.space import BACKGROUND, SAMPLE, Background, Embedding, Encodings, Space
from mimsi_index.learn.auto.weights import Weights
from tools.data import datasets


@dataclass(frozen=True)
class Labelled:
    """n encoded images, the (n, r, 4) boxes of their regions, and the (concepts, n) truth."""

    ids: list[str]
    encodings: Encodings
    region_boxes: Matrix
    words: list[str]
    truth: Mask
    has_text: bool = True

    @classmethod
    def load(cls, name: str) -> Labelled:
        collection = datasets.collection(name)
        encoded = datasets.encoded(collection)
        assert encoded.bags is not None and encoded.region_boxes is not None
        places = np.minimum(np.arange(encoded.bags.sizes.max()), encoded.bags.sizes[:, None] - 1)
        places += encoded.bags.offsets[:-1, None]
        vectors, regions = (unit(own.astype(np.float32)) for own in (encoded.vectors, encoded.bags.regions))
        encodings = Encodings(vectors, regions[places], encoded.middle.astype(np.float32))
        return cls(collection.ids, encodings, encoded.region_boxes[places], collection.concepts, collection.truth().T)

    def take(self, rows: Rows) -> Labelled:
        ids, encodings = [self.ids[row] for row in rows], self.encodings.take(rows)
        return replace(
            self, ids=ids, encodings=encodings, region_boxes=self.region_boxes[rows], truth=self.truth[:, rows]
        )

    def without(self, lacking: Collection[str]) -> Labelled:
        """As a poorer encoder would give it: without some of "regions", "middle" and "text"."""
        encodings = replace(self.encodings, **dict.fromkeys(set(lacking) - {"text"}))
        return replace(self, encodings=encodings, has_text="text" not in lacking)


def name_vectors(names: Sequence[str]) -> Matrix:
    texts = datasets.text_vectors([text for name in names for text in vocabulary.wordings(name)])
    return unit(texts.reshape(len(names), -1, texts.shape[1]).mean(1))


class SimulatedIndex:
    """`sampled` holds the rows of the background."""

    def __init__(self, labelled: Labelled) -> None:
        self.labelled, self.truth, self.size = labelled, labelled.truth, len(labelled.ids)
        order, encodings = np.random.default_rng(0).permutation(self.size), labelled.encodings
        words = name_vectors(vocabulary.EVERYDAY_WORDS) if labelled.has_text else None
        self.space = Space.fit(encodings.take(order[:SAMPLE]), words)
        self.images = _joined([self.space.embed(encodings.take(rows)) for rows in chunks(np.arange(self.size), 256)])
        self.sampled = order[:BACKGROUND]
        self.background = Background.of(self.space, self.images.take(self.sampled))
        self._places = np.full(self.size, -1)
        self._places[self.sampled] = np.arange(len(self.sampled))
        self._names: dict[str, tuple[Name, Matrix]] = {}

    def read(self, words: Iterable[str]) -> None:
        """Prepare many names in one product."""
        new = [word for word in dict.fromkeys(words) if word not in self._names]
        if not new or self.space.vocabulary is None:
            return
        texts, meaningless = name_vectors(new), name_vectors(vocabulary.MEANINGLESS)
        every = self.space.name_odds(self.labelled.encodings, self.images.normalisers, texts)
        for column, (word, text) in enumerate(zip(new, texts, strict=True)):
            odds = every[..., column].copy()
            self._names[word] = Name.of(text, odds[self.sampled], self.space, self.background, meaningless), odds

    def name(self, word: str | None) -> tuple[Name, Matrix] | tuple[None, None]:
        """A name, and its odds on every image."""
        if word is None or not self.labelled.has_text:
            return None, None
        self.read([word])
        return self._names[word]

    def answers(self, word: str | None, rows: Rows, said: Mask, boxes: Matrix | None = None) -> Answers:
        odds, sampled = self.name(word)[1], np.flatnonzero(self._places[rows] >= 0)
        in_background = sampled, self._places[rows[sampled]]
        return Answers(self.images.take(rows), said, in_background, None if odds is None else odds[rows], boxes)

    def fit(self, weights: Weights, word: str | None, rows: Rows, said: Mask) -> Concept:
        return Concept.fit(self.background, self.name(word)[0], self.answers(word, rows, said), weights)

    def evidence(self, model: Concept, word: str | None) -> Vector:
        """Of every image. That of a judged one may be held out."""
        if self.size <= BACKGROUND:
            return model.background[self._places]
        return model.evidence(self.images, self.name(word)[1])

    def suggest(self, model: Concept, evidence: Vector, judged: Rows, k: int) -> Rows:
        free = np.setdiff1d(np.arange(self.size), judged)
        log_odds = model.calibration.log_odds(evidence[free])
        pool = questions.pool(log_odds)
        return free[pool[questions.choose(log_odds[pool], self.images.views["global"][free[pool]], k)]]

    def class_centers(self) -> Matrix:
        return unit(self.truth.astype(np.float32) @ self.images.views["global"])

    def box_shares(self, word: str, rows: Rows) -> Matrix:
        """(len(rows), r): how far each region lies in the largest true box of an ADE20K word."""
        shares = []
        for row in rows.tolist():
            parts, outlines = datasets.ade20k_boxes()[self.labelled.ids[row], word], self.labelled.region_boxes[row]
            box = parts[(parts[:, 2:] - parts[:, :2]).prod(1).argmax()]
            inside = (np.minimum(outlines[:, 2:], box[2:]) - np.maximum(outlines[:, :2], box[:2])).clip(0).prod(1)
            inside /= (outlines[:, 2:] - outlines[:, :2]).prod(1)
            shares.append(inside / max(inside.max(), 1e-6))
        return np.array(shares, np.float32)


def _joined(parts: Sequence[Embedding]) -> Embedding:
    def join(arrays: list[Matrix | None]) -> Matrix | None:
        return None if arrays[0] is None else np.concatenate(arrays)

    views = {view: np.concatenate([part.views[view] for part in parts]) for view in parts[0].views}
    return Embedding(views, join([part.regions for part in parts]), join([part.normalisers for part in parts]))
