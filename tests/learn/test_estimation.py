"""The design and the estimator of audits, on generated scores."""

import numpy as np
import pytest

from mimsi_index.engine.catalog.areas import shared_pixels
from mimsi_index.learn import sampling
from tools.data.simulated_audit import Population, columns


@pytest.mark.parametrize(
    ("share", "separation", "faults"),
    [
        (0.02, 3.0, {}),
        (0.03, 3.0, {"hidden": 0.6, "sharpness": 1.5}),
        (0.15, 1.5, {"shift": -2}),
        (0.4, 2.0, {"sharpness": 2, "shift": 1}),
        (0.05, 0.5, {"sharpness": 6, "shift": 10}),
    ],
    ids=["rare", "blind to most", "timid", "common and bold", "sure and nearly useless"],
)
def test_intervals_hold_the_truth_whatever_the_scores_are_worth(share, separation, faults):
    population = Population.generate(share, separation, **faults, size=1500)
    assert columns(population.simulate(300, np.random.default_rng(0)))[:3].mean(1).min() >= 0.93


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_good_scores_halve_the_error_and_narrow_the_interval(share):
    *_, errors, widths = columns(Population.generate(share, 3.0).simulate(200, np.random.default_rng(0)))
    assert np.sqrt(np.mean(errors**2)) < 0.5 and widths.mean() < 3.5


def test_a_sample_without_a_yes_follows_the_rule_of_three():
    population = Population(np.arange(100_000) == 0, np.full(100_000, 1e-9, np.float32))
    found = population.estimate(population.draw(np.random.default_rng(0)))
    assert found.counts.high[0] / 100_000 == pytest.approx(1 - 0.05 ** (1 / 200), rel=0.01)


def test_draws_are_in_proportion_wherever_they_stop():
    shares, left = np.array([1.0, 2.0, 5.0, 100.0]), np.array([99, 99, 99, 2])
    order = sampling.allocate(shares, np.zeros(4, int), left, 82)
    assert sorted(order[:4]) == [0, 1, 2, 3]
    assert np.bincount(order[:42]).tolist() == [5, 10, 25, 2]
    assert np.bincount(order).tolist() == [10, 20, 50, 2]


def test_shared_pixels_are_those_counted_one_by_one():
    random = np.random.default_rng(0)
    corners = random.integers(0, 40, (30, 2))
    windows = np.hstack([corners, corners + random.integers(1, 20, (30, 1))])
    covers = np.zeros((30, 60, 60))
    for own, (left, top, right, bottom) in zip(covers, windows, strict=True):
        own[top:bottom, left:right] = 1
    assert shared_pixels(windows) == pytest.approx((covers / np.maximum(covers.sum(0), 1)).sum((1, 2)))
