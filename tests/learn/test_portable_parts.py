"""The two steps that make a model fit to leave its index."""

import numpy as np
import pytest
from scipy.special import expit

from mimsi_index.arrays import unit
from mimsi_index.learn.auto.distillation import Student
from mimsi_index.learn.auto.microaggregation import grouped


@pytest.mark.parametrize("count", [1, 3, 4, 7, 102])
@pytest.mark.parametrize("copies", [False, True])
def test_no_point_is_left_in_a_smaller_group(count, copies):
    points = np.ones((count, 5)) if copies else unit(np.random.default_rng(0).normal(size=(count, 5)))
    assert np.bincount(grouped(points, 4)).min() >= min(count, 4)


def test_groups_follow_the_clusters():
    random = np.random.default_rng(0)
    own = random.permutation(np.arange(40) % 5)
    groups = grouped(unit(np.eye(5)[own] + 0.05 * random.normal(size=(40, 5))), 4)
    assert all(len(set(own[groups == group])) == 1 for group in set(groups))


def test_a_student_recovers_a_logistic_teacher():
    random = np.random.default_rng(0)
    points, weights = unit(random.normal(size=(2500, 8))).astype(np.float32), 4 * random.normal(size=(8, 3))
    chances = expit(points @ weights - [0, 3, 6])
    assert np.abs(Student.fit(points[:2000], chances[:2000]).chances(points[2000:]) - chances[2000:]).max() < 0.03
