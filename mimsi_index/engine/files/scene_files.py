"""Adding files as scenes: each is cut into tiles in memory, and each tile becomes an image."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from mimsi_index.arrays import Rows
from mimsi_index.engine import catalog, ingest
from mimsi_index.engine.files import identity, pictures, tiles, work
from mimsi_index.engine.files.ledger import SCENES, Entry, Ledger
from mimsi_index.engine.files.links import SceneLinks
from mimsi_index.engine.files.scan import Scan
from mimsi_index.engine.files.tiles import Look, SceneRecord, Window
from mimsi_index.engine.view import View
from mimsi_index.errors import InvalidInput, UnreadableImage
from mimsi_index.images.tiling import Tiling
from mimsi_index.store import ImageRecord, Table

if TYPE_CHECKING:
    from mimsi_index.images.scenes import Scene

_SCENES_SAMPLED = 8
_SCALE_APART = 100


def add(scan: Scan, tiling: Tiling | None, value_range: list[float] | None) -> None:
    """Without `tiling`, each scene is cut as it was before."""
    digests, rewritten = {}, set()
    for path in scan.found.scenes:
        with scan.engine.read() as view:
            entry = Ledger(view.txn, SCENES).get(path)
            known = entry and tiles.scene(view, cast(bytes, entry.owner))
        try:
            same = entry and entry.stamp == scan.found.stamps[path]
            digests[path] = known.digest if known and same else identity.digest_of(path)
        except OSError as error:
            scan.found.skipped[path] = f"It cannot be read: {error.strerror}."
            continue
        with scan.engine.read() as view:
            if known and tiles.key_of(view, digests[path]) is None:
                rewritten.add(path)
    for path in sorted(digests, key=rewritten.__contains__):  # last, as with whole pictures
        try:
            _Cut(scan, path, digests[path], value_range).add(tiling)
        except UnreadableImage as error:
            scan.found.skipped[path] = str(error)


class _Cut:
    """The adding of one scene."""

    def __init__(self, scan: Scan, path: bytes, digest: bytes, value_range: list[float] | None) -> None:
        self._scan, self._engine, self._path, self._digest = scan, scan.engine, path, digest
        self._value_range = value_range

    def add(self, tiling: Tiling | None) -> None:
        with self._engine.read() as view:
            entry, key = Ledger(view.txn, SCENES).get(self._path), tiles.key_of(view, self._digest)
            known = tiles.scene(view, key)
            earlier = known or (entry and tiles.scene(view, cast(bytes, entry.owner)))
            whole = key is not None and bool(view.live[list(tiles.placed(view, key).values())].all())
        before = earlier and Look.unpack(earlier.look).tiling(earlier.size, earlier.overlap or 0)
        if key and known and known.done and whole and tiling in (None, before):
            if entry != (current := Entry(self._scan.found.stamps[self._path], key)):
                with self._engine.write() as view:
                    links = SceneLinks(view, self._scan)
                    if tiles.key_of(view, self._digest) == key:
                        links.link(self._path, current)
                        links.store()
        elif chosen := tiling or before:
            gridless = tiling is None and known is not None and known.overlap is None
            with pictures.opened(self._path, chosen, "It") as scene:
                self._cut(scene, chosen, None if gridless else float(chosen.overlap))
        with self._engine.read() as view:
            key = tiles.key_of(view, self._digest)
            rows = [row for row in tiles.placed(view, key).values() if view.live[row]] if key else []
            self._scan.tiles[self._path] = {row: own.id for row, own in zip(rows, view.records(rows), strict=True)}
        if not rows:
            self._scan.found.skipped[self._path] = "None of its tiles has data."

    def _cut(self, scene: Scene, tiling: Tiling, overlap: float | None) -> None:
        """Without `overlap`, the tiles that the scene has already are all that it gets."""
        look = Look(
            self._digest,
            scene.fingerprint(),
            [scene.width, scene.height],
            list(scene.transform) if scene.transform else None,
            list(map(int, tiling.bands)) if tiling.bands else None,
            None if tiling.nodata is None else float(tiling.nodata),
            self._range_for(scene, tiling) if scene.is_deep else None,
        )
        wanted = SceneRecord([], look.pack(), int(tiling.size), overlap)
        with self._engine.read() as view:
            key = self._key(SceneLinks(view, self._scan), look)
            placed = tiles.placed(view, key)
            own = zip(placed.items(), view.records(list(placed.values())), strict=True)
            current = {window for (window, row), tile in own if view.live[row] and tile.fingerprint == wanted.look}
        windows = {*(() if overlap is None else scene.windows), *placed} - current
        workers = self._scan.workers
        workers.advance(expected=len(windows))
        cut = scene.tiles(windows, look.value_range)
        tasks = ((window, work.Task(image) if image else None) for window, image in cut)
        workers.run(self._scan.encoder, tasks, lambda batch: self._commit(look, wanted, batch))
        self._commit(look, dataclasses.replace(wanted, done=True), [])

    def _key(self, links: SceneLinks, look: Look) -> bytes:
        """The scene with these bytes; or the one at this path, if they are an edit of it; or else a new one."""
        from mimsi_index.images.fingerprint import same_picture

        if key := tiles.key_of(links.view, look.digest):
            return key
        if (entry := links.entry(self._path)) and not links.has_copy(entry.owner, self._path):
            before = Look.unpack(links.record(entry.owner).look)
            aligned = (before.size, before.transform) == (look.size, look.transform)
            if aligned and same_picture(before.fingerprint, look.fingerprint, in_place=True):
                return cast(bytes, entry.owner)
        key = look.digest
        while tiles.scene(links.view, key) is not None:
            key = identity.derived(key)
        return key

    def _commit(self, look: Look, wanted: SceneRecord, batch: list[tuple[Window, work.Outcome]]) -> None:
        encoded = {window: result for window, result in batch if isinstance(result, work.Result)}
        for window, reason in batch:
            if isinstance(reason, str):
                self._scan.found.skipped[self._path] = f"The tile at {window} was left out. {reason}"
        with self._engine.write() as view:
            ingest.require_encoder(view, self._scan.encoder.identity)
            links = SceneLinks(view, self._scan)
            key = self._key(links, look)
            known = tiles.scene(view, key)
            if known is None and not encoded:
                return
            if look.value_range is not None:
                if fixed_range(view) not in (None, look.value_range):
                    raise InvalidInput(
                        f"Another call has just set the value range of {self._engine.path.name}. Repeat this one."
                    )
                view.header.settings[tiles.VALUE_RANGE] = look.value_range
            record = links.records[key] = dataclasses.replace(wanted, paths=known.paths if known else [])
            if known is not None and known.digest != look.digest:
                links.keep_only(self._path, key)
            links.link(self._path, Entry(self._scan.found.stamps[self._path], key))
            links.store()
            tops = [window[1] for window, _ in batch]
            placed = tiles.placed(view, key, min(tops), max(tops)) if tops else {}
            if encoded:
                self._store_tiles(view, key, record, look, placed, encoded)
            emptied = [placed[window] for window, _ in batch if window in placed and window not in encoded]
            catalog.remove(view, cast(Rows, emptied))

    def _store_tiles(
        self,
        view: View,
        key: bytes,
        scene: SceneRecord,
        look: Look,
        placed: dict[Window, int],
        encoded: dict[Window, work.Result],
    ) -> None:
        txn, live, metadata = view.txn, view.live, self._scan.metadata_for(self._path)
        records: dict[str, ImageRecord] = {}
        for window in encoded:
            digest = identity.derived(look.digest, *window)
            removed = txn.get(Table.DIGESTS, digest)
            row = placed.get(window, None if removed is None or live[removed] else removed)
            if row is None:
                name = identity.fresh_id(digest, lambda n: n in records or txn.get(Table.IDS, n.encode()) is not None)
                tile = ImageRecord(name, _position(window, look.transform))
            else:
                (tile,) = view.records([row])
                identity.drop_digest(txn, tile, row)
            records[tile.id] = ImageRecord(
                tile.id, tile.metadata | metadata, scene.paths, digest, scene.look, key, list(window)
            )
        rows = catalog.register(view, list(records.values()))
        for row, tile in zip(rows, records.values(), strict=True):
            txn.put(Table.DIGESTS, cast(bytes, tile.digest), row)
            (self._scan.updated if row < len(live) and live[row] else self._scan.added).add(row)
        tiles.place(view, key, dict(zip(encoded, rows, strict=True)))
        catalog.put_features(view, rows, *work.joined(list(encoded.values())))

    def _range_for(self, scene: Scene, tiling: Tiling) -> list[float] | None:
        """The index's value range. The first tiles that need one fix it, from a few scenes unless it is given."""
        from mimsi_index.images.scenes import range_of

        own = range_of([scene.sample()])
        with self._engine.read() as view:
            fixed = fixed_range(view) or self._value_range
        if fixed is None and (chosen := range_of([scene.sample(), *self._other_samples(tiling, own)])):
            fixed = list(chosen)
        if own and fixed and _are_apart(own, fixed):
            raise UnreadableImage(
                f"Its values, {own[0]:g} to {own[1]:g}, are on another scale than the index's range, "
                f"{fixed[0]:g} to {fixed[1]:g}. Rescale it, or keep it in an index of its own."
            )
        return fixed

    def _other_samples(self, tiling: Tiling, own: Sequence[float] | None) -> list[Any]:
        from mimsi_index.images.scenes import range_of

        others = [path for path in self._scan.found.scenes if path != self._path]
        samples = []
        for path in others[:: len(others) // _SCENES_SAMPLED + 1]:
            with suppress(UnreadableImage), pictures.opened(path, tiling) as scene:
                if scene.is_deep and (theirs := range_of([scene.sample()])) and not (own and _are_apart(own, theirs)):
                    samples.append(scene.sample())
        return samples


def fixed_range(view: View) -> list[float] | None:
    """The range of the index's scenes of more than 8 bits. It binds only while there are tiles."""
    return view.header.settings.get(tiles.VALUE_RANGE) if tiles.exist(view) else None


def _are_apart(first: Sequence[float], second: Sequence[float]) -> bool:
    low, high = sorted(max(map(abs, limits)) for limits in (first, second))
    return bool(high > _SCALE_APART * low)


def _position(window: Window, transform: list[float] | None) -> dict[str, Any]:
    left, top, right, bottom = window
    position: dict[str, Any] = {"tile.left": left, "tile.top": top, "tile.size": right - left}
    if transform is not None:
        a, b, c, d, e, f = transform
        x, y = (left + right) / 2, (top + bottom) / 2
        position |= {"tile.x": a * x + b * y + c, "tile.y": d * x + e * y + f}
    return position
