"""Known files that a scan did not find. They are only reported, unless the caller asks to prune them."""

from __future__ import annotations

import os
import stat
from typing import Any

import numpy as np

from mimsi_index.engine.catalog import catalog, paths
from mimsi_index.engine.sources.links import Links, PictureLinks, SceneLinks
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.store.ledger import Owner, lineage

_OUT_OF_REACH = "It is not there, as when a drive is unplugged. Its images stay, unless its parent folder is pruned."


def settle(scan: Scan, prune: bool) -> tuple[list[bytes], int]:
    """Returns the missing paths and the number of images pruned."""
    found, roots = scan.found, set(scan.found.roots)
    gone = {kind: list(filter(_is_gone, unseen)) for kind, unseen in found.unseen.items()}
    vanished = {path for own in gone.values() for path in own}
    for root in roots & {folder for path in vanished for folder in lineage(path)}:
        if root in vanished:
            found.skipped.pop(root, None)
        elif root in found.skipped:
            found.skipped[root] = _OUT_OF_REACH
    missing: set[bytes] = set()
    pruned = 0
    for kind in PictureLinks, SceneLinks:

        def absent(links: Links[Any]) -> list[tuple[bytes, Owner, bool]]:
            """Each path, its owner, and whether the owner still has it."""
            own = [(path, entry.owner, True) for path in gone[links.kind] if (entry := links.entry(path))]
            lost = links.ledger.lost()
            return own + [(path, owner, False) for path, owner in lost if not roots.isdisjoint(lineage(path))]

        with scan.engine.read() as view:
            links: Links[Any] = kind(view, scan)
            known = absent(links)
            misleading = any(held and _leads_others(links, path, owner, vanished) for path, owner, held in known)
        missing.update(path for path, _, _ in known)
        if misleading or (prune and known):
            with scan.engine.write() as view:
                links = kind(view, scan)
                pruned += _drop(links, absent(links), found.skipped if prune else None)
    return sorted(missing), pruned


def _drop(links: Links[Any], absent: list[tuple[bytes, Owner, bool]], spared: dict[bytes, str] | None) -> int:
    """Prune, except under folders that are `spared`. A path that stays goes behind the copies that exist."""
    view, owners = links.view, set()
    for path, owner, held in absent:
        if spared is not None and spared.keys().isdisjoint(list(lineage(path))[1:]):
            owners.add(owner)
            if held:
                links.unlink(path, owner)
        elif held:
            links.record(owner).paths.sort(key=path.__eq__)
    rows = [row for owner in owners if not links.record(owner).paths for row in links.rows(owner)]
    links.store()
    paths.forget_paths(view, dict(zip(rows, view.records(rows), strict=True)))
    catalog.remove(view, np.array(rows, np.int64))
    return len(rows)


def _leads_others(links: Links[Any], path: bytes, owner: Owner, vanished: set[bytes]) -> bool:
    """Whether hits would show this path although the image has one that may exist."""
    own = links.record(owner).paths
    return own[:1] == [path] and not vanished.issuperset(own)


def _is_gone(path: bytes) -> bool:
    """A file in a folder that cannot be read is not known to be gone."""
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)  # noqa: PTH116 (bytes)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
