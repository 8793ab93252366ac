"""Classes in competition."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows
from mimsi_index.learn.atlas import Atlas


@dataclass(frozen=True)
class Classifier:
    weights: Matrix

    def scores(self, support: Matrix, points: Matrix) -> Matrix:
        return np.exp(points @ support.T - 1) @ self.weights


def fit(atlas: Atlas, points: Matrix, yes: Mask, no: Mask) -> tuple[Rows, Classifier]:
    gram = np.exp(points @ points.T - 1) + np.eye(len(points), dtype=np.float32) / 10
    return np.arange(len(points)), Classifier(10 * np.linalg.solve(gram, yes.astype(np.float32)))
