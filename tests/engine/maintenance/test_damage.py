"""Damaged files give a clear error or are rebuilt, and `verify` finds them."""

import json
import os
import shutil

import numpy as np
import pytest

from mimsi_index import Damaged, Index, InvalidInput, NotFound, StorageError
from mimsi_index.store import codec
from mimsi_index.store.keys import Prefix
from tools.soak import flips
from tools.soak.ledger import CONCEPT, Ledger, add, search_files_from, vector
from tools.soak.processes import finish, start


@pytest.fixture
def path(tmp_path):
    """A closed index with search files, in which every byte string is stored once."""
    with search_files_from(100):
        with Ledger.create(tmp_path / "damaged.mimsi") as index:
            index.compact()
        yield index.path


def data_file(path):
    (file,) = path.glob("*/data.mdb")
    return file


def flip_in(file, content):
    flips.flip_bit(file, 8 * (file.read_bytes().index(content) + len(content) - 1) + 1)


def near(index):
    return [(hit.id, hit.score) for hit in index.query(like=vector(7, 0), k=10)]


@pytest.mark.parametrize("while_open", [False, True])
@pytest.mark.parametrize("left", [None, 0, 0.5])
def test_a_deleted_or_truncated_search_file_is_rebuilt(path, left, while_open):
    index = Index.open(path)
    expected = near(index)
    if not while_open:
        index.close()
    files = list(path.glob("search-*"))
    assert len(files) == 2
    for file in files:
        file.unlink() if left is None else os.truncate(file, int(left * file.stat().st_size))
    with Index.open(path, readonly=True) as reader:
        assert near(reader) == expected
        assert [problem for problem in reader.verify() if "could not be rebuilt" in problem][1]
    with index if while_open else Index.open(path) as index:
        assert near(index) == expected
        assert all("has been rebuilt" in problem for problem in index.verify())
        assert index.verify() == []
    assert len(list(path.glob("search-*"))) == 2


def test_verify_finds_and_repairs_a_flipped_bit_in_a_search_file(path, mimsi):
    file = min(path.glob("search-*"))
    flips.flip_bit(file, 4 * file.stat().st_size)
    (problem,) = json.loads(mimsi("verify", path, "--json", code=1).stdout)["problems"]
    assert "search file was missing or damaged. It has been rebuilt." in problem
    assert "sound" in mimsi("verify", path).output


@pytest.mark.parametrize("left", [None, 0, 100, 4096, 8192, 0.5, -4096, -1])
def test_a_truncated_data_file_is_an_error(path, left):
    def run():
        with pytest.raises(Damaged, match=r"data file of .*damaged\.mimsi.* backup"):
            Index.open(path)

    file = data_file(path)
    size = file.stat().st_size
    file.unlink() if left is None else os.truncate(file, size // 2 if left == 0.5 else left % size)
    assert finish(start(run)) == 0


def test_a_data_file_truncated_under_an_open_index_is_an_error(path):
    def run():
        with Index.open(path) as index:
            os.truncate(data_file(path), 8192)
            for call in lambda: near(index), lambda: index.feedback(CONCEPT, "5"), index.verify:
                with pytest.raises(Damaged, match="cut short"):
                    call()

    assert finish(start(run)) == 0


def test_a_flipped_bit_in_a_vector_is_an_error_until_the_image_is_added_again(path, tmp_path):
    with Index.open(path) as index:
        stored = index.vectors("0").astype("<f2").tobytes()
    file = data_file(path)
    content = file.read_bytes()
    flips.flip_bit(file, 8 * content.index(codec.seal(stored, 0)))
    with Index.open(path) as index:
        for call in lambda: index.get("0"), lambda: index.query(like=vector(0, 0)), index.refresh:
            with pytest.raises(Damaged, match=r"damaged\.mimsi is damaged.*mimsi verify"):
                call()
        with pytest.raises(Damaged):
            index.backup(tmp_path / "backup")
        assert sorted(tmp_path.iterdir()) == [path]
        np.testing.assert_allclose(index.get("1").vector, vector(1, 0), atol=1e-3)
        assert index.verify() == ["The vectors of '0' are damaged. Remove it and add it again; it keeps its judgments."]
        index.remove("0")
        add(index, ["0"], [vector(0, 0)])
        assert Ledger().matches(index)
        Ledger().require_sound(index)


def test_a_damaged_key_does_not_pass_one_image_off_as_another(path):
    with Index.open(path) as index:
        add(index, ["zebra-1"], [vector(1)])
        index.compact()
    flip_in(data_file(path), b"Izebra-1")
    with Index.open(path) as index:
        with pytest.raises(Damaged):
            index.get("zebra-3")
        assert "Izebra-3" in index.verify()[0]


def test_verify_rebuilds_damaged_learned_state(path):
    with Index.open(path) as index, index._engine.read() as view:
        states = [bytes(value) for key, value in view.txn.sealed_items() if key[:1] == Prefix.FROZEN.prefix]
    flip_in(data_file(path), states[-1])
    with Index.open(path) as index:
        assert index.verify() == ["Some learned state was damaged. It has been rebuilt."]
        Ledger().require_sound(index)


def test_verify_reports_a_wiped_page_without_touching_it(path):
    def run():
        with Index.open(path) as index:
            (problem,) = index.verify()
        assert problem.startswith("The data file is damaged")

    file = data_file(path)
    content, size = bytearray(file.read_bytes()), os.sysconf("SC_PAGESIZE")
    page = content.index(b"I250") // size * size
    content[page : page + size] = bytes(size)
    file.write_bytes(content)
    assert finish(start(run)) == 0


def test_verify_finds_facts_that_contradict_each_other(path):
    with Index.open(path) as index:
        with index._engine.write() as view:
            view.txn.delete(Prefix.IDS, b"7")
            view.txn.delete(Prefix.LOG, 1)
            view.header.count += 1
        assert [problem.split()[1] for problem in index.verify()] == ["count", "id", "1"]


def test_random_flipped_bits_never_go_unnoticed(tmp_path):
    outcomes = flips.flip(tmp_path / "flipped.mimsi", "*/data.mdb", 20)
    assert outcomes[flips.REFUSED] and not outcomes[flips.UNNOTICED]


@pytest.mark.parametrize(
    "content", ["", "{", "[]", '{"format": 1}', '{"format": "1", "data": "x"}', '{"format": 1, "data": "gone"}']
)
def test_a_damaged_pointer_is_an_error(path, content):
    (path / "mimsi.json").write_text(content)
    for call in lambda: Index.open(path), lambda: Index.create(path, encoder="vectors", exist_ok=True):
        with pytest.raises(Damaged, match="backup"):
            call()
    assert data_file(path).exists()


def test_an_index_that_lost_its_pointer_is_not_overwritten(path):
    (path / "mimsi.json").unlink()
    with pytest.raises(NotFound):
        Index.open(path)
    with pytest.raises(Damaged, match="holds data"):
        Index.create(path, encoder="vectors", exist_ok=True)


def test_a_newer_format_is_refused_by_open_handles_too(path):
    with Index.open(path) as index:
        (path / "mimsi.json").write_text('{"format": 99}')
        for call in lambda: len(index), lambda: index.feedback(CONCEPT, "5"), lambda: Index.open(path):
            with pytest.raises(StorageError, match=r"newer release.*Upgrade"):
                call()


def test_an_open_handle_follows_a_folder_restored_under_it(path, tmp_path):
    shutil.copytree(path, tmp_path / "copy")
    with Index.open(path) as index:
        index.feedback(CONCEPT, "5")
        shutil.rmtree(path)
        with pytest.raises(NotFound):
            len(index)
        (tmp_path / "copy").rename(path)
        assert Ledger().matches(index)
        Ledger().call(index, "feedback")
    with Index.open(path) as index:
        assert Ledger().after("feedback").matches(index)


def test_other_peoples_files_are_neither_adopted_nor_swept(path, tmp_path):
    (tmp_path / "tables").mkdir()
    for folder in path, tmp_path / "tables":
        (folder / "data-2026.csv").touch()
    with pytest.raises(InvalidInput, match="is not an index"):
        Index.create(tmp_path / "tables", encoder="vectors")
    with Index.open(path) as index:
        index.compact()
    assert (path / "data-2026.csv").exists()
