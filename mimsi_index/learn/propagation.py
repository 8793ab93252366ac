"""Scores spread over the neighbour graph: the harmonic solution of the first paper's Eq. 11."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mimsi_index.arrays import Links, Mask, Matrix, offsets_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SURVIVAL = 0.99
_DENSE_ROWS = 200
_STEPS_A_CHECK = 3
_PLAIN_STEPS = 25
_RESIDUAL = 1e-7


def mixed(global_links: Links, prototype_links: Links, alpha: float) -> Links:
    """The graph `alpha P_global + (1 - alpha) P_prototype`, as (n, k + k') links."""
    if alpha in (0, 1):
        return global_links if alpha else prototype_links
    return Links(
        np.hstack([global_links.neighbors, prototype_links.neighbors]),
        np.hstack([np.float32(alpha) * global_links.weights, np.float32(1 - alpha) * prototype_links.weights]),
    )


def transitions(links: Links) -> csr_array:
    """P as an (n, n) sparse matrix. Costs O(n k)."""
    from scipy.sparse import csr_array

    n = len(links.weights)
    used = links.weights > 0
    return csr_array((links.weights[used], links.neighbors[used], offsets_of(used.sum(1))), shape=(n, n))


def neighbor_means(links: Links, scores: Matrix) -> Matrix:
    """`P f` for n rows of links whose neighbours index (m,) or (m, c) scores; returns (n,) or (n, c)."""
    if scores.ndim == 1:
        return np.einsum("nk,nk->n", links.weights, scores.take(links.neighbors))
    return (links.weights[:, None] @ scores.take(links.neighbors, axis=0))[:, 0]


def harmonic_scores(
    graph: Links | csr_array, labels: Matrix | Mask, judged: Mask, *, start: Matrix | None = None
) -> Matrix:
    """Eq. 11, `f_u = (I - P_uu)^-1 P_ul y_l`, for (n,) or (n, c) labels of 0 or 1, read at the (n,) judged rows.

    A score is the chance that a walk along the links meets a yes before a no. Where Eq. 11 says nothing:

    - A column without a no would be constant. Its walks survive each step with probability SURVIVAL, so that
      scores fall with the distance from the positives.
    - A group that no link leads out of makes the system singular. Its images score the share of yes among the
      judged, or 0 in a column without a no.

    Solved directly up to a few hundred unjudged rows, else by iterating from `start`, O(n k c) a step.
    """
    matrix = transitions(graph) if isinstance(graph, Links) else graph
    scores = np.array(labels, np.float64).reshape(len(labels), -1)
    if not judged.any():
        return np.zeros(labels.shape, np.float32)
    share = scores[judged].mean(0)
    scores[~judged] = np.where(share == 1, 0, share)
    free = np.flatnonzero(_reaching(matrix, judged) & ~judged)
    scores[free] = 0
    outgoing = matrix[free].astype(np.float64)
    # float32 weights can sum to just over 1, which would outweigh a faint link out of a group.
    outgoing.data *= np.repeat((1 - 1e-12) / outgoing.sum(axis=1), np.diff(outgoing.indptr))
    inner, sources = outgoing[:, free], outgoing @ scores
    guess = sources if start is None else start.reshape(scores.shape)[free]
    for a, columns in ((1.0, np.flatnonzero(share < 1)), (SURVIVAL, np.flatnonzero(share == 1))):
        if len(columns) and len(free):
            scores[np.ix_(free, columns)] = _solution(a * inner, a * sources[:, columns], guess[:, columns])
    return scores.clip(0, 1).astype(np.float32).reshape(labels.shape)


def _reaching(matrix: csr_array, targets: Mask) -> Mask:
    """The rows from which links lead to a target."""
    from scipy.sparse.csgraph import dijkstra

    near = targets | (matrix @ targets.astype(np.float32) > 0)
    if near.all():
        return near
    return np.isfinite(dijkstra(matrix.T, indices=np.flatnonzero(near), unweighted=True, min_only=True))


def _solution(inner: csr_array, sources: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The (u, c) solution of `(I - inner) f = sources`."""
    if len(sources) <= _DENSE_ROWS:
        return np.linalg.solve(np.eye(len(sources)) - inner.toarray(), sources)
    solution, goal = guess.astype(np.float64), _RESIDUAL * np.linalg.norm(sources, axis=0)
    for step in range(_PLAIN_STEPS):  # where most images are judged, these settle all columns at once
        previous, solution = solution, inner @ solution + sources
        if step % _STEPS_A_CHECK == 0 and not (unsettled := np.linalg.norm(solution - previous, axis=0) > goal).any():
            return solution
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import bicgstab, lgmres

    system = eye_array(len(sources), format="csr") - inner
    for column in np.flatnonzero(unsettled):
        source, first = sources[:, column], solution[:, column]
        found, failed = bicgstab(system, source, first, rtol=_RESIDUAL, maxiter=1000)
        # BiCGSTAB is the faster, but breaks down on some graphs, such as chains.
        solution[:, column] = lgmres(system, source, first, rtol=_RESIDUAL)[0] if failed else found
    return solution
