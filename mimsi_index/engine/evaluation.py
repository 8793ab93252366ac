"""`evaluate`: how well the answers so far predict each other."""

from __future__ import annotations

import numpy as np

from mimsi_index.engine import scoring, subjects
from mimsi_index.engine.view import View
from mimsi_index.results import Evaluation


def evaluate(view: View, concept: str | None, folds: int, group_by: str | None) -> list[Evaluation]:
    every = [s for s in subjects.every(view, subjects.CONCEPT) if not s.hidden]
    found = []
    for subject in every if concept is None else [subjects.get(view, subjects.CONCEPT, concept)]:
        taught = scoring.for_subject(view, subject)
        truth = taught.scores(taught.state.support.astype(np.int64)) == 1
        scores = taught.state.model.probability(taught.state.model.held_out)
        counts = subject.name, int(truth.sum()), int((~truth).sum())
        if min(counts[1:]) < 2:
            found.append(Evaluation(*counts))
            continue
        tagged, ranked = scores >= taught.threshold, truth[np.argsort(-scores)]
        ap = (ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].mean()
        right = (tagged & truth).sum()
        found.append(
            Evaluation(
                *counts, float(right / max(tagged.sum(), 1)), float(right / truth.sum()), float(ap), taught.threshold
            )
        )
    return found
