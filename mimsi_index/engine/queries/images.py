"""Looking images up, one at a time or by a filter."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.queries import filters
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Ref, Refs, Where


def selected(view: View, images: Refs | None, where: Where | None) -> Rows:
    """The rows of some refs or, without any, those that pass a filter."""
    if images is not None and where is not None:
        raise InvalidInput("Name the images either by refs or with where=, not both.")
    if images is not None:
        return refs.rows(view, images)
    allowed = filters.allowed(view, where)
    return np.flatnonzero(view.live if allowed is None else allowed)


@reads
def ids(view: View, where: Where | None, limit: int | None) -> list[str]:
    return view.ids(selected(view, None, where)[: None if limit is None else checks.count(limit, "limit")])


@reads
def vectors(view: View, images: Refs) -> Matrix:
    return view.txn.vectors(refs.rows(view, images))


@reads
def count(view: View) -> int:
    return view.header.count


@reads
def contains(view: View, ref: Ref) -> bool:
    try:
        return refs.find(view, ref) is not None
    except InvalidInput:  # nothing that cannot be an id is in the index
        return False
