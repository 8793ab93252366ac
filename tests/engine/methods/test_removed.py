"""A removed image leaves all results but goes on teaching. Only a purge unteaches."""

import numpy as np
import pytest

from mimsi_index import Index
from tests.engine.teaching.test_erasure import found


@pytest.mark.parametrize("method", ["auto", "lnp"])
@pytest.mark.parametrize("refreshed", [False, True])
def test_a_concept_keeps_what_removed_images_taught(index, collection, method, refreshed):
    members, others = collection.members(0), [collection.members(group)[n] for group in range(1, 6) for n in range(3)]
    index.label(dict.fromkeys(members[:6], "a") | {name: [] for name in others}, complete=True)
    index.define("a", method=method)
    index.remove(members[:6] + others)
    if refreshed:
        index.refresh()
    with Index.open(index.path, readonly=True) as reader:
        hits = reader.query("a", k=len(index))
        assert {hit.id for hit in hits[:20]} <= set(members[6:])
        assert {hit.id for hit in hits} <= set(reader.ids())
        assert (reader.scores("a", members[6:]) >= 0.5).mean() > 0.9
        assert reader.explain("a", members[6]).influences == reader.mistakes("a") == []
    index.remove(members[:6], purge=True)
    assert (index.scores("a", members[6:]) < 0.5).all()


@pytest.mark.parametrize("method", ["auto", "cm"])
def test_a_class_keeps_its_removed_seeds(index, collection, method):
    seeds = {f"g{group}": collection.members(group)[:2] for group in range(6)}
    classes = index.create_clusters("set", seeds, method=method)
    index.remove([name for own in seeds.values() for name in own])
    index.refresh()
    assert set(classes.assign(collection.members(3)[2:])) == {"g3"}


def test_vectors_are_kept_only_while_an_answer_needs_them(index, collection):
    index.feedback("phrase", "i0")
    stored = [vector.astype("<f2").tobytes() for vector in index.vectors(["i0", "i1"])]
    index.remove(["i0", "i1"])
    index.compact()
    assert found(index, stored) == stored[:1]
    index.forget_concept("phrase")
    index.compact()
    assert found(index, stored) == []


def test_an_emptied_index_answers_every_call(index):
    index.label({"i0": "a", "i1": {"a": False}})
    index.remove(index.ids())
    assert index.ids({"$concept": "a"}) == index.query("a") == index.suggest("a") == index.mistakes("a") == []
    assert index.evaluate("a")[0].precision is None


def test_the_influences_of_propagation_sum_to_its_score(index, collection):
    index.label({name: {"a": name in collection.members(0)} for name in collection.ids[:60]})
    index.define("a", method="lnp", alpha=0.5)
    for image in *collection.ids[60:66], collection.vectors[70] + 0.3:
        explained = index.explain("a", image, k=60)
        weights = np.array([influence.weight for influence in explained.influences])
        assert weights[weights > 0].sum() == pytest.approx(explained.score, abs=1e-3)
        assert np.abs(weights).sum() == pytest.approx(1, abs=1e-3)
        assert [influence.relevant for influence in explained.influences] == (weights > 0).tolist()
