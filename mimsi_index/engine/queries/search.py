"""`query`: choose a ranking for what was asked, then filter, group and page it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Matrix, Rows, Vector, positions_in
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import fields, hits
from mimsi_index.engine.judgments import cluster_sets, subjects
from mimsi_index.engine.methods import models
from mimsi_index.engine.methods.assignment import UNASSIGNED
from mimsi_index.engine.methods.cm import classes as cm
from mimsi_index.engine.methods.protocol import ConceptModel, Ranking
from mimsi_index.engine.queries import class_filters, examples, filters, similarity
from mimsi_index.engine.queries.combination import Combined
from mimsi_index.engine.queries.screening import Screened
from mimsi_index.engine.retrieval import paging
from mimsi_index.engine.snapshots.derived import RECORDS, derived
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Box, Hits
from mimsi_index.store.scenes import Films

_FIRST_GROUPED = 100


@dataclass(slots=True)
class Query:
    """The arguments of `Index.query`."""

    text: str | None
    k: int
    like: Any
    box: Box | None
    unlike: Any
    all_of: Any
    none_of: Any
    where: Any
    unjudged: bool
    min_score: float | None
    offset: int
    group_by: str | None
    per_group: int
    measure: str | None
    within: str | None


@reads
def search(view: View, query: Query) -> Hits:
    offset = checks.count(query.offset, "offset")
    end = min(offset + checks.count(query.k), view.header.count)
    lowest = None if query.min_score is None else checks.number(query.min_score, "min_score")
    where, screen = (query.where, {}) if view.header.search is None else filters.split(query.where)
    allowed = filters.allowed(view, where)
    box = None if query.box is None else checks.box(query.box)
    liked = [examples.resolve(view, like, box) for like in examples.listed(query.like)]
    names = ([] if query.text is None else [query.text]) + checks.several(query.all_of)
    if not names and not liked:
        raise InvalidInput("There is nothing to search for. Give text, or an example with like=.")
    if len(liked) != 1 and (box, query.measure, query.within) != (None, None, None):
        raise InvalidInput("box=, measure= and within= apply to one example. Give exactly one with like=.")
    if not view.header.count:
        return Hits()
    if query.within is not None:
        cluster_set = cluster_sets.named(view, query.within)
        own_class = class_filters.class_of(view, cluster_set, liked[0])
        allowed = class_filters.within(view, cluster_set, [own_class], view.live if allowed is None else allowed)
    chosen, terms = _choose(view, query, names, liked)
    if screen:
        chosen = Screened(view, chosen, screen)
    if query.unjudged:
        allowed = hits.without(view, allowed, np.concatenate([NO_ROWS, *(term.judged for term in terms)]))
    limits = _group_limits(view, query)
    rows, scores = _grouped(view, limits, chosen, end, allowed) if limits else chosen.top(end, allowed)
    page = np.arange(offset, min(end, len(rows)))
    if not liked:  # a concept's later tiers often hold better rows; for examples, pages must join into the whole list
        page = page[np.argsort(-scores[page], kind="stable")]
    page = page if lowest is None else page[scores[page] >= lowest]
    rows, scores = rows[page], scores[page]
    judgments = None
    if terms:  # a hit that was judged for the first term can only be relevant
        judgments = [judged or None for judged in positions_in(terms[0].judged, rows)[1].tolist()]
    return hits.of_rows(view, rows, scores, chosen.regions(rows), judgments, where=query.where)


def _choose(
    view: View, query: Query, names: list[str], liked: list[examples.Example]
) -> tuple[Ranking, list[ConceptModel]]:
    """The ranking, and the taught rankings of the things it looks for."""
    unliked = [examples.resolve(view, unlike) for unlike in examples.listed(query.unlike)]
    wanted = [models.of_name(view, name) for name in names]
    unwanted = [models.of_name(view, name) for name in checks.several(query.none_of)]
    alone = len(liked) == 1 and not (wanted or unwanted or unliked)
    if query.measure is not None:
        if not alone:
            raise InvalidInput("measure= compares with one example. Leave out the text and the other terms.")
        emphasis = None if query.within is None else _emphasis(view, query.within, liked[0])
        return similarity.Measured(view, liked[0], query.measure, emphasis), []
    taught, lowering = None, []
    if len(liked) == 1 and liked[0].row is not None and not unliked:
        taught = subjects.find(view, subjects.EXAMPLE, str(liked[0].row))
    if taught is not None:
        wanted += models.of_concepts(view, [taught])
    elif alone:
        by_region = query.box is not None and liked[0].features.bags is not None
        return (similarity.SimilarRegion if by_region else similarity.Similar)(view, liked[0]), []
    elif liked:
        relevant = np.arange(len(liked) + len(unliked)) < len(liked)
        wanted.append(models.of_examples(view, examples.whole(view, liked + unliked), relevant))
    elif unliked:
        lowering.append(models.of_examples(view, examples.whole(view, unliked), np.ones(len(unliked), bool)))
    is_combined = len(wanted) > 1 or unwanted or lowering
    return (Combined(view, wanted, unwanted, lowering) if is_combined else wanted[0]), wanted


def _emphasis(view: View, set_name: str, example: examples.Example) -> Matrix | None:
    """The (1, d) emphasis that feedback has put on the features in an example's class (Eq. 6), if it has a class."""
    cluster_set = cluster_sets.named(view, set_name)
    column = class_filters.class_of(view, cluster_set, example)
    return None if column == UNASSIGNED else cm.clusters(view, cluster_set).emphasis[[column]]


def _group_limits(view: View, query: Query) -> dict[str, int]:
    """The most hits that one group may have, by the name to group by. A film has one, unless the query names films."""
    limits = {}
    if query.group_by is not None:
        if not checks.count(query.per_group, "per_group"):
            raise InvalidInput("per_group must be 1 or more.")
        limits[checks.text(query.group_by, "group_by")] = query.per_group
    if _has_films(view) and {fields.FILM, fields.SCENE}.isdisjoint([*limits, *_required_fields(query.where or {})]):
        limits[fields.FILM] = 1
    return limits


def _required_fields(where: Any) -> list[str]:
    """What a checked filter puts a condition on that every hit meets."""
    return [*where, *(name for part in where.get("$and", ()) for name in _required_fields(part))]


@derived(depends_on=[RECORDS], room=1)
def _has_films(view: View) -> bool:
    return Films(view.txn).has_parts()


def _grouped(view: View, limits: dict[str, int], chosen: Ranking, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
    """The best k with no more of a group than its limit. An image in no group always counts."""
    taken: Counter[tuple[str, Any]] = Counter()
    rows: list[int] = []
    scores: list[float] = []
    count = _FIRST_GROUPED  # not taken from k, or pages would come from different searches
    while len(rows) < k:
        found, found_scores = chosen.top(count, allowed)
        for row, score, record in zip(found.tolist(), found_scores.tolist(), view.records(found), strict=True):
            groups = [(name, group) for name in limits if (group := fields.group_of(record, name)) is not None]
            if all(taken[group] < limits[group[0]] for group in groups):
                taken.update(groups)
                rows.append(row)
                scores.append(score)
            if len(rows) == k:
                break
        if len(found) < count or len(rows) == k:
            break
        full = [key for (name, key), used in taken.items() if name == fields.FILM and used == limits[name]]
        frames = [row for key in full for row in Films(view.txn).parts(key).values()]  # a long film has thousands
        allowed, count = hits.without(view, allowed, np.array([*found, *frames])), paging.TIER_GROWTH * count
    return np.array(rows[:k], np.int64), np.array(scores[:k], np.float32)
