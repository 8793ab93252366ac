import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from xxhash import xxh3_64_intdigest

from mimsi_index import Index, InvalidInput, NotFound
from mimsi_index.arrays import Bags
from mimsi_index.engine.methods import prototypes
from mimsi_index.engine.methods.lnp import concepts, prototype_graph
from mimsi_index.learn.affinity import lnp_weights
from mimsi_index.learn.alpha import ALPHAS
from mimsi_index.learn.prototypes import sigma_of
from tests.collection import Collection
from tests.learn.test_propagation import equation_11
from tests.learn.test_prototypes import brute_force

NAMES = ["a", "b", "c"]
JUDGED = 45
DATA = Collection.generate(130, dimension=8, groups=3, noise=0.9)
DATA.vectors[:] += np.random.default_rng(1).normal(size=DATA.vectors.shape)  # so that the bags add something


@pytest.fixture
def taught(tmp_path):
    with Index.create(tmp_path / "lnp.mimsi", "vectors", metric="l1") as index:
        DATA.add_to(index, range(120))
        teach(index)
        yield index


def teach(index):
    index.label({DATA.ids[i]: NAMES[DATA.groups[i]] for i in range(JUDGED)}, complete=True)
    for name in NAMES:
        index.define(name, method="lnp")


def lot(name):
    return xxh3_64_intdigest(name.encode()) >> 1


def affinities(points):
    distances = cdist(points, points, "cityblock") + np.diag(np.full(len(points), np.inf))
    near, matrix = distances.argsort(1)[:, :10], np.zeros(distances.shape)
    np.put_along_axis(matrix, near, lnp_weights(points, points[near], near >= 0), 1)
    return matrix


def paper_prototypes(known):
    order = sorted(range(JUDGED), key=lambda i: lot(DATA.ids[i]))
    bags, groups, known = Bags.of([DATA.bags[i] for i in order]), DATA.groups[order], known[order]
    found = [brute_force(bags, known & (groups == g), known & (groups != g), sigma_of(bags)) for g in range(3)]
    return bags.regions[found]


def paper_scores(images, known, alphas):
    """The paper with dense matrices, for concept "a"; one array of all scores an alpha."""
    points = paper_prototypes(known)
    first = affinities(DATA.vectors[images])
    second = affinities(np.array([cdist(DATA.bags[i], points, "cityblock").min(0) for i in images]))
    scores = np.tile(DATA.groups[images] == 0, (len(alphas), 1)).astype(float)
    for own, alpha in zip(scores, alphas, strict=True):
        own[~known[images]] = equation_11(alpha * first + (1 - alpha) * second, own, known[images])
    return scores


@pytest.mark.parametrize("alpha", [0, 0.4, 1])
def test_scores_equal_the_paper_with_dense_matrices(taught, alpha):
    taught.define("a", alpha=alpha)
    expected = paper_scores(np.arange(120), np.arange(130) < JUDGED, [alpha])[0]
    np.testing.assert_allclose(taught.scores("a", DATA.ids[:120]), expected, atol=1e-4)
    hits = taught.query("a", 120)
    assert [hit.score for hit in hits] == sorted(taught.scores("a", taught.ids()), reverse=True)[:90]
    assert [hit.judgment for hit in hits] == [True] * 15 + [None] * 75


def test_alpha_is_cross_validated_with_prototypes_fitted_inside_each_fold(taught):
    folds = np.array([lot(name) % 5 if i < JUDGED else -1 for i, name in enumerate(DATA.ids)])
    held_out = np.zeros((len(ALPHAS), JUDGED))
    for fold in range(5):
        scores = paper_scores(np.arange(120), (folds >= 0) & (folds != fold), ALPHAS)
        held_out[:, folds[:JUDGED] == fold] = scores[:, folds[:120] == fold]
    truth = DATA.groups[:JUDGED] == 0
    quality = [np.mean([truth[own >= score].mean() for score in own[truth]]) for own in held_out]
    assert 0 < taught.prototype("a").alpha == ALPHAS[np.argmax(quality)] < 1
    assert taught.evaluate("a")[0].judged_average_precision == pytest.approx(max(quality))


@pytest.mark.parametrize("most_patched", [0, 256])
def test_the_prototype_graph_follows_added_and_removed_images(taught, most_patched, monkeypatch):
    monkeypatch.setattr(prototype_graph, "_MOST_PATCHED", most_patched)
    taught.define("a", alpha=0)
    taught.query("a")
    monkeypatch.delattr(prototype_graph, "_fitted")
    DATA.add_to(taught, range(120, 130))
    taught.remove(DATA.ids[60:66])
    images = np.r_[:60, 66:130]
    expected = paper_scores(images, np.arange(130) < JUDGED, [0])[0]
    np.testing.assert_allclose(taught.scores("a", taught.ids()), expected, atol=1e-4)


def test_images_are_scored_before_the_stored_graph_reaches_them(tmp_path):
    with Index.create(tmp_path / "bulk.mimsi", "vectors", metric="l1") as index, index.bulk():
        DATA.add_to(index, range(120))
        teach(index)
        index.define("a", alpha=0.5)
        expected = paper_scores(np.arange(120), np.arange(130) < JUDGED, [0.5])[0]
        np.testing.assert_allclose(index.scores("a", index.ids()), expected, atol=1e-4)


def test_thousands_of_unlinked_images_score_as_they_will_once_linked(tmp_path):
    points = np.random.default_rng(0).normal(size=(6000, 4))
    with Index.create(tmp_path / "many.mimsi", "vectors", metric="l2") as index:
        with index.bulk():
            index.add_vectors(range(len(points)), points)
            index.define("a", method="lnp")
            index.label({row: {"a": bool(points[row, 0] > 0)} for row in range(200)})
            unlinked = index.scores("a", index.ids())
        assert np.abs(unlinked - index.scores("a", index.ids())).mean() < 0.005


def test_reopening_recomputes_nothing(taught, monkeypatch):
    hits, found = taught.query("a"), taught.prototype("a")
    monkeypatch.delattr(concepts, "_solved")
    monkeypatch.delattr(prototypes, "gather")
    with Index.open(taught.path) as index:
        assert index.query("a") == hits
        assert (index.prototype("a").id, index.prototype("a").box) == (found.id, found.box)


def test_prototypes_and_alpha_are_refitted_after_many_answers_but_not_after_one(taught, monkeypatch):
    fits, fitted = [], prototype_graph._fitted
    monkeypatch.setattr(prototype_graph, "_fitted", lambda *given: fits.append(1) or fitted(*given))
    choices, validated = [], concepts._validated
    monkeypatch.setattr(concepts, "_validated", lambda *given: choices.append(1) or validated(*given))
    before = taught.scores("a", taught.ids())
    receipt = taught.feedback("a", relevant="i100")
    assert (taught.scores("a", taught.ids()) != before).sum() > 1
    taught.undo(receipt.id)
    np.testing.assert_array_equal(taught.scores("a", taught.ids()), before)
    assert len(fits) == len(choices) == 1
    taught.feedback("a", relevant=DATA.members(0)[15:30])
    taught.query("a")
    assert len(fits) == len(choices) == 2


def test_a_refresh_gives_the_scores_of_an_index_built_afresh(taught, tmp_path):
    taught.query("a")
    DATA.add_to(taught, range(120, 130))
    taught.feedback("a", relevant="i126")
    taught.refresh()
    with Index.create(tmp_path / "fresh.mimsi", "vectors", metric="l1") as fresh:
        DATA.add_to(fresh, range(129, -1, -1))
        fresh.feedback("a", relevant="i126")
        teach(fresh)
        np.testing.assert_allclose(taught.scores("a", DATA.ids), fresh.scores("a", DATA.ids), atol=1e-4)


def test_other_concepts_never_build_the_prototype_graph(index, monkeypatch):
    monkeypatch.delattr(prototype_graph, "basis")
    index.label({"i0": ["auto", "whole"], "i1": "other"}, complete=True)
    index.define("whole", method="lnp", alpha=1)
    index.refresh()
    assert {tag.concept for tag in index.annotate("i0")} == {"auto", "whole"}


@pytest.mark.parametrize("bags", [True, False])
@pytest.mark.parametrize("count", [1, 3, 60])
@pytest.mark.parametrize("alpha", ["auto", 0])
def test_few_answers_and_few_images_give_defined_scores(tmp_path, collection, bags, count, alpha):
    with Index.create(tmp_path / "few.mimsi", "vectors") as index:
        index.define("x", method="lnp", alpha=alpha)
        index.add_vectors(collection.ids[:count], collection.vectors[:count], collection.bags[:count] if bags else None)
        assert len(index.query("x", 100)) == count
        index.feedback("x", irrelevant="i0")
        assert [hit.score for hit in index.query("x", 100)] == pytest.approx([0] * (count - 1), abs=1e-5)
        index.feedback("x", relevant="i0")
        first, *others = index.query("x", 100)
        assert (first.id, first.score, len(others)) == ("i0", 1, count - 1)
        assert all(0 < hit.score < 1 for hit in others)
        assert [bool(tags) for tags in index.annotate_many()] == [True] + [False] * (count - 1)
        assert 0 < index.annotate(collection.vectors[6], min_score=0)[0].score < 1


def test_an_outside_image_scores_as_it_does_once_added(index, collection):
    index.label({name: [f"g{i % 6}"] for i, name in enumerate(collection.ids[:36])}, complete=True)
    index.define("g0", method="lnp", alpha=1)
    vector = collection.vectors[60] + collection.vectors[61]
    (outside,) = [tag.score for tag in index.annotate(vector, 6, min_score=0) if tag.concept == "g0"]
    index.add_vectors("new", [vector], [[vector]])
    assert 0.1 < outside < 0.9
    assert index.scores("g0", "new") == pytest.approx(outside, abs=0.03)


@pytest.fixture
def planted(tmp_path):
    """Every image has the same backdrop as its first region; the third of every tenth image is the same object."""
    random = np.random.default_rng(0)
    bags = random.normal(size=(300, 4, 16))
    bags[:, 0] = random.normal(size=16) + 0.05 * bags[:, 0]
    bags[::10, 2] = random.normal(size=16) + 0.2 * bags[::10, 2]
    with Index.create(tmp_path / "planted.mimsi", "vectors", metric="l1") as index:
        index.add_vectors(range(300), bags.mean(1), bags, boxes=[[(r / 5, 0, (r + 1) / 5, 1) for r in range(4)]] * 300)
        yield index


@pytest.mark.parametrize(("method", "judged"), [("lnp", 60), ("auto", 300), ("auto", 0)])
def test_the_prototype_is_the_region_that_only_relevant_images_share(planted, method, judged):
    planted.define("thing", method=method)
    planted.feedback("thing", relevant=range(0, 60, 10), irrelevant=[i for i in range(judged) if i % 10])
    found = planted.prototype("THING")
    assert (found.concept, int(found.id) % 10, found.box) == ("thing", 0, (0.4, 0, 0.6, 1))
    np.testing.assert_array_equal(found.vector, planted.get(found.id).bag[2])
    planted.remove(found.id)
    assert planted.prototype("thing").id != found.id


def test_hits_name_the_region_nearest_to_the_prototype(planted):
    planted.define("thing", method="lnp")
    planted.label({i: {"thing": i % 10 == 0} for i in range(200)})
    hits = planted.query("thing", 10, unjudged=True)
    assert {(int(hit.id), hit.region) for hit in hits} == {(i, (0.4, 0, 0.6, 1)) for i in range(200, 300, 10)}


@pytest.mark.parametrize("method", ["lnp", "auto"])
def test_an_answer_about_a_box_speaks_of_that_region_alone(planted, method):
    planted.define("thing", method=method)
    planted.feedback("thing", relevant=10, regions={10: (0.58, 0.1, 0.8, 0.9)})
    assert planted.prototype("thing").box == (0.6, 0, 0.8, 1)
    planted.feedback("thing", relevant=[10, 20], irrelevant=[30, 40], regions=dict.fromkeys([30, 40], (0, 0, 0.2, 1)))
    assert planted.prototype("thing").box == (0.4, 0, 0.6, 1)


def test_a_concept_without_a_prototype_says_why(planted, tmp_path, mimsi):
    with pytest.raises(NotFound):
        planted.prototype("thing")
    planted.feedback("thing", irrelevant=1)
    assert "Mark an image as relevant" in mimsi("prototype", planted.path, "thing", code=1).output
    planted.feedback("thing", relevant=0)
    assert json.loads(mimsi("prototype", planted.path, "thing", "--json").stdout)["id"] == "0"
    with Index.create(tmp_path / "bare.mimsi", "vectors") as bare:
        bare.add_vectors("x", [[1.0, 0]])
        bare.feedback("thing", relevant="x")
        with pytest.raises(InvalidInput, match="no regions"):
            bare.prototype("thing")
