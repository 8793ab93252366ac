"""What was seen at each path, by folder, so that a rescan reads no image's record.

A folder's entries are spread over shards by the hash of their names, so one file of a huge folder is cheap to
look up or change. Paths are absolute and in bytes.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest, xxh3_128_digest

from mimsi_index.store.keys import Prefix
from mimsi_index.store.transaction import Transaction

Owner = int | bytes  # a picture's row, or the key of a scene or a film

SEPARATOR = os.fsencode(os.sep)
PICTURES, SCENES, FILMS = b"p", b"s", b"f"  # one file can be in the index both whole and in tiles
KINDS = PICTURES, SCENES, FILMS

_HEAD, _SHARD, _LOST = b"h", b"e", b"l"
_ENTRIES_A_SHARD = 48
_EXTENSION = re.compile(rb"\.3?[A-Za-z][A-Za-z0-9]{1,3}")
_PATH_IN_KEY = 400  # LMDB's keys end at 511 bytes


class Entry(NamedTuple):
    """While a file keeps this `stamp`, it holds the bytes of its `owner`. `gps`: its position has been looked for."""

    stamp: bytes
    owner: Owner
    id: str = ""
    gps: bool = False


class Ledger:
    """The paths of `PICTURES`, of `SCENES` or of `FILMS`."""

    def __init__(self, txn: Transaction, kind: bytes) -> None:
        self._txn, self._kind = txn, kind

    def get(self, path: bytes) -> Entry | None:
        folder, name = _split(path)
        head = self._txn.get(Prefix.FOLDERS, self._head_key(folder))
        if head is None:
            return None
        shard = self._txn.get(Prefix.FOLDERS, self._shard_key(folder, xxh3_64_intdigest(name) % head[1])) or {}
        return Entry(*shard[name]) if name in shard else None

    def is_empty(self) -> bool:
        return next(self._txn.scan(Prefix.FOLDERS, (_HEAD, self._kind)), None) is None

    def at_or_under(self, root: bytes) -> dict[bytes, Sequence[Any]]:
        """The fields of the entries of a file, or of all files under a folder."""
        found: dict[bytes, Sequence[Any]] = {root: entry} if (entry := self.get(root)) else {}
        prefix = as_folder(root)
        for _, (folder, *_) in self._txn.scan(Prefix.FOLDERS, (_HEAD, self._kind, prefix[:_PATH_IN_KEY])):
            if folder.startswith(prefix):
                for shard in self._shards(folder):
                    found.update(zip(map(folder.__add__, shard), shard.values(), strict=True))
        return found

    def endings(self, folder: bytes) -> list[bytes]:
        """The extensions, as they are spelled and with their dots, that the known files of a folder have or had."""
        head = self._txn.get(Prefix.FOLDERS, self._head_key(folder))
        if head is None:
            return []
        return head[3] if len(head) > 3 else _endings(name for shard in self._shards(folder) for name in shard)

    def put(self, entries: Mapping[bytes, Entry | None]) -> None:
        """None forgets a path. A folder is forgotten with its last file."""
        by_folder: dict[bytes, dict[bytes, Entry | None]] = defaultdict(dict)
        for path, entry in entries.items():
            folder, name = _split(path)
            by_folder[folder][name] = entry
        for folder, changes in by_folder.items():
            _, shards, count, *_ = self._txn.get(Prefix.FOLDERS, self._head_key(folder)) or (folder, 1, 0)
            endings = _endings([*self.endings(folder), *changes])
            count += self._change(folder, shards, changes)
            if count > shards * _ENTRIES_A_SHARD:
                everything = {name: entry for shard in self._shards(folder) for name, entry in shard.items()}
                self._txn.clear(Prefix.FOLDERS, self._shard_key(folder))
                shards = 2 * count // _ENTRIES_A_SHARD
                self._change(folder, shards, everything)
            self._store(self._head_key(folder), count and (folder, shards, count, endings))

    def lost(self) -> Iterator[tuple[bytes, Owner]]:
        """The owners whose last path another picture has taken, each after that path."""
        return ((path, owner) for _, (path, owner) in self._txn.scan(Prefix.FOLDERS, (_LOST, self._kind)))

    def set_lost(self, owner: Owner, last_path: bytes | None) -> None:
        self._store((_LOST, self._kind, owner), last_path and (last_path, owner))

    def _change(self, folder: bytes, shards: int, changes: Mapping[bytes, Entry | None]) -> int:
        """Returns the growth in entries."""
        by_shard: dict[int, dict[bytes, Entry | None]] = defaultdict(dict)
        for name, entry in changes.items():
            by_shard[xxh3_64_intdigest(name) % shards][name] = entry
        growth = 0
        for number, own in by_shard.items():
            key = self._shard_key(folder, number)
            before = self._txn.get(Prefix.FOLDERS, key) or {}
            after = {name: entry for name, entry in (before | own).items() if entry is not None}
            self._store(key, after)
            growth += len(after) - len(before)
        return growth

    def _shards(self, folder: bytes) -> Iterator[dict[bytes, Any]]:
        return (shard for _, shard in self._txn.scan(Prefix.FOLDERS, self._shard_key(folder)))

    def _store(self, key: tuple[Owner, ...], value: Any) -> None:
        if value:
            self._txn.put(Prefix.FOLDERS, key, value)
        else:
            self._txn.delete(Prefix.FOLDERS, key)

    def _head_key(self, folder: bytes) -> tuple[bytes, ...]:
        return _HEAD, self._kind, folder[:_PATH_IN_KEY], xxh3_128_digest(folder)

    def _shard_key(self, folder: bytes, *number: int) -> tuple[Owner, ...]:
        return _SHARD, self._kind, xxh3_128_digest(folder), *number


def as_folder(path: bytes) -> bytes:
    """What every path under a folder starts with."""
    return path.rstrip(SEPARATOR) + SEPARATOR


def lineage(path: bytes) -> Iterator[bytes]:
    """A path, and then each folder above it."""
    while path:
        yield path
        path = path.rpartition(SEPARATOR)[0]
    yield SEPARATOR


def _endings(names: Iterable[bytes]) -> list[bytes]:
    """Only those as short as an extension, or a folder of names such as `a.0001` would have one for each file."""
    found = {name[name.rfind(b".") :] for name in names}
    return sorted(ending for ending in found if _EXTENSION.fullmatch(ending))


def _split(path: bytes) -> tuple[bytes, bytes]:
    cut = path.rfind(SEPARATOR) + 1
    return path[:cut], path[cut:]
