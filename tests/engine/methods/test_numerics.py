"""Scores stay right, and are never NaN, on data that makes the learners' equations ill-conditioned."""

import numpy as np
import pytest

from mimsi_index import Index
from tests.collection import Collection


def float64_ridge(judged, labels, others):
    """Kernel ridge regression on unit vectors, solved plainly."""
    weights = np.linalg.solve(np.exp(3 * (judged @ judged.T - 1)) + 0.3 * np.eye(len(judged)), labels)
    return np.exp(3 * (others @ judged.T - 1)) @ weights


@pytest.mark.parametrize(("yes", "no"), [(1500, 300), (5800, 400)])
def test_many_answers_on_a_fixed_camera_agree_with_a_float64_solution(tmp_path, yes, no):
    random = np.random.default_rng(0)
    camera = random.normal(size=64) + 0.2 * random.normal(size=(yes + 200, 64))
    rest = Collection.generate(no + 1400, dimension=64, groups=50, seed=1).vectors
    points = np.vstack([camera[:yes], rest[:no], camera[yes:], rest[no:]])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    labels, unjudged = np.arange(yes + no) < yes, range(yes + no, len(points))
    expected = float64_ridge(points[yes - 1000 : yes + no], labels[yes - 1000 :], points[unjudged]) > 0.5
    assert expected.sum() == 200
    with Index.create(tmp_path / "index", "vectors") as index:
        index.add_vectors(range(len(points)), points)
        for answers in range(10, yes), range(10):  # a full fit, then a small change to it
            index.feedback("camera", answers, range(yes, yes + no))
            scores = index.scores("camera", unjudged)
            assert np.isfinite(scores).all()
            assert np.mean((scores >= 0.5) != expected) < 0.005


def degenerate(kind):
    points = Collection.generate(120, dimension=8).vectors
    return {
        "copies": np.ones_like(points),
        "two points": points[np.arange(120) % 2],
        "a line": points[:, :1] * np.ones(8),
        "one dimension": points[:, :1],
        "huge": points * 1e13,
        "tiny": points * 1e-17,
        "one wild": np.vstack([points[:-1] * 1e-6, points[-1:] * 1e13]),
        "far from the origin": points + 1e6,
    }[kind]


@pytest.mark.parametrize("metric", ["cosine", "l2", "l1"])
@pytest.mark.parametrize(
    "kind", ["copies", "two points", "a line", "one dimension", "huge", "tiny", "one wild", "far from the origin"]
)
def test_no_score_is_nan(tmp_path, kind, metric):
    points = degenerate(kind)
    with Index.create(tmp_path / "index", "vectors", metric=metric) as index:
        index.add_vectors(range(3), points[:3])
        index.add_vectors(range(3, 120), points[3:])
        answers = {"one": ([0], []), "only no": ([], [1]), "few": ([0, 119], [1]), "many": (range(40), range(40, 80))}
        scores = [hit.score for like in (0, [0, 119], np.full(points.shape[1], 1e14)) for hit in index.query(like=like)]
        for name, (relevant, irrelevant) in answers.items():
            index.feedback(name, relevant, irrelevant)
            scores += [*index.scores(name, index.ids()), *(hit.score for hit in index.suggest(name))]
        assert np.isfinite(scores).all()
