"""Everyone's nearest neighbours at once, and how many cells a search must probe to find them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Metric, Rows, as_float32, chunks
from mimsi_index.neighbors import exact
from mimsi_index.neighbors.partition import TRAINING_ROWS_A_CELL, Partition, cell_count, groups

EXACT_LIMIT = 8192  # up to here a scan beats an index, and the graph is exact
SEARCH_RECALL = 0.99
SAMPLE_SEED = 0x6D696D7369  # not 0, with which a host may have chosen a part of the very same rows
_FEWEST_PROBES = 32  # the tail that sets the probes is thin, so a trial can miss it
_GRAPH_RECALL = 0.9
_MOST_GRAPH_PROBES = 12
_FEWEST_CANDIDATES = 40
_LARGEST_CELL = 4096
_TRIAL_QUERIES = 256
_CHUNK = 16384


@dataclass(frozen=True)
class Neighborhoods:
    """`neighbors` is (n, k) positions, nearest first, -1 where there are too few. The rest is None while exact."""

    neighbors: Rows
    partition: Partition | None = None
    cells: Rows | None = None
    probes: int = 0


def neighborhoods(vectors: NDArray[np.floating], k: int, metric: Metric) -> Neighborhoods:
    """Each of n vectors' k nearest others. Costs O(n^2 d) up to EXACT_LIMIT, then O(n^1.5 d).

    Past the limit, each vector is also offered to a few cells beside its own, and a cell's members are compared
    with everything offered to it in one matrix product.
    """
    n = len(vectors)
    found = np.full((n, k + 1), -1, np.int64)
    if n <= EXACT_LIMIT:
        points = as_float32(vectors)
        found[:, : min(n, k + 1)] = exact.nearest(points, points, k + 1, metric)
        return Neighborhoods(_copies_in_rings(vectors, _without_self(found)))

    shuffled = np.random.default_rng(SAMPLE_SEED).permutation(n)
    count = cell_count(n)
    partition = Partition.fit(as_float32(vectors[shuffled[: count * TRAINING_ROWS_A_CELL]]), count, metric)
    count = len(partition.centroids)
    near = np.concatenate(
        [partition.cells(partition.project(as_float32(part)), _MOST_GRAPH_PROBES) for part in chunks(vectors, _CHUNK)]
    )
    ranks = _cell_ranks(vectors, shuffled[-_TRIAL_QUERIES:], near[:, 0], partition, k, metric)
    spread = min(max(2, int(np.quantile(ranks, _GRAPH_RECALL)) + 1), near.shape[1])
    cells, offered = groups(near[:, 0], count), groups(near[:, :spread].ravel(), count)
    for members, offers in zip(cells, offered, strict=True):
        candidates = offers // spread
        if len(candidates) <= _FEWEST_CANDIDATES and len(members):  # nobody comes to outliers, so they go to others
            candidates = np.concatenate([cells[cell] for cell in np.unique(near[members])])
        for part, compared in _bounded(vectors, members, candidates):
            best = exact.nearest(as_float32(vectors[part]), as_float32(vectors[compared]), k + 1, metric)
            found[part, : best.shape[1]] = compared[best]
    probes = max(int(np.quantile(ranks, SEARCH_RECALL)) + 2, _FEWEST_PROBES)
    return Neighborhoods(_copies_in_rings(vectors, _without_self(found)), partition, near[:, 0], probes)


def _bounded(vectors: NDArray[np.floating], members: Rows, candidates: Rows) -> Iterator[tuple[Rows, Rows]]:
    """A cell's members and what to compare them with.

    k-means cannot split a group of copies, and comparing all its pairs would take quadratic time. The members of such
    a cell go in parts, by their distance from its middle, and a part is not compared with the other parts.
    """
    if len(members) <= _LARGEST_CELL:
        yield members, candidates
        return
    middle = as_float32(vectors[members[:: len(members) // _LARGEST_CELL]]).mean(0)
    closeness = [exact.closeness(middle, as_float32(vectors[part]), "l2") for part in chunks(members, _CHUNK)]
    visitors = np.setdiff1d(candidates, members)
    for part in np.array_split(members[np.argsort(np.concatenate(closeness))], len(members) // _LARGEST_CELL + 1):
        yield part, np.concatenate([part, visitors])


def _cell_ranks(
    vectors: NDArray[np.floating], trials: Rows, cells: Rows, partition: Partition, k: int, metric: Metric
) -> Rows:
    """For the true neighbours of some vectors, where each one's cell stands in the order a search would probe."""
    queries = as_float32(vectors[trials])
    starts = range(0, len(vectors), _CHUNK)
    finalists = np.hstack(
        [exact.nearest(queries, as_float32(vectors[s : s + _CHUNK]), k + 1, metric) + s for s in starts]
    )
    ranks = []
    for query, candidates, affinities in zip(
        queries, finalists, partition.affinities(partition.project(queries)), strict=True
    ):
        true = candidates[exact.best(exact.closeness(query, as_float32(vectors[candidates]), metric), k + 1)[1:]]
        ranks.append((affinities > affinities[cells[true], None]).sum(1))
    return np.concatenate(ranks)


def _without_self(found: Rows) -> Rows:
    """Drop each row's own position or, among more than k duplicates, its last."""
    own = found == np.arange(len(found))[:, None]
    own[~own.any(1), -1] = True
    return found[~own].reshape(len(found), found.shape[1] - 1)


def _copies_in_rings(vectors: NDArray[np.floating], neighbors: Rows) -> Rows:
    """Relink each group of more than k + 1 equal vectors, so that a path leads from any of them to any other.

    Ties would send all their links to the same few, and an answer about another of them would reach nobody.
    """
    k = neighbors.shape[1]
    equal: dict[bytes, list[int]] = defaultdict(list)
    for part in chunks(np.flatnonzero(vectors[:, 0] == vectors[neighbors[:, -1], 0]), _CHUNK):  # a quick first test
        for position in part[(vectors[part] == vectors[neighbors[part, -1]]).all(1)].tolist():
            equal[vectors[position].tobytes()].append(position)
    random = np.random.default_rng(0)
    for group in (np.array(group) for group in equal.values() if len(group) > k + 1):
        steps = np.append(1, 2 + random.choice(len(group) - 2, k - 1, replace=False))
        neighbors[group] = group[(np.arange(len(group))[:, None] + steps) % len(group)]
    return neighbors
