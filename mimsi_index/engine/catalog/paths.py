"""Keeps the tables of paths, hashes, scenes and films in step with records that are read, removed or imported."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from mimsi_index.engine.catalog import identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import FILMS, PICTURES, SCENES, Entry, Ledger, Owner
from mimsi_index.store.scenes import FilmRecord, Footage, SceneRecord, Scenes, Window, files_in_parts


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


def film_at(view: View, path: str | os.PathLike[str]) -> bytes | None:
    """The key of an indexed film."""
    entry = next(filter(None, map(Ledger(view.txn, FILMS).get, identity.spellings(path))), None)
    return None if entry is None else cast(bytes, entry.owner)


def forget_paths(view: View, records: Mapping[int, ImageRecord]) -> None:
    """Leave nothing of these images in the tables but their hashes, by which they can return."""
    _forget(Ledger(view.txn, PICTURES), {row: own.paths for row, own in records.items() if own.scene is None})
    for (kind, key), places in _by_file(records).items():
        files = files_in_parts(view.txn, kind)
        if record := files.get(key):
            files.put_parts(key, dict.fromkeys(places))
            record.done, remains = False, files.has_parts(key)
            files.put(key, record if remains else None)
            if not remains:
                _forget(Ledger(view.txn, kind), {key: record.paths})


def enter(view: View, records: Mapping[int, ImageRecord]) -> dict[int, ImageRecord]:
    """Enter registered records from elsewhere, so that their paths are refs and a rescan only hashes their files.

    A path that another image of the index holds is dropped from its record. Returns those records, to be stored.
    """
    digests = view.txn.digests
    for row, record in records.items():
        for digest in record.digests:
            if digests.get(digest) is None:
                digests.put(digest, row)
    whole = {Entry(b"", row, own.id): own.paths for row, own in records.items() if own.scene is None}
    paths = dict(_claim(Ledger(view.txn, PICTURES), whole))
    present = {row: own for row, own in records.items() if own.paths or view.live[row]}
    for (kind, key), places in _by_file(present).items():
        files, part = files_in_parts(view.txn, kind), records[next(iter(places.values()))]
        known = files.get(key)
        if known is None and part.fingerprint:
            claimed = _claim(Ledger(view.txn, kind), {Entry(b"", key): part.paths})
            known = _file_of(view, part, claimed[key])
            files.put(key, known)
        if known is not None:
            files.put_parts(key, places)
            paths |= dict.fromkeys(places.values(), known.paths)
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


def _file_of(view: View, part: ImageRecord, paths: list[bytes]) -> SceneRecord | FilmRecord:
    """The record of a scene or film, as far as one of its images tells it."""
    packed = cast(bytes, part.fingerprint)
    if part.is_frame:
        return FilmRecord(paths, Footage.unpack(packed).digest)
    left, _, right, _ = cast(Window, part.window)
    scene, scenes = SceneRecord(paths, packed, right - left, None), Scenes(view.txn)
    if limits := scenes.value_range or scene.rendering.value_range:
        scenes.value_range = limits
    return scene


def _by_file(records: Mapping[int, ImageRecord]) -> dict[tuple[bytes, bytes], dict[tuple[int, ...], int]]:
    """The rows of tiles and frames by their places, under the kind and key of their file."""
    found: dict[tuple[bytes, bytes], dict[tuple[int, ...], int]] = defaultdict(dict)
    for row, record in records.items():
        if record.scene is not None and record.window is not None:
            found[FILMS if record.is_frame else SCENES, record.scene][tuple(record.window)] = row
    return found
