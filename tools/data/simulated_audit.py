"""Audits of a concept on arrays alone, with a model that does not learn from them. A run takes a few milliseconds."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import expit, logit

from mimsi_index.arrays import NO_ROWS, Mask, Matrix, Rows, Vector
from mimsi_index.learn import estimation, sampling
from mimsi_index.learn.estimation import UNTAGGED, Estimates, Predicted, Survey

BUDGET = 200

Figure = tuple[float, float, float]  # a value, and the ends of its interval


@dataclass(frozen=True)
class Outcome:
    """One run. The count's error and width are in standard errors of a simple random sample."""

    count_held: bool
    precision_held: bool
    recall_held: bool
    error: float
    width: float

    @classmethod
    def of(cls, count: Figure, precision: Figure, recall: Figure, truth: Mask, tagged: Mask) -> Outcome:
        right, unit = (truth & tagged).sum(), standard_error(truth)
        return cls(
            holds(count, truth.sum()),
            not tagged.any() or holds(precision, right / tagged.sum()),
            holds(recall, right / truth.sum()),
            (count[0] - truth.sum()) / unit,
            (count[2] - count[1]) / unit,
        )


def holds(figure: Figure, truth: float) -> bool:
    return bool(figure[1] - 1e-6 <= truth <= figure[2] + 1e-6)


def standard_error(truth: Mask) -> float:
    """Of the count from a simple random sample of BUDGET images, without replacement."""
    share, images = truth.mean(), len(truth)
    return images * math.sqrt(share * (1 - share) / BUDGET * (images - BUDGET) / (images - 1))


def columns(outcomes: list[Outcome]) -> Matrix:
    return np.array([astuple(outcome) for outcome in outcomes]).T


class Population:
    """Images with their truth and their scores. Those that score exactly 0 or 1 are judged."""

    def __init__(self, truth: Mask, scores: Vector, threshold: float = 0.5) -> None:
        self.truth, self.scores, self.tags = truth, scores, np.where(scores >= threshold, 0, UNTAGGED)
        self._open = (scores > 0) & (scores < 1)
        rates = sampling.sampling_rates(scores[self._open], scores[self._open])
        own = sampling.stratify(scores[self._open], rates)
        self._rates, self._frames = np.bincount(own, rates) / np.bincount(own), np.bincount(own)
        self._strata = np.full(len(truth), sampling.OUTSIDE)
        self._strata[self._open] = own

    @classmethod
    def generate(
        cls,
        share: float,
        separation: float,
        *,
        hidden: float = 0,
        sharpness: float = 1,
        shift: float = 0,
        size: int = 2000,
    ) -> Population:
        """Normal evidence. A share `hidden` of the yeses look like noes; `sharpness` and `shift` miscalibrate."""
        random, truth = np.random.default_rng(1), np.arange(size) < share * size
        evidence = random.normal(size=size) + separation * (truth & (random.random(size) >= hidden))
        log_odds = logit(share) + separation * evidence - separation**2 / 2
        return cls(truth, expit(sharpness * log_odds + shift).clip(1e-6, 1 - 1e-6).astype(np.float32))

    def draw(self, random: np.random.Generator) -> Rows:
        return sampling.draw(self._strata, self._rates, NO_ROWS, self._open, BUDGET, random)

    def estimate(self, drawn: Rows) -> Estimates:
        """Once the drawn images are answered."""
        unknown, yes = np.setdiff1d(np.flatnonzero(self._open), drawn, assume_unique=True), self.truth[drawn, None]
        known = np.delete(self.truth, unknown)
        survey = Survey(
            frames=self._frames,
            known=np.array([[known.sum()], [0.0]]),
            known_tags=np.array([known.sum(), (~known).sum()], float),
            unknown=self._predicted(unknown),
            stands_for=np.ones(len(unknown)),
            checked=self._predicted(drawn),
            sampled=np.ones(len(drawn), bool),
            yes=yes,
            no=~yes,
        )
        return estimation.estimate(survey, 0.95)

    def simulate(self, runs: int, random: np.random.Generator) -> list[Outcome]:
        outcomes = []
        for _ in range(runs):
            drawn, tagged = self.draw(random), self.tags == 0
            found, tagged[drawn] = self.estimate(drawn), self.truth[drawn]
            figures = (tuple(np.ravel(own)) for own in (found.counts, found.precision, found.recall))
            outcomes.append(Outcome.of(*figures, self.truth, tagged))
        return outcomes

    def _predicted(self, rows: Rows) -> Predicted:
        return Predicted(self._strata[rows], self.tags[rows], self.scores[rows, None], np.ones(len(rows)))
