"""`topics`: groups are found in a bounded sample, and every other image joins the nearest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, chunks, unit
from mimsi_index.engine import checks
from mimsi_index.engine.queries import filters
from mimsi_index.engine.queries.overview import topic_names, views
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import VECTORS, derived
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.topics import grouped, sums
from mimsi_index.results import Topic

MAX_TOPICS = 1000
_SAMPLE = 4096
_CHUNK = 2048


@dataclass(frozen=True)
class Grouping:
    """Rows by topic, the largest topic and its most typical row first. `centers` are (k, d) sums of global vectors."""

    rows: Rows
    sizes: Rows
    centers: Matrix


@reads
def topics(view: View, count: int | None, where: Any, words: Any) -> list[Topic]:
    if count is not None and not 1 <= (count := checks.count(count, "count")) <= MAX_TOPICS:
        raise InvalidInput(f"count must be from 1 to {MAX_TOPICS:,}, not {count:,}. Leave it out to have it chosen.")
    words, allowed = topic_names.checked_words(view, words), filters.allowed(view, where)
    if not (view.live if allowed is None else allowed).any():
        return []
    found = _of_all(view, count) if allowed is None else _grouping(view, count, allowed)
    members = np.split(found.rows, np.cumsum(found.sizes)[:-1])
    names = topic_names.of_centers(view, found.centers, words)
    return [Topic(name, view.ids(rows)) for name, rows in zip(names, members, strict=True)]


@derived(depends_on=[*space.SPACE, VECTORS], stored=Grouping, room=4)
def _of_all(view: View, count: int | None) -> Grouping:
    return _grouping(view, count, None)


def _grouping(view: View, count: int | None, allowed: Mask | None) -> Grouping:
    sample = space.sample(view, _SAMPLE, allowed)
    whitened = views.whitened(view, sample)
    own_labels = grouped(views.diffused(view, sample), whitened, count)
    directions = unit(sums(whitened, own_labels))
    others = np.setdiff1d(np.flatnonzero(view.live if allowed is None else allowed), sample)
    all_labels, all_cosines = [own_labels], [np.einsum("np,np->n", whitened, directions[own_labels])]
    for part in chunks(others, _CHUNK):
        to_each = views.whitened(view, part) @ directions.T
        all_labels.append(to_each.argmax(1))
        all_cosines.append(to_each.max(1))
    labels, cosines = np.concatenate(all_labels), np.concatenate(all_cosines)
    sizes = np.bincount(labels)
    by_size = np.argsort(-sizes, kind="stable")
    order = np.lexsort((-cosines, np.argsort(by_size)[labels]))
    return Grouping(np.r_[sample, others][order], sizes[by_size], sums(view.txn.vectors(sample), own_labels)[by_size])
