"""Keeping the learned structures up with the facts: local patches after a write, a refresh after many.

Only the holder of the upkeep lock does this. It computes on a snapshot and takes the write lock only to store.
"""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from mimsi_index.arrays import Rows, chunks
from mimsi_index.engine.retrieval import graph, refresh, search_files
from mimsi_index.engine.retrieval.search_files import Kind
from mimsi_index.engine.retrieval.unfiled import changed_since
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.errors import Busy, MimsiError
from mimsi_index.neighbors.graph import EXACT_LIMIT
from mimsi_index.store import Change, Header, copies, folder

REFRESH_FRACTION = 0.2
_UNFILED_ROWS = 1024  # the exact scan may grow to this, or to a 256th of the index, before the files catch up
_CATCH_UP_ROUNDS = 3

logger = logging.getLogger(__name__)
logger.addHandler(logging.NullHandler())  # or Python would print the warning for a host that set up no logging


def after_write(engine: Engine) -> str | None:
    """Do whatever upkeep is due, unless someone else is at it. Returns the reason if it failed.

    The facts are safe already, so this raises nothing. A failure is logged and noted in the header, and the work
    stays due, so the next call tries again.
    """
    if engine.bulk_depth or engine.readonly:
        return None
    with ExitStack() as lock:
        try:
            if _try_to_lock(engine, lock):
                for _ in range(_CATCH_UP_ROUNDS):  # others may write meanwhile, and leave their upkeep to us
                    if not _catch_up(engine):
                        break
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            logger.warning("The upkeep of %s failed, and will be tried again. %s", engine.path, reason, exc_info=True)
            with suppress(MimsiError, MemoryError), engine.learn(timeout=0) as view:  # the disk may be full
                view.header.upkeep_error = reason
            return reason
    return None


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
    """Recompute the graph and the FAISS files, and switch to them in one commit."""
    with exclusive(engine):
        try:
            refresh.rebuild(engine)
        finally:
            copies.sweep(engine.store)


def start_over(view: View) -> None:
    """Drop everything learned, as a change of encoder must. Needs the upkeep lock; call `after_write` next."""
    header = view.header
    refresh.switch(view, refresh.Built(copy.copy(header)))
    view.txn.texts.clear()
    header.refreshed_count, header.churn = 0, header.count
    header.note(Change.VECTORS)


def _try_to_lock(engine: Engine, held: ExitStack) -> bool:
    try:
        held.enter_context(exclusive(engine, timeout=0))
    except Busy:
        return False
    return True


def _catch_up(engine: Engine) -> bool:
    """One round. Returns whether it found changed rows, so that there may be more."""
    with engine.read() as view:
        header = view.header
        outgrown = header.search is None and header.count > EXACT_LIMIT
        due = outgrown or header.churn > REFRESH_FRACTION * header.refreshed_count
        changed = view.changed_vectors(header.linked_at)
        lagging = [kind for kind in Kind if _lags(view, kind)]
    if due or changed is None:
        rebuild(engine)
    else:
        for kind in lagging:
            search_files.catch_up(engine, kind)
        _patch_graph(engine, changed, header)
    if header.upkeep_error is not None:
        with engine.learn() as view:
            view.header.upkeep_error = None
    return due or changed is None or bool(len(changed))


def _lags(view: View, kind: Kind) -> bool:
    file = kind.file(view.header)
    return file is not None and len(changed_since(view, file)) > max(_UNFILED_ROWS, view.header.count // 256)


def _patch_graph(engine: Engine, changed: Rows, snapshot: Header) -> None:
    for part in chunks(changed, CHUNK):
        with engine.read() as view:
            patch, gone = graph.patch(view, part), part[~view.live[part]]
        with engine.learn() as view:
            view.txn.delete_links(snapshot.graph_slot, gone.tolist())
            view.txn.put_links(snapshot.graph_slot, patch.rows, patch.links, patch.closeness)
            if part[-1] == changed[-1]:
                view.header.linked_at = snapshot.generation
