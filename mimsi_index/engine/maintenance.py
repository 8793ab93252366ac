"""Whole-index operations: refresh, verify, compact, backup and info."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np

from mimsi_index.arrays import chunks
from mimsi_index.engine import nearby, scoring, search_files, subjects, upkeep
from mimsi_index.engine.core import Engine
from mimsi_index.engine.view import CHUNK, View
from mimsi_index.errors import Damaged, MimsiError
from mimsi_index.results import Info
from mimsi_index.store import Table, copies, folder
from mimsi_index.store.records import FORMAT


def refresh(engine: Engine) -> None:
    upkeep.rebuild(engine)
    upkeep.after_write(engine)
    with engine.read() as view:
        if view.header.count:
            scoring.solve_in_full(view, subjects.every(view, subjects.CONCEPT))
        if view.header.count and subjects.every(view, subjects.CLUSTER_SET):
            from mimsi_index.engine import clusters

            clusters.solve_in_full(view)


def warm(engine: Engine, *, models: bool) -> None:
    with engine.read() as view:
        if view.header.count:
            nearby.nearest(view, view.txn.vectors(view.live_rows()[:1])[0], 1)
            scoring.advance(view, subjects.every(view, subjects.CONCEPT))
        record = view.header.encoder
    if models and record.name != "vectors" and (load := getattr(engine.encoder(record), "load", None)):
        load()


def compact(engine: Engine) -> int:
    """Returns the bytes given back."""
    before = folder_size(engine.path)
    with upkeep.exclusive(engine):
        _drop_traces(engine)
        with folder.explained(engine.path), engine.store.write_lock.hold(engine.options.timeout):
            _drop_traces(engine)  # again, in case something was erased meanwhile
            copies.compact(engine.store, engine.options.timeout)
    return max(before - folder_size(engine.path), 0)


def verify(engine: Engine) -> list[str]:
    """Every problem found. A damaged search file is rebuilt if the handle may write."""
    problems = copies.damage(engine.store, engine.options.timeout) or copies.bad_checksums(engine.store)
    if problems:
        return problems
    with engine.read() as view:
        try:
            problems += _inconsistencies(view)
        except Damaged as error:
            problems.append(str(error))
        kinds = search_files.damaged(view)
    for kind in kinds:
        outcome = "Verify again with write access to rebuild it."
        with suppress(MimsiError), upkeep.exclusive(engine):
            search_files.catch_up(engine, kind)
            outcome = "It has been rebuilt."
        problems.append(f"The {kind.replace('_', ' ')} file was missing or damaged. {outcome}")
    return problems


def info(view: View) -> Info:
    header, encoder = view.header, view.header.encoder
    return Info(
        path=view.engine.path,
        format=FORMAT,
        encoder=encoder.name,
        identity=encoder.identity,
        metric=encoder.metric,
        dimension=encoder.dimension,
        region_dimension=encoder.region_dimension,
        text_search=encoder.text,
        images=header.count,
        concepts=len(subjects.every(view, subjects.CONCEPT)),
        cluster_sets=len(subjects.every(view, subjects.CLUSTER_SET)),
        receipts=header.receipts,
        generation=header.generation,
        bytes=folder_size(view.engine.path),
    )


def folder_size(path: Path) -> int:
    size = 0
    for item in (*path.glob("*"), *path.glob("*/*")):
        with suppress(FileNotFoundError):  # swept meanwhile
            size += item.stat().st_size if item.is_file() else 0
    return size


def _drop_traces(engine: Engine) -> None:
    """The frozen statistics and the search files hold pieces of the vectors of erased images."""
    with engine.read() as view:
        traces = view.header.erased_at > view.header.refreshed_at
    if traces:
        upkeep.rebuild(engine)


def _inconsistencies(view: View) -> list[str]:
    header, txn, problems = view.header, view.txn, []
    if np.count_nonzero(view.live) != header.count:
        problems.append("The count of images does not match the images.")
    for rows in chunks(np.arange(header.rows), CHUNK):
        view.features(rows[view.live[rows]])
        for row, record in zip(rows.tolist(), txn.records(rows.tolist()), strict=True):
            if record is None and view.live[row]:
                problems.append(f"Row {row} has vectors but no record.")
            elif record is not None and txn.get(Table.IDS, record.id.encode()) != row:
                problems.append(f"The id {record.id!r} does not lead to its image.")
    for key, entry in txn.scan(Table.ENTRIES):
        number, receipt = int.from_bytes(key[:8]), int.from_bytes(key[8:])
        if txn.get(Table.LOG, receipt) is None or subjects.numbered(view, number) is None:
            problems.append(f"Receipt {receipt} or its concept is missing from the log.")
        elif entry["answers"] is not None and (entry["answers"][:, 0] >= header.rows).any():
            problems.append(f"Receipt {receipt} judges an image that does not exist.")
    return problems
