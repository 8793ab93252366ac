"""Finding the unjudged images with the most evidence without scoring a large index whole.

With few answers the top candidates are found anew each round. With many, scoring an image is dear and the best ones
lie in many places, so one broad search fills a *pool*, whose evidence then follows each revision of the model.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector, positions_in, unit
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.methods.auto import fitting
from mimsi_index.engine.methods.auto.scoring import Scorer, State
from mimsi_index.engine.retrieval import nearby, walk
from mimsi_index.engine.snapshots.derived import Earlier
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.auto import ridge
from mimsi_index.neighbors import exact

COUNT = 32
_POOL = 1024
_MOST_ARRIVALS = 256
_SEEDS_A_HIT = 4
_GUIDES = 48
_MOST_WIDENED = 128
_BREADTH = 4
_EXPANDED, _EXPANSION = 16, 16
_WIDE_SEEDS, _WIDE_BEAM = 16, 2
_WEAK_SHARE = 0.6


@dataclass(frozen=True)
class Candidates:
    """Unjudged rows, best first, and their evidence under a `state`. `regions` decide the first few, if any do.

    A pool has a `floor`: the evidence below which its search stopped.
    """

    rows: Rows
    evidence: Vector
    regions: Rows
    floor: float | None
    state: State

    def above_floor(self) -> tuple[Rows, Vector]:
        kept = slice(None) if self.floor is None else self.evidence >= self.floor
        return self.rows[kept], self.evidence[kept]


def find(scorer: Scorer, earlier: Earlier[Candidates] | None = None) -> Candidates:
    """The top candidates of this snapshot, starting from those of an earlier one if there are any."""
    rows, evidence, floor = _found(scorer, earlier)
    regions = scorer.best_regions(rows[:COUNT]) if scorer.has_regions else NO_ROWS
    return Candidates(rows, evidence, regions, floor, scorer.state)


def is_small(view: View, count: int, allowed: Mask | None) -> bool:
    """Whether scoring every allowed image costs little more than searching for `count` of them."""
    return walk.is_small(view, allowed, 16 * count)


def best(scorer: Scorer, count: int, allowed: Mask | None = None, hints: Rows | None = None) -> tuple[Rows, Vector]:
    """About the `count` best allowed, unjudged rows, best first, and their evidence; exactly those if `is_small`.

    Walks the graph from the rows that the search files propose and from `hints`, which default to the neighbours of
    yes answers. If the best rows are below the threshold, it starts again from further afield.
    """
    view, taught = scorer.view, scorer.training_set
    wanted = hits.without(view, allowed, taught.rows)
    if is_small(view, count, allowed) or scorer.state.concept is None:
        rows = np.flatnonzero(wanted)
        evidence = scorer.evidence(rows)
        order = exact.best(evidence, count)
        return rows[order], evidence[order]
    if hints is None:
        hints = _around_answers(scorer, taught.rows, max(_GUIDES, count // 2))
    known: dict[int, float] = {}

    def score(rows: Rows) -> Vector:
        if new := [row for row in rows.tolist() if row not in known]:
            known.update(zip(new, scorer.evidence(np.array(new)).tolist(), strict=True))
        return np.array([known[row] for row in rows.tolist()], np.float32)

    leaders = scorer.state.leaders
    seeds = [hints, leaders[:count], *_proposals(scorer, _SEEDS_A_HIT * count, wanted, 1)]
    rows, evidence = walk.best(view, np.concatenate(seeds), score, wanted, count)
    if count <= _MOST_WIDENED and _is_exhausted(scorer.state, evidence[:count]):
        seeds = [rows, leaders, _around_answers(scorer, taught.rows)]
        seeds += _proposals(scorer, _WIDE_SEEDS * count, wanted, _BREADTH)
        seeds += _like_deciding_regions(scorer, rows[:_EXPANDED], _EXPANSION * count, wanted)
        rows, evidence = walk.best(view, np.concatenate(seeds), score, wanted, _WIDE_BEAM * count)
    return rows[:count], evidence[:count]


def direction(scorer: Scorer) -> Vector | None:
    """A unit direction of global vectors along which the evidence tends to grow."""
    parts = [unit(own) for own in (_taught_direction(scorer), scorer.state.text) if own is not None]
    return unit(np.sum(parts, axis=0)) if parts else None


def _found(scorer: Scorer, earlier: Earlier[Candidates] | None) -> tuple[Rows, Vector, float | None]:
    view, hints = scorer.view, None
    arrived = None if earlier is None else view.changed_vectors(earlier.generation)
    if earlier is not None and arrived is not None:
        old = earlier.value
        answered = scorer.training_set.changes(old.state.training_set)
        newcomers = np.setdiff1d(np.concatenate([_around_answers(scorer, answered), answered]), old.rows)
        is_revised = old.floor is not None and old.state.fitted_at == scorer.state.fitted_at and len(arrived) <= _POOL
        if is_revised and (pool := _refilled(scorer, old, np.union1d(newcomers, arrived))):
            return *pool, old.floor
        if len(answered) <= COUNT:
            hints = np.concatenate([old.rows[: 4 * COUNT], newcomers, arrived[-_MOST_ARRIVALS:]])
    if len(scorer.training_set.rows) < fitting.REFITTED_BELOW:
        return *best(scorer, COUNT, None, hints), None
    rows, evidence = best(scorer, _pool_size(view))
    return rows, evidence, float(evidence[-1]) if len(rows) == _pool_size(view) else -np.inf


def _pool_size(view: View) -> int:
    """The pool of a small index holds every image, so that its searches stay exact."""
    return view.header.count if is_small(view, _POOL, None) else _POOL


def _is_exhausted(state: State, evidence: Vector) -> bool:
    """Whether the best images found are weak, beside the threshold or the yeses. Then they may lie anywhere."""
    yes = state.training_set.says(state.support)
    if state.concept is None or not yes.any():
        return True
    usual = _WEAK_SHARE * np.median(state.concept.held_out[yes])
    return bool(evidence.min(initial=np.inf) < max(state.calibration.threshold, usual))


def _proposals(scorer: Scorer, count: int, wanted: Mask, breadth: int) -> list[Rows]:
    """Rows from the search files: by the answers, by the name, and by the probes."""
    view, concept, whitening = scorer.view, scorer.state.concept, scorer.embedder.space.region_whitening
    assert concept is not None
    probes = [] if whitening is None else [whitening.pulled_back(own) for own in concept.region_directions()]
    directions = [own for own in (_taught_direction(scorer), scorer.state.text) if own is not None]
    if breadth > 1 and view.header.encoder.region_dimension == view.header.encoder.dimension:
        directions += probes  # a global vector shows its regions in more detail than their own file does
    found = [nearby.top_candidates(view, direction, count, wanted, breadth) for direction in directions]
    return found + [nearby.top_region_candidates(view, probe, count, wanted, breadth) for probe in probes]


def _like_deciding_regions(scorer: Scorer, rows: Rows, count: int, wanted: Mask) -> list[Rows]:
    """Rows with a region like those that decide some good rows. The file finds these better than it does a text."""
    view = scorer.view
    if not (scorer.has_regions and len(rows)) or (bags := view.txn.bags(rows)) is None:
        return []
    regions = bags.regions[bags.offsets[:-1] + scorer.best_regions(rows)]
    return [nearby.region_candidates(view, regions.mean(0), count, wanted)]


def _taught_direction(scorer: Scorer) -> Vector | None:
    concept = scorer.state.concept
    if concept is None or not concept.parts.coefficients:
        return None
    return scorer.embedder.space.whitening.pulled_back(concept.supported(scorer.support).direction())


def _around_answers(scorer: Scorer, among: Rows, count: int = _GUIDES) -> Rows:
    """The neighbours of yes answers among some rows: the most typical, where evidence peaks, and the least."""
    state, taught = scorer.state, scorer.training_set
    if state.concept is None or not len(state.support):
        return NO_ROWS
    places = np.flatnonzero(positions_in(among, state.support)[1] & taught.says(state.support))
    order = places[np.argsort(-state.concept.held_out[places])]
    around = scorer.view.links(state.support[np.union1d(order[:count], order[-_GUIDES:])]).neighbors
    return around[around >= 0]


def _refilled(scorer: Scorer, pool: Candidates, fresh: Rows) -> tuple[Rows, Vector] | None:
    """A pool under the revised model, with some rows, ascending, scored anew. None once few are above its floor."""
    view, judged = scorer.view, scorer.training_set.rows
    kept = ~positions_in(fresh, pool.rows)[1] & ~positions_in(judged, pool.rows)[1]
    fresh = fresh[view.live[fresh] & ~positions_in(judged, fresh)[1]]
    rows = np.concatenate([pool.rows[kept], fresh])
    shifted = pool.evidence[kept] + _shift(scorer, pool.state, pool.rows[kept])
    evidence = np.concatenate([shifted, scorer.evidence(fresh)])
    order = exact.best(evidence, _pool_size(view))
    if len(order) < COUNT or evidence[order[COUNT - 1]] < pool.floor:
        return None
    return rows[order], evidence[order]


def _shift(scorer: Scorer, old: State, rows: Rows) -> Vector:
    """What the revisions since an earlier state add to the evidence of some rows."""
    new = scorer.state
    assert new.concept is not None and old.concept is not None
    support, before, after = (
        np.union1d(old.support, new.support),
        old.concept.kernel_weights(),
        new.concept.kernel_weights(),
    )
    steps = np.zeros((len(after), len(support)), np.float32)
    steps[:, np.searchsorted(support, new.support)] = list(after.values())
    steps[:, np.searchsorted(support, old.support)] -= np.array(list(before.values()))
    moved = steps.any(0)
    kernels = ridge.kernels(scorer.embedder.views(support[moved]), scorer.embedder.views(rows))
    return np.sum([step[moved] @ kernels[name] for name, step in zip(after, steps, strict=True)], axis=0)
