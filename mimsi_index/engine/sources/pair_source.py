"""A picture's companion, which is its RAW file or the clip of a live photo. The two files are one image.

They are paired when they lie side by side under one name and show the same shot. From then on the image knows the
digests of both, so either may move or go.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import cast

import numpy as np

from mimsi_index import images
from mimsi_index.engine.catalog import catalog, identity, paths, pixels
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import work
from mimsi_index.engine.sources.described import Sidecars, describe, from_sidecars
from mimsi_index.engine.sources.files import File
from mimsi_index.engine.sources.links import Links
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.errors import UnreadableImage
from mimsi_index.images import kinds
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import FILMS, PICTURES, Entry, Ledger, as_folder
from mimsi_index.store.scenes import Films

LONGEST_CLIP = 6000  # milliseconds
_SECONDS_APART = 4  # between the start of a clip and its picture
_DIGESTS_KEPT = 8  # each edit of a companion leaves one behind
_LOOK_SIZE = 128


@dataclass(frozen=True)
class _Pairing:
    """`row` is the picture's image. If the companion was an image first, that one is the `heir`, and takes it over."""

    row: int
    heir: int | None = None


class PairSource:
    """Runs after the pictures. Takes the RAW files and films that belong to one, and leaves the rest."""

    kind = PICTURES

    def __init__(self, scan: Scan, gps: bool) -> None:
        self._scan, self._gps = scan, gps
        self._sidecars = Sidecars(scan)
        self._pairings: dict[File, _Pairing] = {}

    def paths(self) -> list[bytes]:
        """The companions that are new or have changed, and the known ones beside a picture that is."""
        scan, found = self._scan, set()
        for path in scan.set_aside_current(filter(kinds.is_companion, scan.kinds), self._gps):
            film = scan.known[FILMS].get(path)
            if not (film and film[0] == scan.stamps[path]):
                found.add(path)
        with scan.engine.read() as view:
            for kind in PICTURES, FILMS:
                for picture, path, entry in _namesakes(Ledger(view.txn, kind), scan.stored_pictures, kinds.COMPANIONS):
                    is_apart = entry.owner != scan.pictures[picture][1] and not scan.exclusions.cover(path)
                    if is_apart and (stamp := identity.stamp_at(path)):
                        scan.stamps.setdefault(path, stamp)
                        found.add(path)
        return scan.in_order(found)

    def tasks(self, file: File) -> Iterator[tuple[None, work.Task | None]]:
        with self._scan.engine.read() as view:
            known, own = _images_of(view, file)
            record = view.records([known])[0] if known is not None else None
            is_paired = record is not None and any(map(_is_picture, record.paths))
            candidates = {} if is_paired else _candidates(view, file, known)
            judged = _judged(view, [*own, *candidates]) if own and candidates else set()
        for row, (path, picture) in candidates.items():
            taught = judged.intersection(own)
            if len(taught) + (row in judged) < 2 and _is_same_shot(file.path, picture):
                is_older = row in self._scan.added
                heir = min(taught or own) if taught or (own and is_older and row not in judged) else None
                self._pairings[file] = _Pairing(row, heir)
                yield None, None if heir is None else work.Task(identity.as_path(path), describe=True)
                return
        if known is not None and record is not None and record.companions:
            self._pairings[file] = _Pairing(known)
            yield None, None

    def store(self, links: Links, file: File, outcomes: dict[None, work.Outcome]) -> dict[int, work.Result]:
        view, pairing = links.view, self._pairings.pop(file)
        links.store()  # what follows reads records that an earlier file may have changed
        row = pairing.row if pairing.heir is None else pairing.heir
        spare = sorted({pairing.row, *_images_of(view, file)[1]} - {row})
        if not view.live[[row, pairing.row]].all() or _judged(view, spare):  # by another process, meanwhile
            return {}
        self._absorb(links, row, spare, pairing.row)
        Links(view, self._scan, FILMS).release(file.path)
        record = cast(ImageRecord, links.record(row))
        if file.digest not in record.digests:
            record.companions = [*(record.companions or ()), file.digest]
        for digest in record.digests[1:-_DIGESTS_KEPT]:
            view.txn.digests.delete(digest)
        record.companions = record.digests[1:][-_DIGESTS_KEPT:]
        view.txn.digests.put_many(dict.fromkeys(record.digests, row))
        record.metadata |= from_sidecars(self._sidecars.of(file.path), record.metadata)
        record.metadata |= self._scan.metadata_for(file.path)
        self._link(links, file.path, Entry(self._scan.stamps[file.path], row, record.id, self._gps))
        return {row: result} if isinstance(result := outcomes[None], work.Result) else {}

    def images(self, view: View) -> Iterable[tuple[bytes, int, str]]:
        return ()  # they are in `Scan.pictures`

    def _absorb(self, links: Links, row: int, spare: list[int], picture_row: int) -> None:
        """Make the image in `row` the picture, with the files and metadata of the `spare` images, which are removed."""
        if not spare:
            return
        view, rows = links.view, [row, *spare]
        records = dict(zip(rows, view.records(rows), strict=True))
        picture, name = records[picture_row], records[row].id
        whole = [own for own in records.values() if not own.is_frame]
        entries = {path: entry for own in whole for path in own.paths if (entry := links.entry(path))}
        digests = [digest for own in whole for digest in own.digests if digest != picture.digest]
        merged = ImageRecord(name, {}, [], picture.digest, picture.fingerprint, companions=digests)
        for own in records.values():
            merged.metadata |= {key: value for key, value in own.metadata.items() if key != "frame.time"}
        describe(merged, picture.metadata, [], replace=True)
        paths.forget_paths(view, {row: records[row]})
        identity.drop_digest(view.txn, records[row], row)
        catalog.remove(view, np.array(spare))
        for other in spare:  # an audit may name it, so its row and id stay
            identity.drop_digest(view.txn, records[other], other)
        catalog.put_records(view, {other: ImageRecord(records[other].id) for other in spare})
        links.store()  # forgets the entries that it has read
        links.records[row] = merged
        for path, entry in entries.items():
            self._link(links, path, entry._replace(owner=row, id=name))

    def _link(self, links: Links, path: bytes, entry: Entry) -> None:
        links.link(path, entry)
        if path in self._scan.stamps:
            self._scan.pictures[path] = entry


def _namesakes(
    ledger: Ledger, files: Iterable[bytes], extensions: frozenset[bytes]
) -> Iterator[tuple[bytes, bytes, Entry]]:
    """Each file with the path and entry of each known one that differs from it only in having such an extension."""

    @functools.cache
    def endings(folder: bytes) -> list[bytes]:
        return [ending for ending in ledger.endings(as_folder(folder)) if ending[1:].lower() in extensions]

    for file in files:
        for ending in endings(os.path.dirname(file)):  # noqa: PTH120 (bytes)
            path = os.path.splitext(file)[0] + ending  # noqa: PTH122
            if entry := ledger.get(path):
                yield file, path, entry


def _candidates(view: View, file: File, known: int | None) -> dict[int, tuple[bytes, ImageRecord]]:
    """By row, the pictures that a companion may belong to: its namesakes, and the pair that had its path."""
    ledger = Ledger(view.txn, PICTURES)
    rows = {cast(int, entry.owner): path for _, path, entry in _namesakes(ledger, [file.path], kinds.PICTURES)}
    if known is None and (entry := ledger.get(file.path)) and view.records([cast(int, entry.owner)])[0].companions:
        rows.setdefault(cast(int, entry.owner), file.path)
    return {row: (path, view.records([row])[0]) for row, path in rows.items() if view.live[row] and row != known}


def _images_of(view: View, file: File) -> tuple[int | None, list[int]]:
    """The live image that has a companion's bytes; and all the images that these give, which may be a film's frames."""
    row, films = view.txn.digests.get(file.digest), Films(view.txn)
    if row is not None and view.live[row]:
        return row, [row]
    key = films.key_of(file.digest)
    return None, [row for row in films.parts(key).values() if view.live[row]] if key else []


def _judged(view: View, rows: list[int]) -> set[int]:
    """Those that have an answer, or have been taught as an example."""
    if not rows:
        return set()
    judged = view.txn.judged.read(view.header.rows)
    return {row for row in rows if judged[row] or subjects.find(view, subjects.EXAMPLE, str(row))}


def _is_picture(path: bytes) -> bool:
    return not kinds.is_companion(path) and identity.stamp_at(path) is not None


def _is_same_shot(path: bytes, picture: ImageRecord) -> bool:
    """Whether a companion looks like a picture, or was taken with it. A name alone is no proof: counters start over."""
    from mimsi_index.images.fingerprint import fingerprint, same_picture
    from mimsi_index.images.quiet import reading

    is_clip = kinds.extension_of(path) in kinds.FILMS
    try:
        if is_clip:
            with reading("It"), pixels.opened_film(path) as film:
                if not 0 < film.duration <= LONGEST_CLIP:
                    return False
        own = images.read(identity.as_path(path), _LOOK_SIZE)
    except UnreadableImage:
        return False  # the source of its own kind says why
    apart = _seconds_apart(own.metadata.get("photo.time"), picture.metadata.get("photo.time"))
    if apart <= (_SECONDS_APART if is_clip else 0) and "photo.camera" in own.metadata:
        return True
    looks = fingerprint(own.image, None if is_clip else own.metadata)
    return picture.fingerprint is not None and same_picture(picture.fingerprint, looks)


def _seconds_apart(first: object, second: object) -> float:
    try:
        return abs((datetime.fromisoformat(str(first)) - datetime.fromisoformat(str(second))).total_seconds())
    except (TypeError, ValueError):
        return float("inf")
