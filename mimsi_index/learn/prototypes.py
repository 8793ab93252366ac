"""Diverse-density prototypes (Eq. 2-4 of the first paper) and the mapping of bags onto them (Eq. 5)."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mimsi_index.arrays import Bags, Mask, Matrix, Rows, chunks
from mimsi_index.learn.manhattan import l1_distances

FLOOR = 1e-6
_SIGMA_SHARE = 0.4
_SIGMA_SAMPLE = 48
_CANDIDATES_A_BLOCK = 2048
_PAIRS_A_BLOCK = 1 << 21


def sigma_of(bags: Bags) -> float:
    """The scale of Eq. 3-4: a fixed share of the median L1 distance between regions, from an even sample."""
    sample = bags.regions[_spread(len(bags.regions), _SIGMA_SAMPLE)]
    distances = l1_distances(sample, sample)
    apart = distances[distances > 0]
    return _SIGMA_SHARE * float(np.median(apart)) if len(apart) else 1.0


def log_densities(candidates: Matrix, bags: Bags, positive: Mask, negative: Mask | Matrix, sigma: float) -> Matrix:
    """The log diverse density of (c, d) candidates under m labellings of n bags, given as (n, m) masks; (c, m).

    A region matches with probability `exp(-L1^2 / sigma^2)`. A positive bag gives the chance that some region
    matches, a negative bag that none does; each is at least FLOOR, so that no one bag can veto a candidate.
    In place of a mask, `negative` may weigh each bag. Costs O(c regions d + c n m): the labellings share the distances.
    """
    densities = np.zeros((len(candidates), positive.shape[1]))
    for part, block in _blocks(bags, _PAIRS_A_BLOCK // len(candidates)):
        matches = np.ascontiguousarray(l1_distances(block.regions, candidates))
        matches *= np.float32(1 / sigma)
        np.minimum(matches, 8, out=matches)  # beyond this, exp would go through slow subnormal numbers
        matches *= -matches
        np.exp(matches, out=matches)
        some = matches[block.offsets[:-1]]
        for holders, regions in _later_regions(block):
            some[holders] += (1 - some[holders]) * matches[regions]
        densities += np.log(np.maximum(some, FLOOR)).T @ positive[part].astype(np.float32)
        densities += np.log(np.maximum(1 - some, FLOOR)).T @ negative[part].astype(np.float32)
    return densities.astype(np.float32)


def prototype_regions(bags: Bags, positive: Mask, negative: Mask | Matrix, sigma: float, threads: int = 1) -> Rows:
    """Eq. 2: for each of m labellings, given as (n, m) masks, the densest region of its positive bags.

    Returns (m,) positions in `bags.regions`, -1 for a labelling without a positive.
    Costs O(positive regions * regions * d), once for all labellings.
    """
    owners = np.repeat(np.arange(len(bags)), bags.sizes)

    def densest(block: Rows) -> tuple[Rows, Matrix]:
        densities = log_densities(bags.regions[block], bags, positive, negative, sigma)
        densities[~positive[owners[block]]] = -np.inf
        return block[densities.argmax(0)], densities.max(0)

    best, highest = np.full(positive.shape[1], -1), np.full(positive.shape[1], -np.inf)
    with ThreadPoolExecutor(threads) as pool:
        for regions, densities in pool.map(
            densest, chunks(np.flatnonzero(np.repeat(positive.any(1), bags.sizes)), _CANDIDATES_A_BLOCK)
        ):
            best, highest = np.where(densities > highest, regions, best), np.maximum(highest, densities)
    return best


def prototype_distances(bags: Bags, prototypes: Matrix) -> Matrix:
    """Eq. 5: the L1 distance from each prototype to the nearest region of each bag.

    Takes n bags and (m, d) prototypes; returns (n, m). Costs O(regions * m * d).
    """
    nearest = np.empty((len(bags), len(prototypes)), np.float32)
    for part, block in _blocks(bags, _PAIRS_A_BLOCK // max(1, len(prototypes))):
        nearest[part] = np.minimum.reduceat(l1_distances(block.regions, prototypes), block.offsets[:-1])
    return nearest


def _spread(count: int, limit: int) -> Rows:
    """At most `limit` of the positions below `count`, evenly spread."""
    return np.arange(count) if count <= limit else np.arange(limit) * count // limit


def _blocks(bags: Bags, regions: int) -> Iterator[tuple[slice, Bags]]:
    """Runs of bags that hold about so many regions each, as views."""
    step = max(1, regions * len(bags) // max(1, len(bags.regions)))
    for start in range(0, len(bags), step):
        offsets = bags.offsets[start : start + step + 1]
        yield slice(start, start + step), Bags(bags.regions[offsets[0] : offsets[-1]], offsets - offsets[0])


def _later_regions(bags: Bags) -> Iterator[tuple[Rows, Rows]]:
    """For the second, third... place in a bag: the bags that have such a region, and its position."""
    sizes = bags.sizes
    for place in range(1, sizes.max()):
        holders = np.flatnonzero(sizes > place)
        yield holders, bags.offsets[holders] + place
