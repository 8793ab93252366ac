"""Full and read-only disks."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from mimsi_index import Index, InvalidInput, StorageError
from tools.soak.ledger import CONCEPT, KINDS, Ledger, search_files_from
from tools.soak.processes import finish, start

NOBODY = 65534


def call_each(index, ledger, message):
    """Each call happens in full or raises and changes nothing. Returns the ledger and the kinds refused."""
    refused = set()
    for kind in KINDS:
        try:
            ledger.call(index, kind)
            ledger = ledger.after(kind)
        except StorageError as error:
            assert message in str(error) and str(index.path) in str(error)
            refused.add(kind)
        assert ledger.matches(index)
        assert all("upkeep failed" in problem for problem in index.verify())  # it needs room too
        assert ledger.is_followed(index)
    return ledger, refused


def test_writes_past_a_file_size_limit_are_refused_and_lose_nothing(tmp_path):
    def run():
        with search_files_from(100), Ledger.create(tmp_path / "limited.mimsi") as index:
            ledger, refused = Ledger(), set()
            for limit in range(0, 700_000, 70_000):
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
                ledger, own = call_each(index, ledger, "Nothing was lost")
                refused |= own
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
            assert refused == set(KINDS)
            ledger, refused = call_each(index, ledger, "")
            assert not refused
            ledger.require_sound(index)

    assert finish(start(run)) == 0


def fill(disk, leaving=0):
    filler = disk / "filler"
    with suppress(OSError), filler.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    os.truncate(filler, filler.stat().st_size - leaving)


def on_a_disk_of_its_own(disk):
    """Runs in a mount namespace in which `disk` is a small tmpfs."""
    path, ledger, refused = disk / "full.mimsi", Ledger(), set()
    with search_files_from(100):
        Ledger.create(path).close()
        for room in 0, 4096, 20_000, 60_000, 150_000, 300_000:
            (disk / "filler").unlink(missing_ok=True)
            with Index.open(path) as index:
                index.compact()  # or free pages would serve
            fill(disk, room)
            with Index.open(path) as index:
                ledger, own = call_each(index, ledger, "is full")
                refused |= own
                with pytest.raises(StorageError, match="is full"):
                    index.backup(disk / "backup")
            with pytest.raises(StorageError, match="is full"):
                Index.create(disk / "new.mimsi", encoder="vectors")
        assert refused == set(KINDS)
        assert sorted(item.name for item in disk.iterdir()) == ["filler", "full.mimsi", "new.mimsi"]
        (disk / "filler").unlink()
        Index.create(disk / "new.mimsi", encoder="vectors").close()
        subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        read_without_writing(path, ledger)


def read_without_writing(path, ledger):
    with pytest.raises(StorageError, match=r"cannot be written.*frozen=True"):
        Index.open(path)
    with Index.open(path, frozen=True) as index:
        assert ledger.matches(index)
        ledger.require_sound(index)
        with pytest.raises(InvalidInput, match="read-only"):
            index.feedback(CONCEPT, "5")


def test_a_full_disk_and_a_read_only_one(tmp_path):
    mounted = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs in a namespace of their own")
    script = "import sys, tests.store.test_disks as t; t.on_a_disk_of_its_own(t.Path(sys.argv[1]))"
    subprocess.run([*mounted, sys.executable, "-c", script, tmp_path], check=True, cwd=Path(__file__).parents[2])


def test_a_folder_without_write_permission():
    def run(path):
        if not os.geteuid():  # root may write anywhere
            os.setuid(NOBODY)
        read_without_writing(path, Ledger())

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "protected.mimsi"
        with Ledger.create(path) as index:
            assert Ledger().matches(index)  # imports what the child may not be allowed to
            Ledger().require_sound(index)
        for item in (*path.rglob("*"), path, path.parent):
            item.chmod(0o555)
        assert finish(start(run, path)) == 0
