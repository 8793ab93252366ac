"""`explain` and `mistakes`: what the answers say about one image, and about each other."""

from __future__ import annotations

from typing import Any

import numpy as np

from mimsi_index.engine import checks, examples, ranking, scoring, subjects
from mimsi_index.engine.view import View
from mimsi_index.learn.kernel import kernel
from mimsi_index.results import Explanation, Hits, Influence


def explain(view: View, concept: str, image: Any, k: int) -> Explanation:
    example, taught = examples.resolve(view, image), scoring.for_name(view, concept)
    features, model = examples.whole(view, [example]), taught.state.model
    embedded = view.space.embed(features)
    weights = model.mix @ kernel(view.space, embedded, taught.support)[:, 0] * model.weights
    order = np.argsort(-np.abs(weights))[: checks.count(k)]
    rows = taught.state.support[order].astype(np.int64)
    influences = list(map(Influence, view.ids(rows), (taught.scores(rows) == 1).tolist(), weights[order].tolist()))
    text = float(embedded.vectors[0] @ model.text)
    if example.row is None:
        return Explanation("", concept, taught.outside(features), "predicted", None, influences, text)
    own = np.array([example.row])
    source = "user" if example.row in taught.judged else "predicted"
    return Explanation(
        view.ids(own)[0], concept, float(taught.scores(own)[0]), source, taught.regions(own)[0], influences, text
    )


def mistakes(view: View, concept: str, k: int) -> Hits:
    taught = scoring.for_subject(view, subjects.get(view, subjects.CONCEPT, concept))
    rows, scores = taught.state.support.astype(np.int64), taught.state.model.probability(taught.state.model.held_out)
    said = taught.scores(rows) == 1
    doubt = np.where(said, 1 - scores, scores)
    order = np.argsort(-doubt)[: min(checks.count(k), int((doubt > 0.5).sum()))]
    return ranking.hits(view, rows[order], scores[order], None, said[order].tolist())
