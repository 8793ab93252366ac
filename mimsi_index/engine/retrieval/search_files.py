"""The FAISS files: one over global vectors, one over regions. They are a cache, rebuilt if missing or damaged."""

from __future__ import annotations

import enum
import mmap
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64_digest

from mimsi_index.arrays import Rows, chunks
from mimsi_index.engine.snapshots.derived import derived
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.errors import Damaged
from mimsi_index.neighbors.cells import Cells
from mimsi_index.neighbors.partition import Partition
from mimsi_index.store import Header, SearchFile, copies, folder


class Kind(enum.StrEnum):
    """A value names the file in messages, and its partition in the store."""

    GLOBAL = "search"
    REGIONS = "region search"

    def file(self, header: Header) -> SearchFile | None:
        """None while the index is searched exactly."""
        return header.search if self is Kind.GLOBAL else header.region_search

    def set_file(self, header: Header, file: SearchFile | None) -> None:
        if self is Kind.GLOBAL:
            header.search = file
        else:
            header.region_search = file


@dataclass(frozen=True)
class OpenFile:
    file: SearchFile
    cells: Cells
    content: mmap.mmap | None  # None if the cells had to be rebuilt in memory


def opened(view: View, kind: Kind) -> OpenFile | None:
    """The file that the snapshot names, ready to search, or None while the index is searched exactly."""
    if kind.file(view.header) is None:
        return None
    known = _opened(view, kind)
    if known.content is not None and known.content.size() != known.file.size:  # reading past its end would crash
        return _opened.put(view, _open(view, kind), kind)
    return known


def fill(view: View, cells: Cells, kind: Kind, rows: Rows) -> None:
    """File the live ones of some rows."""
    for part in chunks(rows[view.live[rows]], CHUNK):
        bags = view.txn.bags(part) if kind is Kind.REGIONS else None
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


def catch_up(engine: Engine, kind: Kind) -> None:
    """Replace a file by one that holds every change so far. Needs the upkeep lock. Costs O(size of the file)."""
    with engine.read() as view:
        file = kind.file(view.header)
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


def damaged(view: View) -> list[Kind]:
    """The kinds of file that are missing or fail their checksum."""
    return [kind for kind in Kind if (file := kind.file(view.header)) and _intact(view, file) is None]


def _open(view: View, kind: Kind) -> OpenFile:
    file = kind.file(view.header)
    assert file is not None
    content = _mapped(view, file)
    if content is not None:
        with suppress(ValueError):
            return OpenFile(file, Cells.read(_partition(view, kind), content), content)
    cells, engine, snapshot = _rebuilt(view, kind), view.engine, view.header

    def repair() -> None:
        with folder.explained(engine.path), engine.store.upkeep_lock.hold(0):
            _publish(engine, kind, cells, file, snapshot)

    view.afterwards.append(repair)
    return OpenFile(file, cells, None)


def _file_name(view: View, kind: Kind) -> int:
    """A dependency. Every file gets a new name."""
    file = kind.file(view.header)
    return 0 if file is None else hash(file.name)


_opened = derived(depends_on=[_file_name])(_open)


def _publish(engine: Engine, kind: Kind, cells: Cells, old: SearchFile, snapshot: Header) -> None:
    try:
        new = write(engine, cells, snapshot, old.probes)
        with engine.learn() as view:
            if kind.file(view.header) == old:
                kind.set_file(view.header, new)
    finally:
        with folder.explained(engine.path):
            copies.sweep(engine.store)


def _rebuilt(view: View, kind: Kind) -> Cells:
    cells = Cells(_partition(view, kind))
    fill(view, cells, kind, view.live_rows())
    return cells


def _partition(view: View, kind: Kind) -> Partition:
    partition = view.txn.frozen.get(Partition, kind)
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
