"""The space and a concept's model on plain arrays, against slow and exact ways to compute the same."""

import numpy as np
import pytest

from mimsi_index.arrays import NO_ROWS, Bags, unit
from mimsi_index.learn.auto import corrections, revision, ridge, weights
from mimsi_index.learn.auto.calibration import Calibration
from mimsi_index.learn.auto.concept import Concept
from mimsi_index.learn.auto.ensemble import Ensemble
from mimsi_index.learn.auto.names import Name
from mimsi_index.learn.auto.parts import Answers
from mimsi_index.learn.auto.space import Background, Encodings, Space, Vocabulary, region_places

GROUPS = np.arange(400) % 8


@pytest.fixture(scope="module")
def encodings():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(8, 32))[GROUPS] + 0.8 * random.normal(size=(400, 32))
    regions = vectors[:, None] + random.normal(size=(400, 3, 32))
    middle = random.normal(size=(8, 20))[GROUPS] + random.normal(size=(400, 20))
    return Encodings(*(own.astype(np.float32) for own in (unit(vectors), unit(regions), middle)))


@pytest.fixture(scope="module")
def space(encodings):
    return Space.fit(encodings, unit(np.random.default_rng(1).normal(size=(30, 32))).astype(np.float32))


@pytest.fixture(scope="module")
def images(space, encodings):
    return space.embed(encodings)


def fitted(space, images, rows, group, name=None):
    answers = Answers(images.take(rows), GROUPS[rows] == group, (NO_ROWS, NO_ROWS), name and name.odds[rows])
    return Concept.fit(Background.of(space, images), name, answers, weights.fitted())


def test_an_image_is_embedded_alike_alone_and_in_a_stored_space(space, encodings, images):
    alone = space.embed(encodings.take(np.array([7])))
    stored = space.packed().unpacked().embed(encodings)
    for name, view in images.views.items():
        np.testing.assert_allclose(alone.views[name][0], view[7], atol=1e-4)
        assert np.median(np.vecdot(stored.views[name], view)) > 0.995


def test_an_image_without_a_middle_layer_has_no_view_of_it(space, encodings):
    views = space.embed(Encodings(encodings.vectors[:3], encodings.regions[:3])).views
    assert not views["middle"].any() and not views["middle_graph"].any() and views["global_graph"].any()


def test_vectors_on_one_ray_differ_under_the_euclidean_metric():
    random, near = np.random.default_rng(0), np.arange(90) % 3
    points = (np.array([[-9, 0], [2, 0], [7, 0]])[near] + 0.1 * random.normal(size=(90, 2))).astype(np.float32)
    view = Space.fit(Encodings(points), None, "l2").embed(Encodings(points)).views["global"]
    assert (near[np.argsort(-view @ view.T)[:, :20]] == near[:, None]).all()


def test_a_long_bag_keeps_its_distinct_regions_and_a_short_one_repeats():
    long = np.zeros((9, 2), np.float32)
    long[4], long[7] = (1, 0), (0, 1)
    places = region_places(Bags.of([long, long[:2]]), 3)
    assert set(places[0]) == {0, 4, 7} and places[1].tolist() == [0, 1, 0]


@pytest.mark.parametrize("count", [30, 300])
def test_held_out_regressions_equal_a_refit_without_each_answer(images, count):
    judged, targets = images.take(slice(count)), (GROUPS[:count] == 0).astype(np.float32)
    held_out = ridge.solved(ridge.Gram.of(judged, judged).inverses["look"], targets[None])[1][0]
    matrix = ridge.kernels(judged.views, judged.views)["look"].astype(np.float64)
    for left_out in range(10):
        rest = np.delete(np.arange(count), left_out)
        solution = np.linalg.solve(matrix[np.ix_(rest, rest)] + ridge.RIDGE * np.eye(count - 1), targets[rest])
        assert held_out[left_out] == pytest.approx(matrix[left_out, rest] @ solution, abs=1e-4)


def test_concepts_scored_together_score_as_each_alone(space, encodings, images):
    texts = unit(np.stack([encodings.vectors[group == GROUPS].mean(0) for group in range(4)]))
    odds, background = space.name_odds(encodings, images.normalisers, texts), Background.of(space, images)
    names = [Name.of(text, odds[..., c], space, background, -texts) for c, text in enumerate(texts)]
    taught = np.arange(40), np.arange(40), np.arange(2), NO_ROWS
    concepts = [fitted(space, images, rows, c, names[c]) for c, rows in enumerate(taught)]
    concepts[1] = concepts[1].bare().supported(concepts[0].parts.support)
    alone = np.column_stack([concept.evidence(images, odds[..., c]) for c, concept in enumerate(concepts)])
    np.testing.assert_allclose(Ensemble(concepts).evidence(images, odds), alone, atol=1e-4)


def test_a_revision_comes_close_to_the_exact_regressions(space, images):
    before, exact = fitted(space, images, np.arange(300), 0), fitted(space, images, np.arange(310), 0)
    grown = revision.reordered(before, np.r_[:300, [-1] * 10]).supported(exact.parts.support)
    after = revision.revised(grown, GROUPS[:310] == 0, images.views["global"][300:310], np.arange(300, 310))

    def error(concept):
        found, wanted = (own.parts.scores(images, None) for own in (concept, exact))
        return sum(np.linalg.norm(found[part] - wanted[part]) for part in exact.parts.coefficients)

    assert error(after) < 0.7 * error(before)


def test_many_answers_correct_a_wrong_curve_and_few_leave_it():
    random, prior = np.random.default_rng(0), Calibration(1.0, 1.0, -2.0)
    evidence = random.normal(1, 1, 4000).astype(np.float32)
    truth = 1 / (1 + np.exp(-3 * (evidence - 1.2)))
    relevant = random.random(4000) < truth
    found = corrections.recalibrated(prior, evidence, relevant)
    assert np.abs(found.chance(found.log_odds(evidence)) - truth).mean() < 0.02
    assert corrections.recalibrated(prior, evidence[:20], relevant[:20]) == prior


def test_a_general_name_is_moved_away_from_the_mean_word_and_a_specific_one_stays():
    words = unit(np.random.default_rng(0).normal(size=(50, 32)) + 1).astype(np.float32)
    vocabulary, center = Vocabulary(words, 1.0, np.zeros(50), np.ones(50)), words.mean(0)
    general, specific = center + 0.7 * (words[0] - center), center + 2 * (words[0] - center)
    found = vocabulary.lengthened(np.stack([general, specific]))
    np.testing.assert_allclose(found, [center + 1.4 * (general - center), specific], atol=1e-6)


def test_chances_rise_through_both_slopes_and_stay_inside_0_and_1():
    curve = Calibration(threshold=2.0, slope=3.0, shift=-0.4, taper=0.5)
    np.testing.assert_allclose(curve.log_odds(np.array([0.0, 2.0, 3.0])), [-3, 0, 3])
    chances = curve.chance(curve.log_odds(np.array([-1e6, 0, 2, 3, 1e6])))
    assert (np.diff(chances) > 0).all() and chances[0] > 0 and chances[-1] < 1
    assert chances[2] == curve.chance_at_threshold == pytest.approx(0.401, abs=1e-3)
