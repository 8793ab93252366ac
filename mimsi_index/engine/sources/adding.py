"""`add`: survey the named paths, read what has changed, and account for what is gone."""

from __future__ import annotations

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog, identity, tiles
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.engine.sources import missing, picture_files, scene_files
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.engine.sources.survey import survey
from mimsi_index.engine.sources.value_range import ValueRange
from mimsi_index.engine.sources.work import Workers
from mimsi_index.errors import InvalidInput
from mimsi_index.images.tiling import Tiling
from mimsi_index.results import AddReport
from mimsi_index.store import ImageRecord


def add(
    engine: Engine,
    workers: Workers,
    paths: Iterable[Any],
    metadata: Any,
    *,
    prune: bool,
    gps: bool,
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
    found = survey(engine, list(dict.fromkeys(roots)), tiling=tiling is not None, gps=bool(gps))
    scan = Scan(engine, encoder, workers, found, by_root)
    picture_files.add(scan, bool(gps))
    scene_files.add(scan, tiling, limits)
    if by_root:
        _merge_metadata(scan)
    absent, pruned = missing.settle(scan, prune)
    upkeep.after_write(engine)
    return _report(scan, absent, pruned)


def _listed(given: Any) -> list[Any]:
    return [given] if given is None else checks.several(given)


def _merge_metadata(scan: Scan) -> None:
    """Into the images that needed nothing else. Writes only where it changes something."""
    named = {entry[1]: path for path, entry in scan.found.settled.items()}
    named |= {row: path for path, own in scan.tiles.items() for row in own}
    rows = sorted(named)

    def changes(view: View, part: list[int]) -> dict[int, ImageRecord]:
        changed = {}
        for row, record in zip(part, view.txn.records(part), strict=True):
            if record and (merged := record.metadata | scan.metadata_for(named[row])) != record.metadata:
                record.metadata, changed[row] = checks.metadata(merged), record
        return changed

    for start in range(0, len(rows), CHUNK):
        with scan.engine.read() as view:
            part = list(changes(view, rows[start : start + CHUNK]))
        if part:
            with scan.engine.write() as view:
                catalog.put_records(view, changes(view, part))


def _report(scan: Scan, absent: list[bytes], pruned: int) -> AddReport:
    found = scan.found
    named = filter(None, map(found.settled.get, found.roots))
    ids = {entry[1]: entry[2] for entry in (*named, *sorted(found.settled.values(), key=itemgetter(1)))}
    for own in scan.tiles.values():
        ids |= own
    moved: set[int] = set()
    with scan.engine.read() as view:
        for owner in scan.arrived & scan.departed:
            moved.update([owner] if isinstance(owner, int) else tiles.placed(view, owner).values())
    added, updated = scan.added & ids.keys(), (scan.updated - scan.added) & ids.keys()
    moved = (moved - added - updated) & ids.keys()
    return AddReport(
        list(ids.values()),
        len(added),
        len(updated),
        len(ids) - len(added) - len(updated) - len(moved),
        len(moved),
        [(catalog.as_path(path), reason) for path, reason in sorted(found.skipped.items())],
        list(map(catalog.as_path, absent)),
        pruned,
    )
