"""Changes which paths belong to which owner, within one write.

An owner is what a file's content is in the index: the row of a whole picture, or the key of a file in parts.
"""

from __future__ import annotations

import os
from contextlib import suppress
from typing import cast

from mimsi_index.engine.catalog import catalog, identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import PICTURES, Entry, Ledger, Owner
from mimsi_index.store.scenes import SceneRecord, Scenes


class Links:
    """Collects the changes to one ledger, so that each record and shard is written once, by `store`."""

    def __init__(self, view: View, scan: Scan, kind: bytes) -> None:
        self.view, self.scan, self.ledger, self.scenes = view, scan, Ledger(view.txn, kind), Scenes(view.txn)
        self.records: dict[Owner, ImageRecord | SceneRecord] = {}
        self._kind = kind
        self._entries: dict[bytes, Entry | None] = {}
        self._gained_path: set[Owner] = set()

    def owner_of(self, digest: bytes) -> Owner | None:
        return self.view.txn.digests.get(digest) if self._kind == PICTURES else self.scenes.key_of(digest)

    def rows(self, owner: Owner) -> list[int]:
        """The owner's images."""
        return [owner] if isinstance(owner, int) else list(self.scenes.tiles(owner).values())

    def record(self, owner: Owner) -> ImageRecord | SceneRecord:
        """Changes to it are stored."""
        if owner not in self.records:
            stored = self.view.records([owner])[0] if isinstance(owner, int) else self.scenes.get(owner)
            self.records[owner] = cast(ImageRecord | SceneRecord, stored)
        return self.records[owner]

    def entry(self, path: bytes) -> Entry | None:
        return self._entries[path] if path in self._entries else self.ledger.get(path)

    def overwritten(self, path: bytes) -> Owner | None:
        """The owner that new bytes at this path may be an edit of: its earlier one, unless that has a copy left."""
        entry = self.entry(path)
        if entry is None:
            return None
        others = [other for other in self.record(entry.owner).paths if other != path]
        return None if any(self._holds(other, entry.owner) for other in others) else entry.owner

    def link(self, path: bytes, entry: Entry) -> None:
        earlier = self.entry(path)
        if earlier is not None and earlier.owner != entry.owner:
            self.unlink(path, earlier.owner)
        paths = self.record(entry.owner).paths
        if path not in paths:
            if not paths:
                self.ledger.set_lost(entry.owner, None)
                self.scan.lost_path.add(entry.owner)
            paths.append(path)
            self._gained_path.add(entry.owner)
        self._entries[path] = entry

    def unlink(self, path: bytes, owner: Owner) -> None:
        paths = self.record(owner).paths
        paths[:] = [other for other in paths if other != path]
        self._entries[path] = None
        self.scan.lost_path.add(owner)
        if not paths:
            self.ledger.set_lost(owner, path)

    def keep_only(self, path: bytes, owner: Owner) -> None:
        """After an edit at one path, the others no longer hold the owner's bytes."""
        for other in [other for other in self.record(owner).paths if other != path]:
            self.unlink(other, owner)

    def store(self) -> None:
        for owner in self._gained_path:
            for path in [path for path in self.record(owner).paths if self._was_left(path, owner)]:
                self.unlink(path, owner)
        self.scan.gained_path |= self._gained_path
        self.ledger.put(self._entries)
        images: dict[int, ImageRecord] = {}
        for owner, record in self.records.items():
            if isinstance(record, ImageRecord):
                images[cast(int, owner)] = record
            else:
                images |= self._store_scene(cast(bytes, owner), record)
        catalog.put_records(self.view, images)
        self.records, self._entries, self._gained_path = {}, {}, set()

    def _store_scene(self, key: bytes, scene: SceneRecord) -> dict[int, ImageRecord]:
        """Returns the records of its tiles if their paths have changed."""
        earlier = self.scenes.get(key)
        self.scenes.put(key, scene)
        rows = self.rows(key) if earlier is not None and earlier.paths != scene.paths else []
        tiles = dict(zip(rows, self.view.records(rows), strict=True))
        for tile in tiles.values():
            tile.paths = scene.paths
        return tiles

    def _holds(self, path: bytes, owner: Owner) -> bool:
        entry = self.entry(path)
        if entry is not None and identity.has_stamp(path, entry.stamp):
            return True
        return identity.digest_at(path) == (self.record(owner).digest or b"")

    def _was_left(self, path: bytes, owner: Owner) -> bool:
        """Whether the owner has moved from this path. Paths that the scan found are judged in their own turn."""
        if path in self.scan.stamps:
            return False
        newest = self.record(owner).paths[-1]
        with suppress(OSError):  # where the file system ignores case, a renamed file's old spelling still opens it
            if _folded(path) == _folded(newest) and os.path.samefile(path, newest):  # noqa: PTH121
                return True
        return not self._holds(path, owner)


def _folded(path: bytes) -> str:
    return os.fsdecode(identity.composed(path)).casefold()
