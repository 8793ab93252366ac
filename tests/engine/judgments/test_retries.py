"""`key=` on writes. That every write takes one is held by tests/test_write_rules.py."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput, NotFound
from mimsi_index.engine.sources import ingest
from mimsi_index.store import Store
from tests.collection import ColorEncoder, picture

ERASED = "an erasure has followed"


def test_a_retry_gives_the_first_receipt_whatever_has_happened_since(index):
    first = index.feedback("tiger", ["i1", "i2"], key="k")
    index.feedback("tiger", irrelevant="i1")
    index.remove("i2")
    assert index.feedback("tiger", ["i1", "i2"], key="k") == first
    undone = index.undo(first, key="u")
    assert index.undo(first.id, key="u") == undone
    assert index.feedback("tiger", ["i1", "i2"], key="k").undone
    assert len(index.history()) == 3
    assert [index.history(key=key) for key in ("u", "unused")] == [[undone], []]
    assert index.history(user="other", key="u") == []


def test_equal_arguments_in_another_form_are_a_retry(index):
    first = index.label({"i1": iter(["a", "b"]), "i2": {"a": False}}, key="k")
    assert (first.relevant, first.irrelevant) == (2, 1)
    assert index.label({"i2": {"a": False}, "i1": ("a", "b")}, key="k") == first
    second = index.feedback("a", (name for name in ["i3", "i4"]), key="l")
    assert second.relevant == 2 and index.feedback("a", np.array(["i3", "i4"]), key="l") == second


@pytest.mark.parametrize(
    "other",
    [
        lambda index: index.rename("a", "c", key="k"),
        lambda index: index.rename("a", "b", user="someone", key="k"),
        lambda index: index.merge("a", "b", key="k"),
        lambda index: index.add_vectors("new", np.ones(24), [np.ones((2, 24))], key="k"),
    ],
)
def test_a_key_is_refused_for_another_write(index, other):
    index.feedback("a", "i1")
    index.rename("a", "b", key="k")
    before = index.info().generation
    with pytest.raises(InvalidInput, match="other arguments"):
        other(index)
    assert index.info().generation == before


def test_a_write_that_failed_has_not_used_its_key(index):
    with pytest.raises(NotFound):
        index.feedback("a", "unknown", key="k")
    assert index.feedback("a", "i1", key="k").relevant == 1
    for key in "", 17, "x" * 1001, "\ud800":
        with pytest.raises(InvalidInput, match="A key"):
            index.feedback("a", "i1", key=key)


def test_tries_at_the_same_time_store_once(index):
    with ThreadPoolExecutor(6) as pool:
        receipts = list(pool.map(lambda _: index.feedback("a", "i1", key="k"), range(6)))
    assert set(map(repr, receipts)) == set(map(repr, index.history()))
    assert len(index.history()) == 1


def test_a_set_is_found_by_the_key_after_it_has_lost_its_name(index):
    index.create_clusters("old", {"a": "i0", "b": "i1"})
    first = index.clusters("old", key="k").rename("new", key="k")
    assert index.clusters("old", key="k").rename("new", key="k") == first
    index.delete_clusters("new")
    assert index.clusters("old", key="k").rename("new", key="k").id == first.id
    with pytest.raises(NotFound):
        index.clusters("old", key="unused")


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_process_that_is_killed_right_after_its_commit_can_retry(index):
    script = (
        "import os, signal, sys; from mimsi_index import Index; from mimsi_index.engine.snapshots.engine import Engine;"
        "index = Index.open(sys.argv[1]); Engine._follow_up = lambda *_: os.kill(os.getpid(), signal.SIGKILL);"
        "index.feedback('tiger', 'i1', key='k')"
    )
    assert subprocess.run([sys.executable, "-c", script, index.path]).returncode == -signal.SIGKILL
    assert [index.feedback("tiger", "i1", key="k")] == index.history()


def test_an_add_that_was_cut_short_resumes_and_reports_the_whole(index, monkeypatch):
    monkeypatch.setattr(ingest, "BATCH", 2)
    arguments = [f"new{n}" for n in range(5)], np.eye(5, 24), [np.ones((2, 24))] * 5
    write, commits = Store.write, iter(range(100))

    @contextmanager
    def failing_second(store, timeout):
        if next(commits) == 1:
            raise KeyboardInterrupt
        with write(store, timeout) as txn:
            yield txn

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "write", failing_second)
        index.add_vectors(*arguments, on_existing="error", key="k")
    assert "new1" in index and "new2" not in index
    report = index.add_vectors(*arguments, on_existing="error", key="k")
    assert (report.ids, report.added, report.updated) == (arguments[0], 5, 0)
    index.remove("new0")
    assert index.add_vectors(*arguments, on_existing="error", key="k") == report and "new0" not in index


def test_pictures_count_among_the_arguments(tmp_path):
    with Index.create(tmp_path / "own.mimsi", ColorEncoder()) as index:
        first = index.add_images(["a", "b"], [picture("red"), b"broken"], key="k")
        assert first.ids == ["a"] and len(first.skipped) == 1
        assert index.add_images(["a", "b"], [picture("red"), b"broken"], key="k") == first
        with pytest.raises(InvalidInput, match="other arguments"):
            index.add_images(["a", "b"], [picture("blue"), b"broken"], key="k")


@pytest.mark.parametrize(
    "erase",
    [
        lambda index: index.forget("ann", key="e"),
        lambda index: index.forget_concept("secret", key="e"),
        lambda index: index.remove("i1", purge=True, key="e"),
    ],
)
def test_no_retry_brings_back_what_was_erased_and_other_keys_go_on_working(index, erase):
    index.feedback("secret", "i1", user="ann", key="k")
    other = index.feedback("other", "i2", user="bob", key="o")
    result = erase(index)
    with pytest.raises(InvalidInput, match=ERASED):
        index.feedback("secret", "i1", user="ann", key="k")
    assert index.judgments("secret") == []
    assert index.feedback("other", "i2", user="bob", key="o") == other
    assert erase(index) == result


def test_an_erasure_leaves_no_hash_of_what_it_erased(tmp_path, collection):
    def remains(user, phrase):
        with Index.create(tmp_path / f"{user}.mimsi", encoder="vectors") as index:
            collection.add_to(index, range(4))
            index.feedback(phrase, "i1", user=user, key="k")
            index.forget(user, key="e")
            with index._engine.read() as view:
                return list(view.txn.keyed.items())

    assert remains("ann", "one phrase") == remains("bob", "another")


def test_the_key_of_an_erasure_is_refused_for_another(index):
    index.remove("i1", purge=True, key="e")
    for purge in True, False:
        with pytest.raises(InvalidInput, match="other arguments"):
            index.remove("i2", purge=purge, key="e")
    assert "i2" in index


def test_a_purged_image_is_not_added_again_by_a_retry(index):
    arguments = "new", np.ones(24), [np.ones((2, 24))]
    index.add_vectors(*arguments, key="k")
    index.remove("new", purge=True)
    with pytest.raises(InvalidInput, match=ERASED):
        index.add_vectors(*arguments, key="k")


def test_keys_move_with_an_export(index, tmp_path):
    (tmp_path / "labels.csv").write_text("id,tag\ni1,rosé\nunknown,rosé\n", "utf-8")
    receipt, report = index.feedback("a", "i1", key="k"), index.import_labels(tmp_path / "labels.csv", key="l")
    index.export(tmp_path / "whole.zip")
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "whole.zip") as copy:
        assert copy.feedback("a", "i1", key="k") == receipt
        assert copy.import_labels(tmp_path / "labels.csv", key="l") == report and report.unmatched
        assert len(copy.history()) == 2 and copy.verify() == []


def test_commands_take_a_key(index, mimsi):
    for _ in range(2):
        mimsi("feedback", index.path, "a", "-y", "i1", "--key", "1")
        mimsi("label", index.path, "b", "i2", "--key", "2")
        mimsi("clusters", "create", index.path, "old", "x=i0", "y=i1", "--key", "3")
        mimsi("clusters", "rename", index.path, "old", "new", "--key", "4")
        mimsi("undo", index.path, "1", "--key", "5")
        mimsi("remove", index.path, "i9", "--key", "6")
    assert len(index.history()) == 5
    assert "other arguments" in mimsi("undo", index.path, "2", "--key", "5", code=1).output
