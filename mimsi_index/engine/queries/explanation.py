"""`explain`, `mistakes` and `prototype`: what the answers say about one image, and about each other."""

from __future__ import annotations

from typing import Any

import numpy as np

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.judgments import subjects, votes
from mimsi_index.engine.methods import models, prototypes
from mimsi_index.engine.queries import examples
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.neighbors import exact
from mimsi_index.results import Explanation, Hits, Influence, Prototype


@reads
def explain(view: View, concept: str, image: Any, k: int) -> Explanation:
    """A removed image may still count in the score, but is not listed."""
    k, example = checks.count(k), examples.resolve(view, image)
    if not view.header.count:
        raise InvalidInput(f"{view.engine.path.name} is empty. Add some images first.")
    subject, model = subjects.find(view, subjects.CONCEPT, concept), models.of_name(view, concept)
    name, features = concept if subject is None else subject.name, examples.whole(view, [example])
    found = model.explain(features, example.row)
    listed = np.flatnonzero(view.live[model.judged] & (found.weights != 0))
    listed = listed[exact.best(np.abs(found.weights[listed]), k)]
    columns = view.ids(model.judged[listed]), model.relevant[listed].tolist(), found.weights[listed].tolist()
    influences = list(map(Influence, *columns))
    if example.row is None:
        score = float(models.outside_scores([model], features)[0, 0])
        return Explanation("", name, score, "predicted", example.region_for(model), influences, found.text_weight)
    own = np.array([example.row])
    return Explanation(
        view.ids(own)[0],
        name,
        float(model.scores(own)[0]),
        "user" if example.row in model.judged else "predicted",
        model.regions(own)[0],
        influences,
        found.text_weight,
    )


@reads
def mistakes(view: View, concept: str, k: int) -> Hits:
    """The answers that a model fitted without them takes to be more likely wrong than right."""
    k, subject = checks.count(k), subjects.get(view, subjects.CONCEPT, concept)
    tally = votes.teaching(view, subject)
    if len(tally.rows) < 2 or not tally.relevant.any() or not view.header.count:
        return Hits()
    (model,) = models.of_concepts(view, [subject])
    (scores,) = model.held_out_scores_of([model], None, grouped=False)
    doubt = np.where(model.relevant, 1 - scores, scores) * view.live[model.judged]
    order = exact.best(doubt, min(k, int(np.count_nonzero(doubt > 0.5))))
    return hits.of_rows(view, model.judged[order], scores[order], None, model.relevant[order].tolist())


@reads
def prototype(view: View, concept: str) -> Prototype:
    subject = subjects.get(view, subjects.CONCEPT, concept)
    if not votes.shown(view, subject).relevant.any():
        raise InvalidInput(f"{subject.name!r} has no prototype yet. Mark an image as relevant to it first.")
    if not view.header.encoder.region_dimension:
        raise InvalidInput(
            f"{view.engine.path.name} holds no regions, so {subject.name!r} has no prototype. "
            "Use an encoder that gives regions, or pass bags= to add_vectors."
        )
    (model,) = models.of_concepts(view, [subject])
    region = prototypes.current(view, subject, model.has_exact_prototype)
    rows = np.array([region.row])
    (hit,) = hits.of_rows(view, rows, np.ones(1), hits.boxes(view, rows, np.array([region.place])))
    bags = view.txn.bags(rows)
    assert bags is not None
    return Prototype(subject.name, hit.id, hit.path, hit.region, bags.regions[region.place], model.alpha)
