"""MILES (Chen, Bi and Wang, TPAMI 2006) on scikit-learn, as a baseline for the first paper.

A bag becomes its similarities to all training regions, and an L1-regularised linear SVM picks a few of them.
"""

from __future__ import annotations

import itertools
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import LinearSVC

from mimsi_index.arrays import Bags, Mask, Matrix, Rows, Vector, chunks

Setting = tuple[float, float]  # sigma squared, as a share of the median squared distance; and the SVM's C
GRID: list[Setting] = list(itertools.product((0.1, 0.3, 1.0, 3.0), (0.1, 0.3, 1.0, 3.0)))


class Miles:
    """Holds the squared distance from every bag to every region, which all concepts and settings share."""

    def __init__(self, bags: Bags) -> None:
        self._owners = np.repeat(np.arange(len(bags)), bags.sizes)
        self._distances = np.empty((len(bags), len(bags.regions)), np.float32)
        lengths = np.square(bags.regions).sum(1)
        for part in chunks(np.arange(len(bags)), 128):
            block = bags.take(part)
            squares = euclidean_distances(block.regions, bags.regions, Y_norm_squared=lengths, squared=True)
            self._distances[part] = [own.min(0) for own in np.split(squares, block.offsets[1:-1])]
        self._distances /= np.median(self._distances[:: 1 + len(bags) // 200])

    def scores(self, train: Rows, labels: Mask, test: Rows, setting: Setting) -> Vector:
        """The SVM's margins for the test bags. `labels` are those of the training bags."""
        width, cost = setting
        regions = np.flatnonzero(np.isin(self._owners, train))

        def embedded(bags: Rows) -> Matrix:
            return np.exp(self._distances[bags].take(regions, axis=1) / -width)

        known = embedded(train)
        mean = known.mean(0)  # liblinear penalises the intercept, and converges slowly on uncentred columns
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LinearSVC(penalty="l1", C=cost, tol=1e-2, intercept_scaling=10, random_state=0)
            return model.fit(known - mean, labels).decision_function(embedded(test) - mean)


def downsampled(train: Rows, truth: Mask) -> Rows:
    """The first paper's training set for MILES: up to 600 positives, and random negatives to make 1,000."""
    shuffled = np.random.default_rng(0).permutation(train)
    positives = shuffled[truth[shuffled]][:600]
    return np.concatenate([positives, shuffled[~truth[shuffled]][: 1000 - len(positives)]])
