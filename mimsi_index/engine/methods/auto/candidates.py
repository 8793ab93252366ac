"""Finding the unjudged images of highest value without scoring a large index whole.

With few answers the top candidates are found anew each round. With many, scoring an image is dear and the best ones
lie in many places, so one broad search fills a *pool*, whose values then follow each revision of the model.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Mask, Rows, Vector, positions_in
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.methods.auto import fitting, values
from mimsi_index.engine.methods.auto.training import TrainingSet
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.retrieval import nearby, space, walk
from mimsi_index.engine.snapshots.derived import Earlier
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.evidence import direction_from_afar
from mimsi_index.learn.kernel import kernel
from mimsi_index.neighbors import exact

COUNT = 32
_POOL = 1024
_MOST_ARRIVALS = 256
_SEEDS_A_HIT = 4
_GUIDES = 48
_WEAK = 0.35  # the value below which an image is more likely irrelevant than not
_MOST_WIDENED = 128
_BREADTH = 4


@dataclass(frozen=True)
class Candidates:
    """Unjudged rows, best first, and their values under the `weights` of a training set.

    A pool has a `floor`: the value below which its search stopped. `fitted_at` names the model's last full fit.
    """

    rows: Rows
    values: Vector
    floor: float | None
    training_set: TrainingSet
    weights: Vector
    fitted_at: int

    def above_floor(self) -> tuple[Rows, Vector]:
        kept = slice(None) if self.floor is None else self.values >= self.floor
        return self.rows[kept], self.values[kept]


def find(scorer: Scorer, fitted_at: int = 0, earlier: Earlier[Candidates] | None = None) -> Candidates:
    """The top candidates of this snapshot, starting from those of an earlier one if there are any."""
    view, hints = scorer.view, None
    arrived = None if earlier is None else view.changed_vectors(earlier.generation)
    if earlier is not None and arrived is not None:
        old = earlier.value
        answered = fitting.changes(old.training_set, scorer.training_set)
        newcomers = np.setdiff1d(np.concatenate([_around_answers(scorer, answered), answered]), old.rows)
        is_revised = old.floor is not None and old.fitted_at == fitted_at and len(arrived) <= _POOL
        if is_revised and (pool := _refilled(scorer, old, np.union1d(newcomers, arrived))):
            return pool
        if len(answered) <= COUNT:
            hints = np.concatenate([old.rows, newcomers, arrived[-_MOST_ARRIVALS:]])
    is_pool = len(scorer.training_set.rows) >= fitting.REFITTED_BELOW and not is_small(view, _POOL, None)
    rows, found = best(scorer, _POOL) if is_pool else best(scorer, COUNT, None, hints)
    floor = float(found[-1]) if len(rows) == _POOL else None
    return Candidates(rows, found, floor, scorer.training_set, scorer.model.weights, fitted_at)


def is_small(view: View, count: int, allowed: Mask | None) -> bool:
    """Whether scoring every allowed image costs little more than searching for `count` of them."""
    return walk.is_small(view, allowed, 16 * count)


def best(scorer: Scorer, count: int, allowed: Mask | None = None, hints: Rows | None = None) -> tuple[Rows, Vector]:
    """About the `count` best allowed, unjudged rows, best first, and their values; exactly those if `is_small`.

    Walks the graph from the rows along the model's direction and from `hints`, which default to the neighbours of yes
    answers. If the best rows are weak, it starts again from further afield.
    """
    view, taught = scorer.view, scorer.training_set
    wanted = hits.without(view, allowed, taught.rows)
    if is_small(view, count, allowed):
        return _best_of(scorer, np.flatnonzero(wanted), count)
    seeds = [nearby.top_candidates(view, scorer.model.direction, _SEEDS_A_HIT * count, wanted)]
    seeds.append(_around_answers(scorer, taught.rows, max(_GUIDES, count // 2)) if hints is None else hints)
    if taught.focus is not None and taught.focus.share:
        seeds.append(nearby.region_candidates(view, taught.focus.region, _SEEDS_A_HIT * count, wanted))
    rows, found = _walked(scorer, np.concatenate(seeds), count, wanted)
    if count > _MOST_WIDENED or not len(taught.rows) or found[: count // 2].min(initial=1) >= _WEAK:
        return rows, found
    # What lies near the answers is used up, and the best of the rest may be anywhere.
    seeds = [rows, _around_answers(scorer, taught.rows)]
    for direction in direction_from_afar(space.current(view), scorer.compact, scorer.support), scorer.model.direction:
        seeds.append(nearby.top_candidates(view, direction, _SEEDS_A_HIT * count, wanted, _BREADTH))
    return _walked(scorer, np.concatenate(seeds), count, wanted)


def _walked(scorer: Scorer, seeds: Rows, count: int, wanted: Mask) -> tuple[Rows, Vector]:
    """Walks by evidence alone. Where a value reads the graph too, the best rows are then valued in full."""
    beam = 2 * count if scorer.model.strength else count
    rows, found = walk.best(scorer.view, seeds, lambda rows: values.evidence_at([scorer], rows)[:, 0], wanted, beam)
    return _best_of(scorer, np.sort(rows[:beam]), count) if scorer.model.strength else (rows[:count], found[:count])


def _best_of(scorer: Scorer, rows: Rows, count: int) -> tuple[Rows, Vector]:
    found = values.of_rows([scorer], rows)[:, 0]
    order = exact.best(found, count)
    return rows[order], found[order]


def _around_answers(scorer: Scorer, among: Rows, count: int = _GUIDES) -> Rows:
    """The neighbours of yes answers among some rows: the lightest, where evidence peaks, and the weightiest."""
    taught = scorer.training_set
    places, judged = positions_in(taught.rows, among)
    places = places[judged][taught.relevant[places[judged]]]
    order = places[np.argsort(scorer.model.weights[places])]
    guides = taught.rows[np.union1d(order[:count], order[-_GUIDES:])]
    return values.links_of(scorer.view, guides).neighbors.ravel()


def _refilled(scorer: Scorer, pool: Candidates, fresh: Rows) -> Candidates | None:
    """A pool under the revised weights, with some rows, ascending, scored anew. None once few are above its floor."""
    view, judged = scorer.view, scorer.training_set.rows
    kept = ~positions_in(fresh, pool.rows)[1] & ~positions_in(judged, pool.rows)[1]
    fresh = fresh[view.live[fresh] & ~positions_in(judged, fresh)[1]]
    support = np.union1d(pool.training_set.rows, judged)
    steps = np.zeros(len(support), np.float32)
    steps[np.searchsorted(support, judged)] = scorer.model.weights
    steps[np.searchsorted(support, pool.training_set.rows)] -= pool.weights
    images, moved = space.embedded(view, pool.rows[kept]), space.embedded(view, support[steps != 0])
    shifted = pool.values[kept] + kernel(space.current(view), images, moved) @ steps[steps != 0]
    rows = np.concatenate([pool.rows[kept], fresh])
    found = np.concatenate([shifted, values.evidence_at([scorer], fresh)[:, 0]])
    order = exact.best(found, _POOL)
    if len(order) < COUNT or found[order[COUNT - 1]] < pool.floor:
        return None
    return replace(
        pool, rows=rows[order], values=found[order], training_set=scorer.training_set, weights=scorer.model.weights
    )
