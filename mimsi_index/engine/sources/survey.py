"""What a walk finds, against what the index knows. It opens no picture."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mimsi_index.engine.catalog import catalog
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.errors import NotFound
from mimsi_index.images.folders import walk
from mimsi_index.store.ledger import PICTURES, SCENES, Ledger


@dataclass
class Survey:
    """`stamps` has every picture file. Work is listed in a fixed order: the named files, then the others by path."""

    roots: list[bytes]
    stamps: dict[bytes, bytes] = field(default_factory=dict)
    skipped: dict[bytes, str] = field(default_factory=dict)
    settled: dict[bytes, Sequence[Any]] = field(default_factory=dict)  # the entries of files that need nothing
    pictures: list[bytes] = field(default_factory=list)  # to be read, the known paths first
    scenes: list[bytes] = field(default_factory=list)
    unseen: dict[bytes, list[bytes]] = field(default_factory=dict)  # known paths that the walk did not find, by kind


def survey(engine: Engine, roots: list[bytes], *, tiling: bool, gps: bool) -> Survey:
    """With `tiling`, every file is a scene; without, those are that were before."""
    found = Survey(roots)
    for listing in walk(roots):
        found.stamps |= listing.files
        found.skipped.update(listing.skipped)
    pictures: dict[bytes, Sequence[Any]] = {}
    scenes: dict[bytes, Sequence[Any]] = {}
    with engine.read() as view:
        for root in roots:
            pictures |= Ledger(view.txn, PICTURES).at_or_under(root)
            scenes |= Ledger(view.txn, SCENES).at_or_under(root)
        live = view.live.tobytes() if pictures else b""
    if roots and not (pictures or scenes or any(map(os.path.lexists, roots))):
        from mimsi_index.images.formats import printable

        raise NotFound(f"There is no file or folder {printable(catalog.as_path(roots[0]))}.")
    for kind, known in (PICTURES, pictures), (SCENES, scenes):
        found.unseen[kind] = sorted(known.keys() - found.stamps.keys())
    named = {root: place for place, root in enumerate(roots)}

    def order(path: bytes) -> tuple[int, bytes]:
        return named.get(path, len(named)), path

    found.scenes = sorted(found.stamps if tiling else scenes.keys() & found.stamps.keys(), key=order)
    if tiling:
        return found
    for path, stamp in found.stamps.items():
        entry = pictures.get(path)
        if entry is not None and entry[0] == stamp and live[entry[1]] and entry[3] >= gps:
            found.settled[path] = entry
        elif entry is not None or path not in scenes:
            found.pictures.append(path)
    found.pictures.sort(key=lambda path: (path not in pictures, order(path)))
    return found
