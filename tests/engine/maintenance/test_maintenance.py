"""Backup, compaction, and the size of an index over time."""

import json

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput
from tests.collection import Collection
from tools.soak.ledger import Ledger, search_files_from
from tools.soak.processes import finish, start


def test_a_backup_is_a_whole_and_separate_index(tmp_path):
    with search_files_from(100), Ledger.create(tmp_path / "live.mimsi") as index:
        index.backup(tmp_path / "new" / "folder")
        Ledger().call(index, "feedback")
        with Index.open(tmp_path / "new" / "folder") as copy:
            assert Ledger().matches(copy)
            Ledger().require_sound(copy)
            Ledger().call(copy, "add")
        assert Ledger().after("feedback").matches(index)


def test_a_backup_takes_an_empty_folder_but_overwrites_nothing(index, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").write_text("kept")
    index.backup(tmp_path / "empty")
    for target in tmp_path / "empty", tmp_path / "file", index.path, index.path / "inside":
        with pytest.raises(InvalidInput, match="for the backup"):
            index.backup(target)
    assert (tmp_path / "file").read_text() == "kept"


def test_compact_gives_back_the_space_of_removed_images(tmp_path):
    collection = Collection.generate(600, dimension=256)
    with Index.create(tmp_path / "shrinking.mimsi", encoder="vectors") as index:
        collection.add_to(index)
        index.feedback("x", "i599", "i0")
        full = index.info().bytes
        index.remove(collection.ids[:550])
        before = index.info().bytes
        assert index.compact() == before - index.info().bytes
        assert index.info().bytes < full / 3
        collection.add_to(index, [0])
        assert {judgment.id: judgment.relevant for judgment in index.judgments("x")} == {"i599": True, "i0": False}


def test_a_handle_follows_compactions_by_another_process(index):
    def compact_twice():
        index.compact()
        index.feedback("x", "i2")
        index.compact()

    index.feedback("x", "i1")
    with index._engine.read() as view:
        before = view.txn.vectors(view.live_rows())
        assert finish(start(compact_twice)) == 0
        assert np.array_equal(view.txn.vectors(view.live_rows()), before)
    index.feedback("x", "i3")
    assert [judgment.id for judgment in index.judgments("x")] == ["i1", "i2", "i3"]
    assert len(list(index.path.glob("data-*"))) == 1


def test_rewriting_learned_state_does_not_grow_the_file(index):
    def rounds():
        for number in range(60):
            index.feedback(f"c{number % 3}", f"i{number % 18}", f"i{18 + number % 18}")
        index.refresh()
        return index.info().bytes

    rounds()
    before = rounds()
    assert rounds() - before < 60 * 1024


def test_the_commands(index, mimsi, tmp_path):
    assert json.loads(mimsi("info", index.path, "--json").stdout)["images"] == 240
    assert "Refreshed" in mimsi("refresh", index.path).output
    assert "Freed" in mimsi("compact", index.path).output
    mimsi("backup", index.path, tmp_path / "copy")
    assert "exists" in mimsi("backup", index.path, tmp_path / "copy", code=1).output
    assert "sound" in mimsi("verify", tmp_path / "copy", "--frozen").output
