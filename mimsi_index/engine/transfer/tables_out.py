"""Tags and answers as tables, a row a label."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, chunks
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import copies
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.engine.transfer import tags
from mimsi_index.formats import targets
from mimsi_index.results import Box, Progress, TableReport
from mimsi_index.store import ImageRecord, Subject

_PathOf = Callable[[ImageRecord], bytes | None]

_LABEL = {"id": "text", "path": "path", "concept": "text"}
_PLACE = {"region": "box", "cluster_set": "text", "window": "window"}
_TAG_COLUMNS = _LABEL | {"score": "number", "source": "text"} | _PLACE
_ANSWER_COLUMNS = _LABEL | {"answer": "bool", "implied": "bool"} | _PLACE | {"user": "text", "time": "time"}
_LEAST_DOUBT = 1e-4  # a rounded prediction must not read as 1 or 0, which only people give
_NAMES_KEPT = 100_000


@reads
def export_tags(
    view: View,
    target: targets.Target,
    kind: str | None,
    overwrite: bool,
    where: Any,
    k: int,
    min_score: float | None,
    progress: Progress | None,
) -> TableReport:
    among, path_of = tags.chosen_rows(view, where), copies.path_chooser(where)

    def batches() -> Iterator[list[tuple[Any, ...]]]:
        for images in tags.tagged(view, among, k, min_score, progress):
            rows = []
            for _, record, own in images:
                name, path, window = _named(path_of, record)
                for tag in own:
                    score = (
                        1.0 if tag.source == "user" else min(max(round(tag.score, 4), _LEAST_DOUBT), 1 - _LEAST_DOUBT)
                    )
                    rows.append(
                        (name, path, tag.concept, score, tag.source, _short(tag.region), tag.cluster_set, window)
                    )
            yield rows

    count = targets.write_rows(target, kind, overwrite, _TAG_COLUMNS, batches())
    return TableReport(count, tags.hidden_left_out(view, []))


@reads
def export_answers(
    view: View,
    target: targets.Target,
    kind: str | None,
    overwrite: bool,
    where: Any,
    concepts: Any,
    implied: bool,
    progress: Progress | None,
) -> TableReport:
    chosen = tags.visible(view) if concepts is None else [tags.get(view, name) for name in checks.several(concepts)]
    batches = _answers(view, chosen, tags.chosen_rows(view, where), copies.path_chooser(where), implied, progress)
    count = targets.write_rows(target, kind, overwrite, _ANSWER_COLUMNS, batches)
    return TableReport(count, tags.hidden_left_out(view, chosen))


def _answers(
    view: View, chosen: list[Subject], among: Mask, path_of: _PathOf, implied: bool, progress: Progress | None
) -> Iterator[list[tuple[Any, ...]]]:
    named: dict[int, tuple[str, str | None, tuple[int, ...] | None]] = {}

    @functools.lru_cache(_NAMES_KEPT)
    def signed(receipt: int) -> tuple[str | None, str]:
        record = view.txn.log.get(receipt)
        assert record is not None
        return record.user, datetime.fromtimestamp(record.time, UTC).isoformat(timespec="seconds")

    for done, subject in enumerate(chosen, 1):
        for own in tags.judged(view, subject, among):
            follows, boxes = own.given.values[own.sources] == votes.IMPLIED, own.given.boxes
            for part in chunks(np.flatnonzero(implied | ~follows), CHUNK):
                columns = own.rows[part], own.relevant[part], follows[part], own.given.receipts[own.sources[part]]
                if len(named) > _NAMES_KEPT:
                    named.clear()
                unread = [row for row in columns[0].tolist() if row not in named]
                named.update(zip(unread, (_named(path_of, own) for own in view.records(unread)), strict=True))
                rows = []
                for row, answer, is_implied, receipt in zip(*(column.tolist() for column in columns), strict=True):
                    (name, path, window), box = named[row], boxes.get((receipt, row))
                    rows.append(
                        (name, path, own.name, answer, is_implied, box, own.cluster_set, window, *signed(receipt))
                    )
                yield rows
        if progress:
            progress(done, len(chosen))


def _named(path_of: _PathOf, record: ImageRecord) -> tuple[str, str | None, tuple[int, ...] | None]:
    path = path_of(record)
    window = tuple(record.window) if record.window and not record.is_frame else None
    return record.id, None if path is None else os.fsdecode(path), window


def _short(box: Box | None) -> tuple[float, ...] | None:
    return box and tuple(round(side, 4) for side in box)
