"""A refresh: build the graph and the search files anew from a snapshot, then switch to them in one commit."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mimsi_index.arrays import chunks
from mimsi_index.engine.retrieval import graph, search_files, space
from mimsi_index.engine.retrieval.search_files import Kind
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, NEIGHBORS, View
from mimsi_index.neighbors.cells import Cells
from mimsi_index.neighbors.graph import SAMPLE_SEED, neighborhoods
from mimsi_index.neighbors.partition import TRAINING_ROWS_A_CELL, Partition, cell_count
from mimsi_index.store import Header, SearchFile

_LINKS_A_COMMIT = 1 << 16
_REGION_DIMENSIONS = 64
_REGION_PROBES = 32


@dataclass
class Built:
    """What was made from a snapshot, besides the graph. `frozen` holds the fitted values to store, by name."""

    snapshot: Header
    files: dict[Kind, SearchFile] = field(default_factory=dict)
    frozen: dict[str, object] = field(default_factory=dict)


def rebuild(engine: Engine) -> None:
    """Needs the upkeep lock. The graph is written beside the old one in short transactions."""
    with engine.read() as view:
        built, links = Built(view.header), graph.EMPTY
        if view.header.count:
            built.frozen[space.NAME] = space.fit(view)
            links = _build_global(view, built)
            if built.files and view.header.encoder.region_dimension:
                _build_regions(view, built)
    slot, starts = 1 - built.snapshot.graph_slot, range(0, max(len(links.rows), 1), _LINKS_A_COMMIT)
    for start in starts:
        with engine.learn() as view:
            if start == starts[0]:
                view.txn.delete_links(slot)  # what a killed refresh left
            view.txn.put_links(slot, *links.part(slice(start, start + _LINKS_A_COMMIT)))
            if start == starts[-1]:
                switch(view, built)


def switch(view: View, built: Built) -> None:
    """Use what was built, and the graph in the other slot. Drop all that was learned from the old ones."""
    header, txn, snapshot = view.header, view.txn, built.snapshot
    txn.delete_links(header.graph_slot)
    txn.frozen.clear()
    for name, value in built.frozen.items():
        txn.frozen.put(name, value)
    for journal in txn.vector_changes, txn.encodings, txn.record_changes:
        journal.drop_through(snapshot.generation)
    txn.derived.clear()
    header.epoch += 1
    header.graph_slot = 1 - header.graph_slot
    header.refreshed_at = header.linked_at = snapshot.generation
    header.refreshed_count = snapshot.count
    header.churn -= snapshot.churn
    for kind in Kind:
        kind.set_file(header, built.files.get(kind))


def _build_global(view: View, built: Built) -> graph.Graph:
    rows, metric = view.live_rows(), view.header.encoder.metric
    first = view.txn.stored_vectors(rows[:1])
    vectors = np.empty((len(rows), first.shape[1]), first.dtype)
    for part, target in zip(chunks(rows, CHUNK), chunks(vectors, CHUNK), strict=True):
        target[:] = view.txn.stored_vectors(part)
    found = neighborhoods(vectors, NEIGHBORS, metric)
    if found.partition is not None:
        cells = Cells(found.partition)
        cells.add(rows, vectors, found.cells)
        _add_file(view, built, Kind.GLOBAL, cells, found.probes)
    return graph.weighted(rows, vectors, np.arange(len(rows)), found.neighbors, metric, view.engine.threads)


def _build_regions(view: View, built: Built) -> None:
    rows, random = view.live_rows(), np.random.default_rng(SAMPLE_SEED)
    count = cell_count(len(rows))
    sample = []
    for part in chunks(random.permutation(rows)[: count * TRAINING_ROWS_A_CELL], CHUNK):
        bags = view.txn.bags(part)
        assert bags is not None
        sample.append(bags.regions[bags.offsets[:-1] + random.integers(bags.sizes)])
    cells = Cells(Partition.fit(np.concatenate(sample), count, view.header.encoder.metric, _REGION_DIMENSIONS))
    search_files.fill(view, cells, Kind.REGIONS, rows)
    _add_file(view, built, Kind.REGIONS, cells, _REGION_PROBES)


def _add_file(view: View, built: Built, kind: Kind, cells: Cells, probes: int) -> None:
    built.frozen[kind] = cells.partition
    built.files[kind] = search_files.write(view.engine, cells, view.header, probes)
