"""A space whose sample holds no single image: each is replaced by the mean of a few that resemble each other."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from mimsi_index.arrays import Matrix, Rows
from mimsi_index.learn.auto.space import Space
from mimsi_index.learn.auto.whitening import nearest

GROUP = 4
LEAST_SAMPLE = 256  # the means of a smaller one would change the scores by more than 0.03


def aggregated(space: Space) -> Space:
    """Scores almost as the space does, and has a quarter as many distinct rows to store. Costs O(m^2 p).

    A space with less than `LEAST_SAMPLE` images stays as it is.
    """
    if exposed(space):
        return space
    groups = grouped(np.hstack(list(space.sample.values())), GROUP)
    sizes = np.bincount(groups).astype(np.float32)
    averaging = csr_array((1 / sizes[groups], (groups, np.arange(len(groups)))))
    sample, graphs = (
        {name: (averaging @ rows)[groups] for name, rows in own.items()} for own in (space.sample, space.graphs)
    )
    return replace(space, sample=sample, graphs=graphs)


def exposed(space: Space) -> int:
    """How many single images the `aggregated` space holds."""
    size = len(space.sample["global"])
    return size if size < LEAST_SAMPLE else 0


def grouped(points: Matrix, size: int) -> Rows:
    """The group of each of m points. A group has at least `size` members, if there are so many. Costs O(m^2 p).

    Points with close neighbours choose first. The few that are left join their nearest.
    """
    cosines = points @ points.T
    groups, count = np.full(len(points), -1), 0
    for point in np.argsort(-nearest(cosines, size)[1].mean(1), kind="stable").tolist():
        free = np.flatnonzero(groups < 0)
        if len(free) < size:
            break
        if groups[point] < 0:
            groups[free[np.argpartition(-cosines[point, free], size - 1)[:size]]] = count
            count += 1
    left = groups < 0
    groups[left] = groups[~left][cosines[left][:, ~left].argmax(1)] if count else 0
    return groups
