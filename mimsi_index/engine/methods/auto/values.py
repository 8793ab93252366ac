"""An image's value under a concept: its evidence, moved one step toward that of its neighbours.

A value depends on the model, the image and its links alone, so every call agrees on it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mimsi_index.arrays import Features, Links, Matrix, Rows, Vector, chunks
from mimsi_index.engine.methods.auto import training
from mimsi_index.engine.methods.auto.training import TrainingSet
from mimsi_index.engine.retrieval import nearby, space
from mimsi_index.engine.snapshots.view import NEIGHBORS, View
from mimsi_index.learn.affinity import lnp_weights
from mimsi_index.learn.evidence import Evidence, evidence_of
from mimsi_index.learn.propagation import neighbor_means

_PAIRS_A_BLOCK = 1 << 20
_MOST_IMAGES_A_BLOCK = 512


@dataclass(frozen=True)
class Scorer:
    """A model and what it was fitted on: the rows of a training_set or, if they are given, embedded `examples`."""

    view: View
    training_set: TrainingSet
    model: Evidence
    examples: Matrix | None = None

    @cached_property
    def used(self) -> Rows | slice:
        """The answers that have a weight. Past a few thousand, the easy ones have none."""
        return slice(None) if self.model.weights.all() else np.flatnonzero(self.model.weights)

    @cached_property
    def support(self) -> Matrix:
        if self.examples is not None:
            return self.examples[self.used]
        return training.judged_images(self.view, self.training_set, self.training_set.rows[self.used])

    @cached_property
    def compact(self) -> Evidence:
        return replace(self.model, weights=self.model.weights[self.used])

    @cached_property
    def sharing(self) -> Hashable:
        """Equal for scorers that compare images with the same support."""
        shared = self.examples is None and self.training_set.focus is None
        return self.training_set.rows[self.used].tobytes() if shared else id(self)


def of_rows(scorers: Sequence[Scorer], rows: Rows) -> Matrix:
    """The (len(rows), len(scorers)) values of live rows, whether judged or not."""
    values = np.empty((len(rows), len(scorers)), np.float32)
    plain = [c for c, scorer in enumerate(scorers) if not scorer.model.strength]
    values[:, plain] = evidence_at([scorers[c] for c in plain], rows)
    if linked := [c for c, scorer in enumerate(scorers) if scorer.model.strength]:
        own, links = [scorers[c] for c in linked], links_of(scorers[0].view, rows)
        around, places = np.unique(np.column_stack([rows, links.neighbors]), return_inverse=True)
        evidence = evidence_at(own, around)
        values[:, linked] = stepped(own, evidence[places[:, 0]], Links(places[:, 1:], links.weights), evidence)
    return values


def of_outside(scorers: Sequence[Scorer], image: Features) -> Vector:
    """The values of one image that is not in the index, with the links that it would have there."""
    view = scorers[0].view
    values = _evidence(
        scorers, lambda training_set, _: training.seen_outside(view, training_set, image), np.zeros(1, np.int64)
    )
    if linked := [c for c, scorer in enumerate(scorers) if scorer.model.strength]:
        own, (near, closeness) = [scorers[c] for c in linked], nearby.nearest(view, image.vectors[0], NEIGHBORS)
        weights = lnp_weights(image.vectors, view.txn.vectors(near)[None], np.ones((1, len(near)), bool))
        links = Links(np.arange(len(near))[None], weights * space.current(view).likeness(closeness))
        values[:, linked] = stepped(own, values[:, linked], links, evidence_at(own, near))
    return values[0]


def links_of(view: View, rows: Rows) -> Links:
    """LNP weights, less so to neighbours that are not alike. A missing neighbour is the row itself, at weight 0."""
    links, closeness = view.txn.links(rows, NEIGHBORS)
    there = (links.neighbors >= 0) & view.live[links.neighbors]
    return Links(
        np.where(there, links.neighbors, rows[:, None]), links.weights * space.current(view).likeness(closeness) * there
    )


def stepped(scorers: Sequence[Scorer], own: Matrix, links: Links, around: Matrix) -> Matrix:
    """One step of `f = a P f + (1 - a) e` from f = e, for (m, c) evidence whose links index `around`."""
    strengths = np.array([scorer.model.strength for scorer in scorers], np.float32)
    return own + strengths * (neighbor_means(links, around) - links.weights.sum(1, keepdims=True) * own)


def evidence_at(scorers: Sequence[Scorer], rows: Rows) -> Matrix:
    return _evidence(scorers, lambda training_set, part: training.seen(scorers[0].view, training_set, part), rows)


def _evidence(scorers: Sequence[Scorer], embed: Callable[[TrainingSet, Rows], Matrix], rows: Rows) -> Matrix:
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for c, scorer in enumerate(scorers):
        groups[scorer.sharing].append(c)
    values = np.empty((len(rows), len(scorers)), np.float32)
    if not values.size:
        return values
    step = min(_MOST_IMAGES_A_BLOCK, _PAIRS_A_BLOCK // max(1, *(len(own.compact.weights) for own in scorers)))
    for part, target in zip(chunks(rows, step), chunks(values, step), strict=True):
        plain = None
        for columns in groups.values():
            first = scorers[columns[0]]
            if first.training_set.focus is not None:
                images = embed(first.training_set, part)
            else:
                images = plain = embed(first.training_set, part) if plain is None else plain
            models = [scorers[c].compact for c in columns]
            target[:, columns] = evidence_of(space.current(first.view), models, first.support, images)
    return values
