import numpy as np
import pytest

from mimsi_index.pca import principal_axes


@pytest.mark.parametrize("shape", [(300, 20), (12, 50), (780, 800)])
@pytest.mark.parametrize("scale", [1e-15, 1, 1e14])
def test_the_axes_are_those_of_a_full_svd(shape, scale):
    points = np.random.default_rng(0).normal(size=shape) * 0.8 ** np.arange(shape[1]) * scale
    _, lengths, exact = np.linalg.svd(points)
    axes, variances = principal_axes(points.astype("f"), 5)
    np.testing.assert_allclose(np.abs(exact[:5] @ axes), np.eye(5), atol=1e-3)
    np.testing.assert_allclose(variances, lengths[:5] ** 2 / len(points), rtol=1e-3)


@pytest.mark.parametrize("shape", [(1, 8), (4, 8), (30, 3), (800, 780)])
def test_points_without_variance_still_get_orthonormal_axes(shape):
    axes, variances = principal_axes(np.zeros(shape, "f"), 5)
    np.testing.assert_allclose(axes.T @ axes, np.eye(min(5, *shape)), atol=1e-6)
    assert not variances.any()
