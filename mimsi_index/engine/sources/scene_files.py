"""Adding files as scenes: each is cut into tiles in memory, and each tile becomes an image."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, cast

import numpy as np

from mimsi_index.engine.catalog import catalog, identity, tiles
from mimsi_index.engine.catalog.tiles import Look, SceneRecord, Window
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import ingest, pictures, value_range, work
from mimsi_index.engine.sources.links import SceneLinks
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.errors import UnreadableImage
from mimsi_index.images.tiling import Tiling
from mimsi_index.store import ImageRecord, Table
from mimsi_index.store.ledger import SCENES, Entry, Ledger


@dataclass(frozen=True)
class _Cut:
    """A file, and the scene that it is to become."""

    path: bytes
    scene: SceneRecord


_Step = tuple[_Cut, Window | None]  # None ends a file


def add(scan: Scan, tiling: Tiling | None, limits: value_range.ValueRange) -> None:
    """Without `tiling`, each scene is cut as it was before. Tiles of several files share the workers and commits."""
    digests: dict[bytes, bytes] = {}
    under_way: set[bytes] = set()
    late: list[bytes] = []

    def first() -> Iterator[tuple[_Step, work.Task | None]]:
        """Holds back copies, and new bytes at a known path until it is known whether the old bytes have moved."""
        for path in scan.found.scenes:
            with scan.engine.read() as view:
                entry, earlier = _at(view, path)
            try:
                same = entry is not None and entry.stamp == scan.found.stamps[path]
                digest = digests[path] = earlier.digest if earlier and same else identity.digest_of(path)
            except OSError as error:
                scan.found.skipped[path] = f"It cannot be read: {error.strerror}."
                continue
            with scan.engine.read() as view:
                rewritten = earlier is not None and tiles.key_of(view, digest) is None
            if rewritten or digest in under_way:
                late.append(path)
            else:
                yield from _steps(scan, path, digest, tiling, limits)
            under_way.add(digest)

    def commit(batch: list[tuple[_Step, work.Outcome]]) -> None:
        with scan.engine.write() as view:
            ingest.require_encoder(view, scan.encoder.identity)
            for cut, steps in groupby(batch, lambda step: step[0][0]):
                _store(view, scan, cut, {window: outcome for (_, window), outcome in steps})

    if not scan.found.scenes:
        return
    scan.workers.run(scan.encoder, first(), commit)
    rest = (step for path in late for step in _steps(scan, path, digests[path], tiling, limits))
    scan.workers.run(scan.encoder, rest, commit)
    with scan.engine.read() as view:
        for path, digest in digests.items():
            key = tiles.key_of(view, digest)
            rows = [row for row in tiles.placed(view, key).values() if view.live[row]] if key else []
            scan.tiles[path] = dict(zip(rows, view.ids(np.array(rows)), strict=True))
            if not rows:
                scan.found.skipped.setdefault(path, "None of its tiles has data.")


def _at(view: View, path: bytes) -> tuple[Entry | None, SceneRecord | None]:
    entry = Ledger(view.txn, SCENES).get(path)
    return entry, tiles.scene(view, cast(bytes, entry.owner)) if entry else None


def _steps(
    scan: Scan, path: bytes, digest: bytes, tiling: Tiling | None, limits: value_range.ValueRange
) -> Iterator[tuple[_Step, work.Task | None]]:
    """The tiles of one file that are lacking or out of date, and then its end."""
    with scan.engine.read() as view:
        (entry, earlier), key = _at(view, path), tiles.key_of(view, digest)
        known = tiles.scene(view, key)
        complete = key and known and known.done and view.live[list(tiles.placed(view, key).values())].all()
    earlier = known or earlier
    before = Look.unpack(earlier.look).tiling(earlier.size, earlier.overlap or 0) if earlier else None
    if key and known and complete and tiling in (None, before):
        if entry != Entry(scan.found.stamps[path], key):
            scan.workers.advance(expected=1)
            yield (_Cut(path, known), None), None
    elif chosen := tiling or before:
        imported = tiling is None and earlier is not None and earlier.overlap is None
        try:
            yield from _cut(scan, path, digest, chosen, None if imported else float(chosen.overlap), limits)
        except UnreadableImage as error:
            scan.found.skipped[path] = str(error)


def _cut(
    scan: Scan, path: bytes, digest: bytes, tiling: Tiling, overlap: float | None, limits: value_range.ValueRange
) -> Iterator[tuple[_Step, work.Task | None]]:
    """Without `overlap`, the tiles that the scene has already are all that it gets."""
    with pictures.opened(path, tiling, "It") as scene:
        look = Look(
            digest,
            scene.fingerprint(),
            [scene.width, scene.height],
            list(scene.transform) if scene.transform else None,
            list(map(int, tiling.bands)) if tiling.bands else None,
            None if tiling.nodata is None else float(tiling.nodata),
            limits.of(scene, tiling, scan.found.scenes),
        )
        cut = _Cut(path, SceneRecord([], look.pack(), int(tiling.size), overlap))
        with scan.engine.read() as view:
            placed = tiles.placed(view, _key(SceneLinks(view, scan), path, look))
            own = zip(placed.items(), view.records(list(placed.values())), strict=True)
            current = {window for (window, row), tile in own if view.live[row] and tile.fingerprint == cut.scene.look}
        windows = {*(() if overlap is None else scene.windows), *placed} - current
        scan.workers.advance(expected=len(windows) + 1)
        for window, image in scene.tiles(windows, look.value_range):
            yield (cut, window), work.Task(image) if image else None
    yield (cut, None), None


def _key(links: SceneLinks, path: bytes, look: Look) -> bytes:
    """The scene with these bytes; or the one at this path, if they are an edit of it; or else a new one."""
    from mimsi_index.images.fingerprint import same_picture

    if key := tiles.key_of(links.view, look.digest):
        return key
    if (entry := links.entry(path)) and not links.has_copy(entry.owner, path):
        before = Look.unpack(links.record(entry.owner).look)
        aligned = (before.size, before.transform) == (look.size, look.transform)
        if aligned and same_picture(before.fingerprint, look.fingerprint, in_place=True):
            return cast(bytes, entry.owner)
    key = look.digest
    while tiles.scene(links.view, key) is not None:
        key = identity.derived(key)
    return key


def _store(view: View, scan: Scan, cut: _Cut, steps: dict[Window | None, work.Outcome]) -> None:
    outcomes = {window: outcome for window, outcome in steps.items() if window}
    encoded = {window: result for window, result in outcomes.items() if isinstance(result, work.Result)}
    for window, reason in outcomes.items():
        if isinstance(reason, str):
            scan.found.skipped[cut.path] = f"The tile at {window} was left out. {reason}"
    links, look = SceneLinks(view, scan), Look.unpack(cut.scene.look)
    key = _key(links, cut.path, look)
    known = tiles.scene(view, key)
    if known is None and not encoded:
        return
    if look.value_range is not None:
        value_range.fix(view, look.value_range)
    scene = links.records[key] = dataclasses.replace(cut.scene, paths=known.paths if known else [], done=None in steps)
    if known is not None and known.digest != look.digest:
        links.keep_only(cut.path, key)
    links.link(cut.path, Entry(scan.found.stamps[cut.path], key))
    links.store()
    tops = [top for _, top, _, _ in outcomes]
    placed = tiles.placed(view, key, min(tops), max(tops)) if tops else {}
    if encoded:
        live = view.live
        rows = _register(
            view, key, scene, {window: placed.get(window) for window in encoded}, scan.metadata_for(cut.path)
        )
        catalog.put_features(view, rows, *work.joined(list(encoded.values())))
        for row in rows:
            (scan.updated if row < len(live) and live[row] else scan.added).add(row)
    catalog.remove(view, np.array([placed[window] for window in (outcomes.keys() - encoded) & placed.keys()], int))


def _register(
    view: View, key: bytes, scene: SceneRecord, windows: dict[Window, int | None], metadata: dict[str, Any]
) -> list[int]:
    """Store the records of tiles, given with their rows where they have any. A removed tile gets its id back."""
    txn, live, look = view.txn, view.live, Look.unpack(scene.look)
    records: dict[str, ImageRecord] = {}
    for window, row in windows.items():
        digest = identity.derived(look.digest, *window)
        if row is None and (removed := txn.get(Table.DIGESTS, digest)) is not None and not live[removed]:
            row = removed
        if row is None:
            name = identity.fresh_id(digest, lambda n: n in records or txn.get(Table.IDS, n.encode()) is not None)
            tile = ImageRecord(name, _position(window, look.transform))
        else:
            (tile,) = view.records([row])
            identity.drop_digest(txn, tile, row)
        own = tile.metadata | metadata
        records[tile.id] = ImageRecord(tile.id, own, scene.paths, digest, scene.look, key, list(window))
    rows = catalog.register(view, list(records.values()))
    for row, tile in zip(rows, records.values(), strict=True):
        txn.put(Table.DIGESTS, cast(bytes, tile.digest), row)
    tiles.place(view, key, dict(zip(windows, rows, strict=True)))
    return rows


def _position(window: Window, transform: list[float] | None) -> dict[str, Any]:
    left, top, right, bottom = window
    position: dict[str, Any] = {"tile.left": left, "tile.top": top, "tile.size": right - left}
    if transform is not None:
        a, b, c, d, e, f = transform
        x, y = (left + right) / 2, (top + bottom) / 2
        position |= {"tile.x": a * x + b * y + c, "tile.y": d * x + e * y + f}
    return position
