"""An upkeep that fails loses nothing, is logged and reported, and is tried again."""

import errno
import subprocess
import sys

import pytest

from mimsi_index import Index
from mimsi_index.store import folder
from tests.collection import Collection
from tools.soak.ledger import search_files_from

IMAGES = Collection.generate(300)


@pytest.fixture
def failed(tmp_path, monkeypatch):
    """An index whose search files cannot be written until `monkeypatch.undo()`."""

    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with search_files_from(100), Index.create(tmp_path / "index", "vectors") as index:
        monkeypatch.setattr(folder, "write_file", refuse)
        IMAGES.add_to(index, range(299))
        yield index


def test_a_failure_is_logged_and_reported(failed, caplog, mimsi):
    (record,) = caplog.get_records("setup")
    assert record.levelname == "WARNING" and "is full" in record.getMessage() and record.exc_info
    assert failed.query(like="i7", k=1)[0].id == "i7"
    with Index.open(failed.path, readonly=True) as reader:
        for index in reader, failed:
            assert "is full" in index.info().upkeep_error
            (problem,) = index.verify()
            assert "is full" in problem and "mimsi refresh" in problem
    assert "upkeep failed" in mimsi("verify", failed.path, code=1).output


@pytest.mark.parametrize("retry", [Index.refresh, Index.warm, lambda index: IMAGES.add_to(index, [299])])
def test_it_is_tried_again(failed, monkeypatch, retry):
    monkeypatch.undo()
    retry(failed)
    assert failed.info().upkeep_error is None and len(list(failed.path.glob("search-*"))) == 2
    assert failed.verify() == []


def test_verify_tries_again_and_says_so_once(failed, monkeypatch):
    monkeypatch.undo()
    (problem,) = failed.verify()
    assert "has been done now" in problem
    assert failed.verify() == [] and list(failed.path.glob("search-*"))


def test_a_host_without_logging_sees_nothing_printed(tmp_path):
    program = """
import sys, numpy, mimsi_index
from mimsi_index.engine.retrieval import graph
graph.weighted = None
index = mimsi_index.Index.create(sys.argv[1], "vectors")
index.add_vectors(range(5), numpy.eye(5))
assert index.info().upkeep_error
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path / "index"], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""
