"""Groups in a sample of images, how many there are, and words for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform
from scipy.special import entr

from mimsi_index.arrays import Matrix, Rows, unit

_MOST_CHOSEN = 100
_SMALLEST_MEAN_SIZE = 4
_COUNT_STEP = 1.2
_ROUNDS = 15
_ROUNDING = 1e-5

_MOST_WORDS = 3
_CONTRAST = 0.5  # how far a word's fit to all topics is taken off its fit to one


def grouped(points: Matrix, whitened: Matrix, count: int | None) -> Rows:
    """Labels from 0 up for m >= 1 images, by Ward's clustering of their unit `points` and then k-means.

    Without a count, takes the one with the best silhouette among the `whitened` unit rows. The points will not do for
    that, because a graph draws any group together, however small. Gives fewer groups than `count` only if there are
    fewer distinct points. Costs O(m^2 p).
    """
    if len(points) == 1:
        return np.zeros(1, np.int64)
    squares = 2 - 2 * squareform(points @ points.T, checks=False)
    tree = linkage(np.sqrt(np.where(squares < _ROUNDING, 0, squares)), "ward")

    def cut(count: int) -> Rows:
        height = tree[-count, 2] if count < len(points) else 0
        return fcluster(tree, height, "distance").astype(np.int64) - 1

    if count is None:
        most = max(2, min(_MOST_CHOSEN, len(points) // _SMALLEST_MEAN_SIZE))
        counts = np.unique(np.geomspace(2, most, 1 + round(np.log(most / 2) / np.log(_COUNT_STEP))).round())
        count = max(map(int, counts), key=lambda count: _merit(whitened, _refined(points, cut(count), 2)))
    return _refined(points, cut(count), _ROUNDS)


def sums(points: Matrix, labels: Rows) -> Matrix:
    """The (k, p) sum of each group's points."""
    return csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels))))) @ points


def silhouette(points: Matrix, labels: Rows) -> float:
    """The mean silhouette of unit points under the cosine distance. Costs O(m k p)."""
    sizes, own = np.bincount(labels), (np.arange(len(labels)), labels)
    if len(sizes) == 1:
        return 0.0
    distances = sizes - points @ sums(points, labels).T
    inside = distances[own] / np.maximum(sizes[labels] - 1, 1)
    distances[own] = np.inf
    outside = (distances / sizes).min(1)
    return float(np.mean((sizes[labels] > 1) * (outside - inside) / np.maximum(np.maximum(inside, outside), _ROUNDING)))


def names(centers: Matrix, texts: Matrix, words: Sequence[str], *, shortest: int = 2) -> list[str]:
    """Distinct names for k topics, from the (k, d) means of their vectors and the (v, d) unit texts of some words.

    A name starts with the word that fits best, and goes on with those that most set the topic apart from the others.
    It has `shortest` words, or more if an earlier topic has the same ones, or in the end a number.
    """
    fits = unit(centers) @ texts.T
    usual = fits.mean(0) if len(centers) > 1 else np.zeros(len(words))
    taken: Counter[frozenset[int]] = Counter()
    found = []
    for own in fits:
        ranked = [int(own.argmax()), *np.argsort(_CONTRAST * usual - own, kind="stable")[:_MOST_WORDS].tolist()]
        ranked = list(dict.fromkeys(ranked))[:_MOST_WORDS]
        choices = [ranked[:length] for length in range(shortest, _MOST_WORDS + 1)]
        chosen = min(choices, key=lambda choice: taken[frozenset(choice)] > 0)
        taken[frozenset(chosen)] += 1
        number = taken[frozenset(chosen)]
        found.append(", ".join(words[word] for word in chosen) + (f" ({number})" if number > 1 else ""))
    return found


def _merit(whitened: Matrix, labels: Rows) -> float:
    """The silhouette alone favours one coarse split, which tells little, so the labels' entropy counts too."""
    return silhouette(whitened, labels) * float(entr(np.bincount(labels) / len(labels)).sum()) ** 0.5


def _refined(points: Matrix, labels: Rows, rounds: int) -> Rows:
    """Spherical k-means from some labels. It stops before a round that would empty a group."""
    for _ in range(rounds):
        nearest = (points @ unit(sums(points, labels)).T).argmax(1)
        if np.array_equal(nearest, labels) or len(np.unique(nearest)) <= labels.max():
            break
        labels = nearest
    return labels
