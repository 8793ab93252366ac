"""The second paper's model of a set: centres from seeded k-means, moved and re-weighted one receipt at a time."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64_digest

from mimsi_index.arrays import Features, Mask, Matrix, Rows
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.judgments.votes import Answers
from mimsi_index.engine.methods.protocol import ClassModel
from mimsi_index.engine.methods.sample import SAMPLE, SIZE, sample
from mimsi_index.engine.snapshots.derived import REFRESHES, SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.row_cache import RowCache
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import clustering
from mimsi_index.learn.clustering import Clusters
from mimsi_index.learn.measures import Statistics
from mimsi_index.store import Subject
from mimsi_index.store.records import CLEAR, NO, YES

_CACHE_BYTES = 48 << 20


class CenterModel(ClassModel):
    """Scores images by their closeness to the centres."""

    def __init__(self, view: View, cluster_set: Subject) -> None:
        super().__init__(view, cluster_set)
        self._cluster_set, self._clusters = cluster_set, clusters(view, cluster_set)
        if not cluster_set.settings.correct:
            given, classes = _in_force(view, cluster_set), len(cluster_set.classes)
            self.binding = votes.count(given.take(_are_seeds(given, classes)), classes)

    def scores(self, rows: Rows) -> Matrix:
        return self.outside_scores(Features(_vectors(self.view).get(self.view, rows)["vectors"]))

    def outside_scores(self, images: Features) -> Matrix:
        return clustering.closeness(self._clusters.distances(images.vectors))

    def scores_without(self, rows: Rows) -> Matrix:
        view, cluster_set = self.view, self._cluster_set
        given, judged = _in_force(view, cluster_set), votes.teaching(view, cluster_set)
        given, judged = given.take(~np.isin(given.rows, rows)), judged.take(~np.isin(judged.rows, rows))
        is_seed = _are_seeds(given, len(cluster_set.classes))
        start = _seeded(view, cluster_set, given.take(is_seed))
        refitted = _taught(view, cluster_set, start, given.take(~is_seed), judged)
        return clustering.closeness(refitted.distances(view.txn.vectors(rows)))


def clusters(view: View, cluster_set: Subject) -> Clusters:
    """The centres and weights of a set, whichever method it uses. Needs a live image."""
    return _centers(view, cluster_set).clusters


@dataclass(frozen=True)
class Centers:
    """`clusters` reflects the first `learned` answers. `digest` is the checksum of those and of the settings."""

    clusters: Clusters
    learned: int
    digest: bytes


@derived(depends_on=SAMPLE, follows=[SUBJECT, VECTORS], stored=Centers, room=64)
def _centers(view: View, cluster_set: Subject) -> Centers:
    """Goes on from the earlier centres if the answers have only grown, by feedback that is no seed."""
    given = _in_force(view, cluster_set)
    is_seed, earlier = _are_seeds(given, len(cluster_set.classes)), _centers.earlier(view, cluster_set)
    learned = 0 if earlier is None else earlier.value.learned
    if (
        earlier is not None
        and earlier.value.digest == _digest(cluster_set, given.take(slice(learned)))
        and not is_seed[learned:].any()
        and not view.were_encoded(given.rows[:learned], earlier.generation).any()
    ):
        if learned == len(given.rows):
            return earlier.value
        start, feedback = earlier.value.clusters, given.take(slice(learned, None))
    else:
        start, feedback = _seeded(view, cluster_set, given.take(is_seed)), given.take(~is_seed)
    taught = _taught(view, cluster_set, start, feedback, votes.teaching(view, cluster_set))
    return Centers(taught, len(given.rows), _digest(cluster_set, given))


def _seeded(view: View, cluster_set: Subject, given: Answers) -> Clusters:
    seeds = votes.count(given, len(cluster_set.classes))
    rows = np.union1d(sample(view).live(view), seeds.rows)
    mask = np.zeros((len(rows), len(cluster_set.classes)), bool)
    mask[np.searchsorted(rows, seeds.rows)] = seeds.yes
    vectors, measure = _vectors(view).get(view, rows)["vectors"], cluster_set.settings.measure
    return clustering.seeded_kmeans(vectors, mask, Statistics.of(vectors, measure), measure)


def _taught(view: View, cluster_set: Subject, clusters: Clusters, feedback: Answers, judged: votes.Tally) -> Clusters:
    if not len(feedback.rows):
        return clusters
    if cluster_set.settings.move:
        bounds = [0, *np.flatnonzero(np.diff(feedback.receipts)) + 1, len(feedback.rows)]
        for start, end in itertools.pairwise(bounds):
            step = feedback.take(slice(start, end))
            about = step.classes[:, None] == np.arange(len(cluster_set.classes))
            yes, no = (about & (step.values == value)[:, None] for value in (YES, NO))
            clusters = clusters.moved(view.txn.vectors(step.rows), yes, no)
    if cluster_set.settings.reweight:
        confirmed = judged.take(np.asarray(judged.yes.any(1)))
        clusters = clusters.reweighted(_vectors(view).get(view, confirmed.rows)["vectors"], confirmed.yes)
    return clusters


@derived(depends_on=[REFRESHES])
def _vectors(view: View) -> RowCache:
    """Every round scores the same sample."""
    return RowCache(lambda view, rows: {"vectors": view.txn.vectors(rows)}, _CACHE_BYTES, SIZE)


def _in_force(view: View, cluster_set: Subject) -> Answers:
    """The answers that can teach, and that their users have not withdrawn."""
    given = votes.answers(view, cluster_set)
    kept = view.has_vectors(given.rows)
    if len(cleared := np.flatnonzero(given.values == CLEAR)):
        keys = (given.rows * len(cluster_set.classes) + given.classes) * (given.users.max() + 1) + given.users
        distinct, places = np.unique(keys, return_inverse=True)
        withdrawn_at = np.full(len(distinct), -1)
        np.maximum.at(withdrawn_at, places[cleared], cleared)
        kept &= np.arange(len(keys)) > withdrawn_at[places]
    return given.take(kept)


def _are_seeds(given: Answers, k: int) -> Mask:
    """A class's seeds are the images of the first receipt that gave it any."""
    yes, first = given.values == YES, np.full(k, np.iinfo(np.int64).max)
    np.minimum.at(first, given.classes[yes], given.receipts[yes])
    return yes & (given.receipts == first[given.classes])


def _digest(cluster_set: Subject, given: Answers) -> bytes:
    settings, labels = cluster_set.settings, [label for label, _ in cluster_set.classes]
    described = repr([labels, settings.measure, settings.move, settings.reweight]).encode()
    return xxh3_64_digest(described + np.stack([given.rows, given.classes, given.values, given.receipts]).tobytes())
