"""Tags as keywords in XMP sidecars. No picture is opened for writing."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, chunks
from mimsi_index.engine import catalog, subjects
from mimsi_index.engine.exchange import matching, tags
from mimsi_index.engine.exchange.reports import SidecarReport
from mimsi_index.engine.files.ledger import PICTURES, SEPARATOR, Ledger
from mimsi_index.engine.view import CHUNK, View
from mimsi_index.errors import InvalidInput, MimsiError
from mimsi_index.exchange import drafts, sidecars
from mimsi_index.exchange.xmp import Packet
from mimsi_index.results import Progress, Tag

_NAMINGS = ("full", "stem")


def export(
    view: View, folder: Any, naming: str, where: Any, k: int, min_score: float | None, progress: Progress | None
) -> SidecarReport:
    if naming not in _NAMINGS:
        raise InvalidInput(f'naming is "full" (photo.jpg.xmp) or "stem" (photo.xmp), not {naming!r}.')
    among = tags.chosen_rows(view, where)
    root = _root(view, among)
    mirror = None if folder is None else drafts.named(folder)
    report, ledger = SidecarReport(), Ledger(view.txn, PICTURES)
    listed = functools.lru_cache(1024)(sidecars.Folder)
    key = functools.cache(subjects.canonical)
    for images in tags.tagged(view, among, k, min_score, progress):
        for row, record, own in images:
            for stored in record.paths if record.window is None else ():
                picture = catalog.as_path(stored)
                try:
                    beside = listed(picture.parent)
                    target = beside if mirror is None else listed(mirror / picture.parent.relative_to(root))
                    if mirror is None and not beside.holds(picture.name):
                        raise InvalidInput("The file is missing.")
                    if (entry := ledger.get(stored)) and matching.holder(view, stored, entry) != row:
                        raise InvalidInput(matching.REPLACED)
                    changed = _retag(beside.to_write(picture.name, naming == "stem", target), picture, own, key)
                except MimsiError as error:
                    report.skipped.append((picture, str(error)))
                else:
                    report.written += changed
                    report.unchanged += not changed
    return report


def _retag(sidecar: Path, picture: Path, own: list[Tag], key: Callable[[str], str]) -> bool:
    exists = sidecar.exists()
    if not (exists or own):
        return False
    packet = sidecars.read(sidecar) if exists else Packet(b"")
    given, predicted = ([tag.concept for tag in own if tag.source == source] for source in ("user", "predicted"))
    changed = packet.retag(given, predicted, key)
    if changed:
        # A new sidecar holds nothing that the index lacks, so only one that is replaced is worth a wait for the disk.
        with drafts.writing(sidecar, overwrite=True, sync=exists) as file:
            file.write(packet.to_bytes(picture.suffix[1:]))
    return changed


def _root(view: View, among: Mask) -> Path:
    """The deepest folder that holds every picture of the index, so that a filter does not move a sidecar."""
    folders: set[bytes] = set()
    wanted = False
    for rows in chunks(view.live_rows(), CHUNK):
        records = view.records(rows)
        whole = np.array([bool(record.paths) and record.window is None for record in records])
        wanted |= bool((whole & among[rows]).any())
        folders.update(path.rpartition(SEPARATOR)[0] or SEPARATOR for record in records for path in record.paths)
    if not wanted:
        raise InvalidInput("None of these images is a picture file, so none can have a sidecar. Export a table.")
    return catalog.as_path(os.path.commonpath(list(folders)))
