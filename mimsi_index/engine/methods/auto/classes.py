"""The default learner's state of a set: one atlas of the collection for all sets, and a classifier for each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Matrix, Rows, positions_in
from mimsi_index.engine.judgments import standing
from mimsi_index.engine.judgments.definition import Definition
from mimsi_index.engine.methods.sample import Points, Sample, sample, untouched
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import classifier
from mimsi_index.learn.classifier import Classifier
from mimsi_index.learn.spectral_embedding import SpectralEmbedding
from mimsi_index.store import Table

_ATLAS, _CLASSIFIER = b"cluster atlas", b"classifier"


@dataclass(frozen=True)
class _Chart:
    """The atlas of the vectors that `rows` had in `generation`."""

    stamp: list[int]
    generation: int
    rows: Rows
    atlas: SpectralEmbedding


@dataclass(frozen=True)
class _State:
    stamp: list[int]
    generation: int
    model: Classifier


class Learned:
    """Scores images by the classifier. Needs an image in the index."""

    def __init__(self, view: View, own: Definition) -> None:
        self._view = view
        chart = _chart(view, sample(view))
        self._atlas, stamp = chart.atlas, [*chart.stamp, chart.generation]
        self._points = view.cached(
            "cluster points", None, (stamp, view.header.vectors_at), lambda: _points(view, chart)
        )
        self._model = self._current(own, [*stamp, own.subject.changed_at]).model

    def points(self, rows: Rows) -> Matrix:
        return self._points.at(self._view, rows)

    def scores(self, rows: Rows) -> Matrix:
        return self._model.scores(self.points(rows))

    def outside(self, vectors: Matrix) -> Matrix:
        return self._model.scores(self._atlas.embed(vectors))

    def _current(self, own: Definition, stamp: list[int]) -> _State:
        view, key, everyone = self._view, (own.subject.number, _CLASSIFIER), standing.standing(self._view, own)

        def holds(state: _State | None) -> bool:
            return state is not None and state.stamp == stamp and untouched(view, state.generation, everyone.rows)

        state = view.cache.get("cluster classifiers", key)[1]
        if not holds(state) and not holds(state := view.txn.load(_State, Table.STATES, key)):
            judged = everyone.among(view.live)
            kept = classifier.working_set(judged.yes, judged.sources.max(1))
            model = classifier.fit(self._atlas, self.points(judged.rows[kept]), judged.yes[kept], judged.no[kept])
            state = _State(stamp, view.header.generation, model)
            view.keep(Table.STATES, key, state)
        view.remember("cluster classifiers", key, stamp, state, 64)
        return state


def _chart(view: View, drawn: Sample) -> _Chart:
    def build() -> _Chart:
        chart = view.txn.load(_Chart, Table.SHARED, _ATLAS)
        if chart is None or chart.stamp != drawn.stamp:
            rows = drawn.rows[view.live[drawn.rows]]
            atlas = SpectralEmbedding.fit(view.txn.vectors(rows))
            chart = _Chart(drawn.stamp, view.header.generation, rows, atlas)
            view.keep(Table.SHARED, _ATLAS, chart)
        return chart

    return view.cached("cluster atlas", None, drawn.stamp, build)


def _points(view: View, chart: _Chart) -> Points:
    changed = view.changed_vectors(chart.generation)
    assert changed is not None
    same = ~positions_in(changed, chart.rows)[1] & (chart.generation <= view.header.generation)
    points = chart.atlas.points
    return Points(chart.rows[same], points if same.all() else points[np.flatnonzero(same)], chart.atlas.embed)
