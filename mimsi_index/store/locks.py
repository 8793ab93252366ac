"""Locks between threads and processes that can time out, which LMDB's own writer lock cannot."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mimsi_index.errors import Busy

_POLL_SECONDS = 0.002


class FolderLock:
    """A re-entrant lock on one file. The system releases it if its holder dies."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._threads = threading.RLock()
        self._held = False

    @contextmanager
    def hold(self, timeout: float) -> Iterator[None]:
        """Raises `Busy` after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        if not self._threads.acquire(timeout=min(timeout, threading.TIMEOUT_MAX)):
            raise self._busy(timeout)
        try:
            if self._held:
                yield
            else:
                with self._file(timeout, max(deadline - time.monotonic(), 0)):
                    yield
        finally:
            self._threads.release()

    @contextmanager
    def _file(self, timeout: float, left: float) -> Iterator[None]:
        import filelock  # slow to import, and most reading processes never lock

        lock = filelock.FileLock(self._path)
        try:
            lock.acquire(timeout=left, poll_interval=_POLL_SECONDS)
        except filelock.Timeout:
            raise self._busy(timeout) from None
        try:
            self._held = True
            yield
        finally:
            self._held = False
            lock.release()

    def _busy(self, timeout: float) -> Busy:
        return Busy(f"{self._path.parent} is held by another writer. Try again, or raise timeout= from {timeout:g} s.")
