"""The members of a class that are most in doubt, found with bounded work."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector, chunks, positions_in
from mimsi_index.engine.clusters.assignment import Assignment, leading
from mimsi_index.engine.clusters.definition import Definition
from mimsi_index.engine.clusters.sample import SIZE, sample
from mimsi_index.engine.view import CHUNK, View
from mimsi_index.neighbors import exact

_NEWEST = SIZE // 4
_ENOUGH = 2  # times k: the members to choose among


def doubtful(view: View, own: Definition, column: int, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
    """Up to k allowed members that have no answer for the class, most doubtful first, and their memberships."""
    assignment = Assignment(view, own)
    judged = assignment.judged
    answered = judged.rows[judged.yes[:, column] | judged.no[:, column]]
    rows, shares, doubts = [NO_ROWS], [np.empty(0, np.float32)], [np.empty(0, np.float32)]
    for batch in _batches(view, allowed, len(judged.rows)):
        for part in chunks(batch, CHUNK):
            scores = assignment.scorer.scores(part)
            memberships = assignment.memberships(part, scores)
            members = (leading(memberships)[0] == column) & ~positions_in(answered, part)[1]
            rows.append(part[members])
            shares.append(memberships[members, column])
            doubts.append(-scores[members, column] if own.settings.method == "cm" else -_margins(memberships[members]))
        if sum(map(len, rows)) >= _ENOUGH * k:
            break
    order = exact.best(np.concatenate(doubts), k)
    return np.concatenate(rows)[order], np.concatenate(shares)[order]


def _margins(memberships: np.ndarray) -> Vector:
    """The log of the odds of each row's best class against its second."""
    best = np.sort(np.pad(memberships, ((0, 0), (1, 0))), axis=1)[:, -2:] + np.float32(1e-30)
    return np.log(best[:, 1] / best[:, 0])


def _batches(view: View, allowed: Mask | None, judged: int) -> Iterator[Rows]:
    """Every allowed row once. The first batch is the sample, the newest images and some that change each receipt.

    The more answers there are, the fewer doubts are left in the sample, and the more other rows join it.
    """
    drawn, mask = sample(view), view.live if allowed is None else allowed
    first = drawn.rows[mask[drawn.rows]]
    changed = view.changed_vectors(drawn.generation)
    assert changed is not None
    random = np.random.default_rng(view.header.receipts)
    if allowed is None and view.header.count > 2 * SIZE:
        others = random.integers(len(mask), size=min(judged // 2, SIZE))
    else:
        others = np.flatnonzero(mask)
        others = random.choice(others, SIZE - len(first), replace=False) if len(others) > 2 * SIZE else others
    others = np.setdiff1d(np.concatenate([others, changed[-_NEWEST:]]), first)
    first = np.concatenate([first, others[mask[others]]])
    yield first
    remaining = mask.copy()
    remaining[first] = False
    yield from chunks(random.permutation(np.flatnonzero(remaining)), CHUNK)
