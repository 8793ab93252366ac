"""The default learner's shortcuts against plain, slow forms of the same sums."""

from dataclasses import replace

import numpy as np
import pytest

from mimsi_index.arrays import Bags, Features, unit
from mimsi_index.learn import calibration, evidence
from mimsi_index.learn.kernel import RIDGE, kernel, ridge_inverse
from mimsi_index.learn.space import Space, linear_scores
from tests.collection import Collection


@pytest.fixture(scope="module")
def world():
    collection = Collection.generate(900, noise=1.6)
    features = Features(unit(collection.vectors), Bags.of([unit(bag.astype("f")) for bag in collection.bags]))
    space = Space.fit(features, "cosine")
    return space, space.embed(features), collection.groups, features


def fit(space, images, labels):
    return evidence.fit(space, images, labels.reshape(len(images), -1), [None] * (labels.size // len(images)), None)


@pytest.mark.parametrize("count", [1, 64, 65, 333])
def test_the_ridge_inverse_is_the_inverse(world, count):
    space, images, *_ = world
    gram = kernel(space, images[:count], images[:count])
    exact = np.linalg.inv(gram.astype(float) + RIDGE * np.eye(count))
    np.testing.assert_allclose(ridge_inverse(gram), exact, atol=1e-4)


@pytest.mark.parametrize("spread", [0, 0.01, 0.3])
def test_the_ridge_on_near_copies_equals_a_float64_solution(world, spread):
    space, images, *_ = world
    random = np.random.default_rng(0)
    copies = unit(images[0] + spread * unit(random.normal(size=(1500, images.shape[1])))).astype("f")
    judged, targets = np.vstack([copies, images[1:200]]), (np.arange(1699) < 1500).astype("f")
    gram = kernel(space, judged, judged)
    exact = np.linalg.solve(gram.astype(float) + RIDGE * np.eye(len(gram)), targets)
    np.testing.assert_allclose(ridge_inverse(gram) @ targets, exact, atol=1e-5)


def test_an_embedding_depends_on_its_image_alone(world):
    space, images, _, features = world
    np.testing.assert_allclose(space.embed(features.take(np.array([5, 2]))), images[[5, 2]], atol=1e-6)


def test_a_linear_score_can_be_read_back_from_an_embedding(world):
    vectors = world[3].vectors
    space, direction = Space.fit(Features(vectors, None), "cosine"), unit(vectors[0] - vectors[1])
    found = linear_scores(space.embed(Features(vectors, None)), space.ratio_form(direction)[:, None])[:, 0]
    np.testing.assert_allclose(found + space.mean_score(direction), vectors @ direction, atol=1e-4)


def test_held_out_evidence_equals_a_refit_without_the_answer(world, monkeypatch):
    monkeypatch.setattr(evidence, "WRONG_ANSWERS", 0)
    space, images, groups, _ = world
    judged, labels = images[:30], groups[:30] == 0
    refits = []
    for place in range(30):
        others = np.arange(30) != place
        (own,) = fit(space, judged[others], labels[others])
        refits.append(evidence.evidence_of(space, [own.model], judged[others], judged[[place]])[0, 0])
    np.testing.assert_allclose(fit(space, judged, labels)[0].held_out, refits, atol=1e-4)


def test_concepts_fitted_together_equal_those_fitted_alone(world):
    space, images, groups, _ = world
    labels = groups[:100, None] == np.arange(3)
    for together, column in zip(fit(space, images[:100], labels), labels.T, strict=True):
        np.testing.assert_allclose(together.model.weights, fit(space, images[:100], column)[0].model.weights, atol=1e-4)


def test_a_revision_is_close_to_a_full_fit(world):
    space, images, groups, _ = world
    judged, labels = images[:510], groups[:510] == 0
    before = fit(space, judged[:500], labels[:500])[0].model
    before = replace(before, weights=np.pad(before.weights, (0, 10)))
    revised = evidence.revised(space, before, judged, np.arange(500, 510), labels[500:].astype("f"))
    models = [before, revised, fit(space, judged, labels)[0].model]
    old, new, full = evidence.evidence_of(space, models, judged, images[500:]).T
    assert np.abs(new - full)[:10].mean() < 0.1 * np.abs(old - full)[:10].mean()
    assert np.abs(new - full)[10:].mean() < np.abs(old - full)[10:].mean()


def test_influences_sum_to_the_evidence(world):
    space, images, groups, _ = world
    judged, labels = images[:40], groups[:40] == 0
    model = fit(space, judged, labels)[0].model
    shares, text = evidence.influences(space, model, judged, labels, images[77])
    assert shares.sum() + text == pytest.approx(
        evidence.evidence_of(space, [model], judged, images[[77]])[0, 0], abs=1e-4
    )


def test_contradictory_answers_never_turn_the_ranking_over():
    held_out = np.linspace(0, 1, 400, dtype=np.float32)
    curve = calibration.fitted(calibration.Calibration(10, 0.5), held_out, held_out < 0.5)
    chances = curve.probability(np.linspace(-50, 50, 1001))
    assert (np.diff(chances) >= 0).all() and 0 < chances[0] < chances[-1] < 1
