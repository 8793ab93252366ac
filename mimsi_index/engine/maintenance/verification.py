"""Checking a whole index, and rebuilding what is damaged but is no fact."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mimsi_index.arrays import chunks
from mimsi_index.engine.retrieval import search_files, upkeep
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.errors import Damaged, MimsiError
from mimsi_index.store import copies

_RESTORE = "Restore the index from a backup."


def verify(engine: Engine) -> list[str]:
    """Every problem found. Each stage reads only what the one before it found safe to read."""
    if flaws := engine.store.flaws():
        return [f"The data file is damaged ({flaws[0]}). {_RESTORE}"]
    with engine.read() as view:
        damage = copies.damage(view.txn)
        problems = list(_broken_facts(view, damage))
        try:
            problems = problems or list(_inconsistencies(view))
        except Damaged:
            problems = [f"An image's vectors are missing. {_RESTORE}"]
        kinds = search_files.damaged(view)
    if damage.learned:
        return [*problems, _repaired(engine, "Some learned state was damaged.", partial(_relearn, engine))]
    for kind in kinds:
        problem = f"The {kind} file was missing or damaged."
        problems.append(_repaired(engine, problem, partial(search_files.catch_up, engine, kind)))
    return problems or list(_upkeep_failures(engine, view.header.upkeep_error))


def _upkeep_failures(engine: Engine, earlier: str | None) -> Iterator[str]:
    """Tries the upkeep that is due, because a full disk leaves no room to note a failure."""
    reason = upkeep.after_write(engine)
    with engine.read() as view:
        reason = reason or view.header.upkeep_error
    if reason is not None:
        yield (
            f"The upkeep failed ({reason}). Nothing is lost, but searches may be slower and concepts less accurate. "
            "Remove the cause and run `mimsi refresh`."
        )
    elif earlier is not None:
        yield f"An earlier upkeep failed ({earlier}). It has been done now."


def _repaired(engine: Engine, problem: str, repair: Callable[[], None]) -> str:
    try:
        with upkeep.exclusive(engine):
            repair()
    except MimsiError as error:
        return f"{problem} It could not be rebuilt: {error}"
    return f"{problem} It has been rebuilt."


def _relearn(engine: Engine) -> None:
    with engine.learn() as view:
        view.txn.unlearn()
    upkeep.rebuild(engine)


def _broken_facts(view: View, damage: copies.Damage) -> Iterator[str]:
    for row in sorted(damage.records):
        yield f"The record of image number {row} is damaged. {_RESTORE}"
    for row in sorted(damage.features - damage.records):
        record = view.txn.records([row])[0]
        if record is None:
            yield f"A block of vectors is damaged near image number {row}. {_RESTORE}"
        else:
            yield f"The vectors of {record.id!r} are damaged. Remove it and add it again; it keeps its judgments."
    for key in damage.keys:
        yield f"The value under the key {key!r} is damaged. {_RESTORE}"


def _inconsistencies(view: View) -> Iterator[str]:
    header, txn = view.header, view.txn
    if np.count_nonzero(view.live) != header.count:
        yield f"The count of images does not match the images. {_RESTORE}"
    for rows in chunks(np.arange(header.rows), CHUNK):
        txn.stored_features(rows[view.live[rows]])
        ids = {row: record.id for row, record in zip(rows.tolist(), txn.records(rows.tolist()), strict=True) if record}
        for row in set(rows[view.live[rows]].tolist()) - ids.keys():
            yield f"Image number {row} has vectors but no record. {_RESTORE}"
        for row, found in zip(ids, txn.ids.get_many(ids.values()), strict=True):
            if found != row:
                yield f"The id {ids[row]!r} does not lead to its image. {_RESTORE}"
    for subject, audit in txn.audits.items():
        if txn.subjects.get(subject) is None or not audit.is_sound(header.rows):
            yield f"An audit does not match the images or the concepts. {_RESTORE}"
    for subject, receipt, entry in txn.entries.items():
        if txn.log.get(receipt) is None or txn.subjects.get(subject) is None:
            yield f"Receipt {receipt} or its concept is missing from the log. {_RESTORE}"
        elif entry.answers is not None and (entry.answers[:, 0] >= header.rows).any():
            yield f"Receipt {receipt} judges an image that does not exist. {_RESTORE}"
