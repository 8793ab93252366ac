"""An index folder as this process sees it: one `Store` a folder, shared by every handle."""

from __future__ import annotations

import mmap
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import lmdb

from mimsi_index.errors import Busy, Damaged, InvalidInput, StorageError
from mimsi_index.store import codec, folder, forks, migrations, records
from mimsi_index.store.environment import Environment, close_all_in_child, open_lmdb
from mimsi_index.store.locks import FolderLock
from mimsi_index.store.migrations import HEADER
from mimsi_index.store.migrations.overlay import Changes, Overlay
from mimsi_index.store.records import LEARNED, Header
from mimsi_index.store.transaction import Transaction

_EMPTY_SIZE = 3 * mmap.PAGESIZE  # all that a creation killed halfway can leave

# LMDB refuses a second open of a directory in one process.
_stores: dict[Path, Store] = {}
_opening = threading.RLock()  # a fork waits for it, so that no child inherits a directory half opened
_forking = threading.Lock()  # one fork at a time


class Store:
    """Follows the folder's pointer file to the live LMDB directory, through compactions and forks."""

    def __init__(self, path: Path, frozen: bool) -> None:
        self.path = path
        self.frozen = frozen
        self._pointer_file = str(path / folder.POINTER)
        self._handles = 0
        self._environment: Environment | None = None
        self._last_header: tuple[bytes, Header, bool] | None = None
        self._last_migration: tuple[tuple[bytes, int], Changes] | None = None
        self.write_lock = FolderLock(path / folder.WRITE_LOCK)
        self.upkeep_lock = FolderLock(path / folder.UPKEEP_LOCK)  # always taken before the write lock

    @staticmethod
    def create(path: Path, header: Header, timeout: float) -> bool:
        """Make an empty index unless one is there. Returns whether it did."""
        if folder.is_index(path):
            return False
        with folder.explained(path):
            if path.exists() and not (path.is_dir() and all(folder.is_ours(item.name) for item in path.iterdir())):
                raise InvalidInput(f"{path} exists and is not an index. Name a new or empty folder.")
            path.mkdir(parents=True, exist_ok=True)
            with FolderLock(path / folder.WRITE_LOCK).hold(timeout):
                if folder.is_index(path):
                    return False
                if any(file.stat().st_size > _EMPTY_SIZE for file in path.glob(folder.DATA + "*/data.mdb")):
                    raise Damaged(
                        f"{path} holds data but no {folder.POINTER}. Restore that file, or name a new folder."
                    )
                data = path / folder.fresh_name(folder.DATA)
                data.mkdir()
                with _opening, open_lmdb(data) as environment, environment.begin(write=True) as txn:
                    txn.put(HEADER, _sealed(header))
                folder.point_to(data)
            folder.sync_directory(path.parent)
        return True

    @classmethod
    def open(cls, path: Path, *, frozen: bool = False) -> Store:
        """Each call needs one `close`."""
        with _opening:
            store = _stores.get(path) or _stores.setdefault(path, cls(path, frozen))
            store._handles += 1
        try:
            if store.frozen and not frozen:
                raise InvalidInput(f"{path} is open with frozen=True in this process. Close that handle first.")
            with store.read():
                return store
        except BaseException:
            store.close()
            raise

    def close(self) -> None:
        with _opening:
            self._handles -= 1
            if not self._handles:
                del _stores[self.path]
                self._release()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A snapshot of everything committed so far. Its header is shared: do not change it.

        An index of an older format reads as if it had been migrated, and is not changed.
        """
        with self._entered() as environment, self._snapshot(environment) as txn:
            sealed = bytes(txn.get(HEADER) or b"")
            last = self._last_header
            if last is None or last[0] != sealed:
                if migrations.stored_format(Overlay(txn)) < records.FORMAT:
                    txn = self._migrated_in_memory(txn, environment)
                    sealed = bytes(txn.get(HEADER))
                header = self._parse(sealed)
                last = sealed, header, header.learned != LEARNED
                if header.learned != LEARNED:
                    header.unlearn()
                self._last_header = last
            yield Transaction(txn, last[1], environment.origin, unlearned=last[2])

    @contextmanager
    def write(self, timeout: float) -> Iterator[Transaction]:
        """Commits to disk at the end of the block, or changes nothing if the block raises."""
        with folder.explained(self.path), self.write_lock.hold(timeout), self._entered() as environment:
            self._migrate(environment)
            with environment.begin(write=True) as txn:
                sealed = bytes(txn.get(HEADER) or b"")
                transaction = Transaction(txn, self._parse(sealed), environment.origin)
                if transaction.header.learned != LEARNED:
                    transaction.unlearn()
                yield transaction
                if (changed := _sealed(transaction.header)) != sealed:
                    txn.put(HEADER, changed)
            with suppress(OSError):
                environment.pad()

    def try_to_migrate(self) -> None:
        """Migrate an older index now. If another writer or a full disk is in the way, the first write does it."""
        with suppress(Busy, StorageError), folder.explained(self.path), self._entered() as environment:
            if folder.pointer_format(environment.pointer) < records.FORMAT:
                with self.write_lock.hold(0), self._entered() as latest:
                    self._migrate(latest)

    def flaws(self) -> list[str]:
        """What is wrong with the pages of the data file."""
        while True:
            with folder.explained(self.path), self._entered() as environment, suppress(FileNotFoundError):
                return environment.flaws()  # unless a compaction has just deleted the file

    def _migrate(self, environment: Environment) -> None:
        """Take one step a commit, and then let the pointer file say so. Needs the write lock."""
        while True:
            with environment.begin(write=True) as txn:
                data = Overlay(txn)
                stored_format = migrations.stored_format(data)
                if stored_format >= records.FORMAT:
                    break
                migrations.take_step(data)
                data.write_through()
            environment.pad()
        if folder.pointer_format(environment.pointer) < stored_format == records.FORMAT:
            folder.point_to(environment.directory)
        self._last_migration = None

    def _migrated_in_memory(self, txn: lmdb.Transaction, environment: Environment) -> Any:
        """A stand-in for the transaction. The steps run again only after an older release has committed something."""
        snapshot, last = (environment.origin, txn.id()), self._last_migration
        if last is None or last[0] != snapshot:
            data = Overlay(txn)
            migrations.take_all_steps(data)
            last = self._last_migration = snapshot, data.changes
        return Overlay(txn, last[1])

    @contextmanager
    def _entered(self) -> Iterator[Environment]:
        thread, environment = threading.get_ident(), self._environment
        try:
            while not (environment and self._is_current(environment) and environment.enter()):
                environment = self._reopen(environment)
        except (lmdb.Error, OSError) as error:
            raise folder.explain(self.path, error) from error
        try:
            yield environment
        except (lmdb.Error, codec.Broken) as error:
            raise folder.explain(self.path, error) from error
        except codec.UnknownFields as error:
            raise folder.too_new(self.path) from error
        finally:
            environment.leave(thread)

    def _snapshot(self, environment: Environment) -> lmdb.Transaction:
        """A writer killed at the very end of its commit leaves it on disk, but hidden until someone takes its lock.

        Taking it now means that what a reader sees after a crash is final.
        """
        txn = environment.begin(write=False)
        if txn.id() == environment.last_commit():
            return txn
        txn.abort()
        with suppress(Busy, OSError, lmdb.Error), self.write_lock.hold(0):  # if it is held, the writer is alive
            environment.begin(write=True).abort()
        return environment.begin(write=False)

    def _is_current(self, environment: Environment) -> bool:
        pointer = folder.read_pointer(self._pointer_file)
        if pointer != environment.pointer:
            if folder.data_directory(self.path, pointer) != environment.directory:
                return False
            environment.pointer = pointer  # a migration has raised the format
        return environment.is_in_place()

    def _reopen(self, outdated: Environment | None) -> Environment | None:
        with _opening:
            if self._environment is None or self._environment is outdated:  # else another thread was first
                self._release()
                pointer = folder.read_pointer(self._pointer_file)
                try:
                    directory = folder.data_directory(self.path, pointer)
                    self._environment = Environment(directory, pointer, frozen=self.frozen)
                except (lmdb.Error, OSError, Damaged):
                    if folder.read_pointer(self._pointer_file) == pointer:  # else a compaction overtook us
                        raise
            return self._environment

    def _parse(self, sealed: bytes) -> Header:
        fields = codec.decode(HEADER, sealed)
        if fields.pop("format", 1) > records.FORMAT:
            raise folder.too_new(self.path)
        return codec.restore(Header, fields)

    def _release(self) -> None:
        if self._environment is not None:
            self._environment.retire()
        self._environment = None

    def _forked(self) -> None:
        self.write_lock.disown()
        self.upkeep_lock.disown()
        self._environment = None


def _sealed(header: Header) -> bytes:
    return codec.encode(HEADER, {"format": records.FORMAT, **vars(header)})


def _before_fork() -> None:
    _forking.acquire()
    try:
        forks.before_fork()
    finally:  # Python goes on with the fork even after Ctrl-C
        _opening.acquire()


def _after_fork() -> None:
    _opening.release()
    try:
        forks.after_fork()
    finally:
        _forking.release()


def _after_fork_in_child() -> None:
    forks.unlock_cached_properties()
    close_all_in_child()
    for store in list(_stores.values()):
        store._forked()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
