import numpy as np
import pytest
from scipy.optimize import minimize

from mimsi_index.learn.affinity import RIDGE, lnp_weights


def reference_weights(point, neighbors):
    spokes = neighbors.astype(float) - point
    gram = spokes @ spokes.T
    k = len(gram)
    gram = gram / gram.trace() + RIDGE * np.eye(k)
    total = {"type": "eq", "fun": lambda w: w.sum() - 1, "jac": lambda w: np.ones(k)}
    return minimize(
        lambda w: (w @ gram @ w, 2 * gram @ w),
        np.full(k, 1 / k),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * k,
        constraints=total,
        options={"ftol": 1e-16, "maxiter": 1000},
    ).x


@pytest.mark.parametrize(("k", "d"), [(10, 64), (10, 2), (20, 5), (6, 1), (1, 3)])
def test_weights_equal_a_reference_qp_solver(k, d):
    rng = np.random.default_rng(k * d)
    points = rng.normal(size=(25, d)).astype(np.float32)
    neighbors = (rng.normal(size=(25, k, d)) * rng.uniform(0.2, 2, (25, k, 1))).astype(np.float32)
    valid = rng.random((25, k)) < 0.85
    valid[:, 0] = True
    neighbors[~valid] = np.nan
    weights = lnp_weights(points, neighbors, valid)
    assert weights.dtype == np.float32
    assert not weights[~valid].any()
    for point, around, used, found in zip(points, neighbors, valid, weights, strict=True):
        np.testing.assert_allclose(found[used], reference_weights(point, around[used]), atol=2e-4)


def test_copies_share_their_weight_and_a_lone_point_has_none():
    neighbors = np.zeros((3, 4, 2), np.float32)
    neighbors[1, 2:] = 5
    valid = np.array([[True] * 4, [True] * 4, [False] * 4])
    weights = lnp_weights(np.zeros((3, 2), np.float32), neighbors, valid)
    np.testing.assert_allclose(weights, [[0.25] * 4, [0.5, 0.5, 0, 0], [0] * 4], atol=1e-3)


@pytest.mark.parametrize("scale", [1e-12, 1e25])
def test_weights_do_not_depend_on_units_or_batch(scale):
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(3000, 11, 4)).astype(np.float32)
    valid = np.ones((3000, 10), bool)
    whole = lnp_weights(cloud[:, 0], cloud[:, 1:], valid)
    scaled = cloud[-5:] * np.float32(scale)
    np.testing.assert_allclose(lnp_weights(scaled[:, 0], scaled[:, 1:], valid[-5:]), whole[-5:], atol=1e-3)


@pytest.mark.parametrize(("n", "k"), [(0, 4), (3, 0)])
def test_empty_input(n, k):
    assert lnp_weights(np.zeros((n, 2)), np.zeros((n, k, 2)), np.ones((n, k), bool)).shape == (n, k)
