"""What a forked child does with an LMDB environment that another thread of its parent was using.

That thread does not exist in the child, and py-lmdb would wait for it for ever before closing the environment. So the
child keeps the environment, unused, for the rest of its life, and opens the directory a second time.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

_abandoned: list[object] = []


def abandon(environment: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(environment))  # or the interpreter would close it on its way out
    _abandoned.append(environment)


@contextmanager
def ignoring_abandoned() -> Iterator[None]:
    """Lets py-lmdb open a directory that this process has abandoned.

    py-lmdb refuses a second open because closing one would drop the file locks of both. An abandoned environment holds
    no locks, since a child inherits none, and is never closed. py-lmdb has no option for this, so for the length of one
    open, and only in such a child, the keys by which it knows a file include the process.
    """
    if not _abandoned:
        yield
        return
    from lmdb import _envid

    original = _envid.env_keys
    _envid.env_keys = lambda path, subdir: tuple((os.getpid(), key) for key in original(path, subdir))
    try:
        yield
    finally:
        _envid.env_keys = original
