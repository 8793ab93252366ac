import subprocess
import sys

import numpy as np
import pytest

from mimsi_index.arrays import Links
from mimsi_index.learn.propagation import SURVIVAL, harmonic_scores, mixed, propagate, symmetrized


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
def test_both_solvers_equal_the_dense_equation_11(n, alpha):
    rng = np.random.default_rng(n)
    first, second = random_links(rng, n), random_links(rng, n, 4)
    judged = rng.random(n) < 0.3
    labels = ((rng.random((n, 3)) < 0.4) & judged[:, None]).astype(np.float32)
    expected = equation_11(alpha * dense(first) + (1 - alpha) * dense(second), labels, judged)
    graph = mixed(first, second, alpha)
    for scores in (
        harmonic_scores(graph, labels, judged),
        harmonic_scores(graph, labels, judged, start=rng.random((n, 3))),
        propagate(graph, labels, 1, clamped=judged, tolerance=1e-7),
    ):
        np.testing.assert_allclose(scores[~judged], expected, atol=1e-5)
        np.testing.assert_array_equal(scores[judged], labels[judged])


@pytest.mark.parametrize("shape", [(200,), (200, 2), (200, 80)])
def test_damped_iteration_equals_the_dense_solution(shape):
    rng = np.random.default_rng(1)
    links, b = random_links(rng, 200), rng.random(shape).astype(np.float32)
    expected = np.linalg.solve(np.eye(200) - 0.8 * dense(links), b)
    np.testing.assert_allclose(propagate(links, b, 0.8), expected, atol=5e-4)
    np.testing.assert_allclose(propagate(links, b, 0.8, start=expected, steps=1), expected, atol=1e-5)


def test_each_column_can_have_its_own_clamped_rows():
    rng = np.random.default_rng(2)
    links, b, clamped = random_links(rng, 50), rng.random((50, 2)), rng.random((50, 2)) < 0.3
    alone = [propagate(links, b[:, c], 0.5, clamped=clamped[:, c]) for c in range(2)]
    np.testing.assert_allclose(propagate(links, b, 0.5, clamped=clamped).T, alone, atol=2e-4)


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


def test_symmetrized_graph_is_the_mean_of_both_directions():
    links = random_links(np.random.default_rng(3), 40)
    graph, degrees = symmetrized(links)
    np.testing.assert_allclose(graph.toarray() * degrees[:, None], (dense(links) + dense(links).T) / 2, atol=1e-6)
    np.testing.assert_allclose(propagate(graph, np.ones(40), 0.5), 2, atol=2e-4)


def test_a_small_problem_imports_no_scipy():
    code = """
import sys, numpy as np
from mimsi_index.arrays import Links
from mimsi_index.learn import affinity, propagation, prototypes
propagation.propagate(Links(np.zeros((500, 20), int), np.full((500, 20), 0.05, "f")), np.ones(500), 0.5)
assert not {"scipy", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
