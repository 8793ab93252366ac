"""One call of `add`: what the walk found, what the index knew, and what has changed so far."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

from mimsi_index.engine.catalog import identity
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.sources.exclusions import Exclusions
from mimsi_index.errors import NotFound
from mimsi_index.images.folders import walk
from mimsi_index.images.kinds import lacking_extra
from mimsi_index.store.ledger import KINDS, PICTURES, Ledger, Owner, lineage


class Scan:
    """Making one lists the files under the `roots`, and opens no picture. `metadata` is the host's, by root."""

    def __init__(self, engine: Engine, roots: list[bytes], metadata: dict[bytes, dict[str, Any]], exclude: Any) -> None:
        self.engine, self.metadata = engine, metadata
        self.roots = {root: place for place, root in enumerate(dict.fromkeys(roots))}
        self.stamps: dict[bytes, bytes] = {}  # of every file found
        self.kinds: dict[bytes, str] = {}  # of the RAW files and films among them
        self.pictures: dict[bytes, Sequence[Any]] = {}  # the entries of those that are whole images, and up to date
        self.stored_pictures: list[bytes] = []  # those of them that were new or had changed
        self.digests: dict[bytes, bytes] = {}  # of the RAW files and films hashed so far, which two sources look at
        self.exclusions = Exclusions(engine, self.roots, exclude)
        self.skipped: dict[bytes, str] = {}
        self.moved_scenes: set[bytes] = set()  # new paths that turned out to hold a known scene
        self.added: set[int] = set()
        self.updated: set[int] = set()
        self.gained_path: set[Owner] = set()
        self.lost_path: set[Owner] = set()
        for listing in walk(self.roots, self.exclusions.cover if self.exclusions else None):
            self.stamps |= listing.files
            self.kinds |= listing.kinds
            self.skipped.update(listing.skipped)
        lacking = {kind: lacking_extra(kind) for kind in set(self.kinds.values())}
        for path, reason in [(path, lacking[kind]) for path, kind in self.kinds.items()]:
            if reason:
                self.skipped[path] = reason
                del self.stamps[path], self.kinds[path]
        self.known: dict[bytes, dict[bytes, Sequence[Any]]] = {kind: {} for kind in KINDS}  # ledger entries by path
        with engine.read() as view:
            for kind, known in self.known.items():
                for root in self.roots:
                    known |= Ledger(view.txn, kind).at_or_under(root)
            self.was_live = view.live.tobytes()  # a byte a row, which is faster to index than an array
        if roots and not (any(self.known.values()) or any(map(os.path.lexists, roots))):
            raise NotFound(f"There is no file or folder {identity.printable(roots[0])}.")
        self.exclusions.remember()

    def in_order(self, paths: Iterable[bytes]) -> list[bytes]:
        """The named files first, then the others by path."""
        return sorted(paths, key=lambda path: (self.roots.get(path, len(self.roots)), path))

    def set_aside_current(self, paths: Iterable[bytes], gps: bool) -> list[bytes]:
        """Note in `pictures` the files that are whole images and need nothing more. Returns the others."""
        known, stamps, pictures, others = self.known[PICTURES], self.stamps, self.pictures, []
        for path in paths:
            entry = known.get(path)  # the fields of an `Entry`, which would take too long to make for every file
            if path in pictures:
                continue
            if entry is not None and entry[0] == stamps[path] and self.was_live[entry[1]] and entry[3] >= gps:
                pictures[path] = entry
            else:
                others.append(path)
        return others

    def metadata_for(self, path: bytes) -> dict[str, Any]:
        named = (self.metadata[root] for root in lineage(path) if root in self.metadata)
        return next(named, {}) if self.metadata else {}
