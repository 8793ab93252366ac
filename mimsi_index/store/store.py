"""An index folder as this process sees it: one `Store` a folder, shared by every handle."""

from __future__ import annotations

import mmap
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import lmdb

from mimsi_index.errors import Damaged, InvalidInput, NotFound
from mimsi_index.store import codec, folder
from mimsi_index.store.environment import Environment, open_lmdb
from mimsi_index.store.locks import FolderLock
from mimsi_index.store.records import Header
from mimsi_index.store.tables import Table
from mimsi_index.store.transaction import Transaction

_HEADER = Table.HEADER.key(())
_WALKS = 5
_EMPTY_SIZE = 3 * mmap.PAGESIZE  # all that a creation killed halfway can leave

# LMDB refuses a second open of a directory in one process.
_stores: dict[Path, Store] = {}
_registry_lock = threading.RLock()


class Store:
    """Follows the folder's pointer file to the live LMDB directory, through compactions and forks."""

    def __init__(self, path: Path, frozen: bool) -> None:
        self.path = path
        self.frozen = frozen
        self._pointer_file = str(path / folder.POINTER)
        self._handles = 0
        self._environment: Environment | None = None
        self._inherited: Environment | None = None  # the parent's, in a forked child that has not reopened yet
        self._last_header: tuple[bytes, Header] | None = None
        self._start_process()

    def _start_process(self) -> None:
        self.write_lock = FolderLock(self.path / folder.WRITE_LOCK)
        self.upkeep_lock = FolderLock(self.path / folder.UPKEEP_LOCK)  # always taken before the write lock
        self._switching = threading.RLock()
        self._pointer = b""
        self._inherited, self._environment = self._environment or self._inherited, None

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
                with open_lmdb(data) as environment, environment.begin(write=True) as txn:
                    txn.put(_HEADER, codec.seal(codec.pack(header)))
                folder.point_to(data)
            folder.sync_directory(path.parent)
        return True

    @classmethod
    def open(cls, path: Path, *, frozen: bool = False) -> Store:
        """Each call needs one `close`."""
        with _registry_lock:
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
        with _registry_lock:
            self._handles -= 1
            if not self._handles:
                del _stores[self.path]
                self._release()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A snapshot of everything committed so far. Its header is shared: do not change it."""
        with self.raw() as txn:
            sealed = bytes(txn.get(_HEADER) or b"")
            last = self._last_header
            if last is None or last[0] != sealed:
                last = self._last_header = sealed, _parse(sealed)
            yield Transaction(txn, last[1], self._pointer)

    @contextmanager
    def write(self, timeout: float) -> Iterator[Transaction]:
        """Commits to disk at the end of the block, or changes nothing if the block raises."""
        with folder.explained(self.path), self.write_lock.hold(timeout), self.raw(write=True) as txn:
            sealed = bytes(txn.get(_HEADER) or b"")
            transaction = Transaction(txn, _parse(sealed), self._pointer)
            yield transaction
            if (changed := codec.seal(codec.pack(transaction.header))) != sealed:
                txn.put(_HEADER, changed)

    @contextmanager
    def raw(self, *, write: bool = False) -> Iterator[lmdb.Transaction]:
        try:
            environment = self._enter()
        except (lmdb.Error, OSError) as error:
            raise folder.explain(self.path, error) from error
        try:
            with _begin(environment, write) as txn:
                yield txn
            if write:
                with suppress(OSError):
                    environment.pad()
        except lmdb.Error as error:
            raise folder.explain(self.path, error) from error
        finally:
            environment.leave()

    def _enter(self) -> Environment:
        with self._switching:
            while (pointer := folder.read_pointer(self._pointer_file)) != self._pointer or self._environment is None:
                self._release()
                try:
                    self._environment = self._checked(folder.data_directory(self.path, pointer))
                except (lmdb.Error, OSError, Damaged, NotFound):
                    if folder.read_pointer(self._pointer_file) == pointer:  # else a compaction overtook us
                        raise
                self._pointer = pointer
            self._environment.enter()
            return self._environment

    def _checked(self, directory: Path) -> Environment:
        environment = Environment(directory, frozen=self.frozen)
        try:
            if environment.is_short() and not self._is_whole(environment):
                raise environment.cut_short()
        except BaseException:
            environment.retire()
            raise
        return environment

    def _is_whole(self, environment: Environment) -> bool:
        """Tell a cut file from one whose writer has not padded it yet, by walking it without mapping it."""
        from lmdb.verify import VerifyError, verify

        for _ in range(_WALKS):
            last_commit = environment.lmdb.info()["last_txnid"]
            with suppress(VerifyError):
                if not environment.is_short() or not verify(str(environment.directory)):
                    return True
            if environment.lmdb.info()["last_txnid"] == last_commit:  # no writer disturbed the walk
                break
        return False

    def _release(self) -> None:
        if self._inherited is not None:
            self._inherited.lmdb.close()
        if self._environment is not None:
            self._environment.retire()
        self._inherited = self._environment = None


def _begin(environment: Environment, write: bool) -> lmdb.Transaction:
    if write:
        environment.lmdb.reader_check()  # a killed reader would keep old pages from being reused
        environment.make_room()
    while True:
        try:
            return environment.lmdb.begin(write=write, buffers=True)
        except lmdb.MapResizedError:
            environment.make_room()


def _parse(sealed: bytes) -> Header:
    return codec.restore(Header, codec.unpack(codec.unseal(sealed)))


def _after_fork() -> None:
    global _registry_lock
    _registry_lock = threading.RLock()
    for store in _stores.values():
        store._start_process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
