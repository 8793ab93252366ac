"""`suggest`: the questions worth asking next."""

from __future__ import annotations

import numpy as np

from mimsi_index.engine import checks, filters, ranking, refs, scoring, subjects
from mimsi_index.engine.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Hits, Ref, Where


def suggest(view: View, concept: str | None, like: Ref | None, k: int, where: Where | None) -> Hits:
    if (concept is None) == (like is None):
        raise InvalidInput("Name either a concept or, with like=, an indexed example.")
    k, allowed = checks.count(k), filters.allowed(view, where)
    if not view.header.count:
        return Hits()
    if concept is not None:
        taught = scoring.for_name(view, concept)
    else:
        row = refs.rows(view, like)
        subject = subjects.find(view, subjects.EXAMPLE, str(row[0]))
        allowed = ranking.without(view, allowed, row)
        taught = (
            scoring.for_subject(view, subject)
            if subject
            else scoring.for_examples(view, view.features(row), np.ones(1, bool))
        )
    rows, scores = taught.top(max(200, 4 * k), ranking.without(view, allowed, taught.judged))
    order = np.argsort(np.abs(scores - 0.5))[:k]
    return ranking.hits(view, rows[order], scores[order], taught.regions(rows[order]))
