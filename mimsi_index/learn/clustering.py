"""Seeded k-means and the three kinds of feedback of Javani and Eftekhari Moghadam (2011).

Answers are given as two (n, k) masks: `yes[i, j]` and `no[i, j]` say that image i is, or is not, of class j.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Mask, Matrix
from mimsi_index.learn.measures import TINY, Statistics, distances

_STEP = np.float32(0.33)  # beta and gamma of Eq. 5
_PRIOR_IMAGES = 10  # the collection's variance counts as this many relevant images
_MAX_ITERATIONS = 30


@dataclass(frozen=True)
class Clusters:
    """(k, d) centres in scaled features, and the (k, d) emphasis that feedback has put on each feature."""

    statistics: Statistics
    measure: str
    centers: Matrix
    emphasis: Matrix

    @property
    def weights(self) -> Matrix:
        """The (k, d) weight vectors W of Eq. 6."""
        return self.emphasis * self.statistics.weights

    def distances(self, vectors: Matrix) -> Matrix:
        """(n, k) distances from (n, d) vectors to the centres."""
        return distances(vectors, self.centers, self.statistics, self.measure, self.emphasis)

    def moved(self, vectors: Matrix, yes: Mask, no: Mask) -> Clusters:
        """One step of Eq. 5 for one batch of answers on (m, d) vectors. Costs O(m k d)."""
        scaled = self.statistics.scale(vectors)
        step = _means(scaled, yes, self.centers) - _means(scaled, no, self.centers)
        return replace(self, centers=np.clip(self.centers + _STEP * step, 0, 1))

    def reweighted(self, vectors: Matrix, yes: Mask) -> Clusters:
        """The emphasis that all the relevant images so far call for. Takes (m, d) vectors; costs O(m k d).

        Variances from a few images are noisy, so they are shrunk to the collection's. Every cluster's emphasis has
        geometric mean 1, or the loosest cluster would take every image.
        """
        scaled = self.statistics.scale(vectors)
        squares = np.square(scaled - yes.astype(np.float32) @ _means(scaled, yes, self.centers))
        varying = self.statistics.weights > 0
        log_scatter = np.log(yes.T.astype(np.float32) @ squares * self.statistics.weights + _PRIOR_IMAGES)
        typical = (log_scatter * varying).sum(axis=1, keepdims=True) / max(int(varying.sum()), 1)
        return replace(self, emphasis=np.where(varying, np.exp(typical - log_scatter), np.float32(1)))


def seeded_kmeans(vectors: Matrix, seeds: Mask, statistics: Statistics, measure: str) -> Clusters:
    """k-means from the means of the seeds, which stay in their clusters (Fig. 3).

    Takes (n, d) vectors and their (n, k) seed mask. Costs O(n k d) an iteration. A class without seeds takes no
    images and its centre is the collection's mean.
    """
    scaled = statistics.scale(vectors)
    centers = _means(scaled, seeds, np.tile(scaled.mean(axis=0), (seeds.shape[1], 1)))
    clusters = Clusters(statistics, measure, centers, np.ones_like(centers))
    possible = allowed(seeds, np.zeros_like(seeds)) & seeds.any(axis=0)
    members = seeds
    for _ in range(_MAX_ITERATIONS):
        nearest = np.where(possible, clusters.distances(vectors), np.inf).argmin(axis=1)
        previous, members = members, possible & (nearest[:, None] == np.arange(len(centers)))
        if np.array_equal(previous, members):
            break
        clusters = replace(clusters, centers=_means(scaled, members, clusters.centers))
    return clusters


def allowed(yes: Mask, no: Mask) -> Mask:
    """The classes that each image may still take: its confirmed one, or else all that were not rejected."""
    return np.where(yes.any(axis=1, keepdims=True), yes, ~no)


def closeness(distances: Matrix) -> Matrix:
    """Log inverse distances, from which `memberships` gives the paper's fuzzy memberships."""
    return -np.log(distances + TINY)


def memberships(scores: Matrix, possible: Mask) -> Matrix:
    """The softmax of (n, k) scores over each image's possible classes: the long-term correction of Fig. 5.

    A row sums to 1, or is all zero for an image that every class has rejected.
    """
    scores = np.where(possible, scores, np.float32(-1e30))
    shares = np.exp(scores - scores.max(axis=1, keepdims=True)) * possible
    return shares / np.maximum(shares.sum(axis=1, keepdims=True), TINY)


def _means(scaled: Matrix, members: Mask, otherwise: Matrix) -> Matrix:
    """The (k, d) mean of each class's members, or its row of `otherwise` if it has none."""
    counts = members.sum(axis=0, dtype=np.float32)[:, None]
    return np.where(counts > 0, members.T.astype(np.float32) @ scaled / np.maximum(counts, 1), otherwise)
