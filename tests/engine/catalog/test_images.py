"""Creating and opening an index, and the images in it."""

import copy
import pickle
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput, MimsiError, NotFound
from tests.collection import ColorEncoder


def test_a_missing_index_is_an_error_and_nothing_is_created(tmp_path):
    with pytest.raises(NotFound, match="is not an index"):
        Index.open(tmp_path / "absent")
    assert not list(tmp_path.iterdir())


def test_create_refuses_an_index_or_a_folder_in_use(index, tmp_path):
    with pytest.raises(InvalidInput, match="exist_ok"):
        Index.create(index.path, encoder="vectors")
    with pytest.raises(InvalidInput, match="is not an index"):
        Index.create(tmp_path, encoder="vectors", exist_ok=True)


def test_exist_ok_opens_only_the_kind_asked_for(index):
    with Index.create(index.path, exist_ok=True) as again:
        assert len(again) == len(index)
    for other in {"encoder": "dinov2"}, {"encoder": ColorEncoder()}, {"metric": "l2"}:
        with pytest.raises(InvalidInput):
            Index.create(index.path, exist_ok=True, **other)


def test_an_image_comes_back_as_it_was_given(index, collection):
    image = index.get("i7")
    expected = collection.vectors[7] / np.linalg.norm(collection.vectors[7])
    np.testing.assert_allclose(image.vector, expected, atol=1e-3)
    np.testing.assert_array_equal(index.vectors(["i7"])[0], image.vector)
    assert image.bag.shape == collection.bags[7].shape
    assert image.metadata == {"group": 1, "n": 7, "album": "zoo"}
    assert ("i7" in index, "nobody" in index, "" in index, Path("a.jpg") in index) == (True, False, False, False)


@pytest.mark.parametrize("metric", ["l2", "l1"])
def test_other_metrics_keep_vectors_exactly(tmp_path, metric):
    vectors = np.random.default_rng(0).normal(1000, 50, (60, 5)).astype(np.float32)
    with Index.create(tmp_path / "own", encoder="vectors", metric=metric) as index:
        index.add_vectors(range(60), vectors)
        np.testing.assert_array_equal(index.vectors(range(60)), vectors)
        distances = np.linalg.norm(vectors - vectors[3], int(metric[1]), axis=1)
        assert [int(hit.id) for hit in index.query(like=3, k=9)] == np.argsort(distances)[:9].tolist()


def test_a_known_id_gets_new_vectors_and_keeps_the_rest(index, collection):
    index.feedback("c", irrelevant="i0")
    report = index.add_vectors("i0", collection.vectors[1], [collection.bags[1]])
    assert (report.added, report.updated) == (0, 1)
    np.testing.assert_array_equal(*index.vectors(["i0", "i1"]))
    assert index.get("i0").metadata["n"] == 0
    assert [judgment.id for judgment in index.judgments("c")] == ["i0"]
    assert index.add_vectors("i0", collection.vectors[2], on_existing="skip").unchanged == 1
    with pytest.raises(InvalidInput, match="already holds"):
        index.add_vectors("i0", collection.vectors[2], on_existing="error")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vectors": np.ones((2, 5))}, "24-d vectors"),
        ({"vectors": [[1.0] * 24, [np.nan] * 24]}, "Row 1 .* NaN"),
        ({"vectors": np.zeros((2, 24))}, "is zero"),
        ({"vectors": [[1.0] * 24, [1.0] * 23]}, "Row 1"),
        ({"vectors": np.ones((3, 24))}, "2 ids but 3 vectors"),
        ({"vectors": None}, "vectors"),
        ({"ids": ["x", "x"]}, "twice"),
        ({"ids": ["x", None]}, "must be text"),
        ({"bags": [np.ones((2, 24)), np.ones((0, 24))]}, "Bag 1"),
        ({"bags": [np.ones((2, 9))] * 2}, "24-d regions"),
        ({"metadata": [{}]}, "metadata for 1"),
        ({"metadata": {"a": object()}}, "Metadata holds"),
        ({"metadata": {"a": "x" * 70_000}}, "64 KiB"),
    ],
)
def test_bad_vectors_change_nothing(index, arguments, message):
    before = index.info().generation
    with pytest.raises(MimsiError, match=message):
        index.add_vectors(**{"ids": ["x", "y"], "vectors": np.ones((2, 24))} | arguments)
    assert (index.info().generation, "x" in index) == (before, False)


def test_update_merges_and_none_deletes(index):
    index.update(["i1", "i2"], {"album": None, "seen": datetime(2024, 5, 1, 12), "stars": np.int64(3)})
    assert index.get("i1").metadata == {"group": 1, "n": 1, "seen": "2024-05-01T12:00:00", "stars": 3}
    assert index.ids({"stars": 3}) == ["i1", "i2"]


def test_a_removed_image_returns_to_its_judgments_but_a_purged_one_does_not(index, collection):
    index.feedback("c", relevant="i0", irrelevant=["i6", "i12"])
    index.remove("i6")
    index.remove("i12", purge=True)
    with pytest.raises(NotFound, match="was removed"):
        index.get("i6")
    collection.add_to(index, [6, 12])
    ranked = [hit.id for hit in index.query("c", k=1000)]
    assert ("i6" in ranked, "i12" in ranked) == (False, True)


def test_an_index_can_be_emptied_and_filled_again(index, collection):
    index.label({"i0": "c"})
    index.remove(index.ids())
    assert (len(index), index.query("c"), index.query(like=collection.vectors[0])) == (0, [], [])
    index.refresh()
    collection.add_to(index, [0, 1])
    assert [hit.id for hit in index.query("c")] == ["i0", "i1"]


def test_images_added_in_bulk_are_searchable_before_the_block_ends(tmp_path, collection):
    with Index.create(tmp_path / "own", encoder="vectors") as index, index.bulk():
        collection.add_to(index)
        index.feedback("c", relevant="i1")
        assert index.query(like="i5", k=1)[0].id == "i5"
        assert {hit.metadata["group"] for hit in index.query("c", k=10)} == {1}


def test_a_closed_handle_says_so(index):
    index.close()
    with pytest.raises(InvalidInput, match="closed"):
        len(index)


def test_hits_can_be_copied_and_sent_to_another_process(index):
    hits = index.query(like="i0", k=3)
    assert pickle.loads(pickle.dumps(hits)) == copy.deepcopy(hits) == hits
