"""Region probes: an image shows a concept if one region does. A probe is a direction, met by the best region."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Vector, unit

_MOST_BAGS = 16
_RANDOM_BAGS = 40
_MATCH_SHARPNESS = 4
_DENSITY_POWER = 5
_PICK_SHARPNESS = 10
_RIDGE = 2.0
_WEAK_BAGS, _WEAK_WEIGHT = 96, 0.3


def best_region(regions: Matrix, probes: Matrix) -> Matrix:
    """(t, n) products of (t, q) probes with the best of each image's (n, r, q) regions. Costs O(n r q t)."""
    n, r, q = regions.shape
    flat = regions.reshape(-1, q)
    # For a matrix product BLAS first copies the regions, which takes longer than two passes over them.
    products = np.stack([flat @ probe for probe in probes]) if len(probes) <= 2 else probes @ flat.T
    return np.ascontiguousarray(products.reshape(len(probes), n, r).swapaxes(1, 2)).max(1)


def density_probe(regions: Matrix, relevant: Mask, hints: Matrix, background: Matrix) -> tuple[Vector, Matrix]:
    """The mean of the relevant bags' regions, weighted by diverse density (Maron and Lozano-Perez, 1998).

    Takes the (n, r, q) regions of n answers, at least one relevant, and (n, r) log weights from the name and from
    boxes. Returns the (q,) probe, and (n, q) probes that each leave one answer out. Only the last 16 yeses take part,
    so the cost does not grow with n.
    """
    rows = np.flatnonzero(relevant)[-_MOST_BAGS:]
    bags, k = regions[rows], len(rows)
    matches = _matches(bags, bags)
    matches[np.arange(k), :, np.arange(k)] = 0
    chance = _matches(bags, background[:_RANDOM_BAGS]).mean(2, keepdims=True)
    # Column 0 counts every other bag, and column 1 + j leaves bag j out.
    support = matches.sum(2, keepdims=True) - np.pad(matches, ((0, 0), (0, 0), (1, 0)))
    weights = softmax(_DENSITY_POWER * np.log1p(np.maximum(support, 0) / chance) + hints[rows, :, None], 1)
    weights[np.arange(k), :, 1 + np.arange(k)] = 0
    probes = unit(weights.reshape(-1, 1 + k).T @ bags.reshape(-1, bags.shape[2]))
    held_out = np.tile(probes[0], (len(regions), 1))
    held_out[rows] = probes[1:]
    return probes[0], held_out


def contrast_probe(
    regions: Matrix, relevant: Mask, hints: Matrix, first: Vector, held_out: Matrix, background: Matrix
) -> tuple[Vector, Matrix]:
    """Ridge regression on the region of each answer that the `density_probe` picks: one round of MI-SVM's scheme.

    The picks of some random bags are weak negatives. Returns the probe and the (n, q) held-out probes.
    Costs O(n q (r + q) + q^3).
    """
    weak = background[-_WEAK_BAGS:]
    picks = np.concatenate([
        _picked(regions, np.einsum("nrq,nq->nr", regions, held_out) * _PICK_SHARPNESS + hints),
        _picked(weak, weak @ first * _PICK_SHARPNESS) * np.float32(_WEAK_WEIGHT**0.5),
    ])  # fmt: skip
    n, targets = len(regions), relevant.astype(np.float32)
    solved = np.linalg.solve(picks.T @ picks + _RIDGE * np.eye(picks.shape[1], dtype=np.float32), picks[:n].T).T
    probe = targets @ solved
    residuals = (targets - picks[:n] @ probe) / (1 - np.einsum("nq,nq->n", solved, picks[:n]))
    return unit(probe), unit(probe - solved * residuals[:, None])


def softmax(logits: Matrix, axis: int) -> Matrix:
    shares = np.exp(np.maximum(logits - logits.max(axis, keepdims=True), -50))
    return shares / shares.sum(axis, keepdims=True)


def _picked(regions: Matrix, logits: Matrix) -> Matrix:
    return unit((softmax(logits, 1)[:, None] @ regions)[:, 0])


def _matches(bags: Matrix, others: Matrix) -> Matrix:
    """(k, r, j): how well each region of k bags is matched in each of j others."""
    k, r, q = bags.shape
    cosines = (others.reshape(-1, q) @ bags.reshape(-1, q).T).reshape(len(others), -1, k * r).max(1)
    return np.exp(_MATCH_SHARPNESS * (cosines.T - 1)).reshape(k, r, len(others))
