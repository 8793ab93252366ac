"""From rows to hits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, Rows, Vector
from mimsi_index.engine.catalog import copies, identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.results import Box, Hit, Hits


def of_rows(
    view: View,
    rows: Rows,
    scores: Vector,
    regions: Sequence[Box | None] | None = None,
    judgments: Sequence[bool | None] | None = None,
    *,
    where: Any = None,
) -> Hits:
    """`where` is the call's filter, which decides under which of its paths a copied file is shown."""
    nothing, path_of = [None] * len(rows), copies.path_chooser(where)
    columns = view.records(rows), scores.tolist(), regions or nothing, judgments or nothing
    return Hits(
        [
            Hit(
                record.id,
                identity.as_path(path) if (path := path_of(record)) else None,
                score,
                box,
                record.metadata,
                said,
            )
            for record, score, box, said in zip(*columns, strict=True)
        ]
    )


def boxes(view: View, rows: Rows, places: Rows) -> list[Box | None]:
    """The box of one region of each row, given its place in the bag; None for a region without an outline."""
    if not len(rows):
        return []
    sides = np.stack([own[place] for own, place in zip(view.txn.boxes(rows), places.tolist(), strict=True)])
    return [(l, t, r, b) if r > l else None for l, t, r, b in sides.astype(float).round(3).tolist()]  # noqa: E741


def without(view: View, allowed: Mask | None, rows: Rows) -> Mask:
    """The rows that a filter passes, or all live ones, less some."""
    remaining = view.live if allowed is None else allowed
    if len(rows):
        remaining = remaining.copy()
        remaining[rows] = False
    return remaining
