"""`suggest`: the questions worth asking next."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Mask, Rows, Vector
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
from mimsi_index.learn.auto import questions
from mimsi_index.learn.auto.logistic import logit
from mimsi_index.learn.auto.space import BACKGROUND
from mimsi_index.results import Hits, Ref, Where

MOST_QUESTIONS = 1000
_BEST = 160
_SAMPLE, _FRESH = 384, 64
_MOST_COMPARED = 4096
_MARGIN = 1e-6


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
    rows = _candidates(view, model, hits.without(view, allowed, judged), k)
    scores = model.scores(rows)
    chosen = _questions(view, rows, logit(scores, _MARGIN) - logit(np.array(model.threshold), _MARGIN), judged, k)
    return hits.of_rows(view, rows[chosen], scores[chosen], model.regions(rows[chosen]), where=where)


def _questions(view: View, rows: Rows, log_odds: Vector, judged: Rows, k: int) -> Rows:
    """The positions of up to k rows to ask about. None is a copy of another, or of a judged image."""
    seen = {vector.tobytes() for vector in view.txn.stored_vectors(judged[-_MOST_COMPARED:])}
    pool, left = list[int](), np.arange(len(rows))
    while len(pool) < max(2 * k, questions.POOL // 2) and len(left):
        nearest = questions.pool(log_odds[left])
        for place, vector in zip(left[nearest].tolist(), view.txn.stored_vectors(rows[left[nearest]]), strict=True):
            if vector.tobytes() not in seen:
                seen.add(vector.tobytes())
                pool.append(place)
        left = np.delete(left, nearest)
    places = np.array(pool, np.int64)
    return places[questions.choose(log_odds[places], space.whitened(view, rows[places])["global"], k)]


def _of_example(view: View, example: Rows) -> ConceptModel:
    subject = subjects.find(view, subjects.EXAMPLE, str(example[0]))
    if subject is not None:
        return models.of_concepts(view, [subject])[0]
    return models.of_examples(view, view.features(example), np.ones(1, bool))


def _candidates(view: View, model: ConceptModel, allowed: Mask, k: int) -> Rows:
    """All of a small index. Else the best images, where a rare concept's doubts lie, and a sample for a common one."""
    rows, size = np.flatnonzero(allowed), 2 * k + _FRESH
    if walk.is_small(view, allowed, size + _BEST + BACKGROUND):
        return rows
    standing = space.standing_sample(view)[:BACKGROUND]  # these have been embedded already
    standing = standing[allowed[standing]]
    fresh = np.random.default_rng(len(model.judged)).choice(rows, max(size, _SAMPLE - len(standing)), replace=False)
    return np.unique(np.concatenate([model.top(_BEST, allowed)[0], standing, fresh]))
