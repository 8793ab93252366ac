import numpy as np
import pytest

from mimsi_index.arrays import unit
from mimsi_index.neighbors import exact
from mimsi_index.neighbors.graph import EXACT_LIMIT, neighborhoods
from tests.collection import Collection


@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize("copies", [0, 6000, EXACT_LIMIT + 1000])
def test_the_graph_is_near_the_exact_one_among_any_number_of_copies(metric, copies):
    points = unit(Collection.generate(EXACT_LIMIT + 1000, groups=50).vectors)
    points[:copies] = points[0]
    neighbors, trials = neighborhoods(points, 10, metric).neighbors, np.arange(0, len(points), 23)
    assert (neighbors >= 0).all() and (neighbors != np.arange(len(points))[:, None]).all()
    true = exact.nearest(points[trials], points, 11, metric)[:, -1:]
    bar = exact.closeness(points[trials], points[true], metric)
    assert (exact.closeness(points[trials], points[neighbors[trials]], metric) >= bar - 1e-5).mean() > 0.9
