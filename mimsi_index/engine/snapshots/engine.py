"""One handle's state: its store, encoder, options and caches, and the three kinds of transaction."""

from __future__ import annotations

import functools
import logging
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from mimsi_index.encoders import Encoder
from mimsi_index.engine.snapshots import encoding
from mimsi_index.engine.snapshots.derived import Cache
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, MimsiError
from mimsi_index.store import EncoderRecord, Store, Transaction

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """The arguments of `Index.open`."""

    readonly: bool = False
    frozen: bool = False
    threads: int | None = None
    timeout: float = 60.0
    loader: Callable[[str], Any] | None = None
    encoder_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.threads is not None and not (isinstance(self.threads, int) and self.threads >= 1):
            raise InvalidInput(f"threads must be a whole number from 1 up, not {self.threads!r}.")
        if not (isinstance(self.timeout, int | float) and self.timeout >= 0):
            raise InvalidInput(f"timeout must be a number of seconds from 0 up, not {self.timeout!r}.")


class Engine:
    """Never start one transaction inside another: growing the map waits for all of them to end.

    Work that needs a transaction of its own goes into `view.afterwards`. It runs once the view has ended without an
    error, if the handle may write.
    """

    def __init__(self, path: Path, options: Options, encoder: Encoder | None = None) -> None:
        self.path = path
        self.options = options
        self.readonly = options.readonly or options.frozen
        self.own_encoder = encoder
        self.bulk_depth = 0
        self.retry_text_at = 0.0  # after the text model has failed to load, by `time.monotonic`
        self._store = Store.open(path, frozen=options.frozen)
        self._close = weakref.finalize(self, self._store.close)
        self._close.atexit = False
        if not self.readonly:
            self._store.try_to_migrate()
        self._cache = Cache(None)

    def close(self) -> None:
        self._close()
        self._cache.clear()

    @property
    def store(self) -> Store:
        if not self._close.alive:
            raise InvalidInput(f"{self.path} was closed. Open it again.")
        return self._store

    @property
    def threads(self) -> int:
        return self.options.threads or cores()

    def encoder(self, record: EncoderRecord) -> Encoder:
        """The encoder that made a record's vectors. Loads no model."""
        return encoding.resolve(record, self.own_encoder, self.options.encoder_options, self.path)

    @contextmanager
    def read(self) -> Iterator[View]:
        """A snapshot. What it `keep`s is stored afterwards, if that needs no wait and no fact has changed."""
        with self.store.read() as txn:
            view = self._view(txn, writing=False)
            yield view
        if self.readonly:
            return
        if view.to_store:
            with suppress(MimsiError, MemoryError), self.learn(timeout=0) as latest:
                if _moment(latest) == _moment(view):
                    for store in view.to_store.values():
                        store(latest.txn)
        self._follow_up(view)

    @contextmanager
    def write(self) -> Iterator[View]:
        """Change facts, all or nothing. `header.generation` is already the new one."""
        with self.learn() as view:
            view.header.generation += 1
            yield view
        self._follow_up(view)

    @contextmanager
    def learn(self, timeout: float | None = None) -> Iterator[View]:
        """Change learned state only."""
        self.require_writable()
        with self.store.write(self.options.timeout if timeout is None else timeout) as txn:
            yield self._view(txn, writing=True)

    def require_writable(self) -> None:
        if self.readonly:
            raise InvalidInput(f"{self.path} was opened read-only. Open it without readonly= to change it.")

    def _follow_up(self, view: View) -> None:
        """The call has done its job, so it must not fail now. The next call that needs this work does it again."""
        for work in view.afterwards:
            try:
                work()
            except Exception:
                logging.getLogger(__name__).info("Could not update what %s has learned.", self.path, exc_info=True)

    def _view(self, txn: Transaction, *, writing: bool) -> View:
        owner = txn.origin, os.getpid()  # a forked child must not wait for locks that its parent's threads held
        cache = self._cache
        if cache.owner != owner:
            cache.clear()
            cache = self._cache = Cache(owner)
        return View(self, txn, cache, writing)


def reads(use_case: Callable[Concatenate[View, P], T]) -> Callable[Concatenate[Engine, P], T]:
    """Turn a function of a view into one of an engine, which runs it on a snapshot."""
    return _in_transaction(Engine.read, use_case)


def writes(use_case: Callable[Concatenate[View, P], T]) -> Callable[Concatenate[Engine, P], T]:
    """Turn a function of a view into one of an engine, which runs it as one write."""
    return _in_transaction(Engine.write, use_case)


def _in_transaction(
    begin: Callable[[Engine], AbstractContextManager[View]], use_case: Callable[Concatenate[View, P], T]
) -> Callable[Concatenate[Engine, P], T]:
    @functools.wraps(use_case)
    def run(engine: Engine, /, *arguments: P.args, **options: P.kwargs) -> T:
        with begin(engine) as view:
            return use_case(view, *arguments, **options)

    return run


def _moment(view: View) -> tuple[bytes, int, int]:
    return view.txn.origin, view.header.generation, view.header.epoch


def cores() -> int:
    """How many this process may use."""
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1
