"""Kernel ridge regression on the judged images, around the text score of the concept's name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector, unit
from mimsi_index.learn.kernel import gaussian
from mimsi_index.learn.space import Space

RIDGE = 0.3
TEXT_WEIGHT = 0.12


@dataclass(frozen=True)
class Evidence:
    """One concept's model. Its arrays of length n follow the order of the judged images it was fitted on.

    `direction` (d,) is a linear proxy: images whose stored vector has a large inner product with it tend to score high.
    Propagate with `f = strength * P f + (1 - strength) * evidence`, judged images clamped at `high` and `low`.
    `threshold` is a probability. `held_out` (n,) is each judged image's evidence had its own answer been left out.
    """

    weights: Vector
    mix: Vector
    text: Vector
    direction: Vector
    held_out: Vector
    strength: float
    low: float
    high: float
    slope: float
    intercept: float
    threshold: float

    def probability(self, scores: Vector) -> Vector:
        """Propagated scores as calibrated probabilities; increasing."""
        return 1 / (1 + np.exp(np.clip(-self.slope * scores - self.intercept, -60, 60)))


def prompts(name: str) -> list[str]:
    """The texts whose vectors `fit` takes for a concept."""
    return [name, f"a photo of {name}."]


def fit(space: Space, judged: Features, gram: Matrix, labels: Mask, texts: Sequence[Matrix | None]) -> list[Evidence]:
    """One model for each of c concepts that were judged on the same n embedded images; n may be 0.

    Takes `kernel(space, judged, judged)`, (n, c) labels and each concept's (prompts, d) text vectors or None.
    Costs O(n^3 + n^2 c).
    """
    mix = np.full(len(gram), 1 / len(gram), np.float32)
    priors = np.stack([_text_direction(space, text) for text in texts])
    inverse = np.linalg.inv(np.tensordot(mix, gram, 1) + RIDGE * np.eye(len(judged), dtype=np.float32))
    targets = labels.astype(np.float32)
    weights = inverse @ (targets - judged.vectors @ priors.T)
    held_out = targets - weights / inverse.diagonal()[:, None]
    directions = (priors + 0.5 * weights.T @ judged.vectors) / space.scale
    return [
        Evidence(weights[:, c].copy(), mix, priors[c], directions[c], held_out[:, c].copy(), 0.3, 0.0, 1.0, 10, -4, 0.5)
        for c in range(len(texts))
    ]


def evidence_of(space: Space, models: Sequence[Evidence], images: Features, block: Matrix) -> Matrix:
    """The (m, c) evidence of m embedded images under c models that were fitted on the same n judged images.

    `block` is `kernel(space, images, judged)`. Costs O(m * (n + d) * c).
    """
    weights = np.stack([model.mix[:, None] * model.weights for model in models], axis=2)
    return (block @ weights).sum(0) + images.vectors @ np.stack([model.text for model in models], axis=1)


def matching_regions(space: Space, model: Evidence, judged: Features, images: Features) -> Rows:
    """For each of m embedded images with bags, the place in its bag of the region that matches best; (m,)."""
    assert images.bags is not None and judged.bags is not None and space.region_axes is not None
    weights = np.repeat(model.weights / judged.bags.sizes, judged.bags.sizes)
    scores = gaussian(images.bags.regions, judged.bags.regions, 3.0) @ weights
    if len(space.region_axes) == len(model.text):
        scores += images.bags.regions @ (model.text @ unit(space.region_axes.T).T)
    return np.array([part.argmax() for part in np.split(scores, images.bags.offsets[1:-1])], np.int64)


def _text_direction(space: Space, text: Matrix | None) -> Vector:
    if text is None:
        return np.zeros_like(space.mean)
    direction = unit(text.mean(0))
    scores = (space.background - space.mean) / space.scale @ direction
    return direction * np.float32(TEXT_WEIGHT / np.sqrt((scores @ scores + 1 / len(direction)) / (len(scores) + 1)))
