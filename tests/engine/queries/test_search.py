"""`query`, on a small index and on one that goes through FAISS."""

from collections import Counter

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput, NotFound
from mimsi_index.neighbors.graph import EXACT_LIMIT
from tests.collection import COLORS, Collection, ColorEncoder, picture


def ids(hits):
    return [hit.id for hit in hits]


def exact(index, query, k, where=None):
    names = index.ids(where)
    return [names[i] for i in np.argsort(-index.vectors(names) @ query, kind="stable")[:k]]


@pytest.fixture
def colors(tmp_path):
    with Index.create(tmp_path / "colors", encoder=ColorEncoder()) as index:
        names = [(color, seed) for color in COLORS for seed in range(10)]
        index.add_images([f"{color}{seed}" for color, seed in names], [picture(*name) for name in names])
        yield index


def test_search_by_example_is_exact_while_the_index_is_small(index, collection):
    assert ids(index.query(like=collection.vectors[5], k=30)) == exact(index, collection.vectors[5], 30)
    assert index.query(like="i5", k=1)[0].score == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("asked", [{"like": "i0"}, {"text": "c"}, {"text": "c", "group_by": "group", "per_group": 9}])
def test_pages_join_into_the_whole_ranking(index, asked):
    index.feedback("c", relevant=["i0", "i6"], irrelevant="i1")
    pages = [hit.id for offset in range(0, 49, 7) for hit in index.query(k=7, offset=offset, **asked)]
    assert pages == ids(index.query(k=49, **asked))


def test_a_group_cannot_fill_a_page(index):
    hits = index.query(like="i0", k=20, group_by="group", per_group=2)
    assert Counter(hit.metadata["group"] for hit in hits) == dict.fromkeys(range(6), 2)


def test_text_search_stores_nothing(colors):
    before = colors.info().generation
    assert all(name.startswith("blue") for name in ids(colors.query("a blue thing", k=10)))
    assert (colors.concepts(hidden=True), colors.info().generation) == ([], before)


def test_an_outside_picture_is_an_example(colors, tmp_path):
    picture("green", 99).save(tmp_path / "outside.png")
    for like in tmp_path / "outside.png", picture("green", 99), np.asarray(picture("green", 99)):
        assert all(name.startswith("green") for name in ids(colors.query(like=like, k=10)))


def test_a_box_finds_a_small_object_in_another_setting(colors):
    scene, example = picture("blue", 50), picture("green", 51)
    scene.paste(picture("red", 52, (48, 32)), (48, 32))
    example.paste(picture("red", 53, (48, 32)), (0, 0))
    colors.remove([f"red{seed}" for seed in range(10)])
    colors.add_images("scene", [scene])
    (hit,) = colors.query(like=example, box=(0, 0, 0.5, 0.5), k=1)
    assert hit.id == "scene"
    assert hit.region == pytest.approx((0.5, 0.5, 1, 1), abs=0.01)


def test_terms_combine_and_negate(index, collection):
    both = collection.members(0)[:6] + collection.members(1)[:6]
    index.feedback("zero or one", relevant=both, irrelevant=["i2", "i3", "i4", "i5"])
    index.feedback("one", relevant=collection.members(1)[:6], irrelevant=["i0", "i2", "i3", "i4", "i5"])
    for asked, group in (
        ({"none_of": "one"}, 0),
        ({"all_of": "one"}, 1),
        ({"unlike": "i7"}, 0),
        ({"like": "i7"}, 1),
    ):
        assert {hit.metadata["group"] for hit in index.query("zero or one", k=15, unjudged=True, **asked)} == {group}


def test_feedback_on_an_example_is_remembered_for_it_alone(index):
    rejected = index.query(like="i0", k=2)[1].id
    index.feedback(like="i0", irrelevant=rejected, relevant="i1")
    with Index.open(index.path) as again:
        ranked = ids(again.query(like="i0", k=1000))
        assert ("i1" in ranked[:2], rejected in ranked) == (True, False)
        assert sum(hit.metadata["group"] == 0 for hit in again.query(like="i0", k=40)) > 10
        assert rejected in ids(again.query(like="i6", k=1000))
        assert again.concepts(hidden=True) == []


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        ({}, InvalidInput),
        ({"text": "tiger"}, InvalidInput),
        ({"text": " "}, InvalidInput),
        ({"like": "nobody"}, NotFound),
        ({"like": np.ones(5)}, InvalidInput),
        ({"like": np.full(24, np.nan)}, InvalidInput),
        ({"like": "i0", "k": -1}, InvalidInput),
        ({"like": "i0", "box": (0.5, 0, 0.2, 1)}, InvalidInput),
        ({"like": picture("red")}, InvalidInput),
    ],
)
def test_a_bad_query_is_refused(index, asked, error):
    with pytest.raises(error):
        index.query(**asked)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    collection = Collection.generate(EXACT_LIMIT + 3000, dimension=32, groups=150)
    with Index.create(tmp_path_factory.mktemp("large") / "index", encoder="vectors") as index:
        collection.add_to(index, range(EXACT_LIMIT + 1500))
        assert list(index.path.glob("search-*"))
        yield index, collection


class TestLargeIndex:
    @pytest.mark.parametrize("where", [None, {"album": "zoo"}, {"n": {"$lt": 700}}, {"group": 7}, {"n": 5}])
    def test_recall_with_and_without_filters(self, large, where):
        index, collection = large
        names = index.ids(where)
        vectors, found = index.vectors(names), []
        for query in collection.vectors[-40:]:
            true = {names[i] for i in np.argsort(-vectors @ query)[:10]}
            hits = ids(index.query(like=query, k=10, where=where))
            assert len(hits) == len(true)
            found.append(len(true & set(hits)) / len(true))
        assert np.mean(found) >= 0.97

    def test_changes_since_the_search_file_are_seen(self, large):
        index, collection = large
        for count in 3, 1200:  # scanned exactly, then filed
            collection.add_to(index, places := range(len(index) + 5, len(index) + 5 + count))
            index.add_vectors("i3", collection.vectors[-count])
            index.remove(gone := f"i{count + 10}")
            assert index.query(like=collection.vectors[places[0]], k=1)[0].id == f"i{places[0]}"
            assert index.query(like=collection.vectors[-count], k=1)[0].score > 0.99
            assert gone not in ids(index.query(like=collection.vectors[count + 10], k=50))

    def test_k_may_exceed_the_index(self, large):
        index, _ = large
        assert sorted(ids(index.query(like="i0", k=10**9))) == sorted(index.ids())

    def test_region_search(self, large):
        index, _ = large
        bag = index.get("i20").bag
        (hit,) = index.query(like="i20", box=(0, 0, 1 / len(bag), 1), k=1)
        assert (hit.id, hit.region[0], hit.score) == ("i20", 0, pytest.approx(1, abs=1e-2))
