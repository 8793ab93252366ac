"""The FAISS files: one over global vectors, one over regions. They are a cache, rebuilt if missing or damaged."""

from __future__ import annotations

import mmap
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64_digest

from mimsi_index.arrays import Rows, chunks
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.errors import Damaged
from mimsi_index.neighbors.cells import Cells
from mimsi_index.neighbors.partition import Partition
from mimsi_index.store import Header, SearchFile, Table, copies, folder

GLOBAL, REGIONS = KINDS = "search", "region_search"  # the header's fields, and the keys of their partitions


@dataclass(frozen=True)
class _Opened:
    cells: Cells
    content: mmap.mmap | None  # None: rebuilt in memory


def opened(view: View, kind: str) -> tuple[Cells, SearchFile] | None:
    """The searchable file that the snapshot names, or None while the index is searched exactly."""
    file: SearchFile | None = getattr(view.header, kind)
    if file is None:
        return None
    name, known = view.cache.get("cells", kind)
    if name != file.name or (known.content is not None and known.content.size() != file.size):
        known = _open(view, kind, file)
        view.remember("cells", kind, file.name, known)
    return known.cells, file


def fill(view: View, cells: Cells, kind: str, rows: Rows) -> None:
    """File the live ones of some rows."""
    for part in chunks(rows[view.live[rows]], CHUNK):
        bags = view.txn.bags(part) if kind == REGIONS else None
        if bags is None:
            cells.add(part, view.txn.stored_vectors(part))
        else:
            cells.add(np.repeat(part, bags.sizes), bags.regions)


def write(engine: Engine, cells: Cells, snapshot: Header, probes: int) -> SearchFile:
    """Put a new file in the folder. Needs the upkeep lock, or a sweep could delete it."""
    content, name = cells.serialize(), folder.fresh_name(folder.SEARCH)
    with folder.explained(engine.path):
        folder.write_file(engine.path / name, content)
    return SearchFile(name, len(content), xxh3_64_digest(content), snapshot.generation, snapshot.rows, probes)


def catch_up(engine: Engine, kind: str) -> None:
    """Replace a file by one that holds every change so far. Needs the upkeep lock. Costs O(size of the file)."""
    with engine.read() as view:
        file: SearchFile | None = getattr(view.header, kind)
        if file is None:
            return
        changed, content, cells = view.changed_vectors(file.generation), _intact(view, file), None
        if content is not None and changed is not None:
            with suppress(ValueError):
                cells = Cells.read(_partition(view, kind), content, writable=True)
                cells.remove(changed)
                fill(view, cells, kind, changed)
        cells = cells or _rebuilt(view, kind)
    _publish(engine, kind, cells, file, view.header)


def damaged(view: View) -> list[str]:
    """The kinds of file that are missing or fail their checksum."""
    return [kind for kind in KINDS if (file := getattr(view.header, kind)) and _intact(view, file) is None]


def _open(view: View, kind: str, file: SearchFile) -> _Opened:
    content = _mapped(view, file)
    if content is not None:
        with suppress(ValueError):
            return _Opened(Cells.read(_partition(view, kind), content), content)
    cells, engine, snapshot = _rebuilt(view, kind), view.engine, view.header

    def repair() -> None:
        with folder.explained(engine.path), engine.store.upkeep_lock.hold(0):
            _publish(engine, kind, cells, file, snapshot)

    view.repairs.append(repair)
    return _Opened(cells, None)


def _publish(engine: Engine, kind: str, cells: Cells, old: SearchFile, snapshot: Header) -> None:
    try:
        new = write(engine, cells, snapshot, old.probes)
        with engine.learn() as view:
            if getattr(view.header, kind) == old:
                setattr(view.header, kind, new)
    finally:
        with folder.explained(engine.path):
            copies.sweep(engine.store)


def _rebuilt(view: View, kind: str) -> Cells:
    cells = Cells(_partition(view, kind))
    fill(view, cells, kind, view.live_rows())
    return cells


def _partition(view: View, kind: str) -> Partition:
    partition = view.txn.load(Partition, Table.FROZEN, kind.encode())
    if partition is None:
        raise Damaged("The cells of the search file are missing. Run `mimsi refresh`.")
    return partition


def _mapped(view: View, file: SearchFile) -> mmap.mmap | None:
    with suppress(OSError, ValueError), (view.engine.path / file.name).open("rb") as handle:
        content = mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ)
        if len(content) == file.size:
            return content
    return None


def _intact(view: View, file: SearchFile) -> mmap.mmap | None:
    content = _mapped(view, file)
    return content if content is not None and xxh3_64_digest(content) == file.checksum else None
