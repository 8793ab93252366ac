"""One open LMDB directory, and the rule that its map moves only while this process has no transaction in it."""

from __future__ import annotations

import os
import threading
import weakref
from pathlib import Path

import lmdb

from mimsi_index.errors import Damaged
from mimsi_index.store import folder, forks, pages, semaphore

# Address space, not disk. Windows may allocate a map in full, so it starts small there and grows.
MAP_SIZE = 1 << 36 if os.name == "posix" else 1 << 30
_SMALL_MAP_SIZE = 1 << 28  # for a process whose address space is limited
_WALKS = 3

_environments: weakref.WeakSet[Environment] = weakref.WeakSet()


def open_lmdb(directory: Path, *, frozen: bool = False, sync: bool = True, room: int = 0) -> lmdb.Environment:
    """`room` is the least size of the map, in bytes."""
    if not frozen and not (directory / "lock.mdb").exists():
        folder.require_space(directory)

    def attempt(map_size: int) -> lmdb.Environment:
        return lmdb.open(
            os.fsencode(directory),
            map_size=max(map_size, room),
            create=False,
            readonly=frozen,
            lock=not frozen,
            sync=sync,
            mode=0o666,
            max_readers=1024,
            lib_version=0,
        )

    with forks.ignoring_abandoned():
        try:
            return attempt(MAP_SIZE)
        except lmdb.MemoryError:
            return attempt(_SMALL_MAP_SIZE)


def close_all_in_child() -> None:
    for environment in list(_environments):
        environment.close_in_child()
    _environments.clear()


class Environment:
    """Counts this process's transactions, so that resizing and closing never pull the map from under one."""

    def __init__(self, directory: Path, pointer: bytes, *, frozen: bool) -> None:
        self.directory = directory
        self.pointer = pointer
        self._data = directory / "data.mdb"
        status = self._data.stat() if self._data.exists() else None
        if status is None or not status.st_size:  # LMDB would start an empty database
            raise self._cut_short()
        self._inode, self._longest = status.st_ino, status.st_size
        self.origin = os.fsencode(f"{directory.name} {self._inode}")
        # No more room than the file's length: Windows makes the file as long as the map.
        self.lmdb = open_lmdb(directory, frozen=frozen, room=status.st_size)
        self._semaphore = semaphore.WriterSemaphore(directory) if semaphore.IN_USE and not frozen else None
        self._page_size = self.lmdb.stat()["psize"]
        self._lock = threading.Lock()  # entered directly: Ctrl-C can strike inside a Condition's __enter__
        self._changed = threading.Condition(self._lock)
        self._users: list[int] = []  # a thread for each open transaction
        self._resizing = 0
        self._retired = False
        self._abandoned = False
        _environments.add(self)
        self.enter()
        try:
            # A writer killed before it could `pad` leaves a short file too, but a sound one.
            if self._is_short() and (status.st_size < 2 * self._page_size or self.flaws()):
                self.retire()
                raise self._cut_short()
        finally:
            self.leave(threading.get_ident())

    def is_in_place(self) -> bool:
        """Whether the file is still the one that was opened. Raises if it has shrunk: reading it could crash."""
        longest = self._longest
        try:
            status = self._data.stat()
        except FileNotFoundError:
            return False
        if status.st_ino != self._inode:
            return False
        if status.st_size < longest:
            raise self._cut_short()
        self._longest = status.st_size
        return True

    def enter(self) -> bool:
        """Call before using `lmdb`, and `leave` after. False if it is too late for that."""
        thread = threading.get_ident()
        with self._lock:
            while self._resizing and thread not in self._users:
                self._changed.wait()
            if self._retired:
                return False
            self._users.append(thread)
            return True

    def leave(self, thread: int) -> None:
        with self._lock:
            self._users.remove(thread)
            if self._resizing:
                self._changed.notify_all()
            if self._retired and not self._users:
                self._close()

    def retire(self) -> None:
        """Close once the last transaction has ended."""
        with self._lock:
            self._retired = True
            if not self._users and not self._resizing:
                self._close()

    def close_in_child(self) -> None:
        """After a fork. The parent's transactions and locks are not touched."""
        if self._users or self._resizing or self._lock.locked():
            self._abandoned = True
            forks.abandon(self)
        self._lock = threading.Lock()
        self.retire()

    def begin(self, *, write: bool) -> lmdb.Transaction:
        """A write needs the index's write lock."""
        if write:
            if self._semaphore:
                self._semaphore.recover(self.last_commit())
            self.lmdb.reader_check()  # a killed reader would keep old pages from being reused
            self._make_room()
        while True:
            try:
                return self.lmdb.begin(write=write, buffers=True)
            except lmdb.MapResizedError:
                self._make_room()
            except lmdb.ReadersFullError:
                if not self.lmdb.reader_check():
                    raise

    def last_commit(self) -> int:
        return self.lmdb.info()["last_txnid"]

    def pad(self) -> None:
        """LMDB does not write last pages that it freed at once. Adding them keeps a short file a sign of damage."""
        if self._is_short():
            os.truncate(self._data, self._used_bytes())
        self._longest = max(self._longest, self._used_bytes())

    def flaws(self) -> list[str]:
        """What is wrong with the file's pages. Others may write meanwhile. Needs one `enter`."""
        for _ in range(_WALKS):
            with self.begin(write=False) as pin:  # no page of this snapshot or a later one is reused meanwhile
                found = pages.flaws(self.directory)
                if not found or self.last_commit() == pin.id():  # else the walk may have met a commit
                    break
        return found

    def _close(self) -> None:
        if not self._abandoned:
            self.lmdb.close()
            if self._semaphore:
                self._semaphore.close()

    def _cut_short(self) -> Damaged:
        return Damaged(f"The data file of {self.directory.parent} is missing or cut short. Restore it from a backup.")

    def _used_bytes(self) -> int:
        return (self.lmdb.info()["last_pgno"] + 1) * self._page_size

    def _is_short(self) -> bool:
        """Whether the file ends before its last page. Touching a page past the end would kill the process."""
        return self._used_bytes() > self._data.stat().st_size

    def _make_room(self) -> None:
        """Keep the map at least twice the data, so that no bounded transaction fills it. Needs one `enter`."""
        if 2 * self._used_bytes() <= self.lmdb.info()["map_size"]:
            return
        thread = threading.get_ident()
        with self._lock:
            self._resizing += 1
            self._users.remove(thread)
            try:
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._users)
                self.lmdb.set_mapsize(4 * self._used_bytes())
            finally:
                self._users.append(thread)
                self._resizing -= 1
                self._changed.notify_all()
