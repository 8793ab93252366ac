"""`explain` and `mistakes`: what the answers say about one image, and about each other."""

from __future__ import annotations

from typing import Any

import numpy as np

from mimsi_index.engine import checks
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import auto, ranking
from mimsi_index.engine.methods.auto import fitting, lessons, rankings, texts
from mimsi_index.engine.methods.auto.rankings import Learned
from mimsi_index.engine.queries import annotation, examples
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import evidence
from mimsi_index.neighbors import exact
from mimsi_index.results import Explanation, Hits, Influence


def explain(view: View, concept: str, image: Any, k: int) -> Explanation:
    """Under `method="lnp"` the score and the region are that method's, and the weights the default learner's."""
    k, example = checks.count(k), examples.resolve(view, image)
    if not view.header.count:
        raise InvalidInput(f"{view.engine.path.name} is empty. Add some images first.")
    subject, taught = subjects.find(view, subjects.CONCEPT, concept), auto.for_name(view, concept)
    learned = taught if subject is None else rankings.by_default_learner(view, [subject])[0]
    assert isinstance(learned, Learned)
    scorer, features = learned.scorer, examples.whole(view, [example])
    rows, relevant = learned.judged[scorer.used], learned.relevant[scorer.used]
    seen = lessons.seen_outside(view, scorer.lesson, features)[0]
    weights, text_weight = evidence.influences(view.space, scorer.compact, scorer.support, relevant, seen)
    order = exact.best(np.abs(weights), k)
    influences = list(map(Influence, view.ids(rows[order]), relevant[order].tolist(), weights[order].tolist()))
    name = concept if subject is None else subject.name
    if example.row is None:
        region = annotation.outside_region(taught, example)
        return Explanation("", name, taught.outside(features), "predicted", region, influences, text_weight)
    own = np.array([example.row])
    score, region = float(taught.scores(own)[0]), taught.regions(own)[0]
    source = "user" if example.row in taught.judged else "predicted"
    return Explanation(view.ids(own)[0], name, score, source, region, influences, text_weight)  # type: ignore[arg-type]


def mistakes(view: View, concept: str, k: int) -> Hits:
    """The answers that a model fitted without them takes to be more likely wrong than right."""
    k, subject = checks.count(k), subjects.get(view, subjects.CONCEPT, concept)
    lesson = lessons.of_subject(view, subject)
    if len(lesson.rows) < 2 or not lesson.relevant.any():
        return Hits()
    (fit,) = fitting.fit(view, [lesson], [texts.available(view, subject)])
    scores = fit.model.calibration.probability(fit.held_out)
    doubt = np.where(lesson.relevant, 1 - scores, scores)
    order = exact.best(doubt, min(k, int(np.count_nonzero(doubt > 0.5))))
    return ranking.hits(view, lesson.rows[order], scores[order], None, lesson.relevant[order].tolist())
