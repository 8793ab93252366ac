"""What Windows and macOS do differently, simulated on Linux."""

import ctypes
import os
import struct
import sys
from pathlib import Path

import lmdb
import psutil
import pytest

from mimsi_index import Busy, Index
from mimsi_index.store import folder, semaphore
from tools.soak.ledger import CONCEPT, Ledger, search_files_from
from tools.soak.processes import finish, start

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The simulations need Linux.")


def test_the_data_file_does_not_grow_with_each_open_where_it_is_as_long_as_the_map(tmp_path, monkeypatch):
    open_lmdb = lmdb.open

    def as_on_windows(directory, **options):
        environment = open_lmdb(directory, **options)
        os.truncate(os.path.join(directory, b"data.mdb"), environment.info()["map_size"])  # noqa: PTH118
        return environment

    monkeypatch.setattr("mimsi_index.store.environment.MAP_SIZE", 1 << 24)
    monkeypatch.setattr(lmdb, "open", as_on_windows)
    path = tmp_path / "windows.mimsi"
    Ledger.create(path).close()
    for _ in range(5):
        with Index.open(path) as index:
            index.feedback(CONCEPT, "5")
        assert (folder.live_directory(path) / "data.mdb").stat().st_size == 1 << 24


@pytest.fixture
def mapped_elsewhere(monkeypatch):
    """As on Windows, a file cannot be deleted, nor its folder renamed, while this process maps it or the set has it."""
    elsewhere = set()

    def guarded(change):
        def call(path, *arguments, **options):
            mapped = elsewhere | {Path(region.path) for region in psutil.Process().memory_maps()}
            if any(file.is_relative_to(path) for file in mapped):
                raise PermissionError(13, "The file is being used by another process", str(path))
            return change(path, *arguments, **options)

        return call

    for name in "unlink", "rename":
        monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))
    return elsewhere


def test_files_in_use_fail_no_call_and_are_deleted_later(tmp_path, mapped_elsewhere):
    path = tmp_path / "windows.mimsi"
    with search_files_from(100):
        with Ledger.create(path) as index:
            old = {*path.glob("search-*"), folder.live_directory(path)}
            mapped_elsewhere |= old
            for step in index.refresh, index.compact, index.refresh:
                assert index.query(like="3", k=1)
                step()
            assert all(file.exists() for file in old) and index.verify() == []
        mapped_elsewhere.clear()
        with Index.open(path) as index:
            index.refresh()
            assert not any(file.exists() for file in old)
            Ledger().require_sound(index)


def test_compact_says_so_if_erased_data_is_still_in_a_file_in_use(tmp_path, mapped_elsewhere):
    path = tmp_path / "windows.mimsi"
    with Ledger.create(path) as index:
        index.feedback("a private phrase", "5")
        index.forget_concept("a private phrase")
        mapped_elsewhere.add(folder.live_directory(path))
        with pytest.raises(Busy, match="erased data"):
            index.compact()
        mapped_elsewhere.clear()
        index.compact()
    assert not any(b"private phrase" in file.read_bytes() for file in path.rglob("*") if file.is_file())


def test_a_semaphore_that_a_killed_writer_held_is_freed_and_its_commit_published(tmp_path):
    """Against a real semaphore, and a lock file laid out as LMDB does on macOS."""
    libc, name = ctypes.CDLL(None), f"/MDBw{os.urandom(5).hex()}".encode()
    libc.sem_open.restype = ctypes.c_void_p
    held = ctypes.c_void_p(libc.sem_open(name, os.O_CREAT, 0o600, 1))
    layout, lock_file = struct.Struct("II32sQI12x32s"), tmp_path / "lock.mdb"
    lock_file.write_bytes(layout.pack(0xBEEFC0DE, 1, b"/MDBr", 7, 0, name))
    writer = semaphore.WriterSemaphore(tmp_path)
    libc.sem_unlink(name)
    assert finish(start(libc.sem_wait, held)) == 0
    for last_commit in 8, 9:  # the second time it is free, and nothing may change
        writer.recover(last_commit)
        assert layout.unpack(lock_file.read_bytes())[3] == 8
    assert [libc.sem_trywait(held), libc.sem_trywait(held)] == [0, -1]
    writer.close()
