"""The second paper's state of a set: centres from seeded k-means, moved and re-weighted one receipt at a time."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64_digest

from mimsi_index.arrays import Mask, Matrix, Rows
from mimsi_index.engine.judgments import standing
from mimsi_index.engine.judgments.definition import Definition
from mimsi_index.engine.judgments.standing import ClassAnswers
from mimsi_index.engine.methods.sample import Points, Sample, sample, untouched
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import clustering
from mimsi_index.learn.clustering import Clusters
from mimsi_index.learn.measures import Statistics
from mimsi_index.store import Table
from mimsi_index.store.records import CLEAR, NO, YES

_KEY = b"centers"


@dataclass(frozen=True)
class _State:
    """`clusters` reflects the first `learned` answers, whose checksum is `digest`."""

    stamp: list[object]
    generation: int
    learned: int
    digest: bytes
    clusters: Clusters


class Centers:
    """Scores images by their closeness to the centres. Needs an image in the index."""

    def __init__(self, view: View, own: Definition) -> None:
        self._view, self._sample = view, sample(view)
        self._answers = _in_force(view, own)
        self._seeds = _are_seeds(self._answers, len(own.names))
        self.clusters = self._current(own)

    @property
    def seeds(self) -> ClassAnswers:
        return self._answers.take(self._seeds)

    def scores(self, rows: Rows) -> Matrix:
        return self.outside(self._vectors(rows))

    def outside(self, vectors: Matrix) -> Matrix:
        return clustering.closeness(self.clusters.distances(vectors))

    def _vectors(self, rows: Rows) -> Matrix:
        view = self._view

        def read() -> Points:
            known = _live(view, self._sample)
            return Points(known, view.txn.vectors(known), np.asarray)

        if len(rows) < len(self._sample.rows) // 4:
            return view.txn.vectors(rows)
        return view.cached("cluster vectors", None, (self._sample.stamp, view.header.vectors_at), read).at(view, rows)

    def _current(self, own: Definition) -> Clusters:
        view, given, settings, key = self._view, self._answers, own.settings, (own.subject.number, _KEY)
        stamp = [*self._sample.stamp, *own.labels, settings.measure, settings.move, settings.reweight]

        def is_a_start(state: _State | None) -> bool:
            return (
                state is not None
                and state.stamp == stamp
                and state.digest == _digest(given.take(slice(state.learned)))
                and not self._seeds[state.learned :].any()
                and untouched(view, state.generation, given.rows[: state.learned])
            )

        state = view.cache.get("cluster centers", key)[1]
        if not is_a_start(state) or state.learned < len(given.rows):
            stored = view.txn.load(_State, Table.STATES, key)
            state = stored if is_a_start(stored) else state if is_a_start(state) else None
        if state is None or state.learned < len(given.rows):
            start, learned = (self._seeded(own), 0) if state is None else (state.clusters, state.learned)
            clusters = self._taught(own, start, learned)
            state = _State(stamp, view.header.generation, len(given.rows), _digest(given), clusters)
            view.keep(Table.STATES, key, state)
        view.remember("cluster centers", key, stamp, state, 64)
        return state.clusters

    def _seeded(self, own: Definition) -> Clusters:
        seeds = standing.settle(self.seeds, len(own.names))
        rows = np.union1d(_live(self._view, self._sample), seeds.rows)
        mask = np.zeros((len(rows), len(own.names)), bool)
        mask[np.searchsorted(rows, seeds.rows)] = seeds.yes
        vectors, measure = self._vectors(rows), own.settings.measure
        return clustering.seeded_kmeans(vectors, mask, Statistics.of(vectors, measure), measure)

    def _taught(self, own: Definition, clusters: Clusters, learned: int) -> Clusters:
        """Apply the answers from a position on."""
        feedback = self._answers.take(~self._seeds & (np.arange(len(self._seeds)) >= learned))
        if not len(feedback.rows):
            return clusters
        if own.settings.move:
            bounds = [0, *np.flatnonzero(np.diff(feedback.receipts)) + 1, len(feedback.rows)]
            for start, end in itertools.pairwise(bounds):
                step = feedback.take(slice(start, end))
                about = step.classes[:, None] == np.arange(len(own.names))
                yes, no = (about & (step.values == value)[:, None] for value in (YES, NO))
                clusters = clusters.moved(self._vectors(step.rows), yes, no)
        if own.settings.reweight:
            judged = standing.standing(self._view, own).among(self._view.live)
            confirmed = judged.yes.any(1)
            clusters = clusters.reweighted(self._vectors(judged.rows[confirmed]), judged.yes[confirmed])
        return clusters


def _live(view: View, drawn: Sample) -> Rows:
    return drawn.rows[view.live[drawn.rows]]


def _in_force(view: View, own: Definition) -> ClassAnswers:
    """The answers about live images that their users have not withdrawn."""
    given = standing.answers(view, own)
    kept = view.live[given.rows]
    if len(cleared := np.flatnonzero(given.values == CLEAR)):
        keys = (given.rows * len(own.names) + given.classes) * (given.users.max() + 1) + given.users
        distinct, places = np.unique(keys, return_inverse=True)
        withdrawn_at = np.full(len(distinct), -1)
        np.maximum.at(withdrawn_at, places[cleared], cleared)
        kept &= np.arange(len(keys)) > withdrawn_at[places]
    return given.take(kept)


def _are_seeds(given: ClassAnswers, k: int) -> Mask:
    """A class's seeds are the images of the first receipt that gave it any."""
    yes, first = given.values == YES, np.full(k, np.iinfo(np.int64).max)
    np.minimum.at(first, given.classes[yes], given.receipts[yes])
    return yes & (given.receipts == first[given.classes])


def _digest(given: ClassAnswers) -> bytes:
    return xxh3_64_digest(np.stack([given.rows, given.classes, given.values, given.receipts]).tobytes())
