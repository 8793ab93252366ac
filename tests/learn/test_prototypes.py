import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mimsi_index.arrays import Bags
from mimsi_index.learn import manhattan, prototypes
from mimsi_index.learn.prototypes import FLOOR, prototype_distances, prototype_regions, sigma_of


def random_bags(rng, n, d=5):
    return Bags.of([rng.normal(size=(rng.integers(1, 6), d)).astype(np.float32) for _ in range(n)])


def brute_force(bags, positive, negative, sigma):
    def density(point):
        none = [np.prod(1 - np.exp(-(np.abs(bags[i] - point).sum(1) ** 2) / sigma**2)) for i in range(len(bags))]
        chances = np.concatenate([1 - np.array(none)[positive], np.array(none)[negative]])
        return np.log(np.maximum(chances, FLOOR)).sum()

    candidates = np.flatnonzero(np.repeat(positive, bags.sizes))
    return max(candidates, key=lambda region: density(bags.regions[region].astype(float)), default=-1)


@pytest.mark.parametrize("seed", range(3))
def test_prototypes_equal_a_brute_force_search(seed, monkeypatch):
    monkeypatch.setattr(prototypes, "_CANDIDATES_A_BLOCK", 16)
    monkeypatch.setattr(prototypes, "_PAIRS_A_BLOCK", 400)
    rng = np.random.default_rng(seed)
    bags, draw = random_bags(rng, 30), rng.random((30, 4))
    positive, negative = draw < [0.3, 0.2, 0.5, 0], draw > [0.5, 1, 0.5, 0.5]
    sigma = sigma_of(bags)
    expected = [brute_force(bags, positive[:, c], negative[:, c], sigma) for c in range(4)]
    assert prototype_regions(bags, positive, negative, sigma).tolist() == expected


def test_one_identical_region_in_a_negative_bag_is_no_veto():
    rng = np.random.default_rng(0)
    bags = Bags.of([rng.normal(size=(3, 30)).astype(np.float32) for _ in range(2000)])
    relevant = np.arange(2000) < 20
    bags.regions[bags.offsets[:21]] = bags.regions[0]
    exact = prototype_regions(bags, relevant[:, None], ~relevant[:, None], sigma_of(bags))[0]
    np.testing.assert_array_equal(bags.regions[exact], bags.regions[0])


def test_identical_regions_have_a_prototype():
    bags = Bags.of([np.ones((2, 3), np.float32)] * 3)
    relevant = np.array([[False], [True], [True]])
    assert prototype_regions(bags, relevant, ~relevant, sigma_of(bags)).tolist() == [2]


def test_equation_5():
    rng = np.random.default_rng(5)
    bags, points = random_bags(rng, 40), rng.normal(size=(3, 5)).astype(np.float32)
    expected = [cdist(bags[i], points, "cityblock").min(0) for i in range(40)]
    np.testing.assert_allclose(prototype_distances(bags, points), expected, rtol=1e-5)
    assert prototype_distances(bags, points[:0]).shape == (40, 0)


@pytest.mark.parametrize("threshold", [1 << 60, 0])
@pytest.mark.parametrize(("n", "m", "d"), [(7, 300, 13), (200, 3, 1), (40, 200, 768)])
def test_faiss_and_the_compiled_loop_give_l1_distances(threshold, n, m, d, monkeypatch):
    monkeypatch.setattr(manhattan, "_COMPILED_FROM", threshold)
    monkeypatch.setattr(manhattan, "_COMPILED_FROM_ROWS", 0)
    rng = np.random.default_rng(6)
    left, right = rng.normal(size=(n, d)).astype(np.float32), rng.normal(size=(m, d)).astype(np.float32)
    np.testing.assert_allclose(manhattan.l1_distances(left, right), cdist(left, right, "cityblock"), rtol=1e-5)
