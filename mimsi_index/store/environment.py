"""One open LMDB directory, and the rule that its map moves only while this process has no transaction in it."""

from __future__ import annotations

import os
import threading
from collections import Counter
from pathlib import Path

import lmdb

from mimsi_index.errors import Damaged
from mimsi_index.store import folder

# Address space, not disk. Windows may allocate a map in full, so it starts small there and grows.
MAP_SIZE = 1 << 36 if os.name == "posix" else 1 << 30
_SMALL_MAP_SIZE = 1 << 28  # for a process whose address space is limited


def open_lmdb(directory: Path, *, frozen: bool = False, sync: bool = True, holding: int = 0) -> lmdb.Environment:
    """`holding` is the number of bytes that the map must have room for."""
    if not frozen and not (directory / "lock.mdb").exists():
        folder.require_space(directory)

    def attempt(map_size: int) -> lmdb.Environment:
        return lmdb.open(
            os.fsencode(directory),
            map_size=max(map_size, 2 * holding),
            create=False,
            readonly=frozen,
            lock=not frozen,
            sync=sync,
            mode=0o666,
            max_readers=1024,
            readahead=False,
            lib_version=0,
        )

    try:
        return attempt(MAP_SIZE)
    except lmdb.MemoryError:
        return attempt(_SMALL_MAP_SIZE)


class Environment:
    """Counts this process's transactions, so that resizing and closing never pull the map from under one."""

    def __init__(self, directory: Path, *, frozen: bool) -> None:
        self.directory = directory
        self._data = directory / "data.mdb"
        size = self._data.stat().st_size if self._data.exists() else 0
        if not size:
            raise self.cut_short()
        self.lmdb = open_lmdb(directory, frozen=frozen, holding=size)
        self._page_size = self.lmdb.stat()["psize"]
        self._changed = threading.Condition(threading.Lock())
        self._users: Counter[int] = Counter()  # thread -> its open transactions
        self._resizing = 0
        self._retired = False

    def cut_short(self) -> Damaged:
        return Damaged(f"The data file of {self.directory.parent} is missing or cut short. Restore it from a backup.")

    def enter(self) -> None:
        """Call before using `lmdb`, and `leave` after, on the same thread."""
        thread = threading.get_ident()
        with self._changed:
            while self._resizing and thread not in self._users:
                self._changed.wait()
            self._users[thread] += 1

    def leave(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._users[thread] -= 1
            if not self._users[thread]:
                del self._users[thread]
            if self._resizing:
                self._changed.notify_all()
            if self._retired and not self._users:
                self.lmdb.close()

    def retire(self) -> None:
        """Close once the last transaction has ended."""
        with self._changed:
            self._retired = True
            if not self._users:
                self.lmdb.close()

    def used_bytes(self) -> int:
        return (self.lmdb.info()["last_pgno"] + 1) * self._page_size

    def is_short(self) -> bool:
        """Whether the file ends before its last page. Touching a page past the end would kill the process."""
        return self.used_bytes() > self._data.stat().st_size

    def pad(self) -> None:
        """LMDB does not write last pages that it freed at once. Adding them keeps `is_short` a sign of damage."""
        if self.is_short():
            os.truncate(self._data, self.used_bytes())

    def make_room(self) -> None:
        """Keep the map at least twice the data, so that no bounded transaction fills it. Needs one `enter`."""
        if 2 * self.used_bytes() <= self.lmdb.info()["map_size"]:
            return
        thread = threading.get_ident()
        with self._changed:
            self._resizing += 1
            del self._users[thread]
            try:
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._users)
                self.lmdb.set_mapsize(4 * self.used_bytes())
            finally:
                self._users[thread] = 1
                self._resizing -= 1
                self._changed.notify_all()
