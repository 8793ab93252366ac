"""The one pipeline for files: hash them, have their images encoded, and commit those with their paths.

A file is matched by its content first and by its path second. What differs between kinds of file is in a `Source`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, Protocol, TypeVar

from mimsi_index.encoders import Encoder
from mimsi_index.engine.catalog import catalog, identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import ingest, work
from mimsi_index.engine.sources.links import Links
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.errors import UnreadableImage
from mimsi_index.images.folders import split_stamp

Part = TypeVar("Part")


@dataclass(frozen=True)
class File:
    path: bytes
    digest: bytes


class Source(Protocol[Part]):
    """A kind of file, which gives one image or several. A `Part` tells a file's images apart, as a tile's window does.

    `kind` names its ledger of paths. One is made for each scan.
    """

    kind: bytes

    def paths(self) -> list[bytes]:
        """The files of the scan that this source has to look at, in order."""

    def tasks(self, file: File) -> Iterator[tuple[Part | None, work.Task | None]]:
        """The parts that need work, and last the part None, which stands for the whole file. Nothing if it is current.

        Raises `UnreadableImage` to skip the file.
        """

    def store(self, links: Links, file: File, outcomes: dict[Part | None, work.Outcome]) -> dict[int, work.Result]:
        """Link the file and store the records of some of its parts. Returns the results whose vectors are wanted.

        Runs in a write, and decides anew what is known: other processes may have added or removed the same file.
        """

    def images(self, view: View) -> Iterable[tuple[bytes, int, str]]:
        """At the end, the path, row and id of every image that the scan found, new or not."""


class Pipeline(Generic[Part]):
    def __init__(self, scan: Scan, source: Source[Part], workers: work.Workers, encoder: Encoder) -> None:
        self._scan, self._source, self._workers, self._encoder = scan, source, workers, encoder

    def run(self) -> None:
        """New bytes at a known path wait until it is known whether the old bytes have moved. Copies come last."""
        rewritten: list[File] = []
        copies: list[File] = []

        def others(paths: list[bytes]) -> Iterator[File]:
            digests = set()
            for file in filter(None, map(self._hashed, paths)):
                if file.digest in digests:
                    copies.append(file)
                elif self._is_rewritten(file):
                    rewritten.append(file)
                else:
                    yield file
                digests.add(file.digest)

        if paths := self._source.paths():
            self._workers.advance(expected=len(paths))
            for files in others(paths), rewritten, copies:
                self._workers.run(self._encoder, self._tasks(files), self._commit)

    def _hashed(self, path: bytes) -> File | None:
        scan, kind = self._scan, self._source.kind
        if path in scan.digests:
            return File(path, scan.digests[path])
        if path in scan.known[kind]:
            with scan.engine.read() as view:
                links = Links(view, scan, kind)
                entry = links.entry(path)
                is_unchanged = entry and split_stamp(entry.stamp)[0] == split_stamp(scan.stamps[path])[0]
                if entry and is_unchanged and (digest := links.record(entry.owner).digest):
                    return File(path, digest)  # for a RAW file that may be its picture's, which has the same owner
        try:
            digest = identity.digest_of(path)
        except OSError as error:
            scan.skipped[path] = f"It cannot be read: {error.strerror}."
            self._workers.advance(1)
            return None
        if path in scan.kinds:
            scan.digests[path] = digest
        return File(path, digest)

    def _is_rewritten(self, file: File) -> bool:
        if file.path not in self._scan.known[self._source.kind]:
            return False
        with self._scan.engine.read() as view:
            return Links(view, self._scan, self._source.kind).owner_of(file.digest) is None

    def _tasks(self, files: Iterable[File]) -> Iterator[tuple[tuple[File, Part | None], work.Task | None]]:
        for file in files:
            is_finished = False
            try:
                for part, task in self._source.tasks(file):
                    is_finished = part is None
                    yield (file, part), task
            except UnreadableImage as error:
                self._scan.skipped[file.path] = str(error)
            if not is_finished:
                self._workers.advance(1)

    def _commit(self, batch: list[tuple[tuple[File, Part | None], work.Outcome]]) -> None:
        scan = self._scan
        by_file = {
            file: {part: outcome for (_, part), outcome in steps}
            for file, steps in groupby(batch, lambda step: step[0][0])
        }
        for file, outcomes in list(by_file.items()):
            if isinstance(reason := outcomes.get(None), str):
                scan.skipped[file.path] = reason
                del by_file[file]
        if not by_file:
            return
        with scan.engine.write() as view:
            ingest.require_encoder(view, self._encoder.identity)
            links = Links(view, scan, self._source.kind)
            encoded: dict[int, work.Result] = {}
            for file, outcomes in by_file.items():
                encoded |= self._source.store(links, file, outcomes)
            links.store()
            live = view.live
            for row in encoded:
                (scan.updated if live[row] else scan.added).add(row)
            if encoded:
                catalog.put_features(view, list(encoded), *work.joined(list(encoded.values())))
