import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import distance
from scipy.special import rel_entr

from mimsi_index.errors import InvalidInput
from mimsi_index.learn import measures
from mimsi_index.learn.measures import MEASURES, Statistics, distances, measure_named


def reference(measure, x, y, covariance):
    variance = covariance.diagonal()
    shrunk = 0.9 * covariance + 0.1 * np.diag(variance)
    similarity = x @ y / (np.linalg.norm(x) + np.linalg.norm(y))
    return {
        "cm": np.sum((x - y) ** 2 / variance / (x + y)),
        "minkowski": distance.minkowski(x, y, 3),
        "euclidean": distance.euclidean(x, y),
        "chebyshev": distance.chebyshev(x, y),
        "manhattan": distance.cityblock(x, y),
        "mahalanobis": distance.mahalanobis(x, y, np.linalg.inv(shrunk)) ** 2,
        "canberra": distance.canberra(x, y),
        "chi2": np.sum((x - y) ** 2 / ((x + y) / 2)),
        "jeffrey": np.sum(rel_entr(x, (x + y) / 2) + rel_entr(y, (x + y) / 2)),
        "wmv": distance.cityblock(x, y, 1 / np.sqrt(variance)),
        "czekanowski": 1 - 2 * np.minimum(x, y).sum() / (x + y).sum(),
        "inner_product": 1 - 2 * similarity / np.sqrt(len(x)),
        "weighted_manhattan": distance.cityblock(x, y, 1 / variance),
        "weighted_euclidean": distance.seuclidean(x, y, variance),
    }[measure]


@pytest.mark.parametrize("measure", MEASURES)
def test_measure_equals_its_formula_on_scaled_features(measure):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(30, 6)) * [1, 10, 100, 0.1, 5, 1] + 3).astype(np.float32)
    scaled = (vectors - vectors.min(0)) / np.ptp(vectors, axis=0).astype(float)
    centers = rng.uniform(0.1, 0.9, (3, 6)).astype(np.float32)
    expected = [[reference(measure, x, c, np.cov(scaled.T, bias=True)) for c in centers] for x in scaled]
    assert distances(vectors, centers, Statistics.of(vectors, measure), measure) == pytest.approx(
        np.array(expected), rel=2e-4
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("collection", [[[0, 7, 0], [1, 7, 0], [1, 7, 1e-38]], [[2, 2, 2]], [[-3e38] * 3, [3e38] * 3]])
def test_constant_zero_and_wild_features_give_finite_distances(measure, collection):
    collection = np.array(collection, np.float32)
    statistics = Statistics.of(collection, measure)
    vectors = np.concatenate([collection, np.float32([[0, 0, 0], [3e38, -3e38, 3e38], [-5, 9, -1]])])
    result = distances(vectors, statistics.scale(vectors), statistics, measure)
    assert np.isfinite(result).all()
    assert (result >= 0).all()


def test_compiled_cm_equals_numpy(monkeypatch):
    pytest.importorskip("numba")
    rng = np.random.default_rng(1)
    vectors = rng.normal(size=(3000, 37)).astype(np.float32)
    vectors[:, 4] = 2
    vectors.flags.writeable = False
    statistics = Statistics.of(vectors)
    arguments = vectors, statistics.scale(vectors[:5]), statistics, "cm", rng.uniform(0.5, 2, (5, 37)).astype("f4")
    expected = distances(*arguments)
    monkeypatch.setattr(measures, "_COMPILED_FROM", 0)
    assert distances(*arguments) == pytest.approx(expected, rel=1e-4)


def test_a_result_does_not_depend_on_what_the_process_ran_before():
    program = """
import numpy as np
from mimsi_index.learn.manhattan import l1_distances
from mimsi_index.learn.measures import Statistics, distances

vectors = np.random.default_rng(0).random((3000, 100), np.float32)
statistics = Statistics.of(vectors)

def run(rows, centers):
    return distances(vectors[:rows], vectors[:centers], statistics), l1_distances(vectors[:rows], vectors[:centers])

before = run(300, 40)
run(3000, 1000)
assert all(map(np.array_equal, run(300, 40), before))
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_small_job_does_not_import_numba():
    program = (
        "import sys, numpy; from mimsi_index.learn.measures import *; v = numpy.eye(200, dtype='f4');"
        "distances(v, v[:10], Statistics.of(v)); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_names():
    assert measure_named(" Weighted-Manhattan") == "weighted_manhattan"
    with pytest.raises(InvalidInput, match="canberra"):
        measure_named("hamming")
