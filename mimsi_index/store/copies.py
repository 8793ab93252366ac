"""Whole-store operations: compaction, backup and the check of every checksum.

Copies go key by key: LMDB's own compacting copy keeps whole pages, and stale bytes of erased values in them.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_64_intdigest

from mimsi_index.errors import Busy, InvalidInput
from mimsi_index.store import blocks, codec, folder
from mimsi_index.store.environment import open_lmdb
from mimsi_index.store.keys import FIRST_LEARNED, RECORDS
from mimsi_index.store.records import Change
from mimsi_index.store.store import Store
from mimsi_index.store.transaction import Transaction

_BYTES_A_COMMIT = 16 << 20


@dataclass
class Damage:
    """What fails its checksum."""

    features: set[int] = field(default_factory=set)  # rows
    records: set[int] = field(default_factory=set)
    keys: list[bytes] = field(default_factory=list)  # of other facts
    learned: bool = False


def compact(store: Store, timeout: float) -> None:
    """Switch the index to a copy without free pages. Writers wait from the copy to the switch; readers do not."""
    with folder.explained(store.path), store.upkeep_lock.hold(timeout), store.write_lock.hold(timeout):
        sweep(store)
        try:
            with folder.explained(store.path), store.read() as txn:  # before the sweep hides that the disk was full
                data = _copy(txn, store.path)
            folder.point_to(data)
        finally:
            in_use = sweep(store)
        if in_use and txn.header.last(Change.ERASURE):
            raise Busy(
                f"{store.path} was compacted, but its old files may hold erased data and are still in use. "
                "Close the index in every process, then open it and compact again."
            )


def backup(store: Store, target: Path) -> None:
    """Write a checked snapshot of the index to a new folder, which appears whole or not at all."""
    with folder.explained(target):
        target = Path(os.path.realpath(target))
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InvalidInput(f"{target} exists. Name a new folder for the backup.")
        if target.is_relative_to(store.path):
            raise InvalidInput(f"{target} is inside the index. Name a folder elsewhere for the backup.")
        with _scratch(target.with_name(folder.fresh_name(".mimsi-backup-"))) as draft:
            with store.read() as txn, folder.explained(target.parent):
                for name in _search_files(txn):
                    with suppress(FileNotFoundError):  # replaced meanwhile; the backup will rebuild it
                        folder.copy_file(store.path / name, draft / name)
                if damage(txn) != Damage():
                    raise codec.Broken
                folder.point_to(_copy(txn, draft))
            draft.rename(target)
        folder.sync_directory(target.parent)


def sweep(store: Store) -> list[Path]:
    """Delete what the index no longer names. Needs the upkeep lock.

    Windows refuses to delete a file that any process has open or mapped. Those are returned, and left for later.
    """
    with store.read() as txn:
        used = {folder.live_directory(store.path).name, *_search_files(txn)}
    in_use = []
    for item in list(store.path.iterdir()):
        if folder.is_generated(item.name) and item.name not in used:
            try:
                folder.discard(item)
            except PermissionError:
                in_use.append(item)
    return in_use


def damage(txn: Transaction) -> Damage:
    found, columns = Damage(), {column.prefix: column for column in txn.columns()}
    for view, sealed in txn.sealed_items():
        key = bytes(view)
        column = columns.get(key[:-4])
        rows = [] if column is None else blocks.broken_rows(int.from_bytes(key[-4:]), sealed, column.rows)
        if not rows and (column is not None or _is_sound(key, sealed)):
            continue
        if key >= FIRST_LEARNED:
            found.learned = True
        elif column is None:
            found.keys.append(key)
        else:
            (found.records if column == RECORDS else found.features).update(rows)
    return found


def _is_sound(key: bytes, sealed: codec.Buffer) -> bool:
    with suppress(codec.Broken):
        codec.unseal(sealed, xxh3_64_intdigest(key))
        return True
    return False


def _search_files(txn: Transaction) -> list[str]:
    return [file.name for file in (txn.header.search, txn.header.region_search) if file]


def _copy(source: Transaction, parent: Path) -> Path:
    data = parent / folder.fresh_name(folder.DATA)
    data.mkdir()
    with open_lmdb(data, sync=False, room=2 * source.used_bytes()) as target:
        for batch in _batches(source):
            with target.begin(write=True) as txn:
                if txn.cursor().putmulti(batch, append=True)[1] < len(batch):  # keys out of order
                    raise codec.Broken
        target.sync(True)
    return data


def _batches(source: Transaction) -> Iterator[list[tuple[codec.Buffer, codec.Buffer]]]:
    batch, size = [], 0
    for item in source.sealed_items():
        batch.append(item)
        size += len(item[1]) + 400  # what the two views take in memory
        if size > _BYTES_A_COMMIT:
            yield batch
            batch, size = [], 0
    yield batch


@contextmanager
def _scratch(directory: Path) -> Iterator[Path]:
    directory.mkdir(parents=True)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
