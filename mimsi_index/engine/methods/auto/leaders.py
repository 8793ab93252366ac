"""The unjudged images that lead under a model, kept from one round to the next.

With few answers they are found anew each round. With many, scoring an image is dear and the best ones lie in many
places, so one broad search fills a *pool*, whose values then follow each revision of the model.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import NO_ROWS, Rows, Vector, positions_in
from mimsi_index.engine.methods.auto import fitting, frontier, values
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.snapshots.view import View
from mimsi_index.neighbors import exact

COUNT = 32
_POOL = 1024
_MOST_ARRIVALS = 256
_MOST_HINTS = 16 * COUNT  # they pile up while answers come in and nobody searches


@dataclass(frozen=True)
class Leaders:
    """Unjudged rows, best first, and their values. With a `stamp` of None they are only places to start from.

    A pool has a `floor`: the value below which its search stopped.
    """

    rows: NDArray[np.int32]
    values: Vector | None = None
    stamp: list[int] | None = None
    floor: float | None = None


def stamp(view: View) -> list[int]:
    return [view.header.vectors_at, view.header.linked_at]


def find(scorer: Scorer, earlier: Leaders | None) -> Leaders:
    """The leaders as of this snapshot, given those of an earlier one under the same model, or places to start."""
    view, hints = scorer.view, None if earlier is None else earlier.rows.astype(np.int64)
    if earlier is not None and earlier.stamp is not None:
        changed = view.changed_vectors(earlier.stamp[0])
        if earlier.floor is not None and changed is not None and len(changed) <= _POOL:
            pool = _refilled(scorer, earlier, 0, changed)
            if pool is not None:
                return pool
        hints = np.concatenate([earlier.rows, NO_ROWS if changed is None else changed[-_MOST_ARRIVALS:]])
    if len(scorer.lesson.rows) < fitting.REFITTED_BELOW or frontier.is_small(scorer, _POOL, None):
        rows, found = frontier.best(scorer, COUNT, None, hints)
        return Leaders(rows.astype(np.int32), found, stamp(view))
    rows, found = frontier.best(scorer, _POOL)
    return Leaders(rows.astype(np.int32), found, stamp(view), float(found[-1]) if len(rows) == _POOL else None)


def after_answers(
    scorer: Scorer, earlier: Leaders | None, changed: Rows, shift: fitting.Shift | None
) -> Leaders | None:
    """What the last leaders are worth after some rows' answers changed. `shift` is given if the model was revised."""
    if earlier is None:
        return None

    def newcomers() -> Rows:
        return np.setdiff1d(np.concatenate([frontier.around_answers(scorer, changed), changed]), earlier.rows)

    if shift is not None and earlier.floor is not None and earlier.stamp == stamp(scorer.view):
        return _refilled(scorer, earlier, shift(earlier.rows), newcomers())
    if len(changed) > COUNT:
        return None
    return Leaders(np.union1d(earlier.rows, newcomers()).astype(np.int32)[-_MOST_HINTS:])


def _refilled(scorer: Scorer, pool: Leaders, shift: Vector | int, fresh: Rows) -> Leaders | None:
    """A pool with its values shifted and some rows, ascending, scored anew. None once too few are above its floor."""
    assert pool.values is not None
    view, judged = scorer.view, scorer.lesson.rows
    kept = ~positions_in(fresh, pool.rows)[1] & ~positions_in(judged, pool.rows)[1]
    fresh = fresh[view.live[fresh] & ~positions_in(judged, fresh)[1]]
    rows = np.concatenate([pool.rows[kept], fresh.astype(np.int32)])
    found = np.concatenate([(pool.values + shift)[kept], values.evidence_at([scorer], fresh)[:, 0]])
    order = exact.best(found, _POOL)
    if len(order) < COUNT or found[order[COUNT - 1]] < pool.floor:
        return None
    return Leaders(rows[order], found[order], stamp(view), pool.floor)
