import numpy as np
import pytest

from mimsi_index.arrays import Links
from mimsi_index.learn.propagation import SURVIVAL, harmonic_scores, mixed


def random_links(rng, n, k=6):
    neighbors = (np.arange(n)[:, None] + rng.integers(1, n, (n, k))) % n
    weights = rng.random((n, k))
    neighbors[::7, -1], weights[::7, -1] = -1, 0
    return Links(neighbors, (weights / weights.sum(1, keepdims=True)).astype(np.float32))


def dense(links):
    n = len(links.weights)
    matrix = np.zeros((n, n))
    np.add.at(matrix, (np.arange(n)[:, None], links.neighbors), links.weights)
    return matrix


def equation_11(matrix, labels, judged):
    free = ~judged
    return np.linalg.solve(np.eye(free.sum()) - matrix[free][:, free], matrix[free][:, judged] @ labels[judged])


@pytest.mark.parametrize("n", [60, 700])
@pytest.mark.parametrize("alpha", [0, 0.3, 1])
def test_the_solver_equals_the_dense_equation_11(n, alpha):
    rng = np.random.default_rng(n)
    first, second = random_links(rng, n), random_links(rng, n, 4)
    judged = rng.random(n) < 0.3
    labels = ((rng.random((n, 3)) < 0.4) & judged[:, None]).astype(np.float32)
    expected = equation_11(alpha * dense(first) + (1 - alpha) * dense(second), labels, judged)
    graph = mixed(first, second, alpha)
    for scores in (
        harmonic_scores(graph, labels, judged),
        harmonic_scores(graph, labels, judged, start=rng.random((n, 3))),
    ):
        np.testing.assert_allclose(scores[~judged], expected, atol=1e-5)
        np.testing.assert_array_equal(scores[judged], labels[judged])


def test_positives_alone_give_scores_that_fall_with_distance():
    n = 400
    chain = Links(np.maximum(np.arange(n) - 1, 0)[:, None], np.ones((n, 1), np.float32))
    judged = np.arange(n) == 0
    np.testing.assert_allclose(harmonic_scores(chain, judged, judged), SURVIVAL ** np.arange(n), atol=1e-5)
    assert not harmonic_scores(chain, np.zeros(n), judged).any()
    assert not harmonic_scores(chain, np.zeros(n), np.zeros(n, bool)).any()


def test_a_closed_group_scores_the_share_of_positives():
    neighbors = np.array([[1, 2]] * 4 + [[5, -1], [4, -1], [0, 4], [-1, -1]])
    weights = np.array([[0.5, 0.5]] * 4 + [[1, 0], [1, 0], [0.5, 0.5], [0, 0]], np.float32)
    scores = harmonic_scores(Links(neighbors, weights), np.arange(8) == 0, np.arange(8) < 4)
    np.testing.assert_allclose(scores, [1, 0, 0, 0, 0.25, 0.25, 0.625, 0.25])
