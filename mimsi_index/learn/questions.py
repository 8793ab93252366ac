"""Which images to ask about: those whose answers would settle the most doubt about the others."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Rows, Vector
from mimsi_index.learn.kernel import RIDGE, cosines, kernel, of_cosines, ridge_inverse
from mimsi_index.learn.space import Space

BATCH = 64  # the most that one pool should yield
_POOL = 384
_NEAREST_ANSWERS = 256
_NEAR_DUPLICATE, _DUPLICATE = 0.9, 0.9999
_LEANING = 1.5  # or the many images that are almost surely irrelevant would outweigh the doubtful ones


def pool(probabilities: Vector, counts: Vector, lots: Vector, size: int = _POOL) -> tuple[Rows, Vector]:
    """A sample of candidates that leans toward the doubtful, and how much doubt each stands for.

    Candidate i stands for `counts[i]` images; `lots` are uniform in (0, 1]. This is priority sampling.
    """
    doubt = counts * (probabilities.astype(np.float64) * (1 - probabilities)) ** _LEANING
    priority = doubt / lots
    order = np.argsort(-priority)
    floor = priority[order[size]] if len(order) > size else 0
    return order[:size], (np.maximum(doubt[order[:size]], floor) / doubt.max()).astype(np.float32)


def choose(space: Space, images: Matrix, doubt: Vector, judged: Matrix, asked: Matrix, k: int) -> Rows:
    """Up to k of m embedded images, greedily by how far each cuts the doubt-weighted variance of all of them.

    The variance is the Gaussian process's, given the judged images and those chosen so far; it does not depend on
    what the answers turn out to be. Near-duplicates of `asked` or of each other are chosen only when nothing else
    is left, and copies never. Costs O(m^2 (D + k) + m n D).
    """
    alike = cosines(images, images)
    covariance = of_cosines(space, alike.copy())
    known = np.concatenate([judged, asked])
    block = kernel(space, known, images)
    nearest = np.argsort(-(block @ doubt))[:_NEAREST_ANSWERS]
    known, block = known[nearest], block[nearest]
    covariance -= block.T @ (ridge_inverse(kernel(space, known, known)) @ block)
    nearness = cosines(images, asked).max(1, initial=-1)
    chosen = []
    for _ in range(k):
        free = nearness < _NEAR_DUPLICATE
        if not free.any() and not (free := nearness < _DUPLICATE).any():
            break
        variance = covariance.diagonal() + np.float32(RIDGE)
        best = int(np.where(free, np.square(covariance) @ doubt / variance, -1).argmax())
        chosen.append(best)
        nearness = np.maximum(nearness, alike[best])
        covariance -= np.outer(covariance[best], covariance[best] / variance[best])
    return np.array(chosen, np.int64)
