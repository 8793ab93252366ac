"""Peers for cluster sets, on the centred global vectors: supervised classifiers, and two graph methods."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from mimsi_index.arrays import Matrix, Rows, unit
from tools.benchmarks.peers.learners import centered


class ClassLearners:
    def __init__(self, vectors: Matrix) -> None:
        self._points = centered(vectors)
        self._cosines = self._points @ self._points.T
        nearest = np.argsort(-self._cosines, axis=1)[:, :21]
        self._graphs = {
            "10 neighbours": self._graph(nearest[:, :10], gaussian=False),
            "10 weighted neighbours": self._graph(nearest[:, :11], gaussian=True),
            "20 weighted neighbours": self._graph(nearest, gaussian=True),
        }

    def scores(self, seeds: Rows, labels: Rows) -> Iterator[tuple[str, Matrix]]:
        """Each setting's name, and its (n, classes) scores."""
        from sklearn.linear_model import LogisticRegression

        points, targets = self._points, np.eye(labels.max() + 1, dtype=np.float32)[labels]
        yield "nearest centroid", points @ unit(targets.T @ points[seeds]).T
        for c in 1, 10, 100:
            model = LogisticRegression(C=c, class_weight="balanced", tol=1e-3).fit(points[seeds], labels)
            yield f"logistic regression, C={c}", model.decision_function(points)
        for gamma, ridge in (1, 0.1), (2, 0.3), (2, 0.03), (4, 0.1):
            kernel = np.exp(gamma * (self._cosines[:, seeds] - 1))
            solved = np.linalg.solve(kernel[seeds] + ridge * np.eye(len(seeds)), targets - targets.mean(0))
            yield f"kernel ridge, gamma={gamma}, ridge={ridge}", kernel @ solved
        sources = np.zeros((2, len(points), targets.shape[1]), np.float32)
        sources[:, seeds] = targets, targets - targets.mean(0)
        for name, graph in self._graphs.items():
            for alpha in 0.5, 0.9, 0.99:
                yield f"label spreading, {name}, alpha={alpha}", _spread(graph, sources[0], alpha)
            for steps in 20, 100:
                yield f"Poisson learning, {name}, {steps} steps", _poisson(graph, sources[1], steps)

    def _graph(self, nearest: Rows, *, gaussian: bool) -> csr_array:
        size, k = nearest.shape
        squares = 2 - 2 * np.take_along_axis(self._cosines, nearest, 1)
        weights = np.exp(-4 * squares / squares[:, -1:]) if gaussian else np.ones_like(squares)
        weights[nearest == np.arange(size)[:, None]] = 0
        directed = csr_array((weights.ravel(), nearest.ravel(), np.arange(size + 1) * k), shape=(size, size))
        return directed + directed.T


def _spread(graph: csr_array, sources: Matrix, alpha: float) -> Matrix:
    """Zhou et al., 2004."""
    scale, scores = graph.sum(1)[:, None] ** -0.5, sources
    for _ in range(60 if alpha > 0.5 else 15):
        scores = alpha * scale * (graph @ (scale * scores)) + (1 - alpha) * sources
    return scores


def _poisson(graph: csr_array, sources: Matrix, steps: int) -> Matrix:
    """Calder et al., 2020."""
    degrees, scores = graph.sum(1)[:, None], np.zeros_like(sources)
    for _ in range(steps):
        scores = (sources + graph @ scores) / degrees
    return scores
