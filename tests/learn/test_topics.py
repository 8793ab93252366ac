import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mimsi_index.arrays import unit
from mimsi_index.learn.topics import names, silhouette


def test_the_silhouette_is_that_of_all_pairs():
    random = np.random.default_rng(0)
    points, labels = unit(random.normal(size=(40, 5))), np.r_[random.integers(3, size=39), 3]
    distances, widths = cdist(points, points, "cosine"), []
    for row, own in zip(distances[:-1], labels, strict=False):
        inside = row[labels == own].sum() / ((labels == own).sum() - 1)
        outside = min(row[labels == other].mean() for other in range(4) if other != own)
        widths.append((outside - inside) / max(inside, outside))
    assert silhouette(points, labels) == pytest.approx(sum(widths) / 40)  # a group of one counts as 0


def test_a_name_says_what_sets_a_topic_apart():
    words = ["dog", "animal", "black", "white"]
    centers = np.array([[1, 0.5, 0.45, 0], [1, 0.5, 0, 0.45]])
    assert names(centers, np.eye(4), words) == ["dog, black", "dog, white"]
