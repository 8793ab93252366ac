"""The default learner through the public interface: names, rivals, strangers, and what it stores."""

import subprocess
import sys

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput, ModelUnavailable
from mimsi_index.learn.auto.concept import Concept
from tests.collection import COLORS, Collection, ColorEncoder, picture

IDS = [f"{color}{seed}" for color in COLORS for seed in range(20)]


class Offline(ColorEncoder):
    def encode_text(self, texts):
        raise ModelUnavailable("There is no network.")


@pytest.fixture
def colors(tmp_path):
    with Index.create(tmp_path / "colors", encoder=ColorEncoder()) as index:
        index.add_images(IDS, [picture(color, seed) for color in COLORS for seed in range(20)])
        yield index


def truth(ids):
    return [name.rstrip("0123456789") for name in ids]


def test_classes_need_only_their_names_and_mix_with_seeds(colors, mimsi):
    named = colors.create_clusters("named", list(COLORS))
    assert named.assign(IDS) == truth(IDS)
    mixed = colors.create_clusters("mixed", {"red": None, "green": [], "cold": ["blue0", "blue1"]})
    mixed.add_class("yellow")
    assert mixed.assign(IDS) == [name.replace("blue", "cold") for name in truth(IDS)]
    mimsi("clusters", colors.path, "add-class", "named", "other")
    with Index.open(colors.path, encoder=Offline()) as offline:
        offline.refresh()
        assert offline.clusters("mixed").assign(IDS) == mixed.assign(IDS)


def test_classes_by_name_are_refused_where_no_name_can_teach(colors, index):
    with pytest.raises(InvalidInput, match="no seeds"):
        colors.create_clusters("paper", ["red", "green"], method="cm")
    with pytest.raises(InvalidInput, match="already a class"):
        colors.create_clusters("twice", ["red", "Red"])
    with pytest.raises(InvalidInput, match="reads text"):
        index.create_clusters("vectors", ["red", "green"])


def test_answers_and_examples_teach_while_no_text_can_be_read(colors):
    with Index.open(colors.path, encoder=Offline()) as offline:
        offline.feedback("c", ["blue0", "blue1"], ["red0"])
        assert set(truth(hit.id for hit in offline.query("c", k=15))) == {"blue"}
        assert set(truth(hit.id for hit in offline.query(like=["green0", "green1"], k=15))) == {"green"}
        assert offline.create_clusters("s", {color: f"{color}0" for color in COLORS}).assign(IDS) == truth(IDS)
        with pytest.raises(ModelUnavailable):
            offline.create_clusters("named", ["red", "green"]).assign()


def test_phrasings_of_a_name_score_alike(colors):
    np.testing.assert_array_equal(colors.scores("a photo of a red car", IDS), colors.scores("red car", IDS))


def test_none_of_removes_and_does_not_only_lower(colors):
    left = truth(hit.id for hit in colors.query("yellow", none_of="red", k=80))
    assert "red" not in left and left.count("yellow") == 20


def test_a_stranger_has_a_low_chance_and_is_reviewed_first(index, collection):
    own = index.create_clusters("own", {f"g{group}": collection.members(group)[:5] for group in range(6)})
    stranger = np.linalg.svd([collection.vectors[group::6].mean(0) for group in range(6)])[2][-1]
    index.add_vectors("stranger", stranger)
    (tag,), (member,) = index.annotate_many(["stranger", "i120"])
    assert tag.score < 0.5 < member.score and own.assign("stranger") == [tag.concept]
    assert own.memberships("stranger").sum() == pytest.approx(1, abs=1e-5)
    assert own.review(k=1)[0].id == own.members(tag.concept)[-1].id == "stranger"


@pytest.fixture
def breeds(tmp_path):
    """Six kinds, in pairs that look alike, with five yeses each."""
    random, kinds = np.random.default_rng(0), np.arange(900) % 30
    centers = random.normal(size=(15, 48)).repeat(2, 0) + 0.28 * random.normal(size=(30, 48))
    with Index.create(tmp_path / "breeds", "vectors") as index:
        index.add_vectors(range(900), centers[kinds] + 0.6 * random.normal(size=(900, 48)))
        index.label({image: f"kind {kinds[image]}" for image in range(150) if kinds[image] < 6})
        yield index


def test_rivals_take_wrong_tags_away_and_change_no_score(breeds):
    ids = breeds.ids()
    tagged = [image for image, tags in zip(ids, breeds.annotate_many(ids), strict=True) if "kind 0" in names(tags)]
    scores = breeds.scores("kind 0", ids)
    assert tagged == breeds.ids({"$concept": "kind 0"})
    breeds.define("kind 1", hidden=True)
    alone = breeds.ids({"$concept": "kind 0"})
    assert set(tagged) < set(alone)
    assert np.mean([int(image) % 30 == 1 for image in set(alone) - set(tagged)]) > 0.8
    np.testing.assert_array_equal(breeds.scores("kind 0", ids), scores)


def names(tags):
    return [tag.concept for tag in tags]


def test_a_private_phrase_changes_no_tag(breeds):
    before = breeds.annotate_many(range(300))
    breeds.feedback("secret", range(150, 300, 30))
    assert list(map(names, breeds.annotate_many(range(300)))) == list(map(names, before))


def test_other_handles_and_removals_refit_nothing(colors, monkeypatch):
    colors.label({"red0": "red", "red1": "red", "blue0": "blue", "green0": {"red": False}})
    before = colors.annotate("red5")
    monkeypatch.setattr(Concept, "fit", lambda *_: pytest.fail("a concept was fitted again"))
    colors.remove("red0")
    with Index.open(colors.path, encoder=Offline(), readonly=True) as other:
        for (tag,) in other.annotate("red5"), colors.annotate("red5"):
            assert (tag.concept, tag.score) == ("red", pytest.approx(before[0].score, abs=1e-5))


def test_a_new_process_answers_a_known_query_without_heavy_libraries(index):
    index.feedback("c", ["i0", "i6"], "i1")
    program = (
        "import sys, mimsi_index; print(mimsi_index.Index.open(sys.argv[1]).query('c', k=5)[-1].id);"
        "assert not {'scipy', 'faiss', 'onnxruntime'} & set(sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", program, index.path], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == index.query("c", k=5)[-1].id


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Too large to be scored whole. Its regions are longer than those in their search file."""
    many = Collection.generate(8400, dimension=80, groups=20, noise=1.4)
    with Index.create(tmp_path_factory.mktemp("large") / "index", encoder="vectors") as index:
        many.add_to(index)
        index.label({image: f"g{group}" for image, group in zip(many.ids[:40], many.groups, strict=False)}, True)
        yield index


def full_scan(index, name, ids):
    scores = index.scores(name, ids)
    return [ids[place] for place in np.argsort(np.where(scores < 1, -scores, 0))[:20]]


def test_pages_of_a_large_index_neither_repeat_nor_skip(large):
    whole = [hit.id for hit in large.query("g0", k=200)]
    pages = [hit.id for offset in range(0, 200, 25) for hit in large.query("g0", k=25, offset=offset)]
    assert sorted(pages) == sorted(set(whole)) and len(pages) == 200


def test_thousands_of_answers_are_revised_and_still_find_their_best(large):
    def answer(images):
        large.feedback("many", *([own for own in images if (int(own[1:]) % 20 == 3) == kind] for kind in (1, 0)))

    answer(large.ids()[:2000])
    for _ in range(2):
        answer([hit.id for hit in large.query("many", k=10, unjudged=True)])
    hits = large.query("many", unjudged=True, k=20)
    assert {hit.metadata["group"] for hit in hits} == {3}
    assert len({hit.id for hit in hits} & set(full_scan(large, "many", large.ids()))) >= 19
    np.testing.assert_allclose([hit.score for hit in hits], large.scores("many", [hit.id for hit in hits]), atol=1e-5)


@pytest.mark.parametrize("concept", ["g1", "g2"])
def test_a_concept_filter_on_a_search_gives_what_its_ids_do(large, concept):
    where = {"$concept": concept, "album": "zoo" if concept == "g1" else "park"}
    expected = large.query(like="i21", k=10, where={"$id": large.ids(where)})
    assert large.query(like="i21", k=10, where=where) == expected and len(expected) == 10
