"""Files that are added as one image each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import cast

from mimsi_index.engine.catalog import identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import work
from mimsi_index.engine.sources.described import Sidecars, describe, from_sidecars
from mimsi_index.engine.sources.files import File
from mimsi_index.engine.sources.links import Links
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.images import kinds
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import PICTURES, SCENES, Entry
from mimsi_index.store.scenes import Scenes


class PictureSource:
    """Takes the pictures or, with `raw`, the RAW files, but none known only as a scene. `gps` asks for positions."""

    kind = PICTURES

    def __init__(self, scan: Scan, gps: bool, *, raw: bool = False) -> None:
        self._scan, self._gps, self._raw = scan, gps, raw
        self._packets: dict[bytes, list[bytes]] = {}  # the sidecars of the files under way
        self._sidecars = Sidecars(scan)

    def paths(self) -> list[bytes]:
        scan, known = self._scan, self._scan.known[PICTURES]
        if self._raw:
            own = [path for path, kind in scan.kinds.items() if kind == kinds.RAW]
        else:
            own = [path for path in scan.stamps if path not in scan.kinds] if scan.kinds else list(scan.stamps)
        changed = scan.set_aside_current(own, self._gps)
        wanted = (path for path in changed if path in known or path not in scan.known[SCENES])
        return sorted(scan.in_order(wanted), key=lambda path: path not in known)

    def tasks(self, file: File) -> Iterator[tuple[None, work.Task | None]]:
        with self._scan.engine.read() as view:
            row = view.txn.digests.get(file.digest)
            record = view.records([row])[0] if row is not None and view.live[row] else None
            is_scene = Scenes(view.txn).key_of(file.digest) is not None
        earlier = Entry(*known) if (known := self._scan.known[PICTURES].get(file.path)) else None
        if is_scene:
            self._scan.moved_scenes.add(file.path)
            if record is None and earlier is None:
                return
        sidecars = self._packets[file.path] = self._sidecars.of(file.path)
        gps = self._gps or (record is None and earlier is not None and earlier.gps)
        if record is None or gps or from_sidecars(sidecars, record.metadata):
            yield None, work.Task(identity.as_path(file.path), encode=record is None, describe=True, gps=gps)
        else:
            yield None, None

    def store(self, links: Links, file: File, outcomes: dict[None, work.Outcome]) -> dict[int, work.Result]:
        result, sidecars = cast(work.Result | None, outcomes[None]), self._packets.pop(file.path)
        row, earlier, encoded = links.view.txn.digests.get(file.digest), links.entry(file.path), {}
        if row is None or not links.view.live[row]:
            if result is None or result.features is None:  # removed since it was looked up
                return {}
            row = _row_for(links, file, result) if row is None else row
            encoded[row] = result
        record = cast(ImageRecord, links.record(row))
        if result is not None:
            describe(record, result.metadata, sidecars, replace=bool(encoded))
            if encoded:
                record.fingerprint = result.fingerprint
        record.metadata |= self._scan.metadata_for(file.path)
        has_position = "photo.latitude" in record.metadata or bool(earlier and earlier.gps and earlier.owner == row)
        entry = Entry(self._scan.stamps[file.path], row, record.id, self._gps or has_position)
        links.link(file.path, entry)
        self._scan.pictures[file.path] = entry
        self._scan.stored_pictures.append(file.path)
        return encoded

    def images(self, view: View) -> Iterable[tuple[bytes, int, str]]:
        """The source of the pictures lists the RAW files and the pairs too, so that all are in one order."""
        found = {} if self._raw else self._scan.pictures
        named = [path for path in self._scan.roots if path in found]
        for path in (*named, *sorted(found, key=lambda path: found[path][1])):
            entry = found[path]
            yield path, entry[1], entry[2]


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
