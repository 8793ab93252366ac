"""The migration mechanism, by two made-up formats after today's. `test_formats.py` runs the real steps."""

import json
import os
import shutil
import signal
from contextlib import closing, contextmanager

import lmdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimsi_index import Index, StorageError
from mimsi_index.store import Store, folder, migrations, records
from mimsi_index.store.environment import Environment
from mimsi_index.store.migrations.overlay import Overlay
from tools.fixture import ARCHIVES, describe
from tools.soak.processes import FORK, PATIENCE, finish, start

TODAY = records.FORMAT


def move_the_log(old, new):
    def step(data):
        for key, record in data.scan(old):
            data.delete(key)
            data.save(new + key[1:], record)
        data.save(b"#steps", [*(data.load(b"#steps") if data.get(b"#steps") else []), old])

    return step


@contextmanager
def later_release():
    """Its first step hides the log and its second brings it back, so half a migration would show."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "FORMAT", TODAY + 2)
        patch.setitem(migrations.STEPS, TODAY, move_the_log(b"L", b"$"))
        patch.setitem(migrations.STEPS, TODAY + 1, move_the_log(b"$", b"L"))
        yield patch


@pytest.fixture
def path(tmp_path):
    shutil.unpack_archive(ARCHIVES / "format-1.zip", tmp_path)
    return tmp_path / "vectors.mimsi"


@pytest.fixture
def facts(path):
    return json.loads(path.with_suffix(".json").read_text())


def stored(path):
    """The format in the pointer file, the format in the header, and the made-up steps that were taken."""
    with lmdb.open(str(folder.live_directory(path)), readonly=True, lock=False) as database, database.begin() as txn:
        data = Overlay(txn)
        steps = data.load(b"#steps") if data.get(b"#steps") else []
        in_header = migrations.stored_format(data)
    return json.loads((path / folder.POINTER).read_text())["format"], in_header, steps


MIGRATED = TODAY + 2, TODAY + 2, [b"L", b"$"]


def test_there_is_a_step_from_every_older_format():
    assert list(migrations.STEPS) == list(range(1, TODAY))


def test_opening_takes_each_step_once(path, facts):
    with later_release():
        for _ in range(2):
            with Index.open(path) as index:
                assert describe(index) == facts and index.verify() == []
            assert stored(path) == MIGRATED


@pytest.mark.parametrize("option", ["readonly", "frozen"])
def test_a_reader_sees_an_older_index_whole_and_leaves_it_as_it_was(path, facts, option):
    data = folder.live_directory(path) / "data.mdb"
    before = data.read_bytes()
    with later_release(), Index.open(path, **{option: True}) as index:
        assert describe(index) == facts and index.verify() == []
        assert index.query(like=index.ids()[0], k=3)
    assert data.read_bytes() == before and stored(path) == (1, 1, [])


def test_a_backup_of_an_older_index_holds_the_format_that_it_names(path, facts, tmp_path):
    with later_release():
        with Index.open(path, readonly=True) as index:
            index.backup(tmp_path / "backup")
        assert stored(tmp_path / "backup") == MIGRATED
        with Index.open(tmp_path / "backup") as index:
            assert describe(index) == facts


def hold_the_write_lock(path, holding):
    with closing(Store.open(path)) as store, store.write_lock.hold(1):
        holding.set()
        signal.pause()


@pytest.mark.parametrize("first_write", [Index.compact, Index.refresh])
def test_opening_does_not_wait_for_a_writer_and_the_first_write_migrates(path, facts, first_write):
    holding = FORK.Event()
    writer = start(hold_the_write_lock, path, holding)
    try:
        assert holding.wait(PATIENCE)
        with later_release():
            with Index.open(path) as index:
                assert describe(index) == facts
                writer.kill()
                writer.join()
                first_write(index)
                assert describe(index) == facts
            assert stored(path) == MIGRATED
    finally:
        writer.kill()


@pytest.mark.parametrize(
    ("owner", "name", "call", "reached"),
    [
        (Overlay, "write_through", 1, 0),
        (Environment, "pad", 1, 1),
        (Overlay, "write_through", 2, 1),
        (Environment, "pad", 2, 2),
        (folder, "sync_directory", 1, 2),
    ],
)
def test_a_killed_migration_has_done_whole_steps_and_is_resumed(path, facts, owner, name, call, reached):
    def migrate_and_die():
        original, calls = getattr(owner, name), []

        def dying(*arguments):
            calls.append(original(*arguments))
            if len(calls) == call:
                os.kill(os.getpid(), signal.SIGKILL)

        setattr(owner, name, dying)
        Index.open(path)

    Index.open(path).close()
    with later_release():
        assert finish(start(migrate_and_die)) == -signal.SIGKILL
        assert stored(path) == (TODAY, TODAY + reached, [b"L", b"$"][:reached])
        for readonly in True, False:
            with Index.open(path, readonly=readonly) as index:
                assert describe(index) == facts and index.verify() == []
        assert stored(path) == MIGRATED


@pytest.mark.parametrize("finished", [True, False])
def test_an_older_release_that_has_the_index_open_is_stopped_by_a_clear_error(path, facts, finished):
    def migrate():
        with later_release() as patch:
            if not finished:
                patch.setattr(folder, "point_to", lambda _: None)
            Index.open(path).close()

    with Index.open(path) as index:
        image = index.ids()[0]
        assert finish(start(migrate)) == 0
        for call in index.history, index.compact, index.refresh, lambda: index.feedback("late", image):
            with pytest.raises(StorageError, match=r"newer release.*Upgrade"):
                call()
    with later_release(), Index.open(path) as index:
        assert describe(index) == facts


def test_a_reader_follows_an_older_release_that_goes_on_writing(path):
    def write_as_today():
        records.FORMAT = TODAY
        with Index.open(path) as index:
            index.feedback("late", index.ids()[0])

    Index.open(path).close()
    with later_release(), Index.open(path, readonly=True) as index:
        receipts = len(index.history())
        assert finish(start(write_as_today)) == 0
        assert len(index.history()) == receipts + 1


@pytest.mark.parametrize("prefix", [b"H", b"L", b"S", b"E", b"R"])
def test_a_field_that_this_release_does_not_know_gets_a_clear_error(path, prefix):
    Index.open(path).close()
    with closing(Store.open(path)) as store, store.write(1):
        pass  # the header is now as this release writes it, so the next commit leaves it alone
    with closing(Store.open(path)) as store, store.write(1) as txn:
        if prefix == b"R":
            record = txn.records([0])[0]
            record.novelty = 1
            txn.put_records({0: record})
        data = Overlay(txn._txn)
        for key, record in data.scan(prefix) if prefix != b"R" else []:
            data.save(key, record | {"novelty": 1})
        data.write_through()
    with pytest.raises(StorageError, match=r"newer release.*Upgrade"), Index.open(path) as index:
        describe(index)


KEYS = st.binary(min_size=1, max_size=2).map(lambda key: bytes(byte % 4 for byte in key))


@settings(max_examples=40, deadline=None)
@given(st.dictionaries(KEYS, st.integers(0, 9)), st.dictionaries(KEYS, st.none() | st.integers(0, 9)), KEYS)
def test_an_overlay_behaves_like_a_dictionary(tmp_path_factory, old, changes, prefix):
    directory = str(tmp_path_factory.mktemp("overlay"))
    with lmdb.open(directory, sync=False) as database, database.begin(write=True, buffers=True) as txn:
        expected = {}
        for values in old, changes:
            data = Overlay(txn)
            for key, value in values.items():
                data.delete(key) if value is None else data.save(key, value)
            expected = {key: value for key, value in sorted((expected | values).items()) if value is not None}
            assert list(data.scan(prefix)) == [item for item in expected.items() if item[0].startswith(prefix)]
            data.write_through()
            assert list(Overlay(txn).scan(b"")) == list(expected.items())
