"""Keeping the learned structures up with the facts: local patches after a write, a refresh after many.

Only the holder of the upkeep lock does this. It computes on a snapshot and takes the write lock only to store.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from mimsi_index.arrays import chunks
from mimsi_index.engine.retrieval import graph, search_files
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, NEIGHBORS, SPACE, View
from mimsi_index.neighbors.cells import Cells
from mimsi_index.neighbors.graph import EXACT_LIMIT, neighborhoods
from mimsi_index.neighbors.partition import TRAINING_ROWS_A_CELL, Partition, cell_count
from mimsi_index.store import Header, SearchFile, Table, copies, folder

REFRESH_FRACTION = 0.2
_LINKS_A_COMMIT = 1 << 16
_UNFILED_ROWS = 1024  # the exact scan may grow to this, or to a 256th of the index, before the files catch up
_REGION_DIMENSIONS = 64
_REGION_PROBES = 32
_CATCH_UP_ROUNDS = 3


def after_write(engine: Engine) -> None:
    """Patch or refresh, unless someone else is at it. The facts are safe already, so this never fails."""
    if engine.bulk_depth:
        return
    with suppress(Exception), exclusive(engine, timeout=0):
        for _ in range(_CATCH_UP_ROUNDS):  # others may write meanwhile, and leave their upkeep to us
            if not _catch_up(engine):
                break


@contextmanager
def deferred(engine: Engine) -> Iterator[None]:
    engine.require_writable()
    engine.bulk_depth += 1
    try:
        yield
    finally:
        engine.bulk_depth -= 1
    after_write(engine)


@contextmanager
def exclusive(engine: Engine, timeout: float | None = None) -> Iterator[None]:
    """Hold the upkeep lock."""
    engine.require_writable()
    seconds = engine.options.timeout if timeout is None else timeout
    with folder.explained(engine.path), engine.store.upkeep_lock.hold(seconds):
        yield


def rebuild(engine: Engine) -> None:
    """Recompute the statistics, the graph and the FAISS files, and switch to them in one commit."""
    with exclusive(engine):
        try:
            _rebuild(engine)
        finally:
            copies.sweep(engine.store)


def forget_learned(view: View) -> None:
    """Drop what was learned from people's answers and from metadata. Any call rebuilds what it needs."""
    for table in Table.STATES, Table.SHARED, Table.FIELDS, Table.DERIVED:
        view.txn.clear(table)


def start_over(view: View) -> None:
    """Drop everything learned, as a change of encoder must. Needs the upkeep lock; call `after_write` next."""
    header = view.header
    _switch(view, copy.copy(header), {}, {})
    view.txn.clear(Table.TEXTS)
    header.refreshed_count, header.churn, header.vectors_at = 0, header.count, header.generation


def _catch_up(engine: Engine) -> bool:
    """One step. Returns whether there was anything to do."""
    with engine.read() as view:
        header = view.header
        outgrown = header.search is None and header.count > EXACT_LIMIT
        due = outgrown or header.churn > REFRESH_FRACTION * header.refreshed_count
        changed = view.changed_vectors(header.linked_at)
        unfiled = None if header.search is None else view.changed_vectors(header.search.generation)
    if due or changed is None:
        rebuild(engine)
        return True
    if unfiled is not None and len(unfiled) > max(_UNFILED_ROWS, header.count // 256):
        for kind in search_files.KINDS:
            search_files.catch_up(engine, kind)
    for part in chunks(changed, CHUNK):
        with engine.read() as view:
            patch, gone = graph.patch(view, part), part[~view.live[part]]
        with engine.learn() as view:
            view.txn.delete_links(header.graph_slot, gone.tolist())
            view.txn.put_links(header.graph_slot, patch.rows, patch.links, patch.closeness)
            if part[-1] == changed[-1]:
                view.header.linked_at = header.generation
    return bool(len(changed))


def _rebuild(engine: Engine) -> None:
    frozen: dict[bytes, Any] = {}
    files: dict[str, SearchFile] = {}
    built = graph.EMPTY
    with engine.read() as view:
        snapshot = view.header
        if snapshot.count:
            frozen[SPACE] = view.fit_space()
            built = _build_global(view, frozen, files)
            if files and snapshot.encoder.region_dimension:
                _build_regions(view, frozen, files)
    slot = 1 - snapshot.graph_slot
    with engine.learn() as view:
        view.txn.delete_links(slot)  # what a killed refresh left
        if snapshot.count <= _LINKS_A_COMMIT:
            view.txn.put_links(slot, *built.part(slice(None)))
            _switch(view, snapshot, frozen, files)
            return
    for start in range(0, snapshot.count, _LINKS_A_COMMIT):
        with engine.learn() as view:
            view.txn.put_links(slot, *built.part(slice(start, start + _LINKS_A_COMMIT)))
    with engine.learn() as view:
        _switch(view, snapshot, frozen, files)


def _build_global(view: View, frozen: dict[bytes, Any], files: dict[str, SearchFile]) -> graph.Graph:
    rows, metric, threads = view.live_rows(), view.header.encoder.metric, view.engine.threads
    first = view.txn.stored_vectors(rows[:1])
    vectors = np.empty((len(rows), first.shape[1]), first.dtype)
    for part, target in zip(chunks(rows, CHUNK), chunks(vectors, CHUNK), strict=True):
        target[:] = view.txn.stored_vectors(part)
    found = neighborhoods(vectors, NEIGHBORS, metric)
    if found.partition is not None:
        cells = Cells(found.partition)
        cells.add(rows, vectors, found.cells)
        frozen[search_files.GLOBAL.encode()] = found.partition
        files[search_files.GLOBAL] = search_files.write(view.engine, cells, view.header, found.probes)
    return graph.weighted(rows, vectors, np.arange(len(rows)), found.neighbors, metric, threads)


def _build_regions(view: View, frozen: dict[bytes, Any], files: dict[str, SearchFile]) -> None:
    rows, random = view.live_rows(), np.random.default_rng(0)
    count = cell_count(len(rows))
    sample = []
    for part in chunks(random.permutation(rows)[: count * TRAINING_ROWS_A_CELL], CHUNK):
        bags = view.txn.bags(part)
        assert bags is not None
        sample.append(bags.regions[bags.offsets[:-1] + random.integers(bags.sizes)])
    partition = Partition.fit(np.concatenate(sample), count, view.header.encoder.metric, _REGION_DIMENSIONS)
    cells = Cells(partition)
    search_files.fill(view, cells, search_files.REGIONS, rows)
    frozen[search_files.REGIONS.encode()] = partition
    files[search_files.REGIONS] = search_files.write(view.engine, cells, view.header, _REGION_PROBES)


def _switch(view: View, snapshot: Header, frozen: dict[bytes, Any], files: dict[str, SearchFile]) -> None:
    header, txn = view.header, view.txn
    txn.delete_links(header.graph_slot)
    txn.clear(Table.FROZEN)
    for key, value in frozen.items():
        txn.put(Table.FROZEN, key, value)
    for journal in Table.VECTOR_CHANGES, Table.ENCODINGS, Table.RECORD_CHANGES:
        txn.clear(journal, before=snapshot.generation + 1)
    forget_learned(view)
    header.epoch += 1
    header.graph_slot = 1 - header.graph_slot
    header.refreshed_at = header.linked_at = snapshot.generation
    header.refreshed_count = snapshot.count
    header.churn -= snapshot.churn
    header.search, header.region_search = files.get(search_files.GLOBAL), files.get(search_files.REGIONS)
