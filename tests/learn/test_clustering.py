import numpy as np
import pytest

from mimsi_index.learn.clustering import allowed, closeness, memberships, seeded_kmeans
from mimsi_index.learn.measures import Statistics


@pytest.fixture
def blobs():
    rng = np.random.default_rng(0)
    truth = np.arange(150) % 3
    vectors = (np.eye(3, 5)[truth] * 8 + rng.normal(size=(150, 5))).astype(np.float32)
    seeds = np.eye(150, 3, dtype=bool)
    return vectors, truth, seeded_kmeans(vectors, seeds, Statistics.of(vectors), "cm")


def test_centres_are_the_means_of_their_members(blobs):
    vectors, truth, clusters = blobs
    assert (clusters.distances(vectors).argmin(axis=1) == truth).all()
    means = np.array([vectors[truth == j].mean(axis=0) for j in range(3)])
    assert clusters.statistics.unscale(clusters.centers) == pytest.approx(means, abs=1e-4)


def test_a_step_follows_equation_5_and_an_empty_set_adds_nothing(blobs):
    vectors, _, clusters = blobs
    yes, no = np.zeros((2, 4, 3), bool)
    yes[[0, 3], 0] = no[1, 0] = no[2, 1] = True
    x, c = clusters.statistics.scale(vectors[:4]), clusters.centers
    expected = [c[0] + 0.33 * (x[[0, 3]].mean(0) - c[0]) - 0.33 * (x[1] - c[0]), c[1] - 0.33 * (x[2] - c[1]), c[2]]
    assert clusters.moved(vectors[:4], yes, no).centers == pytest.approx(np.clip(expected, 0, 1), abs=1e-6)


def test_reweighting_favours_the_features_that_relevant_images_agree_on(blobs):
    vectors, truth, clusters = blobs
    emphasis = clusters.reweighted(vectors, (truth[:, None] == np.arange(3)) & [True, True, False]).emphasis
    assert emphasis[0, :3].min() > 1 > emphasis[0, 3:].max()
    assert np.log(emphasis).mean(axis=1) == pytest.approx(0, abs=1e-5)
    assert emphasis[2] == pytest.approx(1)


def test_memberships_are_inverse_distances_corrected_by_answers():
    yes, no = np.zeros((2, 5, 3), bool)
    no[1, 0] = yes[2, 2] = no[3] = True
    distances = np.float32([[1, 2, 2]] * 4 + [[3, 0, 3]])
    expected = [[0.5, 0.25, 0.25], [0, 0.5, 0.5], [0, 0, 1], [0, 0, 0], [0, 1, 0]]
    assert memberships(closeness(distances), allowed(yes, no)) == pytest.approx(np.array(expected))
