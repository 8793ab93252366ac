"""A derived value is valid for exactly the snapshots that agree with its dependencies."""

from dataclasses import dataclass

import numpy as np

from mimsi_index import Index
from mimsi_index.engine.methods import models
from mimsi_index.engine.queries import filters
from mimsi_index.engine.snapshots.derived import VECTORS, derived
from tests.collection import Collection
from tools.soak.ledger import search_files_from


@dataclass(frozen=True)
class Counts:
    seen: list[int]


@derived(follows=[VECTORS], stored=Counts)
def counts(view):
    earlier = counts.earlier(view)
    return Counts([*(earlier.value.seen if earlier else []), view.header.count])


def read(index):
    with index._engine.read() as view:
        return counts(view).seen


def test_a_value_follows_only_what_it_declares_and_reaches_other_handles(index):
    size = len(index)
    assert read(index) == [size]
    index.feedback("a", "i0")
    assert read(index) == [size]
    index.remove("i1")
    with Index.open(index.path) as other:
        assert read(other) == read(index) == [size, size - 1]


def test_an_erasure_drops_a_stored_value(index):
    read(index)
    index.remove("i1", purge=True)
    assert read(index) == [len(index)]


def test_an_older_snapshot_never_gets_a_newer_value(index):
    size = len(index)
    with index._engine.read() as old:
        index.remove("i1")
        assert read(index) == [size - 1]
        assert counts(old).seen == [size]
    assert read(index) == [size - 1]


def test_an_older_snapshot_ranks_only_its_own_images(tmp_path):
    collection = Collection.generate(400)
    with search_files_from(100), Index.create(tmp_path / "index", "vectors") as index:
        collection.add_to(index, range(380))
        index.label(dict.fromkeys(collection.members(0)[:3], "a"))
        with index._engine.read() as old:
            collection.add_to(index, range(380, 400))
            index.query("a", k=100, where={"$concept": "a"})
            rows, _ = models.of_name(old, "a").top(100, filters.allowed(old, {"$concept": "a"}))
            assert len(rows) > 3 and np.all(rows < 380)
