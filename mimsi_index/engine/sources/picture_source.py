"""Files that are added as one image each."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mimsi_index.engine.catalog import identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import work
from mimsi_index.engine.sources.files import File
from mimsi_index.engine.sources.links import Links
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.errors import MimsiError
from mimsi_index.images.folders import split_stamp
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import PICTURES, SCENES, Entry, Ledger
from mimsi_index.store.scenes import Scenes

if TYPE_CHECKING:
    from mimsi_index.formats.sidecars import Folder


class PictureSource:
    """Takes every file that is not a known scene, or is in the index whole too. `gps` asks for positions."""

    kind = PICTURES

    def __init__(self, scan: Scan, gps: bool) -> None:
        self._scan, self._gps = scan, gps
        self._current: dict[bytes, Sequence[Any]] = {}  # the entries of the files that need nothing more
        self._sidecars: dict[bytes, list[bytes]] = {}  # of the files under way
        self._folder = functools.lru_cache(maxsize=4)(_sidecar_folder)

    def paths(self) -> list[bytes]:
        scan, known, changed = self._scan, self._scan.known[PICTURES], []
        for path, stamp in scan.stamps.items():
            entry = known.get(path)  # the fields of an `Entry`, which would take too long to make for every file
            if entry is not None and entry[0] == stamp and scan.was_live[entry[1]] and entry[3] >= self._gps:
                self._current[path] = entry
            elif entry is not None or path not in scan.known[SCENES]:
                changed.append(path)
        return sorted(scan.in_order(changed), key=lambda path: path not in known)

    def tasks(self, file: File) -> Iterator[tuple[None, work.Task | None]]:
        with self._scan.engine.read() as view:
            row, earlier = view.txn.digests.get(file.digest), Ledger(view.txn, PICTURES).get(file.path)
            record = view.records([row])[0] if row is not None and view.live[row] else None
            is_scene = Scenes(view.txn).key_of(file.digest) is not None
        if is_scene:
            self._scan.moved_scenes.add(file.path)
            if record is None and earlier is None:
                return
        sidecars = self._sidecars[file.path] = self._read_sidecars(file.path)
        gps = self._gps or (record is None and earlier is not None and earlier.gps)
        if record is None or gps or _from_sidecars(sidecars, record.metadata):
            yield None, work.Task(identity.as_path(file.path), encode=record is None, describe=True, gps=gps)
        else:
            yield None, None

    def store(self, links: Links, file: File, outcomes: dict[None, work.Outcome]) -> dict[int, work.Result]:
        result, sidecars = cast(work.Result | None, outcomes[None]), self._sidecars.pop(file.path)
        row, earlier, encoded = links.view.txn.digests.get(file.digest), links.entry(file.path), {}
        if row is None or not links.view.live[row]:
            if result is None or result.features is None:  # removed since it was looked up
                return {}
            row = _row_for(links, file, result) if row is None else row
            encoded[row] = result
        record = cast(ImageRecord, links.record(row))
        if result is not None:
            _describe(record, result, replace=bool(encoded))
            record.metadata |= _from_sidecars(sidecars, result.metadata)
        record.metadata |= self._scan.metadata_for(file.path)
        has_position = "photo.latitude" in record.metadata or bool(earlier and earlier.gps and earlier.owner == row)
        entry = Entry(self._scan.stamps[file.path], row, record.id, self._gps or has_position)
        links.link(file.path, entry)
        self._current[file.path] = entry
        return encoded

    def images(self, view: View) -> Iterable[tuple[bytes, int, str]]:
        named = [path for path in self._scan.roots if path in self._current]
        for path in (*named, *sorted(self._current, key=lambda path: self._current[path][1])):
            entry = self._current[path]
            yield path, entry[1], entry[2]

    def _read_sidecars(self, stored: bytes) -> list[bytes]:
        if split_stamp(self._scan.stamps[stored])[1]:
            path = identity.as_path(stored)
            with suppress(MimsiError):  # a damaged sidecar does not keep its picture out
                return [packet.to_bytes() for packet in self._folder(path.parent).to_read(path.name)]
        return []


def _sidecar_folder(path: Path) -> Folder:
    from mimsi_index.formats.sidecars import Folder

    return Folder(path)


def _from_sidecars(packets: list[bytes], own: dict[str, Any]) -> dict[str, Any]:
    from mimsi_index.images.metadata import from_sidecar

    return next(filter(None, (from_sidecar(packet, own) for packet in packets)), {})


def _row_for(links: Links, file: File, result: work.Result) -> int:
    """The image that unknown bytes belong to: the one at their path if they are an edit of it, or else a new one."""
    from mimsi_index.images.fingerprint import same_picture

    txn, header = links.view.txn, links.view.header
    row = cast(int | None, links.overwritten(file.path))
    before = None if row is None else cast(ImageRecord, links.record(row))
    is_edit = before and (not before.fingerprint or same_picture(before.fingerprint, cast(bytes, result.fingerprint)))
    if row is not None and before and is_edit:
        identity.drop_digest(txn, before, row)
        links.keep_only(file.path, row)
        before.digest = file.digest
    else:
        name = identity.fresh_id(file.digest, lambda name: txn.ids.get(name) is not None)
        row, header.rows = header.rows, header.rows + 1
        txn.ids.put(name, row)
        links.records[row] = ImageRecord(name, digest=file.digest)
    txn.digests.put(file.digest, row)
    return row


def _describe(record: ImageRecord, result: work.Result, *, replace: bool) -> None:
    """With `replace`, what the file no longer says is dropped; without, the host's corrections stand."""
    from mimsi_index.images.metadata import without_photo_keys

    if replace:
        record.fingerprint, record.metadata = result.fingerprint, without_photo_keys(record.metadata)
    record.metadata = result.metadata | record.metadata
