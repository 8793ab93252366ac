"""What a forked child needs when another thread of its parent was in the middle of a call.

That thread does not exist in the child, so whatever it held is never released there.
"""

from __future__ import annotations

import ctypes
import functools
import opcode
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_PACKAGE = __name__.partition(".")[0]
_LOADERS = ("importlib", "_frozen_importlib", "numba")
_NUMERIC = ("numpy", "scipy", _PACKAGE)
_WAITING = ("BEFORE_WITH", "FOR_ITER")  # the instructions at which a thread waits for a lock or reads a pipe
_LONGEST_WAIT = 10  # seconds, in case a thread is taken for busy by mistake

_abandoned: list[object] = []
_until_forked = ExitStack()


def before_fork() -> None:
    """Let other threads' calls get past the two kinds of step that cannot be forked. Neither is long.

    One is importing a library or compiling a loop: a child would find it half done, and locked. The other is a matrix
    operation on OpenBLAS's threads: OpenBLAS stops them at a fork, and hangs if they are at work. So it is held to one
    thread until `after_fork`, and operations that have already begun may finish.
    """
    _wait_while(lambda: any(map(_is_loading, _frames_in_calls())))
    if _frames_in_calls():
        from threadpoolctl import ThreadpoolController

        _until_forked.enter_context(ThreadpoolController().select(internal_api="openblas").limit(limits=1))
        begun = {(frame, frame.f_lasti) for frame in _frames_in_calls() if _may_be_in_blas(frame)}
        for place in begun:
            _wait_while(lambda: place in {(frame, frame.f_lasti) for frame in _frames_in_calls()})  # noqa: B023
        _wait_while(lambda: any(map(_is_loading, _frames_in_calls())))


def after_fork() -> None:
    _until_forked.close()


def _wait_while(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT
    while condition() and time.monotonic() < deadline:
        time.sleep(0.002)


def _frames_in_calls() -> list[FrameType]:
    """The innermost frame of every other thread that is inside a call of this package."""
    others = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
    return [frame for frame in others if _PACKAGE in _packages(frame)]


def _packages(innermost: FrameType) -> list[str]:
    """The package of each function on a thread's stack, from the inside out."""
    return [str(frame.f_globals.get("__name__")).partition(".")[0] for frame, _ in traceback.walk_stack(innermost)]


def _is_loading(innermost: FrameType) -> bool:
    packages = _packages(innermost)
    return any(package in _LOADERS and _PACKAGE in packages[depth:] for depth, package in enumerate(packages))


def _may_be_in_blas(innermost: FrameType) -> bool:
    instruction = opcode.opname[innermost.f_code.co_code[innermost.f_lasti]]
    in_store = innermost.f_globals.get("__package__") == __package__
    return _packages(innermost)[0] in _NUMERIC and not in_store and instruction not in _WAITING


def unlock_cached_properties() -> None:
    """In a child: Python 3.11 gives a cached property one lock for all instances, and holds it while it computes."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(f"{_PACKAGE}.")]
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    for attribute in (attribute for kind in classes for attribute in vars(kind).values()):
        if isinstance(attribute, functools.cached_property) and hasattr(attribute, "lock"):
            attribute.lock = threading.RLock()


def abandon(environment: object) -> None:
    """In a child: keep an LMDB environment unused for good. To close it, py-lmdb would wait for the lost thread."""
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
