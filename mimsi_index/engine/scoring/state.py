"""A concept's stored state: its model and the propagated scores of its frontier."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import NO_ROWS, Features, Links, Mask, Matrix, Rows, Vector, chunks, positions_in
from mimsi_index.engine import nearby, verdicts
from mimsi_index.engine.scoring.texts import text_vectors
from mimsi_index.engine.view import View
from mimsi_index.learn import evidence
from mimsi_index.learn.evidence import Evidence
from mimsi_index.learn.kernel import kernel
from mimsi_index.learn.propagation import propagate
from mimsi_index.neighbors.graph import EXACT_LIMIT
from mimsi_index.store import Subject, Table

FRONTIER = 300
_MOST_SUPPORT = 6000
_PAIRS_A_BLOCK = 1 << 17
_MOST_CHANGED = 64  # images that may arrive or leave before the frontier is taken again


@dataclass(frozen=True)
class Judged:
    """The live judged rows, ascending, and whether each is relevant."""

    rows: Rows
    relevant: Mask


@dataclass(frozen=True)
class State:
    """`model` was fitted on the rows `support`. `rows` ascend, and `scores` are theirs before calibration."""

    stamp: list[int]
    vectors_at: int
    support: NDArray[np.int32]
    model: Evidence
    rows: NDArray[np.int32]
    scores: Vector


def judged_of(view: View, subject: Subject) -> Judged:
    standing = verdicts.verdicts(view, subject)
    live = view.live[standing.rows]
    return Judged(standing.rows[live], standing.relevant[live])


def current(view: View, wanted: Sequence[Subject], *, in_full: bool = False) -> list[State]:
    """Each subject's state, advanced if it is stale. Subjects judged on the same images share a factorisation."""
    states = {subject.number: None if in_full else _stored(view, subject) for subject in wanted}
    stale: dict[bytes, list[Subject]] = defaultdict(list)
    for subject in wanted:
        if states[subject.number] is None:
            stale[judged_of(view, subject).rows.tobytes()].append(subject)
    for group in stale.values():
        judged = [judged_of(view, subject) for subject in group]
        solved = solve(
            view, judged, [text_vectors(view, subject) for subject in group], [_stamp(view, s) for s in group]
        )
        for subject, state in zip(group, solved, strict=True):
            states[subject.number] = state
            view.keep(Table.STATES, subject.number, state)
            view.remember("states", subject.number, state.stamp, state)
    return [own for subject in wanted if (own := states[subject.number])]


def solve(
    view: View, judged: Sequence[Judged], texts: Sequence[Matrix | None], stamps: Sequence[list[int]]
) -> list[State]:
    """Fit and propagate concepts that were judged on the same rows."""
    rows, labels = judged[0].rows, np.stack([own.relevant for own in judged], axis=1)
    kept = np.sort(np.argsort(~labels.any(1), kind="stable")[:_MOST_SUPPORT])
    support = view.embedded(rows[kept])
    models = fit(view, support, labels[kept], texts)
    return [
        State(stamp, view.header.vectors_at, rows[kept].astype(np.int32), model, frontier.astype(np.int32), scores)
        for stamp, model, (frontier, scores) in zip(stamps, models, spread(view, support, models, judged), strict=True)
    ]


def fit(view: View, support: Features, labels: Mask, texts: Sequence[Matrix | None]) -> list[Evidence]:
    gram = np.concatenate(
        [kernel(view.space, support.take(part), support) for part in _blocks(len(support), support)], 1
    )
    return evidence.fit(view.space, support, gram, labels, texts)


def spread(
    view: View, support: Features, models: Sequence[Evidence], judged: Sequence[Judged]
) -> list[tuple[Rows, Vector]]:
    """For each model, its frontier and the scores propagated inside it. Rows next to it keep their evidence."""
    if view.header.count <= EXACT_LIMIT:
        frontier = view.live_rows()
    else:
        frontier = np.unique(np.concatenate([nearby.leaders(view, model.direction, FRONTIER) for model in models]))
    frontier = np.setdiff1d(frontier, judged[0].rows, assume_unique=True)
    links = view.links(frontier)
    rows = np.union1d(frontier, links.neighbors[links.neighbors >= 0])
    places, is_judged = positions_in(judged[0].rows, rows)
    values = np.zeros((len(rows), len(models)), np.float32)
    values[~is_judged] = evidence_at(view, support, models, rows[~is_judged])
    inside = np.searchsorted(rows, frontier)
    local = Links(
        np.zeros((len(rows), links.neighbors.shape[1]), np.int64), np.zeros((len(rows), links.weights.shape[1]), "f")
    )
    local.neighbors[inside], local.weights[inside] = np.searchsorted(rows, links.neighbors), links.weights
    clamped = local.weights.sum(1) == 0
    found = []
    for model, own, b in zip(models, judged, values.T, strict=True):
        b[is_judged] = np.where(own.relevant[places[is_judged]], model.high, model.low)
        scores = propagate(
            local, np.where(clamped, b, (1 - model.strength) * b), model.strength, clamped=clamped, start=b
        )
        found.append((frontier, scores[inside]))
    return found


def evidence_at(view: View, support: Features, models: Sequence[Evidence], rows: Rows) -> Matrix:
    """The (len(rows), len(models)) evidence of live rows."""
    parts = [evidence_of(view, support, models, view.embedded(rows[part])) for part in _blocks(len(rows), support)]
    return np.concatenate(parts)


def evidence_of(view: View, support: Features, models: Sequence[Evidence], images: Features) -> Matrix:
    return evidence.evidence_of(view.space, models, images, kernel(view.space, images, support))


def _blocks(count: int, support: Features) -> list[Rows]:
    return list(chunks(np.arange(count), min(2048, max(16, _PAIRS_A_BLOCK // max(1, len(support)))))) or [NO_ROWS]


def _stamp(view: View, subject: Subject) -> list[int]:
    return [subject.changed_at, *view.space_stamp]


def _stored(view: View, subject: Subject) -> State | None:
    stamp = _stamp(view, subject)
    known_stamp, state = view.cache.get("states", subject.number)
    if known_stamp == stamp and _holds(view, subject, state):
        return state
    state = view.txn.load(State, Table.STATES, subject.number)
    if state is None or state.stamp != stamp or not _holds(view, subject, state):
        return None
    view.remember("states", subject.number, stamp, state)
    return state


def _holds(view: View, subject: Subject, state: State) -> bool:
    """Whether few images have changed since the state was solved, and no judged one."""
    if state.vectors_at >= view.header.vectors_at:
        return state.vectors_at == view.header.vectors_at
    changed = view.changed_vectors(state.vectors_at)
    if changed is None or len(changed) > max(_MOST_CHANGED, view.header.count // 1024):
        return False
    return not positions_in(verdicts.verdicts(view, subject).rows, changed)[1].any()
