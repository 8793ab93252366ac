"""Which tags exclude each other, judged by how each scores a few of the others' yeses."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mimsi_index.arrays import Matrix, Rows, positions_in
from mimsi_index.engine.methods.auto import scoring
from mimsi_index.engine.methods.auto.scoring import Scorer, State
from mimsi_index.learn.auto import rivals, weights

_YESES = 5
_MOST_NOES = 30  # with more, a concept has been shown what it is confused with
_LEAST_RIVALRY = 0.02


def yields(state: State) -> bool:
    """Whether rivals may take images from a concept."""
    relevant = state.training_set.relevant
    return bool(relevant.any() and np.count_nonzero(~relevant) < _MOST_NOES)


def between(scorers: Sequence[Scorer]) -> Matrix:
    """(k, k): how much concept j speaks against concept i, from 0 to 1. One without a yes has no part in it."""
    found = np.zeros((len(scorers), len(scorers)), np.float32)
    taking_part = [place for place, scorer in enumerate(scorers) if scorer.training_set.relevant.any()]
    own = [scorers[place] for place in taking_part]
    yielding = [place for place, scorer in enumerate(own) if yields(scorer.state)]
    if len(own) < 2 or not yielding:
        return found
    rows = np.unique(np.concatenate([_yeses(scorer.state)[-_YESES:] for scorer in own]))
    yes = np.stack([np.isin(rows, _yeses(scorer.state)) for scorer in own])
    log_odds = np.zeros(yes.shape, np.float32)
    for place, evidence in zip(yielding, scoring.evidence([own[p] for p in yielding], rows).T, strict=True):
        state = own[place].state
        assert state.concept is not None
        positions, present = positions_in(rows, state.support)
        evidence[positions[present]] = state.concept.held_out[present]
        log_odds[place] = state.calibration.log_odds(evidence)
    concepts = [concept for scorer in own if (concept := scorer.state.concept)]
    variety = max(own, key=lambda scorer: scorer.embedder.with_words).embedder.space.variety
    rivalry = rivals.rivalry(rivals.rivalry_features(concepts, log_odds, yes, variety), weights.fitted())[yielding]
    found[np.take(taking_part, yielding)[:, None], taking_part] = np.where(rivalry < _LEAST_RIVALRY, 0, rivalry)
    return found


def _yeses(state: State) -> Rows:
    return state.support[state.training_set.says(state.support)]
