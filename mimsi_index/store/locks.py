"""Locks between threads and processes that can time out, which LMDB's own writer lock cannot.

They use the system call directly: every commit takes one, and filelock costs 90 ms to import.
"""

from __future__ import annotations

import io
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mimsi_index.errors import Busy

_FIRST_PAUSE, _LONGEST_PAUSE = 0.0001, 0.001

if sys.platform == "win32":
    import msvcrt

    _TAKEN = PermissionError

    def _set(file: io.FileIO, locked: bool) -> None:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    _TAKEN = BlockingIOError

    def _set(file: io.FileIO, locked: bool) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)


class FolderLock:
    """A re-entrant lock on one file. It belongs to an open file, so it ends with its holder, however that ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._holder: int | None = None
        self._files: set[io.FileIO] = set()

    @contextmanager
    def hold(self, timeout: float) -> Iterator[None]:
        """Raises `Busy` after `timeout` seconds."""
        thread = threading.get_ident()
        if self._holder == thread:
            yield
            return
        with io.FileIO(self._path, "a") as file:
            try:
                self._files.add(file)
                self._acquire(file, timeout)
                try:
                    self._holder = thread
                    yield
                finally:
                    self._holder = None
                    if not file.closed:
                        _set(file, False)  # closing would not do it while a new subprocess still has the file
            finally:
                self._files.discard(file)

    def disown(self) -> None:
        """In a forked child: let go of the parent's files, or its lock would outlive it."""
        self._holder = None
        while self._files:
            self._files.pop().close()

    def _acquire(self, file: io.FileIO, timeout: float) -> None:
        deadline, pause = time.monotonic() + timeout, _FIRST_PAUSE
        while True:
            try:
                return _set(file, True)
            except _TAKEN:
                if time.monotonic() >= deadline:
                    remedy = f"Try again, or raise timeout= from {timeout:g} s."
                    raise Busy(f"{self._path.parent} is held by another writer. {remedy}") from None
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
