"""The default model of a cluster set. It lives in the same space as the concepts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector, chunks
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.methods import texts
from mimsi_index.engine.methods.auto.embedding import Embedder, backdrop_generation
from mimsi_index.engine.methods.protocol import ClassModel
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.auto import questions, weights
from mimsi_index.learn.auto.classes import Basis, Classes, joined
from mimsi_index.learn.auto.names import word_evidence
from mimsi_index.learn.auto.space import Embedding
from mimsi_index.store import Subject

MOST_SUPPORT = 2048
_CHUNK = 256
_MOST_VARIED = 1024
_LEAST_CHANCE = np.float32(1e-30)


@dataclass(frozen=True)
class ClassState:
    """A model of the classes that are `open`, without the points of its `support`. None if no class is."""

    open: Mask
    support: Rows
    names: Matrix | None  # of the open classes
    classes: Classes | None
    generation: int


class ClassifierModel(ClassModel):
    """Its scores are the logarithms of chances, so they also tell the chance of none of the classes."""

    reads_names = True

    def __init__(self, view: View, cluster_set: Subject, state: ClassState | None = None) -> None:
        super().__init__(view, cluster_set)
        self.state = state or _state(view, cluster_set)
        self.open, self.version, self._cluster_set = self.state.open, self.state.generation, cluster_set
        self.embedder = Embedder(view, self.state.names is not None)

    def require_text(self) -> None:
        if not self.open.all():
            texts.of_subject(self.view, self._cluster_set)

    @cached_property
    def classes(self) -> Classes:
        """The model of the open classes, of which there must be one."""
        bare = self.state.classes
        assert bare is not None
        views = self.embedder.views(self.state.support, list(bare.scales))
        return replace(bare, support=joined(views, bare.scales))

    def scores(self, rows: Rows) -> Matrix:
        embedder, names = self.embedder, self.state.names

        def embed(part: Rows) -> tuple[Embedding, Matrix | None]:
            views = embedder.views(rows[part], [*self.classes.scales, "normalisers"], keep=embedder.can_keep(len(rows)))
            words = None if names is None else embedder.words(rows[part], names, views["normalisers"])
            return Embedding(views, None, None), words

        return self._scores(len(rows), embed)

    def outside_scores(self, images: Features) -> Matrix:
        def embed(part: Rows) -> tuple[Embedding, Matrix | None]:
            embedded, odds = self.embedder.outside(images.take(part), self.state.names)
            return embedded, None if odds is None else word_evidence(odds)

        return self._scores(len(images), embed)

    def scores_without(self, rows: Rows) -> Matrix:
        others = self.binding.take(~np.isin(self.binding.rows, rows))
        state = _fitted(self.view, others, texts.available(self.view, self._cluster_set))
        return ClassifierModel(self.view, self._cluster_set, state).scores(rows)

    def strangeness(self, scores: Matrix) -> Vector:
        return np.maximum(1 - np.exp(scores).sum(1), 0)

    def doubts(self, scores: Matrix, chances: Matrix, column: int) -> Vector:
        """The log odds of the next best class, or of none of them, against the best."""
        ordered = np.sort(np.column_stack([np.zeros(len(chances), np.float32), chances]), axis=1)
        other = np.maximum(ordered[:, -2], 1 - chances.sum(1))
        return np.log(np.maximum(other, _LEAST_CHANCE) / np.maximum(ordered[:, -1], _LEAST_CHANCE))

    def questions(self, rows: Rows, doubts: Vector, k: int) -> Rows:
        if not k < len(rows) <= _MOST_VARIED:
            return super().questions(rows, doubts, k)
        return np.sort(questions.choose(doubts.max() - doubts, self.embedder.views(rows, ["global"])["global"], k))

    def _scores(self, count: int, embed: Callable[[Rows], tuple[Embedding, Matrix | None]]) -> Matrix:
        chances = np.zeros((count, len(self.open)), np.float32)
        for part in chunks(np.arange(count), _CHUNK) if self.open.any() else ():
            images, words = embed(part)
            chances[np.ix_(part, self.open)] = self.classes.chances(images, weights.fitted(), words)
        return np.log(np.maximum(chances, _LEAST_CHANCE))


@derived(depends_on=[*space.SPACE, SUBJECT, texts.is_available], follows=[VECTORS], stored=ClassState, room=64)
def _state(view: View, cluster_set: Subject) -> ClassState:
    judged, earlier = votes.teaching(view, cluster_set), _state.earlier(view, cluster_set)
    if earlier and not view.were_encoded(judged.rows, earlier.generation).any():
        return earlier.value
    return _fitted(view, judged, texts.available(view, cluster_set))


def _fitted(view: View, judged: votes.Tally, names: Matrix | None) -> ClassState:
    """A class needs an example or a name."""
    is_open, generation = np.asarray(judged.yes.any(0) | (names is not None)), view.header.generation
    kept = _latest_of_each_class(judged)
    rows, yes, no = judged.rows[kept], judged.yes[kept][:, is_open], judged.no[kept][:, is_open]
    if not is_open.any():
        return ClassState(is_open, rows, None, None, generation)
    embedder = Embedder(view, names is not None)
    images, words = embedder.embedded(rows), None
    if names is not None:
        backdrop = embedder.backdrop
        usual = embedder.words(backdrop.rows, names, backdrop.background.images.normalisers)
        words = usual, embedder.words(rows, names, images.normalisers)
    classes = Classes.fit(_basis(view, embedder.with_words), images, yes, no, weights.fitted(), words)
    return ClassState(is_open, rows, names, replace(classes, support=classes.support[:0]), generation)


def _latest_of_each_class(judged: votes.Tally) -> Rows:
    """Which judged images to fit on, ascending: all of them or, of many, the latest of each class."""
    groups = np.where(judged.yes.any(1), judged.yes.argmax(1), -1)
    order = np.lexsort((-judged.sources.max(1), groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[np.argsort(ranks, kind="stable")[:MOST_SUPPORT]])


@derived(depends_on=[*space.SPACE, backdrop_generation])
def _basis(view: View, with_words: bool) -> Basis:
    return Basis.of(Embedder(view, with_words).backdrop.background, weights.fitted())
