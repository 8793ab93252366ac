"""`suggest`: the questions worth asking next."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import hits, refs
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import models
from mimsi_index.engine.methods.protocol import ConceptModel
from mimsi_index.engine.queries import filters
from mimsi_index.engine.retrieval import space, walk
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import questions
from mimsi_index.results import Hits, Ref, Where

MOST_QUESTIONS = 1000
_BEST = 160
_SAMPLE = 384


@reads
def suggest(view: View, concept: str | None, like: Ref | None, k: int, where: Where | None) -> Hits:
    if (concept is None) == (like is None):
        raise InvalidInput("Name either a concept or, with like=, an indexed example.")
    k, allowed = min(checks.count(k), view.header.count), filters.allowed(view, where)
    if k > MOST_QUESTIONS:
        raise InvalidInput(f"suggest gives {MOST_QUESTIONS:,} questions at most. Answer some, then ask again.")
    example = refs.rows(view, like)
    if not k:
        return Hits()
    model = _of_example(view, example) if concept is None else models.of_name(view, concept)
    judged = np.union1d(model.judged, example)
    rows, scores, counts = _candidates(view, model, hits.without(view, allowed, judged), k)
    known, chosen = space.embedded(view, judged), NO_ROWS
    lots, left = 1 - np.random.default_rng(len(judged)).random(len(rows)), np.arange(len(rows))
    while len(chosen) < k and len(left):
        places, doubt = questions.pool(scores[left], counts[left], lots[left])
        images, asked = space.embedded(view, rows[left[places]]), space.embedded(view, rows[chosen])
        wanted = min(k - len(chosen), questions.BATCH)
        picks = questions.choose(space.current(view), images, doubt, known, asked, wanted)
        chosen = np.concatenate([chosen, left[places[picks]]])
        left = np.delete(left, places[picks] if len(picks) == wanted else places)
    return hits.of_rows(view, rows[chosen], scores[chosen], model.regions(rows[chosen]), where=where)


def _of_example(view: View, example: Rows) -> ConceptModel:
    subject = subjects.find(view, subjects.EXAMPLE, str(example[0]))
    if subject is not None:
        return models.of_concepts(view, [subject])[0]
    return models.of_examples(view, view.features(example), np.ones(1, bool))


def _candidates(view: View, model: ConceptModel, allowed: Mask, k: int) -> tuple[Rows, Vector, Vector]:
    """Rows, their scores, and how many images each stands for: all of a small index, else the best and a sample."""
    rows, size = np.flatnonzero(allowed), 2 * k + _SAMPLE
    if walk.is_small(view, allowed, size + _BEST):
        return rows, model.scores(rows), np.ones(len(rows))
    best, scores = model.top(_BEST, allowed)
    sample = np.setdiff1d(np.random.default_rng(len(model.judged)).choice(rows, size, replace=False), best)
    counts = np.repeat([1, len(rows) / size], [len(best), len(sample)])
    return np.concatenate([best, sample]), np.concatenate([scores, model.scores(sample)]), counts
