"""From ids and paths to rows."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from mimsi_index.arrays import Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import paths
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import NotFound
from mimsi_index.results import Ref, Refs


def find(view: View, ref: Ref, *, removed: bool = False) -> int | None:
    """The row of an image in the index or, if `removed`, of one that was."""
    txn = view.txn
    row = paths.row_of_path(view, Path(ref)) if isinstance(ref, os.PathLike) else txn.ids.get(checks.image_id(ref))
    return row if row is not None and (removed or view.live[row]) else None


def row(view: View, ref: Ref, *, removed: bool = False) -> int:
    found = find(view, ref, removed=removed)
    if found is not None:
        return found
    index = view.engine.path.name
    if isinstance(ref, os.PathLike) and paths.film_at(view, ref):
        raise NotFound(f"{ref} is a film, and each of its frames is an image. Use the ids that `frames` gives.")
    if isinstance(ref, os.PathLike):
        raise NotFound(f"{ref} is not in {index}. Add it first.")
    if find(view, ref, removed=True) is not None:
        raise NotFound(f"The image {ref!r} was removed from {index}. Add it again first.")
    raise NotFound(f"{index} has no image with the id {ref!r}. To name a file, pass a Path.")


def rows(view: View, refs: Refs | None, *, removed: bool = False) -> Rows:
    """In the order given, repeats included."""
    return np.array([row(view, ref, removed=removed) for ref in checks.several(refs)], np.int64)
