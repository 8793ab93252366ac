"""The default model of a cluster set: one embedding of the collection for all sets, and a classifier for each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Features, Matrix, Rows, Vector, positions_in
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.methods.protocol import ClassModel
from mimsi_index.engine.methods.sample import SAMPLE, SIZE, sample
from mimsi_index.engine.snapshots.derived import SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.row_cache import RowCache
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import classifier
from mimsi_index.learn.classifier import Classifier
from mimsi_index.learn.spectral_embedding import SpectralEmbedding
from mimsi_index.store import Subject

_CACHE_BYTES = 48 << 20


class ClassifierModel(ClassModel):
    def __init__(self, view: View, cluster_set: Subject) -> None:
        super().__init__(view, cluster_set)
        self._classifier = _classifier(view, cluster_set)

    def scores(self, rows: Rows) -> Matrix:
        return self._classifier.scores(_points(self.view).get(self.view, rows))

    def outside_scores(self, images: Features) -> Matrix:
        return self._classifier.scores(_embedding(self.view).embedding.embed(images.vectors))

    def scores_without(self, rows: Rows) -> Matrix:
        others = self.binding.take(~np.isin(self.binding.rows, rows))
        return _fitted(self.view, others).scores(_points(self.view).get(self.view, rows))

    def doubts(self, scores: Matrix, memberships: Matrix, column: int) -> Vector:
        return -classifier.margins(memberships)

    def questions(self, rows: Rows, doubts: Vector, k: int) -> Rows:
        if not k < len(rows) <= SIZE // 4:
            return super().questions(rows, doubts, k)
        return classifier.varied(_points(self.view).get(self.view, rows), -doubts, k)


@dataclass(frozen=True)
class SampleEmbedding:
    """The embedding of the vectors that `rows` had in `generation`."""

    generation: int
    rows: Rows
    embedding: SpectralEmbedding


@derived(depends_on=SAMPLE, stored=SampleEmbedding)
def _embedding(view: View) -> SampleEmbedding:
    rows = sample(view).live(view)
    return SampleEmbedding(view.header.generation, rows, SpectralEmbedding.fit(view.txn.vectors(rows)))


_EMBEDDING = *SAMPLE, lambda view, *_: _embedding(view).generation


@derived(depends_on=_EMBEDDING)
def _points(view: View) -> RowCache:
    fitted = _embedding(view)

    def embed(view: View, rows: Rows) -> Matrix:
        places, known = positions_in(fitted.rows, rows)
        known &= ~view.were_encoded(rows, fitted.generation)
        points = fitted.embedding.points[places]
        if not known.all():
            points[~known] = fitted.embedding.embed(view.txn.vectors(rows[~known]))
        return points

    return RowCache(embed, fitted.embedding.points.shape[1], _CACHE_BYTES, chunk=SIZE)


@derived(depends_on=[*_EMBEDDING, SUBJECT], follows=[VECTORS], stored=Classifier, room=64)
def _classifier(view: View, cluster_set: Subject) -> Classifier:
    judged, earlier = votes.teaching(view, cluster_set), _classifier.earlier(view, cluster_set)
    if earlier and not view.were_encoded(judged.rows, earlier.generation).any():
        return earlier.value
    return _fitted(view, judged)


def _fitted(view: View, judged: votes.Tally) -> Classifier:
    kept = classifier.working_set(judged.yes, judged.sources.max(1))
    points = _points(view).get(view, judged.rows[kept])
    return classifier.fit(_embedding(view).embedding, points, judged.yes[kept], judged.no[kept])
