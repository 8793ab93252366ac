"""Finding the unjudged images of highest value without scoring a large index whole."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import NO_ROWS, Links, Mask, Rows, Vector, positions_in
from mimsi_index.engine.methods import ranking
from mimsi_index.engine.methods.auto import values
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.retrieval import nearby
from mimsi_index.learn.evidence import direction_from_afar
from mimsi_index.neighbors import exact
from mimsi_index.neighbors.graph import EXACT_LIMIT

_SEEDS_A_HIT = 4
_WALKS = 6
_GUIDES = 48
_WEAK = 0.35  # the value below which an image is more likely irrelevant than not
_MOST_WIDENED = 128
_BREADTH = 4


def is_small(scorer: Scorer, count: int, allowed: Mask | None) -> bool:
    """Whether scoring every allowed image costs little more than searching for `count` of them."""
    images = scorer.view.header.count
    return images <= EXACT_LIMIT or (images if allowed is None else int(np.count_nonzero(allowed))) <= 16 * count


def best(scorer: Scorer, count: int, allowed: Mask | None = None, hints: Rows | None = None) -> tuple[Rows, Vector]:
    """About the `count` best allowed, unjudged rows, best first, and their values; exactly those if `is_small`.

    Starts from the rows along the model's direction and from `hints`, which default to the neighbours of yes
    answers. Then walks the graph until the best rows have no unseen neighbour. If those are weak, it
    starts again from further afield.
    """
    view, lesson = scorer.view, scorer.lesson
    wanted = ranking.without(view, view.live if allowed is None else allowed, lesson.rows)
    assert wanted is not None
    if is_small(scorer, count, allowed):
        rows = np.flatnonzero(wanted)
        return _best_of(rows, values.of_rows([scorer], rows)[:, 0], count)

    seeds = [nearby.top_candidates(view, scorer.model.direction, _SEEDS_A_HIT * count, wanted)]
    seeds.append(around_answers(scorer, lesson.rows, max(_GUIDES, count // 2)) if hints is None else hints)
    if lesson.focus is not None and lesson.focus.share:
        seeds.append(nearby.region_candidates(view, lesson.focus.region, _SEEDS_A_HIT * count, wanted))
    rows, found = _walked(scorer, np.concatenate(seeds), count, wanted)
    copies = nearby.near_copies(view, np.concatenate([rows, seeds[1]]), count, wanted)
    if len(copies):
        rows, found = _walked(scorer, np.concatenate([rows, copies]), count, wanted)
    if count > _MOST_WIDENED or not len(lesson.rows) or found[: count // 2].min(initial=1) >= _WEAK:
        return rows, found
    # What lies near the answers is used up, and the best of the rest may be anywhere.
    afar = direction_from_afar(view.space, scorer.compact, scorer.support)
    seeds = [rows, around_answers(scorer, lesson.rows)]
    for direction in afar, scorer.model.direction:
        seeds.append(nearby.top_candidates(view, direction, _SEEDS_A_HIT * count, wanted, _BREADTH))
    return _walked(scorer, np.concatenate(seeds), count, wanted)


def _walked(scorer: Scorer, seeds: Rows, count: int, wanted: Mask) -> tuple[Rows, Vector]:
    view, rows = scorer.view, np.unique(seeds[wanted[seeds]])
    evidence = values.evidence_at([scorer], rows)[:, 0]
    width = 2 * count if scorer.model.strength else count
    walked, links = NO_ROWS, []
    for _ in range(_WALKS):
        beam = _best_of(rows[wanted[rows]], evidence[wanted[rows]], width)[0]
        beam = np.setdiff1d(beam, walked, assume_unique=True)
        if not len(beam):
            break
        walked = np.concatenate([walked, beam])
        links.append(values.links_of(view, beam))
        fresh = np.unique(links[-1].neighbors)
        fresh = fresh[~positions_in(rows, fresh)[1] & (wanted[fresh] | bool(scorer.model.strength))]
        rows = np.concatenate([rows, fresh])
        order = np.argsort(rows)
        rows, evidence = rows[order], np.concatenate([evidence, values.evidence_at([scorer], fresh)[:, 0]])[order]
    if not scorer.model.strength or not links:
        return _best_of(rows, evidence, count)
    neighbors, weights = np.concatenate([own.neighbors for own in links]), np.concatenate([o.weights for o in links])
    own, local = evidence[np.searchsorted(rows, walked), None], Links(np.searchsorted(rows, neighbors), weights)
    return _best_of(walked, values.stepped([scorer], own, local, evidence[:, None])[:, 0], count)


def around_answers(scorer: Scorer, among: Rows, count: int = _GUIDES) -> Rows:
    """The neighbours of yes answers among some rows: the lightest, where evidence peaks, and the weightiest."""
    lesson = scorer.lesson
    places, judged = positions_in(lesson.rows, among)
    places = places[judged][lesson.relevant[places[judged]]]
    order = places[np.argsort(scorer.model.weights[places])]
    guides = lesson.rows[np.union1d(order[:count], order[-_GUIDES:])]
    return values.links_of(scorer.view, guides).neighbors.ravel()


def _best_of(rows: Rows, found: Vector, count: int) -> tuple[Rows, Vector]:
    order = exact.best(found, count)
    return rows[order], found[order]
