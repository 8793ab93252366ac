"""The design of an audit: strata of images with like scores, and a random sample of each.

Any strata give valid estimates, as long as they are fixed before the draw. Good scores only make them more exact.
"""

from __future__ import annotations

import heapq

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector

STRATA = 8
OUTSIDE = -1  # the stratum of an image that is in none

# Neyman's allocation is best if the scores are right. The rest of the questions allow for their being wrong. The shares
# were chosen on generated scores, some of them badly calibrated or blind to a part of the yeses.
_BY_DOUBT, _BY_CLASS, _EVENLY = 0.5, 0.15, 0.35


def sampling_rates(chances: Vector, rarity: Vector) -> Vector:
    """How densely to sample each of n images. The rates add up to the sum of the answers' standard deviations.

    `chances` are those of a yes. `rarity` is any weight that favours small classes, whose precision is wanted too.
    """
    doubts = np.sqrt(chances * (1 - chances), dtype=np.float64) + 1e-4
    weights = rarity.astype(np.float64) + 1e-12
    return _BY_DOUBT * doubts + doubts.sum() * (_BY_CLASS * weights / weights.sum() + _EVENLY / len(chances))


def stratify(keys: Vector, rates: Vector, count: int = STRATA) -> Rows:
    """Cut n images, in the order of their keys, into up to `count` strata with equal sums of rates. O(n log n)."""
    order = np.argsort(keys, kind="stable")
    before = np.cumsum(rates[order]) - rates[order]
    strata = np.empty(len(keys), np.int64)
    strata[order] = np.unique((count * before / rates.sum()).astype(np.int64), return_inverse=True)[1]
    return strata


def allocate(shares: Vector, taken: Rows, left: Rows, count: int) -> Rows:
    """The stratum of each of the next `count` draws, in an order that is balanced wherever it is cut short.

    Strata are owed draws in proportion to their `shares`; they have had `taken`, and have `left` to give. One without
    any comes first. The rest follows the method of Sainte-Laguë.
    """

    def claim(stratum: int, had: int) -> tuple[bool, float, int, int]:
        return had > 0, (had + 0.5) / shares[stratum], stratum, had

    claims = sorted(claim(stratum, int(taken[stratum])) for stratum in np.flatnonzero(left).tolist())
    order: list[int] = []
    while claims and len(order) < count:
        *_, stratum, had = heapq.heappop(claims)
        order.append(stratum)
        if had + 1 < taken[stratum] + left[stratum]:
            heapq.heappush(claims, claim(stratum, had + 1))
    return np.array(order, np.int64)


def draw(strata: Rows, rates: Vector, drawn: Rows, wanted: Mask, count: int, random: np.random.Generator) -> Rows:
    """Up to `count` more of the `wanted` images, in the order to ask about them.

    Takes each image's stratum, each stratum's rate, and the images `drawn` so far. Costs O(n log n).
    """
    taken = np.bincount(strata[drawn[wanted[drawn]]], minlength=len(rates))
    free = wanted & (strata != OUTSIDE)
    free[drawn] = False
    candidates = np.flatnonzero(free)
    left = np.bincount(strata[candidates], minlength=len(rates))
    order = allocate(rates * (taken + left), taken, left, count)
    if not len(order):
        return NO_ROWS
    members = np.split(candidates[np.argsort(strata[candidates], kind="stable")], np.cumsum(left)[:-1])
    chosen = np.empty(len(order), np.int64)
    for stratum, number in zip(*np.unique(order, return_counts=True), strict=True):
        chosen[order == stratum] = random.choice(members[stratum], number, replace=False)
    return chosen
