"""LMDB's writer lock on macOS and most BSDs: a named semaphore, which stays taken when its holder is killed."""

from __future__ import annotations

import ctypes
import io
import os
import struct
import sys
from pathlib import Path

IN_USE = sys.platform.startswith(("darwin", "openbsd", "netbsd"))

# The start of lock.mdb on these systems (MDB_txninfo in LMDB 0.9).
_LAST_COMMIT_OFFSET = 40
_NAME_OFFSET, _NAME_SIZE = 64, 32


class WriterSemaphore:
    """Close it only after the environment: closing any descriptor of lock.mdb drops the process's locks on it."""

    def __init__(self, directory: Path) -> None:
        self._file = io.FileIO(directory / "lock.mdb", "r+")
        name = os.pread(self._file.fileno(), _NAME_SIZE, _NAME_OFFSET)
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._libc.sem_open.restype = ctypes.c_void_p
        self._semaphore = ctypes.c_void_p(self._libc.sem_open(name, 0))
        if self._semaphore.value in (None, ctypes.c_void_p(-1).value):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def recover(self, last_commit: int) -> None:
        """Free the semaphore if a killed writer left it taken. Needs the index's write lock, which live writers hold.

        As LMDB does on Linux, it first publishes the last commit, in case the writer died before it could.
        """
        if self._libc.sem_trywait(self._semaphore):
            os.pwrite(self._file.fileno(), struct.pack("Q", last_commit), _LAST_COMMIT_OFFSET)
        self._libc.sem_post(self._semaphore)

    def close(self) -> None:
        if not self._file.closed:
            self._libc.sem_close(self._semaphore)
            self._file.close()
