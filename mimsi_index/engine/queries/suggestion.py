"""`suggest`: the questions worth asking next."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import auto, ranking
from mimsi_index.engine.methods.auto import lessons
from mimsi_index.engine.methods.auto.lessons import Lesson
from mimsi_index.engine.methods.auto.rankings import Learned
from mimsi_index.engine.methods.ranking import Taught
from mimsi_index.engine.queries import filters
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import questions
from mimsi_index.neighbors.graph import EXACT_LIMIT
from mimsi_index.results import Hits, Ref, Where

MOST_QUESTIONS = 1000
_LEADERS = 160
_SAMPLE = 768
_FEW_SAMPLED = 192  # while scores read the graph, each costs ten times more


def suggest(view: View, concept: str | None, like: Ref | None, k: int, where: Where | None) -> Hits:
    if (concept is None) == (like is None):
        raise InvalidInput("Name either a concept or, with like=, an indexed example.")
    k, allowed = min(checks.count(k), view.header.count), filters.allowed(view, where)
    if k > MOST_QUESTIONS:
        raise InvalidInput(f"suggest gives {MOST_QUESTIONS:,} questions at most. Answer some, then ask again.")
    example = refs.rows(view, like)
    if not k:
        return Hits()
    taught = _for_example(view, example) if concept is None else auto.for_name(view, concept)
    judged = np.union1d(taught.judged, example)
    allowed = ranking.without(view, view.live if allowed is None else allowed, judged)
    assert allowed is not None
    rows, scores, counts = _candidates(view, taught, allowed, k)
    lesson = taught.scorer.lesson if isinstance(taught, Learned) else Lesson()
    known, chosen = lessons.judged_images(view, lesson, judged), NO_ROWS
    lots, left = 1 - np.random.default_rng(len(judged)).random(len(rows)), np.arange(len(rows))
    while len(chosen) < k and len(left):
        places, doubt = questions.pool(scores[left], counts[left], lots[left])
        images, asked = (lessons.seen(view, lesson, rows[own]) for own in (left[places], chosen))
        wanted = min(k - len(chosen), questions.BATCH)
        picks = questions.choose(view.space, images, doubt, known, asked, wanted)
        chosen = np.concatenate([chosen, left[places[picks]]])
        left = np.delete(left, places[picks] if len(picks) == wanted else places)
    return ranking.hits(view, rows[chosen], scores[chosen], taught.regions(rows[chosen]), where=where)


def _for_example(view: View, example: Rows) -> Taught:
    subject = subjects.find(view, subjects.EXAMPLE, str(example[0]))
    if subject is not None:
        return auto.for_subject(view, subject)
    return auto.for_examples(view, view.features(example), np.ones(1, bool))


def _candidates(view: View, taught: Taught, allowed: Mask, k: int) -> tuple[Rows, Vector, Vector]:
    """Rows, their scores, and how many images each stands for: all of a small index, else leaders and a sample."""
    rows = np.flatnonzero(allowed)
    size = 2 * k + (_FEW_SAMPLED if isinstance(taught, Learned) and taught.scorer.model.strength else _SAMPLE)
    if view.header.count <= EXACT_LIMIT or len(rows) <= size + _LEADERS:
        return rows, taught.scores(rows), np.ones(len(rows))
    leaders, scores = taught.top(_LEADERS, allowed)
    sample = np.setdiff1d(np.random.default_rng(len(taught.judged)).choice(rows, size, replace=False), leaders)
    counts = np.repeat([1, len(rows) / size], [len(leaders), len(sample)])
    return np.concatenate([leaders, sample]), np.concatenate([scores, taught.scores(sample)]), counts
