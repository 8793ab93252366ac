"""`add`: scan the named paths, read what has changed, and account for what is gone."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog, identity
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.engine.sources import missing
from mimsi_index.engine.sources.files import Pipeline, Source
from mimsi_index.engine.sources.film_source import FilmSource
from mimsi_index.engine.sources.pair_source import PairSource
from mimsi_index.engine.sources.picture_source import PictureSource
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.engine.sources.scene_source import SceneSource
from mimsi_index.engine.sources.value_range import ValueRange
from mimsi_index.engine.sources.work import Workers
from mimsi_index.errors import InvalidInput
from mimsi_index.images.tiling import Tiling
from mimsi_index.results import AddReport
from mimsi_index.store import ImageRecord
from mimsi_index.store.scenes import Films, Scenes


def add(
    engine: Engine,
    workers: Workers,
    paths: Iterable[Any],
    metadata: Any,
    *,
    prune: bool,
    gps: bool,
    exclude: Any,
    tiling: Tiling | int | None,
    value_range: tuple[float, float] | None,
) -> AddReport:
    roots = [identity.canonical(path) for given in paths for path in _listed(given)]
    by_root = {root: own for root, own in zip(roots, checks.metadata_each(metadata, len(roots)), strict=True) if own}
    tiling = tiling if isinstance(tiling, Tiling | None) else Tiling(tiling)
    if value_range is not None and tiling is None:
        raise InvalidInput("A value range is for scenes. Pass tiles= (--tile) too.")
    with engine.read() as view:
        encoder, limits = engine.encoder(view.header.encoder), ValueRange(view, value_range)
    scan = Scan(engine, roots, by_root, exclude)
    sources: list[Source[Any]] = []
    if tiling is None:  # in this order, so that a RAW file or a clip finds its picture in the index
        sources += [PictureSource(scan, gps), PairSource(scan, gps), PictureSource(scan, gps, raw=True)]
        sources.append(FilmSource(scan, workers, encoder.size, gps))
    sources.append(SceneSource(scan, workers, tiling, limits))
    for source in sources:
        Pipeline(scan, source, workers, encoder).run()
    found_at: dict[int, bytes] = {}
    ids: dict[int, str] = {}
    with engine.read() as view:
        for path, row, name in (image for source in sources for image in source.images(view)):
            found_at[row], ids[row] = path, name
    if by_root:
        _merge_metadata(scan, found_at)
    absent, pruned = missing.settle(scan, prune)
    upkeep.after_write(engine)
    return _report(scan, ids, absent, pruned)


def _listed(given: Any) -> list[Any]:
    return [given] if given is None else checks.several(given)


def _merge_metadata(scan: Scan, paths: dict[int, bytes]) -> None:
    """Into the images that needed nothing else. Writes only where it changes something."""
    rows = sorted(paths)

    def changes(view: View, part: list[int]) -> dict[int, ImageRecord]:
        changed = {}
        for row, record in zip(part, view.txn.records(part), strict=True):
            if record and (merged := record.metadata | scan.metadata_for(paths[row])) != record.metadata:
                record.metadata, changed[row] = checks.metadata(merged), record
        return changed

    for start in range(0, len(rows), CHUNK):
        with scan.engine.read() as view:
            part = list(changes(view, rows[start : start + CHUNK]))
        if part:
            with scan.engine.write() as view:
                catalog.put_records(view, changes(view, part))


def _report(scan: Scan, ids: dict[int, str], absent: list[bytes], pruned: int) -> AddReport:
    moved: set[int] = set()
    with scan.engine.read() as view:
        for owner in scan.gained_path & scan.lost_path:
            if isinstance(owner, int):
                moved.add(owner)
            else:
                moved.update(Scenes(view.txn).parts(owner).values(), Films(view.txn).parts(owner).values())
    added, updated = scan.added & ids.keys(), (scan.updated - scan.added) & ids.keys()
    moved = (moved - added - updated) & ids.keys()
    return AddReport(
        list(ids.values()),
        len(added),
        len(updated),
        len(ids) - len(added) - len(updated) - len(moved),
        len(moved),
        [(identity.as_path(path), reason) for path, reason in sorted(scan.skipped.items())],
        list(map(identity.as_path, absent)),
        pruned,
    )
