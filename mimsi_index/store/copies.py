"""Whole-store operations: compaction, backup and the deep check.

Copies go key by key: LMDB's own compacting copy keeps whole pages, and stale bytes of erased values in them.
"""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from mimsi_index.errors import Damaged, InvalidInput
from mimsi_index.store import blocks, codec, folder
from mimsi_index.store.environment import open_lmdb
from mimsi_index.store.store import Store
from mimsi_index.store.tables import COLUMNS

_KEYS_A_COMMIT = 2000


def compact(store: Store, timeout: float) -> None:
    """Switch the index to a copy without free pages. Writers wait from the copy to the switch; readers do not."""
    with folder.explained(store.path), store.upkeep_lock.hold(timeout), store.write_lock.hold(timeout):
        sweep(store)
        try:
            folder.point_to(_copy(store, store.path))
        finally:
            sweep(store)


def backup(store: Store, target: Path) -> None:
    """Write a snapshot of the index to a new folder, which appears whole or not at all."""
    if target.exists():
        raise InvalidInput(f"{target} exists. Name a new folder for the backup.")
    with folder.explained(target.parent), _scratch(target.with_name(folder.fresh_name(f".{target.name}-"))) as draft:
        folder.point_to(_copy(store, draft))
        for file in store.path.glob(folder.SEARCH + "*"):
            with suppress(FileNotFoundError):  # replaced meanwhile; the backup will rebuild it
                shutil.copyfile(file, draft / file.name)
        draft.rename(target)
        folder.sync_directory(target.parent)


def sweep(store: Store) -> None:
    """Delete what the index no longer names. Needs the upkeep lock."""
    with store.read() as txn:
        files = txn.header.search, txn.header.region_search
        used = {folder.data_directory(store.path, txn.origin).name, *(file.name for file in files if file)}
    for item in list(store.path.iterdir()):
        if item.name.startswith((folder.DATA, folder.SEARCH, folder.TRASH)) and item.name not in used:
            folder.discard(item)


def damage(store: Store, timeout: float) -> list[str]:
    """Check LMDB's page structure without mapping the file, which could crash on it. Writers wait meanwhile."""
    from lmdb.verify import VerifyError, verify

    with folder.explained(store.path), nullcontext() if store.frozen else store.write_lock.hold(timeout):
        pointer = folder.read_pointer(os.fspath(store.path / folder.POINTER))
        try:
            problems = verify(str(folder.data_directory(store.path, pointer)))
        except VerifyError as error:
            problems = [str(error)]
    return [f"The data file is damaged: {problem}." for problem in problems]


def bad_checksums(store: Store) -> list[str]:
    problems = []
    with store.raw() as txn:
        for view, sealed in txn.cursor():
            key = bytes(view)
            column = next((column for column in COLUMNS if key.startswith(column.prefix)), None)
            try:
                if column is None:
                    codec.unseal(sealed)
                else:
                    first = int.from_bytes(key[len(column.prefix) :]) * column.rows
                    blocks.read(txn, column, range(first, first + column.rows))
            except Damaged:
                problems.append(f"The value under key {key!r} fails its checksum.")
    return problems


def _copy(store: Store, parent: Path) -> Path:
    data = parent / folder.fresh_name(folder.DATA)
    data.mkdir()
    size = sum(file.stat().st_size for file in store.path.glob(folder.DATA + "*/data.mdb"))
    with store.raw() as source, open_lmdb(data, sync=False, holding=size) as target:
        items = iter(source.cursor())
        while batch := list(itertools.islice(items, _KEYS_A_COMMIT)):
            with target.begin(write=True) as txn:
                txn.cursor().putmulti(batch, append=True)
        target.sync(True)
    return data


@contextmanager
def _scratch(directory: Path) -> Iterator[Path]:
    directory.mkdir(parents=True)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
