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
from mimsi_index.images import kinds
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import PICTURES, Entry, Ledger, Owner
from mimsi_index.store.scenes import FilmRecord, SceneRecord, files_in_parts

Record = ImageRecord | SceneRecord | FilmRecord


class Links:
    """Collects the changes to one ledger, so that each record and shard is written once, by `store`."""

    def __init__(self, view: View, scan: Scan, kind: bytes) -> None:
        self.view, self.scan, self.ledger = view, scan, Ledger(view.txn, kind)
        self.files = files_in_parts(view.txn, kind)
        self.records: dict[Owner, Record] = {}
        self._kind = kind
        self._entries: dict[bytes, Entry | None] = {}
        self._read: dict[bytes, Entry | None] = {}
        self._gained_path: set[Owner] = set()

    def owner_of(self, digest: bytes) -> Owner | None:
        return self.view.txn.digests.get(digest) if self._kind == PICTURES else self.files.key_of(digest)

    def rows(self, owner: Owner) -> list[int]:
        """The owner's images."""
        return [owner] if isinstance(owner, int) else list(self.files.parts(owner).values())

    def record(self, owner: Owner) -> Record:
        """Changes to it are stored."""
        if owner not in self.records:
            stored = self.view.records([owner])[0] if isinstance(owner, int) else self.files.get(owner)
            self.records[owner] = cast(Record, stored)
        return self.records[owner]

    def entry(self, path: bytes) -> Entry | None:
        if path in self._entries:
            return self._entries[path]
        if path not in self._read:
            self._read[path] = self.ledger.get(path)
        return self._read[path]

    def overwritten(self, path: bytes) -> Owner | None:
        """The owner that new bytes at this path may be an edit of: its earlier one, unless that has a copy left."""
        entry = self.entry(path)
        if entry is None:
            return None
        has_copy = any(self._holds(other, entry.owner) for other in self._copies(path, entry.owner))
        return None if has_copy else entry.owner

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
            if len(paths) > 1:
                paths.sort(key=kinds.is_companion)
            self._gained_path.add(entry.owner)
        self._entries[path] = entry

    def unlink(self, path: bytes, owner: Owner) -> None:
        paths = self.record(owner).paths
        paths[:] = [other for other in paths if other != path]
        self._entries[path] = None
        self.scan.lost_path.add(owner)
        if not paths:
            self.ledger.set_lost(owner, path)

    def release(self, path: bytes) -> None:
        """Take a path from its owner and store that, because it now holds a file of another kind."""
        if entry := self.entry(path):
            self.unlink(path, entry.owner)
            self.store()

    def keep_only(self, path: bytes, owner: Owner) -> None:
        """After an edit at one path, its copies no longer hold the owner's bytes."""
        for other in self._copies(path, owner):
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
                images |= self._store_file(cast(bytes, owner), record)
        catalog.put_records(self.view, images)
        self.records, self._entries, self._read, self._gained_path = {}, {}, {}, set()

    def _copies(self, path: bytes, owner: Owner) -> list[bytes]:
        """The owner's other paths, less those of the other files of a pair."""
        record = self.record(owner)
        others = [other for other in record.paths if other != path]
        if isinstance(record, ImageRecord) and record.companions:
            return [other for other in others if kinds.is_companion(other) == kinds.is_companion(path)]
        return others

    def _store_file(self, key: bytes, file: SceneRecord | FilmRecord) -> dict[int, ImageRecord]:
        """Returns the records of its parts if their paths have changed."""
        earlier = self.files.get(key)
        self.files.put(key, file)
        rows = self.rows(key) if earlier is not None and earlier.paths != file.paths else []
        parts = dict(zip(rows, self.view.records(rows), strict=True))
        for part in parts.values():
            part.paths = file.paths
        return parts

    def _holds(self, path: bytes, owner: Owner) -> bool:
        entry = self.entry(path)
        if entry is not None and identity.has_stamp(path, entry.stamp):
            return True
        record = self.record(owner)
        return identity.digest_at(path) in (record.digests if isinstance(record, ImageRecord) else [record.digest])

    def _was_left(self, path: bytes, owner: Owner) -> bool:
        """Whether the owner has moved from this path. Paths that the scan found are judged in their own turn."""
        if path in self.scan.stamps:
            return False
        found = [own for own in self.record(owner).paths if own in self.scan.stamps]
        with suppress(OSError):  # where the file system ignores case, a renamed file's old spelling still opens it
            if any(_folded(own) == _folded(path) and os.path.samefile(path, own) for own in found):  # noqa: PTH121
                return True
        return not self._holds(path, owner)


def _folded(path: bytes) -> str:
    return os.fsdecode(identity.composed(path)).casefold()
