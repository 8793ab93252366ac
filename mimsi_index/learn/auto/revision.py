"""A concept with many answers, after a few more: only the kernel regressions are solved again, and only nearby."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows
from mimsi_index.learn.auto import ridge
from mimsi_index.learn.auto.concept import Concept
from mimsi_index.learn.auto.parts import ridge_targets

_NEAREST, _SPREAD = 64, 96


def reordered(concept: Concept, places: Rows) -> Concept:
    """With its answers in another order, given each one's old place. A new answer, at -1, has no weight yet."""
    known = places >= 0
    coefficients = {part: (kernel, own[places] * known) for part, (kernel, own) in concept.parts.coefficients.items()}
    return replace(
        concept, parts=replace(concept.parts, coefficients=coefficients), held_out=concept.held_out[places] * known
    )


def revised(concept: Concept, relevant: Mask, changed: Matrix, new: Rows) -> Concept:
    """One step of block Gauss-Seidel, on the `new` answers and those nearest to the images whose answer has changed.

    Some random answers join them, which keeps the step from spilling over to images far away.
    Takes a `reordered` concept with the support of its n answers, and the (c, p) "global" view of those images.
    Costs O((c + 160) n p).
    """
    support, targets = concept.parts.support, ridge_targets(relevant)
    closeness = (support["global"] @ changed.T).max(1)
    spread = np.random.default_rng(len(relevant)).permutation(len(relevant))[:_SPREAD]
    block = np.unique(np.concatenate([new, np.argsort(-closeness)[: len(new) + _NEAREST], spread]))
    kernels = ridge.kernels({name: view[block] for name, view in support.items()}, support)
    regularisation = np.float32(ridge.RIDGE) * np.eye(len(block), dtype=np.float32)
    inverses = {name: np.linalg.inv(matrix[:, block] + regularisation) for name, matrix in kernels.items()}
    coefficients = {}
    for part, (kernel, old) in concept.parts.coefficients.items():
        residuals = targets[part.partition("_")[0]][block] - kernels[kernel] @ old - ridge.RIDGE * old[block]
        own = old.copy()
        own[block] += inverses[kernel] @ residuals
        coefficients[part] = kernel, own
    return replace(concept, parts=replace(concept.parts, coefficients=coefficients))
