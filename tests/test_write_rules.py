"""Every writing method obeys the same rules."""

import errno
import shutil
from contextlib import contextmanager

import pytest

from mimsi_index import Busy, Index, InvalidInput, StorageError
from mimsi_index.store import Store
from mimsi_index.store.folder import WRITE_LOCK
from mimsi_index.store.keys import FIRST_LEARNED, Prefix
from mimsi_index.store.locks import FolderLock
from tests.collection import COLORS, ColorEncoder, picture


class OtherEncoder(ColorEncoder):
    identity = "test-colors/2"


# Each takes the index and a folder of files to add or import.
FACTS = {
    "add": lambda index, files: index.add(files / "new"),
    "add tiles": lambda index, files: index.add(files / "scene.png", tiles=48),
    "add_images": lambda index, _: index.add_images("new", picture("red", 99)),
    "add_vectors": lambda index, _: index.add_vectors("new", range(12)),
    "update": lambda index, _: index.update("0", {"a": 1}),
    "remove": lambda index, _: index.remove("0"),
    "purge": lambda index, _: index.remove("0", purge=True),
    "feedback": lambda index, _: index.feedback("a phrase", "1", "2"),
    "feedback on an example": lambda index, _: index.feedback(like="0", relevant="4"),
    "label": lambda index, _: index.label({"1": "green"}, complete=True),
    "import_labels": lambda index, files: index.import_labels(files / "labels.csv"),
    "import_concepts": lambda index, files: index.import_concepts(files / "taught.tagger"),
    "undo": lambda index, _: index.undo(1),
    "undo_user": lambda index, _: index.undo_user("u1"),
    "forget": lambda index, _: index.forget("u1"),
    "forget_concept": lambda index, _: index.forget_concept("red"),
    "define": lambda index, _: index.define("red", method="lnp"),
    "rename": lambda index, _: index.rename("red", "crimson"),
    "merge": lambda index, _: index.merge("red", "blue"),
    "delete": lambda index, _: index.delete("red"),
    "audit": lambda index, _: index.audit("a phrase", 3),
    "set audit": lambda index, _: index.clusters("set").audit(3),
    "create_clusters": lambda index, _: index.create_clusters("other", {"a": "0", "b": "1"}),
    "delete_clusters": lambda index, _: index.delete_clusters("set"),
    "set feedback": lambda index, _: index.clusters("set").feedback("a", "4", "5"),
    "set label": lambda index, _: index.clusters("set").label({"a": "4"}),
    "set add_class": lambda index, _: index.clusters("set").add_class("d", "3"),
    "set rename_class": lambda index, _: index.clusters("set").rename_class("a", "z"),
    "set remove_class": lambda index, _: index.clusters("set").remove_class("c"),
    "set set_colors": lambda index, _: index.clusters("set").set_colors({"a": "navy"}),
    "set rename": lambda index, _: index.clusters("set").rename("other"),
    "set configure": lambda index, _: index.clusters("set").configure(method="cm"),
}
WRITES = FACTS | {
    "reencode": lambda index, _: index.reencode(OtherEncoder()),
    "refresh": lambda index, _: index.refresh(),
    "compact": lambda index, _: index.compact(),
}


def load(name):
    return picture(list(COLORS)[int(name) % 4], int(name))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "new").mkdir()
    picture("red", 98).save(folder / "new" / "red.png")
    picture("green", 97).save(folder / "scene.png")
    (folder / "labels.csv").write_text("id,tag\n1,green\n")
    with Index.create(folder / "original.mimsi", ColorEncoder()) as index:
        index.add_images(range(16), map(load, range(16)))
        index.label({"0": "red", "2": "blue"}, user="u1")
        index.create_clusters("set", {"a": "0", "b": "1", "c": "2"})
        index.export_concepts(folder / "taught.tagger")
    return folder


@pytest.fixture
def index(files, tmp_path):
    path = shutil.copytree(files / "original.mimsi", tmp_path / "copy.mimsi")
    with Index.open(path, encoder=ColorEncoder(), timeout=0.001, loader=load) as index:
        yield index


def facts(index):
    with index._engine.read() as view:
        derived = {table.prefix for table in (Prefix.HEADER, Prefix.VECTOR_CHANGES, Prefix.RECORD_CHANGES)}
        items = {bytes(key): bytes(value) for key, value in view.txn.sealed_items()}
        return view.header.generation, {k: v for k, v in items.items() if k < FIRST_LEARNED and k[:1] not in derived}


@contextmanager
def failing_commits(*, of_facts):
    """Fail each commit at its last moment or, without `of_facts`, those that store only learned state."""
    write = Store.write

    @contextmanager
    def failing(store, timeout):
        with write(store, timeout) as txn:
            generation = txn.header.generation
            yield txn
            if of_facts or txn.header.generation == generation:
                raise OSError(errno.ENOSPC, "injected")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "write", failing)
        yield


@pytest.mark.parametrize("name", WRITES)
def test_a_call_that_cannot_write_says_why_and_changes_nothing(index, files, name):
    before, call = facts(index), WRITES[name]
    reader, closed = (Index.open(index.path, encoder=ColorEncoder(), readonly=own) for own in (True, False))
    closed.close()
    with reader, pytest.raises(InvalidInput, match="read-only"):
        call(reader, files)
    with pytest.raises(InvalidInput, match="was closed"):
        call(closed, files)
    with FolderLock(index.path / WRITE_LOCK).hold(0), pytest.raises(Busy):
        call(index, files)
    if name != "compact":  # it commits by another way, which test_disks.py fails
        with failing_commits(of_facts=True), pytest.raises(StorageError, match="is full"):
            call(index, files)
    assert facts(index) == before
    assert [tag.concept for tag in index.annotate("0") if tag.source == "user"] == ["red", "a"]
    call(index, files)
    assert index.verify() == []


@pytest.mark.parametrize("name", FACTS)
def test_failing_to_store_learned_state_fails_no_call(index, files, name):
    before = facts(index)
    with failing_commits(of_facts=False):
        FACTS[name](index, files)
        assert index.query("blue", k=1) and index.annotate("2")
    assert facts(index)[1] != before[1]
    assert index.verify() == []


def test_an_encoder_that_fails_after_the_commit_fails_no_call(index, monkeypatch):
    monkeypatch.setattr(ColorEncoder, "encode_text", lambda *_: 1 / 0)
    index.feedback("a phrase", "1")
    index.label({"1": "green"})
    index.define("yellow")
    assert [receipt.action for receipt in index.history()[-3:]] == ["feedback", "label", "define"]


class WithKey:
    """Passes one key to every method of an index and of its cluster sets."""

    def __init__(self, handle):
        self._handle = handle

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._handle, name)(*arguments, **options, key="request-17")
            return WithKey(result) if name == "clusters" else result

        return call


@pytest.mark.parametrize("name", [*FACTS, "reencode"])
def test_a_write_that_is_repeated_with_its_key_stores_nothing_and_gives_the_same_result(index, files, name):
    first = repr(WRITES[name](WithKey(index), files))
    after = facts(index)
    assert repr(WRITES[name](WithKey(index), files)) == first
    assert facts(index) == after
    with pytest.raises(InvalidInput, match="other arguments"):
        index.feedback("something else", "7", key="request-17")
