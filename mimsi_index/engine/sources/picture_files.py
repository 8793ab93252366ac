"""Adding files as whole pictures: matched by content first, then by path."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from mimsi_index.engine.catalog import catalog, identity, tiles
from mimsi_index.engine.sources import ingest, work
from mimsi_index.engine.sources.links import PictureLinks
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.store import ImageRecord, Table
from mimsi_index.store.ledger import PICTURES, Entry, Ledger


@dataclass(frozen=True)
class _File:
    path: bytes
    digest: bytes = b""
    gps: bool = False


def add(scan: Scan, gps: bool) -> None:
    """A file that turns out to be a known scene is passed on to the survey's scenes."""
    failed: dict[bytes, str] = {}

    def commit(batch: list[tuple[_File, work.Outcome]]) -> None:
        usable = []
        for file, outcome in batch:
            if isinstance(outcome, str):
                scan.found.skipped[file.path] = failed[file.digest] = outcome
            elif file.digest in failed and outcome is None:
                scan.found.skipped[file.path] = failed[file.digest]
            else:
                usable.append((file, outcome))
        if usable:
            _commit(scan, usable)

    if scan.found.pictures:
        scan.workers.advance(expected=len(scan.found.pictures))
        scan.workers.run(scan.encoder, _tasks(scan, gps), commit)


def _tasks(scan: Scan, gps: bool) -> Iterator[tuple[_File, work.Task | str | None]]:
    """New bytes at a known path come late, when it is known whether the old bytes have moved; their copies, last."""
    under_way: set[bytes] = set()
    rewritten: list[_File] = []
    rewritten_digests, scenes = set(), set(scan.found.scenes)

    def task(file: _File, encode: bool) -> tuple[_File, work.Task | None]:
        wanted = (encode or file.gps) and file.digest not in under_way
        under_way.add(file.digest)
        return file, work.Task(catalog.as_path(file.path), encode, True, file.gps) if wanted else None

    for path in scan.found.pictures:
        try:
            digest = identity.digest_of(path)
        except OSError as error:
            yield _File(path), f"It cannot be read: {error.strerror}."
            continue
        with scan.engine.read() as view:
            row, earlier = view.txn.get(Table.DIGESTS, digest), Ledger(view.txn, PICTURES).get(path)
            encode = row is None or not view.live[row]
            is_scene = tiles.key_of(view, digest) is not None
        if is_scene and path not in scenes:
            scan.found.scenes.append(path)
        if is_scene and encode and earlier is None:
            scan.workers.advance(1)
        elif row is None and (earlier is not None or digest in rewritten_digests):
            rewritten.append(_File(path, digest, gps or (earlier is not None and earlier.gps)))
            rewritten_digests.add(digest)
        else:
            yield task(_File(path, digest, gps), encode)
    for file in rewritten:
        yield task(file, True)


def _commit(scan: Scan, batch: list[tuple[_File, work.Result | None]]) -> None:
    """Decides again under the write lock, since other processes may have added or removed the same files."""
    with scan.engine.write() as view:
        ingest.require_encoder(view, scan.encoder.identity)
        links, live, known_rows = PictureLinks(view, scan), view.live, view.header.rows
        encoded: dict[int, work.Result] = {}
        for file, result in batch:
            row = view.txn.get(Table.DIGESTS, file.digest)
            present = row is not None and (row in encoded or bool(live[row]))
            if not present:
                if result is None or result.features is None:  # removed since it was looked up
                    continue
                row = _row_for(links, file, result) if row is None else row
                encoded[row] = result
                (scan.updated if row < known_rows and live[row] else scan.added).add(row)
            record = links.record(row)
            if result is not None:
                _describe(record, result, replace=not present)
            record.metadata |= scan.metadata_for(file.path)
            entry = Entry(scan.found.stamps[file.path], row, record.id, file.gps or _has_position(record))
            links.link(file.path, entry)
            scan.found.settled[file.path] = entry
        links.store()
        if encoded:
            catalog.put_features(view, list(encoded), *work.joined(list(encoded.values())))


def _row_for(links: PictureLinks, file: _File, result: work.Result) -> int:
    """The image that unknown bytes belong to: the one at their path if they are an edit of it, or else a new one."""
    from mimsi_index.images.fingerprint import same_picture

    txn, header = links.view.txn, links.view.header
    earlier = links.entry(file.path)
    before = earlier and links.record(earlier.owner)
    if (
        earlier
        and before
        and not links.has_copy(earlier.owner, file.path)
        and (before.fingerprint is None or same_picture(before.fingerprint, cast(bytes, result.fingerprint)))
    ):
        row = cast(int, earlier.owner)
        identity.drop_digest(txn, before, row)
        links.keep_only(file.path, row)
    else:
        name = identity.fresh_id(file.digest, lambda name: txn.get(Table.IDS, name.encode()) is not None)
        row, header.rows = header.rows, header.rows + 1
        txn.put(Table.IDS, name.encode(), row)
        links.records[row] = ImageRecord(name)
    links.record(row).digest = file.digest
    txn.put(Table.DIGESTS, file.digest, row)
    return row


def _describe(record: ImageRecord, result: work.Result, *, replace: bool) -> None:
    """With `replace`, what the file no longer says is dropped; without, the host's corrections stand."""
    from mimsi_index.images.metadata import KEYS

    if replace:
        record.fingerprint = result.fingerprint
        record.metadata = {key: value for key, value in record.metadata.items() if key not in KEYS}
    record.metadata = result.metadata | record.metadata


def _has_position(record: ImageRecord) -> bool:
    return "photo.latitude" in record.metadata
