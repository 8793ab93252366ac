"""The store against plain dictionaries, and the version of learned state."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimsi_index import Index
from mimsi_index.arrays import Features
from mimsi_index.store import EncoderRecord, Header, ImageRecord, Store
from mimsi_index.store.environment import Environment
from mimsi_index.store.keys import FIRST_LEARNED, Prefix
from mimsi_index.store.records import LEARNED
from tools.soak.ledger import CONCEPT, Ledger, search_files_from


class Undone(Exception):
    pass


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store")
    Store.create(path, Header(EncoderRecord("vectors", "vectors", "l2", dimension=3)), 1)
    store = Store.open(path)
    yield store
    store.close()


@settings(max_examples=40)
@given(st.lists(st.dictionaries(st.integers(0, 200), st.none() | st.text(max_size=3000), max_size=30), max_size=6))
def test_a_column_behaves_like_a_dictionary_and_a_failed_write_leaves_none_of_it(store, changes):
    with pytest.raises(Undone), store.write(1) as txn:
        expected = {}
        for change in changes:
            records = {row: None if name is None else ImageRecord(name) for row, name in change.items()}
            txn.put_records(records)
            expected |= records
            assert txn.records(range(200, -1, -1)) == [expected.get(row) for row in range(200, -1, -1)]
        raise Undone
    with store.read() as txn:
        assert not any(txn.records(range(201)))


@pytest.mark.parametrize("dimension", [1, 384, 8192])
def test_vectors_of_any_size_come_back_exactly(store, dimension):
    vectors, rows = np.random.default_rng(0).normal(size=(dimension, 50)).astype("f").T, np.arange(1000, 1050)
    with pytest.raises(Undone), store.write(1) as txn:
        encoder = txn.header.encoder
        encoder.dimension = dimension
        txn.put_features(encoder, rows.tolist(), Features(vectors))
        txn.delete_features(encoder.slot, [1007])
        assert np.flatnonzero(~txn.has_vectors(rows, encoder)).tolist() == [7]
        assert np.array_equal(txn.vectors(rows[:7:-1]), vectors[:7:-1])
        raise Undone


def test_the_live_rows_span_many_pieces(store):
    live = np.random.default_rng(0).random(100_001) < 0.5
    with pytest.raises(Undone), store.write(1) as txn:
        for rows in 5, 32_000, 32_001, 100_001:
            txn.header.rows = rows
            live[rows // 2] ^= True
            txn.live.set(np.flatnonzero(live[:rows]), True)
            txn.live.set(np.flatnonzero(~live[:rows]), False)
            assert np.array_equal(txn.live.read(rows), live[:rows])
        raise Undone


def test_many_keys_at_once(store):
    with pytest.raises(Undone), store.write(1) as txn:
        txn.put_many(Prefix.IDS, {b"b": 0, b"a": 1})
        assert txn.get_many(Prefix.IDS, [b"a", b"c", b"b"]) == [1, None, 0]
        assert list(txn.scan(Prefix.IDS)) == [(b"a", 1), (b"b", 0)]
        raise Undone


def test_values_that_shrink_in_place_are_no_flaw(store):
    with store.write(1) as txn:
        for size in 30_000, 20_000, 10:
            txn._txn.put(b"unguarded", bytes(size))
            for key in range(150):  # more findings than the verifier would list
                txn.put(Prefix.DERIVED, key, bytes(size))
    assert store.flaws() == []


def test_a_file_without_its_last_free_pages_is_not_taken_for_a_cut_one(tmp_path, monkeypatch):
    monkeypatch.setattr(Environment, "pad", lambda _: None)  # as if the writer were killed first
    with Ledger.create(tmp_path / "short.mimsi") as index:
        for size in 1, 2, 3:
            with index._engine.learn() as view:
                view.txn.put(Prefix.DERIVED, b"brief", bytes(size << 20))
                view.txn.delete(Prefix.DERIVED, b"brief")
        assert index._engine.store._environment._is_short()
    with Index.open(index.path) as index:
        Ledger().require_sound(index)


def test_learned_state_with_other_fields_counts_as_absent(store):
    @dataclass
    class Model:
        weights: int

    with pytest.raises(Undone), store.write(1) as txn:
        for value, expected in ({"weights": 1}, Model(1)), ({"centres": 1}, None), ([1], None):
            txn.put(Prefix.DERIVED, 1, value)
            assert txn.load(Model, Prefix.DERIVED, 1) == expected
        raise Undone


def test_learned_state_of_another_release_is_ignored_and_then_rebuilt(tmp_path):
    path = tmp_path / "other.mimsi"
    with search_files_from(100):
        with Ledger.create(path) as index, index._engine.learn() as view:
            learned = [bytes(key) for key, _ in view.txn.sealed_items() if bytes(key) >= FIRST_LEARNED]
            for key in learned:
                view.txn._txn.put(key, b"of no shape that this release knows")
            view.header.learned = LEARNED + 1
        assert len(learned) > 10
        for readonly in True, False:
            with Index.open(path, readonly=readonly) as index:
                assert Ledger().matches(index) and Ledger().is_followed(index)
        with Index.open(path) as index:
            Ledger().call(index, "add")
            Ledger().after("add").require_sound(index)
            assert index.query(CONCEPT, k=1)[0].id == "0"
            with index._engine.read() as view:
                assert view.header.search and view.links(view.live_rows()).weights.any(1).mean() > 0.9
