"""Known files that a scan did not find, or has excluded. They are only reported, unless the caller prunes them."""

from __future__ import annotations

import os
import stat

import numpy as np

from mimsi_index.engine.catalog import catalog, paths
from mimsi_index.engine.sources.links import Links
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.store.ledger import Owner, lineage

_OUT_OF_REACH = "It is not there, as when a drive is unplugged. Its images stay, unless its parent folder is pruned."


def settle(scan: Scan, prune: bool) -> tuple[list[bytes], int]:
    """Returns the missing paths and the number of images pruned."""

    def is_gone(path: bytes) -> bool:
        return scan.exclusions.cover(path) or _is_gone(path)

    gone = {kind: sorted(filter(is_gone, known.keys() - scan.stamps.keys())) for kind, known in scan.known.items()}
    vanished = {path for own in gone.values() for path in own}
    for root in scan.roots.keys() & {folder for path in vanished for folder in lineage(path)}:
        if root in vanished or scan.exclusions.cover(root):
            scan.skipped.pop(root, None)
        elif root in scan.skipped:
            scan.skipped[root] = _OUT_OF_REACH
    missing: set[bytes] = set()
    pruned = 0
    for kind, own in gone.items():
        with scan.engine.read() as view:
            links = Links(view, scan, kind)
            absent = _absent(links, own)
            misleading = any(held and _leads_others(links, path, owner, vanished) for path, owner, held in absent)
        missing.update(path for path, _, _ in absent)
        if misleading or (prune and absent):
            with scan.engine.write() as view:
                links = Links(view, scan, kind)
                pruned += _drop(links, _absent(links, own), scan.skipped if prune else None)
    return sorted(missing), pruned


def _absent(links: Links, gone: list[bytes]) -> list[tuple[bytes, Owner, bool]]:
    """Each path under the scan's roots that is gone or taken, its owner, and whether the owner still has it."""
    own = [(path, entry.owner, True) for path in gone if (entry := links.entry(path))]
    roots = links.scan.roots.keys()
    return own + [(path, owner, False) for path, owner in links.ledger.lost() if not roots.isdisjoint(lineage(path))]


def _drop(links: Links, absent: list[tuple[bytes, Owner, bool]], spared: dict[bytes, str] | None) -> int:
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


def _leads_others(links: Links, path: bytes, owner: Owner, vanished: set[bytes]) -> bool:
    """Whether hits would show this path although the image has one that may exist."""
    own = links.record(owner).paths
    return own[:1] == [path] and not vanished.issuperset(own)


def _is_gone(path: bytes) -> bool:
    """A file in a folder that cannot be read is not known to be gone."""
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)  # noqa: PTH116 (bytes)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
