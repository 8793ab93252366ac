"""Films. Each distinct frame becomes an image."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from mimsi_index.engine.catalog import catalog, pixels
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import parts, work
from mimsi_index.engine.sources.described import Sidecars, describe
from mimsi_index.engine.sources.files import File
from mimsi_index.engine.sources.links import Links
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.errors import UnreadableImage
from mimsi_index.images import kinds
from mimsi_index.images.folders import split_stamp
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import FILMS, PICTURES, Entry
from mimsi_index.store.scenes import FilmRecord, Films, Footage, Moment

if TYPE_CHECKING:
    from mimsi_index.images import Picture

TIME = "frame.time"

_FRAMES_COMPARED = 8  # to tell whether new bytes are an edit of a film


@dataclass
class _Reading:
    """A film under way."""

    sidecars: list[bytes]
    gps: bool
    edited: bytes | None = None  # the key of the film that it is an edit of
    metadata: dict[str, Any] | None = None
    fingerprints: dict[Moment, bytes] = field(default_factory=dict)


class FilmSource:
    """Takes the films that are no live photo's clip. Frames are decoded here, at the encoder's `size`."""

    kind = FILMS

    def __init__(self, scan: Scan, workers: work.Workers, size: int | None, gps: bool) -> None:
        self._scan, self._workers, self._size, self._gps = scan, workers, size, gps
        self._sidecars = Sidecars(scan)
        self._files: dict[bytes, File] = {}
        self._readings: dict[File, _Reading] = {}

    def paths(self) -> list[bytes]:
        scan, changed = self._scan, []
        films = scan.in_order(path for path, kind in scan.kinds.items() if kind == kinds.FILM)
        with scan.engine.read() as view:
            links = Links(view, scan, FILMS)
            for path in (path for path in films if path not in scan.pictures):
                entry = links.entry(path)
                is_unchanged = entry and entry.stamp == scan.stamps[path] and entry.gps >= self._gps
                if entry and is_unchanged and _is_whole(links, entry.owner):
                    self._files[path] = File(path, cast(bytes, links.record(entry.owner).digest))
                else:
                    changed.append(path)
        return changed

    def tasks(self, file: File) -> Iterator[tuple[Moment | None, work.Task | None]]:
        from mimsi_index.images.quiet import each_reading, reading

        self._files[file.path] = file
        with self._scan.engine.read() as view:
            links = Links(view, self._scan, FILMS)
            entry, key = links.entry(file.path), links.owner_of(file.digest)
            owner = key or links.overwritten(file.path)
            frames = _footage(links, cast(bytes, owner)) if owner else {}
            is_whole = bool(key and _is_whole(links, key))
        own = self._readings[file] = _Reading(self._sidecars.of(file.path), self._gps or bool(entry and entry.gps))
        if not key and frames and self._still_shows(file, frames):
            own.edited = cast(bytes, owner)
        elif not key:
            frames = {}
        current = {time for time, (footage, is_live) in frames.items() if is_live and footage.digest == file.digest}
        if not is_whole or len(current) < len(frames):
            yield from each_reading("It", self._frames(file, own, set(frames), current))
        elif own.gps or own.sidecars or (entry and split_stamp(entry.stamp)[1]):
            with reading("It"):
                own.metadata = self._pictures(file, [min(frames)], own.gps)[0].metadata
        yield None, None

    def store(self, links: Links, file: File, outcomes: dict[Moment | None, work.Outcome]) -> dict[int, work.Result]:
        for moment, reason in outcomes.items():
            if moment and isinstance(reason, str):
                self._scan.skipped[file.path] = f"The frame at {moment[0] / 1000:g} s was left out. {reason}"
        own = self._readings.pop(file) if None in outcomes else self._readings[file]
        Links(links.view, self._scan, PICTURES).release(file.path)  # from a live photo
        key = parts.key_for(links, file, lambda key: key == own.edited)

        def describe_frame(frame: ImageRecord, moment: Moment, _: bool) -> None:
            frame.fingerprint = Footage(file.digest, own.fingerprints.pop(moment)).pack()
            describe(frame, own.metadata or {}, own.sidecars, replace=True)
            frame.metadata[TIME] = moment[0] / 1000

        if None in outcomes and own.metadata:
            _describe_again(links, key, own.metadata, own.sidecars)
        entry = Entry(self._scan.stamps[file.path], key, gps=own.gps)
        return parts.store(links, file, entry, FilmRecord([], file.digest), outcomes, describe_frame)

    def images(self, view: View) -> Iterable[tuple[bytes, int, str]]:
        return parts.live_images(view, FILMS, map(self._files.__getitem__, self._scan.in_order(self._files)))

    def _frames(
        self, file: File, own: _Reading, known: set[int], current: set[int]
    ) -> Iterator[tuple[Moment, work.Task]]:
        """The frames that are lacking or out of date. Those at the `known` times stay among the film's frames."""
        from mimsi_index.images.distinct_frames import distinct_frames
        from mimsi_index.images.fingerprint import fingerprint

        with pixels.opened_film(file.path) as film:
            for time, picture in distinct_frames(film, self._size, known, own.gps):
                own.metadata = picture.metadata
                if time not in current:
                    own.fingerprints[time,] = fingerprint(picture.image, picture.metadata)
                    self._workers.expect(1)
                    yield (time,), work.Task(picture.image)

    def _still_shows(self, file: File, frames: dict[int, tuple[Footage, bool]]) -> bool:
        """Whether a film shows the same pictures at the times of some frames, from the first to the last."""
        from mimsi_index.images.fingerprint import fingerprint, same_picture
        from mimsi_index.images.quiet import reading

        times = sorted({*list(frames)[:: len(frames) // _FRAMES_COMPARED + 1], max(frames)})
        try:
            with reading("It"):
                pictures = self._pictures(file, times)
        except UnreadableImage:
            return False
        return all(
            same_picture(frames[time][0].fingerprint, fingerprint(picture.image, picture.metadata))
            for time, picture in zip(times, pictures, strict=True)
        )

    def _pictures(self, file: File, times: list[int], gps: bool = False) -> list[Picture]:
        from mimsi_index.images.decoding import shown

        with pixels.opened_film(file.path) as film:
            return [shown(stored, self._size, gps) for _, stored in film.frames(times, self._size)]


def _is_whole(links: Links, key: Any) -> bool:
    return cast(FilmRecord, links.record(key)).done and bool(links.view.live[links.rows(key)].all())


def _footage(links: Links, key: bytes) -> dict[int, tuple[Footage, bool]]:
    """By the time of each of a film's frames: what it was encoded from, and whether it is live."""
    rows = Films(links.view.txn).parts(key)
    frames = zip(rows.items(), links.view.records(list(rows.values())), strict=True)
    return {
        time: (Footage.unpack(cast(bytes, frame.fingerprint)), bool(links.view.live[row]))
        for ((time,), row), frame in frames
    }


def _describe_again(links: Links, key: bytes, metadata: dict[str, Any], sidecars: list[bytes]) -> None:
    """Bring a new position or a corrected time to the frames that are stored already."""
    rows, changed = links.rows(key), {}
    for row, frame in zip(rows, links.view.records(rows), strict=True):
        before = frame.metadata
        describe(frame, metadata, sidecars, replace=False)
        if frame.metadata != before:
            changed[row] = frame
    catalog.put_records(links.view, changed)
