"""`outliers` finds strays, also where they resemble each other."""

import json

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput
from tests.collection import Collection

STRAYS = [f"stray {number}" for number in range(10)]


def strays(spread, dimension=24):
    random = np.random.default_rng(9)
    return random.normal(size=dimension) + spread * random.normal(size=(len(STRAYS), dimension))


def ids(hits):
    return [hit.id for hit in hits]


@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize("spread", [0, 0.05, 1])
def test_strays_come_first(spread, metric, tmp_path, collection):
    with Index.create(tmp_path / "own.mimsi", "vectors", metric=metric) as index:
        index.add_vectors(collection.ids, collection.vectors)
        assert not set(STRAYS) & set(ids(index.outliers()))
        index.add_vectors(STRAYS, strays(spread))
        found = index.outliers()
        assert set(ids(found)[:10]) == set(STRAYS)
        assert [hit.score for hit in found] == sorted((hit.score for hit in found), reverse=True)
        index.remove(STRAYS)
        assert not set(STRAYS) & set(ids(index.outliers()))


def test_a_large_collection_is_shortlisted_without_losing_them(tmp_path):
    large = Collection.generate(17_000, noise=0.4)
    with Index.create(tmp_path / "large.mimsi", "vectors") as index, index.bulk():
        index.add_vectors([*large.ids, *STRAYS], np.r_[large.vectors, strays(0.05)])
        assert set(ids(index.outliers(10))) == set(STRAYS)


def test_a_stray_may_differ_only_in_its_look(tmp_path, collection):
    looks = Collection.generate(240, seed=3).vectors
    with Index.create(tmp_path / "own.mimsi", "vectors") as index:
        index.add_vectors(collection.ids, collection.vectors, middle=looks)
        index.add_vectors(STRAYS, collection.vectors[:10], middle=strays(0.05))
        index.add_vectors(["bare"], collection.vectors[:1])
        found = ids(index.outliers())
        assert set(found[:10]) == set(STRAYS)
        assert "bare" not in found
        assert ids(index.outliers(where={"$id": "bare"})) == ["bare"]


def test_a_filter_sets_what_is_usual(index, collection):
    index.update(["i1"], {"group": 0})
    assert ids(index.outliers(1, where={"group": 0})) == ["i1"]


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_tiny_and_uniform_collections(count, tmp_path):
    with Index.create(tmp_path / "tiny.mimsi", "vectors") as index:
        index.add_vectors(range(count), np.ones((count, 8)))
        assert [hit.score for hit in index.outliers()] == pytest.approx([0] * count, abs=1e-3)


def test_k(index, mimsi):
    assert index.outliers(0) == []
    assert len(index.outliers(10**6)) == len(index)
    assert [hit["id"] for hit in json.loads(mimsi("outliers", index.path, "-k", 3, "--json").stdout)] == ids(
        index.outliers(3)
    )
    with pytest.raises(InvalidInput):
        index.outliers(-1)
