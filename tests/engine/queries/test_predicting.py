"""Probabilities, tags, questions, explanations, mistakes and evaluation, through the public interface."""

import json

import numpy as np
import pytest

from mimsi_index import Encoding, Index, InvalidInput, NotFound
from mimsi_index.learn.alpha import average_precision
from tests.collection import COLORS, Collection, ColorEncoder, picture


def teach(index, collection, count=60):
    labels = zip(collection.ids[:count], collection.groups, strict=False)
    return index.label({image: f"g{group}" for image, group in labels}, complete=True)


@pytest.fixture(scope="module")
def hard():
    return Collection.generate(1500, noise=2.0)


@pytest.fixture
def blurred(tmp_path, hard):
    with Index.create(tmp_path / "hard.mimsi", encoder="vectors") as index:
        hard.add_to(index)
        yield index


def test_scores_are_calibrated(blurred, hard):
    teach(blurred, hard, 500)
    said = np.concatenate([blurred.scores(f"g{group}", hard.ids[500:]) for group in range(6)])
    true = np.concatenate([hard.groups[500:] == group for group in range(6)])
    assert np.abs(np.bincount((10 * said).astype(int), said - true)).sum() / len(said) < 0.03


@pytest.mark.parametrize("count", [6, 60])
def test_query_scores_and_annotate_agree(index, collection, count):
    teach(index, collection, count)
    for hit in index.query("g1", k=5, unjudged=True):
        tags = {tag.concept: tag.score for tag in index.annotate(hit.id, k=6, min_score=0)}
        assert tags["g1"] == pytest.approx(hit.score, abs=1e-5) == index.scores("g1", hit.id)[0]


def test_tags_say_who_gave_them_and_obey_thresholds(index, collection):
    teach(index, collection)
    given, predicted = index.annotate_many(["i1", "i121"])
    assert [(tag.concept, tag.source, tag.score) for tag in given] == [("g1", "user", 1)]
    assert [(tag.concept, tag.source) for tag in predicted] == [("g1", "predicted")] and predicted[0].score < 1
    assert [tag.concept for tag in index.annotate("i1", min_score=0)] == ["g1"]  # the others are implied noes
    index.define("g1", threshold=1)
    assert index.annotate("i121") == [] and index.annotate("i1") == given


def test_an_outside_image_is_tagged_like_its_twin_and_a_stranger_not_at_all(index, collection):
    teach(index, collection)
    (inside,), (outside,) = (
        index.annotate("i121"),
        index.annotate(Encoding(collection.vectors[121], collection.bags[121])),
    )
    assert (outside.concept, outside.score) == ("g1", pytest.approx(inside.score, abs=0.01))
    stranger = np.linalg.svd([collection.vectors[group::6].mean(0) for group in range(6)])[2][-1]
    assert index.annotate(stranger) == []


def test_a_concept_filter_follows_answers_and_images(index, collection):
    def passing():
        found = index.ids({"$concept": {"g1": 0.5}})
        assert found == [image for image in index.ids() if index.scores("g1", image)[0] >= 0.5]
        return set(found)

    teach(index, collection)
    before = passing()
    index.feedback("g1", irrelevant="i121")
    index.add_vectors("i120", collection.vectors[127], [collection.bags[127]])
    assert passing() ^ before >= {"i120", "i121"}
    index.undo()
    assert passing() ^ before == {"i120"}


def test_a_misleading_name_gives_way_to_answers(tmp_path):
    ids = [f"{color}{seed}" for color in COLORS for seed in range(20)]
    with Index.create(tmp_path / "colors", encoder=ColorEncoder()) as index:
        index.add_images(ids, [picture(color, seed) for color in COLORS for seed in range(20)])
        assert all(hit.id.startswith("red") for hit in index.query("red", k=20))
        index.feedback("red", relevant=["blue0", "blue1"], irrelevant=["red0", "red1"])
        assert all(hit.id.startswith("blue") for hit in index.query("red", k=20))


def test_suggested_questions_teach_more_than_random_ones(blurred, hard):
    truth, found = dict(zip(hard.ids, hard.groups, strict=True)), {"suggested": [], "random": []}
    for group in range(6):
        random = iter(np.random.default_rng(group).permutation(hard.ids[6:]).reshape(-1, 9))
        for kind, own in found.items():
            name = f"{kind} {group}"
            blurred.feedback(name, relevant=f"i{group}")
            for _ in range(3):
                asked = next(random).tolist() if kind == "random" else [hit.id for hit in blurred.suggest(name, 9)]
                blurred.label({image: {name: bool(truth[image] == group)} for image in asked})
            own.append(average_precision(blurred.scores(name, hard.ids), hard.groups == group))
    assert np.mean(found["suggested"]) > np.mean(found["random"])


def test_questions_are_unjudged_filtered_and_never_copies(index, collection):
    index.add_vectors([f"copy{i}" for i in range(240)], collection.vectors, collection.bags, {"album": "zoo"})
    index.feedback("c", relevant=["i0", "copy0"], irrelevant=["i1", "copy1"])
    hits = index.suggest("c", k=100, where={"album": "zoo"})
    numbers = [hit.id.removeprefix("copy").removeprefix("i") for hit in hits]
    assert len(set(numbers)) == 100 and not {"0", "1"} & set(numbers)
    assert {hit.metadata["album"] for hit in hits} == {"zoo"}


def test_an_explanation_names_the_answers_that_are_like_the_image(index, collection):
    teach(index, collection)
    why = index.explain("g1", "i121", k=3)
    assert (why.score, why.source) == (pytest.approx(index.scores("g1", "i121")[0]), "predicted")
    assert why.region == index.annotate("i121")[0].region is not None
    assert len(why.influences) == 3 and all(own.id in collection.members(1) and own.relevant for own in why.influences)


def test_slips_are_listed_as_mistakes(index, collection):
    teach(index, collection, 120)
    assert index.mistakes("g1") == []
    index.feedback("g1", relevant="i2", irrelevant="i7")
    assert {hit.id: hit.judgment for hit in index.mistakes("g1", k=2)} == {"i2": True, "i7": False}


def test_evaluation_estimates_the_quality_on_unjudged_images(blurred, hard):
    teach(blurred, hard, 600)
    found = blurred.evaluate()
    true = [average_precision(blurred.scores(f"g{g}", hard.ids[600:]), hard.groups[600:] == g) for g in range(6)]
    assert [(own.concept, own.relevant, own.irrelevant) for own in found] == [(f"g{g}", 100, 500) for g in range(6)]
    assert np.mean([own.average_precision for own in found]) == pytest.approx(np.mean(true), abs=0.05)


def test_folds_that_follow_groups_see_through_near_duplicates(tmp_path):
    random = np.random.default_rng(0)
    vectors = np.repeat(random.normal(size=(60, 24)), 4, axis=0) + 0.01 * random.normal(size=(240, 24))
    with Index.create(tmp_path / "clips", encoder="vectors") as index:
        index.add_vectors(range(240), vectors, metadata=[{"clip": i // 4} for i in range(240)])
        index.label({i: {"noise": i // 4 % 3 == 0} for i in range(240)})
        assert index.evaluate("noise")[0].average_precision > 0.9
        assert index.evaluate("noise", group_by="clip")[0].average_precision < 0.6


def test_too_few_answers_give_no_figures(index):
    index.label({"i0": "c"})
    assert index.evaluate("c")[0].precision is None


def test_an_answer_about_a_region_finds_it_in_other_settings(tmp_path):
    random = np.random.default_rng(0)
    settings, things = random.normal(size=(4, 32)), random.normal(size=(5, 32))
    bags = np.array([[settings[i % 4]] * 3 + [things[i % 5]] for i in range(200)]) + 0.2 * random.normal(
        size=(200, 4, 32)
    )
    boxes = [[(r / 4, 0, (r + 1) / 4, 1) for r in range(4)]] * 200
    with Index.create(tmp_path / "things", encoder="vectors") as index:
        index.add_vectors(range(200), bags.mean(1), bags, boxes=boxes)
        index.feedback("thing", relevant=0, regions={0: (0.75, 0, 1, 1)})
        hits = index.query("thing", k=40)
        assert {int(hit.id) % 5 for hit in hits} == {0} and hits[-1].region == pytest.approx((0.75, 0, 1, 1), abs=0.01)


@pytest.fixture(scope="module")
def many():
    return Collection.generate(20_000, groups=20, noise=0.9)


@pytest.fixture(scope="module")
def large(tmp_path_factory, many):
    """Too large to be scored whole."""
    with Index.create(tmp_path_factory.mktemp("large") / "index", encoder="vectors") as index:
        many.add_to(index)
        yield index


@pytest.mark.parametrize("answers", [1, 600])
def test_rounds_on_a_large_index_match_a_full_solve(large, many, answers):
    name, given = f"from {answers}", {image: group == 0 for image, group in zip(many.ids, many.groups, strict=True)}

    def answer(concept, images):
        large.feedback(concept, *([image for image in images if given[image] == kind] for kind in (True, False)))

    answer(name, many.ids[:answers])
    for _ in range(6):
        answer(name, [hit.id for hit in large.query(name, k=10, unjudged=True)])
    large.feedback(name, clear=large.judgments(name)[-1].id)
    first, second = large.query(name, k=2, unjudged=True)
    large.add_vectors(f"twin {name}", large.vectors(first.id), [large.get(first.id).bag])
    large.remove(first.id)
    hits = large.query(name, k=20, unjudged=True)
    assert [hit.id for hit in hits[:2]] == [f"twin {name}", second.id]
    np.testing.assert_allclose([hit.score for hit in hits], large.scores(name, [hit.id for hit in hits]), atol=1e-5)

    answer(f"{name}, in full", [judgment.id for judgment in large.judgments(name)])
    scores = large.scores(f"{name}, in full", ids := large.ids())
    best = {ids[place] for place in np.argsort(np.where(scores < 1, -scores, 0))[:20]}
    assert len(best & {hit.id for hit in hits}) >= 18
    large.remove(f"twin {name}")
    many.add_to(large, [many.ids.index(first.id)])


@pytest.mark.parametrize("operator", ["all_of", "none_of"])
def test_a_combined_query_finds_nearly_the_best(large, many, operator):
    large.label({image: f"g{group}" for image, group in zip(many.ids[:60], many.groups, strict=False)}, True)
    first, second = (large.scores(name, large.ids()) for name in ("g1", "g2"))
    best = np.sort(first * (second if operator == "all_of" else 1 - second))[-20:]
    assert sum(hit.score >= best[0] - 1e-6 for hit in large.query("g1", **{operator: "g2"})) >= 17


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda index: index.suggest(), InvalidInput),
        (lambda index: index.suggest("unknown"), InvalidInput),
        (lambda index: index.annotate("i0", min_score=float("nan")), InvalidInput),
        (lambda index: index.annotate(np.ones(3)), InvalidInput),
        (lambda index: index.explain("g0", "nobody"), NotFound),
        (lambda index: index.mistakes("unknown"), NotFound),
        (lambda index: index.evaluate(folds=1), InvalidInput),
        (lambda index: index.evaluate("g0", group_by="absent"), InvalidInput),
    ],
)
def test_bad_input_is_refused(index, collection, call, error):
    teach(index, collection, 12)
    with pytest.raises(error):
        call(index)


def test_the_commands_give_what_the_methods_do(index, collection, mimsi):
    def result(verb, *words):
        return json.loads(mimsi(verb, index.path, *words, "--json").stdout)

    teach(index, collection)
    index.feedback("g1", relevant="i2")
    assert [hit["id"] for hit in result("suggest", "g1")] == [hit.id for hit in index.suggest("g1")]
    assert [hit["id"] for hit in result("mistakes", "g1")] == ["i2"]
    assert result("explain", "g1", "i121")["influences"][0]["id"] == index.explain("g1", "i121").influences[0].id
    assert result("evaluate", "g0")[0]["judged_precision"] == index.evaluate("g0")[0].judged_precision
