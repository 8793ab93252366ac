"""Files that are cut into tiles in memory. Each tile becomes an image."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import Any, cast

from mimsi_index.engine.catalog import pixels
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import parts, value_range, work
from mimsi_index.engine.sources.files import File
from mimsi_index.engine.sources.links import Links
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.images.folders import split_stamp
from mimsi_index.images.tiling import Tiling
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import SCENES, Entry
from mimsi_index.store.scenes import Rendering, SceneRecord, Window


class SceneSource:
    """With a `tiling`, takes every file. Without, takes the known scenes, and cuts each as it was cut before."""

    kind = SCENES

    def __init__(
        self, scan: Scan, workers: work.Workers, tiling: Tiling | None, limits: value_range.ValueRange
    ) -> None:
        self._scan, self._workers, self._tiling, self._limits = scan, workers, tiling, limits
        self._paths: list[bytes] = []
        self._files: dict[bytes, File] = {}
        self._records: dict[File, SceneRecord] = {}  # what each file under way is to become

    def paths(self) -> list[bytes]:
        scan = self._scan
        known = (scan.known[SCENES].keys() & scan.stamps.keys()) | scan.moved_scenes
        if self._tiling:
            scan.skipped |= dict.fromkeys(scan.kinds, "Films and RAW files are not cut into tiles.")
        self._paths = scan.in_order(scan.stamps.keys() - scan.kinds.keys() if self._tiling else known)
        return self._paths

    def tasks(self, file: File) -> Iterator[tuple[Window | None, work.Task | None]]:
        self._files[file.path], stamp = file, self._scan.stamps[file.path]
        with self._scan.engine.read() as view:
            links = Links(view, self._scan, SCENES)
            entry, key = links.entry(file.path), links.owner_of(file.digest)
            if not (owner := key or (entry and entry.owner)):
                earlier, is_complete = None, False
            else:
                earlier = cast(SceneRecord, links.record(owner))
                is_complete = bool(key and earlier.done and view.live[links.rows(key)].all())
        before = earlier and pixels.tiling_of(earlier.rendering, earlier.size, earlier.overlap or 0)
        has_same_mask = split_stamp(stamp)[1] == split_stamp(entry.stamp if entry else b"")[1]
        if key and earlier and is_complete and has_same_mask and self._tiling in (None, before):
            if entry != Entry(stamp, key):
                self._records[file] = earlier
                yield None, None
        elif tiling := self._tiling or before:
            overlap = earlier.overlap if earlier and not self._tiling else float(tiling.overlap)
            yield from self._tiles(file, tiling, overlap)
            yield None, None

    def store(self, links: Links, file: File, outcomes: dict[Window | None, work.Outcome]) -> dict[int, work.Result]:
        for window, reason in outcomes.items():
            if isinstance(reason, str):
                self._scan.skipped[file.path] = f"The tile at {window} was left out. {reason}"
        record = self._records.pop(file) if None in outcomes else self._records[file]
        rendering = record.rendering
        if rendering.value_range is not None:
            value_range.fix(links.view, rendering.value_range)
        key = parts.key_for(links, file, functools.partial(_is_edit, links, rendering))

        def describe(tile: ImageRecord, window: Window, is_new: bool) -> None:
            tile.fingerprint = record.look
            if is_new:
                tile.metadata = _position(rendering.transform, window)

        return parts.store(links, file, Entry(self._scan.stamps[file.path], key), record, outcomes, describe)

    def images(self, view: View) -> Iterable[tuple[bytes, int, str]]:
        files = [self._files[path] for path in self._paths if path in self._files]
        found = list(parts.live_images(view, SCENES, files))
        for path in self._files.keys() - {path for path, _, _ in found}:
            self._scan.skipped.setdefault(path, "None of its tiles has data.")
        return found

    def _tiles(self, file: File, tiling: Tiling, overlap: float | None) -> Iterator[tuple[Window, work.Task | None]]:
        """The tiles that are lacking or out of date. Without `overlap`, the scene gets no tiles at new places."""
        with pixels.opened(file.path, tiling, "It") as scene:
            rendering = Rendering(
                file.digest,
                scene.fingerprint(),
                [scene.width, scene.height],
                list(scene.transform) if scene.transform else None,
                list(map(int, tiling.bands)) if tiling.bands else None,
                None if tiling.nodata is None else float(tiling.nodata),
                self._limits.of(scene, tiling, self._paths),
            )
            record = self._records[file] = SceneRecord([], rendering.pack(), int(tiling.size), overlap)
            with self._scan.engine.read() as view:
                links = Links(view, self._scan, SCENES)
                placed = links.files.parts(parts.key_for(links, file, functools.partial(_is_edit, links, rendering)))
                tiles = zip(placed.items(), view.records(list(placed.values())), strict=True)
                current = {
                    window for (window, row), tile in tiles if view.live[row] and tile.fingerprint == record.look
                }
            windows = {*(() if overlap is None else scene.windows), *placed} - current
            self._workers.advance(expected=len(windows))
            for window, image in scene.tiles(windows, rendering.value_range):
                yield window, work.Task(image) if image else None


def _is_edit(links: Links, new: Rendering, key: bytes) -> bool:
    from mimsi_index.images.fingerprint import same_picture

    old = cast(SceneRecord, links.record(key)).rendering
    is_aligned = (old.size, old.transform) == (new.size, new.transform)
    return is_aligned and same_picture(old.fingerprint, new.fingerprint, in_place=True)


def _position(transform: list[float] | None, window: Window) -> dict[str, Any]:
    left, top, right, bottom = window
    position: dict[str, Any] = {"tile.left": left, "tile.top": top, "tile.size": right - left}
    if transform is not None:
        a, b, c, d, e, f = transform
        x, y = (left + right) / 2, (top + bottom) / 2
        position |= {"tile.x": a * x + b * y + c, "tile.y": d * x + e * y + f}
    return position
