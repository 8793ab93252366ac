"""Audits of a concept on arrays alone, with a model that does not change. A run takes about a millisecond."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from mimsi_index.learn import estimation, sampling
from mimsi_index.learn.estimation import Predicted, Survey


@dataclass
class Population:
    truth: np.ndarray
    scores: np.ndarray

    def __post_init__(self):
        rates = sampling.sampling_rates(self.scores, self.scores)
        self.strata = sampling.stratify(self.scores, rates)
        self.rates = np.bincount(self.strata, rates) / np.bincount(self.strata)
        self.tags = np.where(self.scores >= 0.5, 0, estimation.UNTAGGED)

    @classmethod
    def generate(cls, share, separation, *, hidden=0.0, sharpness=1.0, shift=0.0, size=2000, seed=0):
        """Normal evidence. A share `hidden` of the yeses look like noes; `sharpness` and `shift` miscalibrate."""
        random = np.random.default_rng(seed)
        truth = np.arange(size) < share * size
        evidence = random.normal(size=size) + separation * (truth & (random.random(size) >= hidden))
        log_odds = logit(share) + separation * evidence - separation**2 / 2
        return cls(truth, expit(sharpness * log_odds + shift).clip(1e-6, 1 - 1e-6).astype(np.float32))

    def draw(self, count, random):
        everything = np.ones(len(self.truth), bool)
        return sampling.draw(self.strata, self.rates, np.empty(0, int), everything, count, random)

    def estimate(self, drawn, confidence=0.95):
        """The estimates once the drawn images are answered, and the true count, precision and recall."""
        rest, yes = np.delete(np.arange(len(self.truth)), drawn), self.truth[drawn, None]
        survey = Survey(
            frames=np.bincount(self.strata),
            known=np.array([[yes.sum()], [0]]),
            known_tags=np.array([yes.sum(), (~yes).sum()]),
            unknown=self._predicted(rest),
            stands_for=np.ones(len(rest)),
            checked=self._predicted(drawn),
            sampled=np.ones(len(drawn), bool),
            yes=yes,
            no=~yes,
        )
        tagged = np.append(self.truth[rest][self.tags[rest] == 0], yes[yes])
        return estimation.estimate(survey, confidence), (
            self.truth.sum(),
            tagged.sum() / max(len(tagged), 1),
            tagged.sum() / self.truth.sum(),
        )

    def simulate(self, runs, count=200):
        """How often each of the three intervals held; the count's error and width in a random sample's errors."""
        random, held, counts = np.random.default_rng(0), [], []
        for _ in range(runs):
            found, truths = self.estimate(self.draw(count, random))
            figures = zip((found.counts, found.precision, found.recall), truths, strict=True)
            held.append([own.low[0] - 1e-9 <= truth <= own.high[0] + 1e-9 for own, truth in figures])
            counts.append([own[0] for own in found.counts])
        values, lows, highs = np.array(counts).T
        size, share = len(self.truth), self.truth.mean()
        unit = size * np.sqrt(share * (1 - share) / count * (1 - count / size))
        return np.mean(held, 0), np.sqrt(np.mean((values - self.truth.sum()) ** 2)) / unit, np.mean(highs - lows) / unit

    def _predicted(self, rows):
        return Predicted(self.strata[rows], self.tags[rows], self.scores[rows, None], np.ones(len(rows)))
