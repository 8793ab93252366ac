"""Changes which paths belong to which picture or scene, within one write."""

from __future__ import annotations

import os
import unicodedata
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Generic, TypeVar, cast

from mimsi_index.engine.catalog import catalog, identity, tiles
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import PICTURES, SCENES, Entry, Ledger, Owner

Record = TypeVar("Record", ImageRecord, tiles.SceneRecord)


class Links(ABC, Generic[Record]):
    """Collects the changes, so that each record and shard is written once, by `store`."""

    kind: bytes

    def __init__(self, view: View, scan: Scan) -> None:
        self.view, self.ledger, self._scan = view, Ledger(view.txn, self.kind), scan
        self.records: dict[Owner, Record] = {}
        self._entries: dict[bytes, Entry | None] = {}
        self._arrived: set[Owner] = set()

    def record(self, owner: Owner) -> Record:
        """Changes to it are stored."""
        if owner not in self.records:
            self.records[owner] = self._load(owner)
        return self.records[owner]

    def entry(self, path: bytes) -> Entry | None:
        return self._entries[path] if path in self._entries else self.ledger.get(path)

    def link(self, path: bytes, entry: Entry) -> None:
        earlier = self.entry(path)
        if earlier is not None and earlier.owner != entry.owner:
            self.unlink(path, earlier.owner)
        paths = self.record(entry.owner).paths
        if path not in paths:
            if not paths:
                self.ledger.set_lost(entry.owner, None)
                self._scan.departed.add(entry.owner)
            paths.append(path)
            self._arrived.add(entry.owner)
        self._entries[path] = entry

    def unlink(self, path: bytes, owner: Owner) -> None:
        paths = self.record(owner).paths
        paths[:] = [other for other in paths if other != path]
        self._entries[path] = None
        self._scan.departed.add(owner)
        if not paths:
            self.ledger.set_lost(owner, path)

    def has_copy(self, owner: Owner, beside: bytes) -> bool:
        """Whether another path than this one still holds the owner's bytes."""
        return any(path != beside and self._holds(path, owner) for path in self.record(owner).paths)

    def keep_only(self, path: bytes, owner: Owner) -> None:
        """After an edit at one path, the others no longer hold the owner's bytes."""
        for other in [other for other in self.record(owner).paths if other != path]:
            self.unlink(other, owner)

    def store(self) -> None:
        for owner in self._arrived:
            paths = self.record(owner).paths
            for path in [path for path in paths if self._was_left(path, owner)]:
                self.unlink(path, owner)
        self._scan.arrived |= self._arrived
        self.ledger.put(self._entries)
        self._store_records()

    @abstractmethod
    def rows(self, owner: Owner) -> list[int]:
        """The owner's images."""

    @abstractmethod
    def _load(self, owner: Owner) -> Record: ...

    @abstractmethod
    def _store_records(self) -> None: ...

    def _holds(self, path: bytes, owner: Owner) -> bool:
        entry = self.entry(path)
        if entry is not None and identity.stamp_at(path) == entry.stamp:
            return True
        return identity.digest_at(path) == (self.record(owner).digest or b"")

    def _was_left(self, path: bytes, owner: Owner) -> bool:
        """Whether the owner has moved from this path. Paths that the scan found are judged in their own turn."""
        if path in self._scan.found.stamps:
            return False
        newest = self.record(owner).paths[-1]
        with suppress(OSError):  # where the file system ignores case, a renamed file's old spelling still opens it
            if _folded(path) == _folded(newest) and os.path.samefile(path, newest):  # noqa: PTH121
                return True
        return not self._holds(path, owner)


class PictureLinks(Links[ImageRecord]):
    kind = PICTURES

    def rows(self, owner: Owner) -> list[int]:
        return [cast(int, owner)]

    def _load(self, owner: Owner) -> ImageRecord:
        return self.view.records(self.rows(owner))[0]

    def _store_records(self) -> None:
        catalog.put_records(self.view, cast(dict[int, ImageRecord], self.records))


class SceneLinks(Links[tiles.SceneRecord]):
    kind = SCENES

    def rows(self, owner: Owner) -> list[int]:
        return list(tiles.placed(self.view, cast(bytes, owner)).values())

    def _load(self, owner: Owner) -> tiles.SceneRecord:
        return cast(tiles.SceneRecord, tiles.scene(self.view, cast(bytes, owner)))

    def _store_records(self) -> None:
        for key, record in cast(dict[bytes, tiles.SceneRecord], self.records).items():
            earlier = tiles.scene(self.view, key)
            tiles.put_scene(self.view, key, record)
            if earlier is not None and earlier.paths != record.paths:
                rows = self.rows(key)
                own = dict(zip(rows, self.view.records(rows), strict=True))
                for tile in own.values():
                    tile.paths = record.paths
                catalog.put_records(self.view, own)


def _folded(path: bytes) -> str:
    return unicodedata.normalize("NFC", os.fsdecode(path)).casefold()
