"""Keeps the tables of paths, hashes and scenes in step with records that other use cases read, remove or import."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from mimsi_index.engine.catalog import identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import PICTURES, SCENES, Entry, Ledger, Owner
from mimsi_index.store.scenes import SceneRecord, Scenes, Window


def row_of_path(view: View, path: Path) -> int | None:
    """The image of an indexed file, or None if another picture has taken its path since the last scan."""
    ledger = Ledger(view.txn, PICTURES)
    for stored in identity.spellings(path):
        if entry := ledger.get(stored):
            row = cast(int, entry.owner)
            if identity.has_stamp(stored, entry.stamp) or not (digest := identity.digest_at(stored)):
                return row
            if (holder := view.txn.digests.get(digest)) is not None:
                return holder
            (record,) = view.records([row])
            return row if record.digest is None or identity.shows(stored, record.fingerprint) else None
    return None


def forget_paths(view: View, records: Mapping[int, ImageRecord]) -> None:
    """Leave nothing of these images in the tables but their hashes, by which they can return."""
    _forget(Ledger(view.txn, PICTURES), {row: own.paths for row, own in records.items() if own.scene is None})
    scenes = Scenes(view.txn)
    for key, windows in _by_scene(records).items():
        if record := scenes.get(key):
            scenes.put_tiles(key, dict.fromkeys(windows))
            record.done, remains = False, scenes.has_tiles(key)
            scenes.put(key, record if remains else None)
            if not remains:
                _forget(Ledger(view.txn, SCENES), {key: record.paths})


def enter(view: View, records: Mapping[int, ImageRecord]) -> dict[int, ImageRecord]:
    """Enter registered records from elsewhere, so that their paths are refs and a rescan only hashes their files.

    A path that another image of the index holds is dropped from its record. Returns those records, to be stored.
    """
    digests, scenes = view.txn.digests, Scenes(view.txn)
    for row, record in records.items():
        if record.digest is not None and digests.get(record.digest) is None:
            digests.put(record.digest, row)
    whole = {Entry(b"", row, own.id): own.paths for row, own in records.items() if own.scene is None}
    paths = dict(_claim(Ledger(view.txn, PICTURES), whole))
    for key, windows in _by_scene({row: own for row, own in records.items() if own.paths or view.live[row]}).items():
        (left, _, right, _), row = next(iter(windows.items()))
        known = scenes.get(key)
        if known is None and (rendering := records[row].fingerprint):
            claimed = _claim(Ledger(view.txn, SCENES), {Entry(b"", key): records[row].paths})
            known = SceneRecord(claimed[key], rendering, right - left, None)
            scenes.put(key, known)
            if limits := scenes.value_range or known.rendering.value_range:
                scenes.value_range = limits
        if known is not None:
            scenes.put_tiles(key, windows)
            paths |= dict.fromkeys(windows.values(), known.paths)
    changed = {row: record for row, record in records.items() if paths.get(row, record.paths) != record.paths}
    for row, record in changed.items():
        record.paths = paths[row]
    return changed


def _forget(ledger: Ledger, owned: Mapping[Owner, list[bytes]]) -> None:
    gone: dict[bytes, None] = {}
    for owner, paths in owned.items():
        ledger.set_lost(owner, None)
        gone |= {path: None for path in paths if (entry := ledger.get(path)) and entry.owner == owner}
    ledger.put(gone)


def _claim(ledger: Ledger, wanted: Mapping[Entry, list[bytes]]) -> dict[Owner, list[bytes]]:
    """Give each entry those of its paths that no other owner holds. Returns them by owner."""
    entries: dict[bytes, Entry] = {}
    claimed = {}
    for entry, paths in wanted.items():
        for path in paths:
            entries.setdefault(path, ledger.get(path) or entry)
        claimed[entry.owner] = [path for path in paths if entries[path].owner == entry.owner]
    ledger.put(entries)
    return claimed


def _by_scene(records: Mapping[int, ImageRecord]) -> dict[bytes, dict[Window, int]]:
    found: dict[bytes, dict[Window, int]] = defaultdict(dict)
    for row, record in records.items():
        if record.scene is not None and record.window is not None:
            found[record.scene][cast(Window, tuple(record.window))] = row
    return found
