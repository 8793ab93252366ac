"""How alike two embedded images are, whatever the concept."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Features, Matrix
from mimsi_index.learn.space import Space


def kernel(space: Space, a: Features, b: Features) -> Matrix:
    """The (terms, len(a), len(b)) kernel between embedded images. Costs O(len(a) * len(b) * d)."""
    whole = gaussian(a.vectors, b.vectors, 1.0)
    if a.bags is None or b.bags is None or not whole.size:
        return np.stack([whole] * (1 if space.region_axes is None else 2))
    pairs = gaussian(a.bags.regions, b.bags.regions, 3.0)
    sums = np.add.reduceat(np.add.reduceat(pairs, a.bags.offsets[:-1], 0), b.bags.offsets[:-1], 1)
    return np.stack([whole, 2 * sums / np.outer(a.bags.sizes, b.bags.sizes).astype(np.float32)])


def gaussian(a: Matrix, b: Matrix, sharpness: float) -> Matrix:
    """exp(-sharpness * |a_i - b_j|^2 / 2); (len(a), len(b))."""
    values = a @ b.T
    values -= 0.5 * np.einsum("nd,nd->n", a, a)[:, None]
    values -= 0.5 * np.einsum("nd,nd->n", b, b)
    values *= sharpness
    return np.exp(np.minimum(values, 0, out=values), out=values)
