"""Whole-index operations: refresh, warm, compact, backup and info."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import models
from mimsi_index.engine.queries.clusters import review
from mimsi_index.engine.retrieval import nearby, upkeep
from mimsi_index.engine.snapshots.engine import Engine, reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.formats import drafts
from mimsi_index.results import Info
from mimsi_index.store import Change, Subject, copies, folder
from mimsi_index.store.records import FORMAT


def refresh(engine: Engine) -> None:
    upkeep.rebuild(engine)
    upkeep.after_write(engine)
    with engine.read() as view:
        models.refit(view, _taught(view), in_full=True)


def warm(engine: Engine, *, load_models: bool) -> None:
    upkeep.after_write(engine)
    with engine.read() as view:
        if view.header.count:
            nearby.nearest(view, view.txn.vectors(view.live_rows()[:1])[0], 1)
            models.refit(view, _taught(view), searched=True)
            for cluster_set in subjects.every(view, subjects.CLUSTER_SET):
                review.doubtful(view, cluster_set, 0, 1, None)
        record = view.header.encoder
    if load_models and record.name != "vectors" and (load := getattr(engine.encoder(record), "load", None)):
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


def backup(engine: Engine, target: str | os.PathLike[str]) -> None:
    copies.backup(engine.store, drafts.named(target).absolute())


@reads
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
        upkeep_error=header.upkeep_error,
    )


def folder_size(path: Path) -> int:
    size = 0
    for item in (*path.glob("*"), *path.glob("*/*")):
        with suppress(FileNotFoundError):  # swept meanwhile
            size += item.stat().st_size if item.is_file() else 0
    return size


def _taught(view: View) -> list[Subject]:
    return subjects.every(view, subjects.CONCEPT) + subjects.every(view, subjects.CLUSTER_SET)


def _drop_traces(engine: Engine) -> None:
    """The frozen statistics and the search files hold pieces of the vectors of erased images."""
    with engine.read() as view:
        traces = view.header.last(Change.ERASURE) > view.header.refreshed_at
    if traces:
        upkeep.rebuild(engine)
