"""From evidence to scores: where to draw the line, and how sharp it is.

Answers are chosen, not sampled, so a curve through them alone is too timid. Each of a grid of thresholds is instead
judged by what the answers, the background's shape, its neighbour graph and the name say of it. The threshold is their
weighted mean.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Rows, Vector
from mimsi_index.learn.auto.logistic import logistic
from mimsi_index.learn.auto.probes import softmax
from mimsi_index.learn.auto.weights import Weights, weighted_sum

EXCLUSION = -1.8  # the `log_odds` from which `none_of` removes an image: a miss there costs more than a false alarm
# The bounds of the curve: the logs of its two slopes, and its shift. At the threshold of best F1, a calibrated chance
# is half that F1 (Lipton et al., 2014). Keeping it near a half also keeps a cut at 0.5 close to the default tags.
CURVE_TERMS = {"above": (-1.0, 2.5), "below": (-1.0, 2.5), "shift": (-0.6, 0.0)}
_WIDEST_LOGIT = 12.0
_CURVE_FEATURES = "cohesion", "share", "density", "odds", "f1", "recall"
_STEPS = 40
_SOFTNESS = 0.25  # in deviations of the background


@dataclass(frozen=True)
class Calibration:
    """`threshold` is the evidence of best expected F1. There, the log odds of showing the concept are `shift`.

    They rise by `slope` for each unit of evidence above it, and fall by `taper` times that below it.
    """

    threshold: float
    slope: float
    shift: float
    taper: float = 1.0

    def log_odds(self, evidence: Vector) -> Vector:
        """Relative to the threshold: positive for an image that should be tagged."""
        above = np.float32(self.slope) * (evidence - np.float32(self.threshold))
        return np.where(above > 0, above, np.float32(self.taper) * above)

    def chance(self, log_odds: Vector) -> Vector:
        """The probability for some `log_odds`. It rises with them, and stays strictly between 0 and 1 in float32."""
        logits = _WIDEST_LOGIT * np.tanh((log_odds.astype(np.float64) + self.shift) / _WIDEST_LOGIT)
        return logistic(logits).astype(np.float32)

    @property
    def chance_at_threshold(self) -> float:
        return float(self.chance(np.zeros(1))[0])


@dataclass(frozen=True)
class Candidates:
    """(k,) thresholds, (k,) features of each by name, the table of weights that applies, and facts common to all."""

    thresholds: Vector
    features: dict[str, Vector]
    regime: str
    facts: dict[str, float]

    @classmethod
    def of(
        cls, background: Vector, neighbors: Rows, held_out: Vector, relevant: Mask, words: Vector | None, meaning: float
    ) -> Candidates:
        """Takes z-scored evidence: (b,) of the background and (n,) of the answers; the background's `word_evidence`.

        Costs O(b log b + k (b + n)).
        """
        yeses, noes = held_out[relevant], held_out[~relevant]
        ordered = np.sort(background)
        top = max(float(ordered[-max(len(ordered) // 400, 1) :].mean()), 0.5)
        highest = max(float(ordered[-1]), top) + (0.5 if len(yeses) else 4)
        thresholds = np.linspace(-1, highest, _STEPS, dtype=np.float32)
        features = _of_background(thresholds, background, ordered, neighbors, top)
        if len(yeses):
            features |= _of_answers(thresholds, yeses, noes, features["share"])
        if words is not None:
            features |= _of_name(thresholds, background, words, min(max(meaning, 0), 1), bool(len(yeses)))
        regime = "words" if not len(yeses) else "mixed" if len(noes) else "one_yes" if len(yeses) == 1 else "yeses"
        facts = {
            "bias": 1.0,
            "yeses": float(np.log1p(min(len(yeses), 256))),
            "noes": float(np.log1p(min(len(noes), 256))),
            "top": float(np.log(top)),
        }
        if words is not None and not len(yeses):
            facts |= {"meaning": min(max(meaning, 0), 1), "best_odds": float(np.sort(words)[-5:].mean()) / 2 + 1}
        return cls(thresholds, features, regime, facts)

    def chosen(self, weights: Weights) -> tuple[float, dict[str, float]]:
        """The threshold, and the facts that decide the curve through it."""
        shares = softmax(weighted_sum(weights[f"threshold.{self.regime}"], self.features), 0)
        threshold = float(shares @ self.thresholds)
        at = {key: float(shares @ self.features[key]) for key in _CURVE_FEATURES if key in self.features}
        return threshold, self.facts | at

    @property
    def curve(self) -> str:
        """The table of weights for the curve."""
        return "curve.words" if self.regime == "words" else "curve.taught"

    def calibration(self, weights: Weights) -> Calibration:
        threshold, facts = self.chosen(weights)
        terms = (
            low + (high - low) * logistic(weighted_sum(weights[f"{self.curve}.{term}"], facts))
            for term, (low, high) in CURVE_TERMS.items()
        )
        above, below, shift = map(float, terms)
        return Calibration(threshold, float(np.exp(above)), shift, float(np.exp(below - above)))


def _of_background(
    thresholds: Vector, scores: Vector, ordered: Vector, neighbors: Rows, top: float
) -> dict[str, Vector]:
    b = len(ordered)
    below = np.searchsorted(ordered, thresholds)
    above = b - below
    share = np.log((above + 0.5) / (b + 1)) / 2 + 2
    near = np.searchsorted(ordered, thresholds + _SOFTNESS) - np.searchsorted(ordered, thresholds - _SOFTNESS)
    links = np.sort(np.minimum(scores[:, None], scores[neighbors]), axis=None)
    inside = (len(links) - np.searchsorted(links, thresholds)) / neighbors.shape[1]
    raised = np.maximum(ordered, 0) ** 2  # Otsu's criterion on these looks for the gap below the upper tail
    sums = np.concatenate([[0], np.cumsum(raised - raised.mean())])[below]
    height = np.minimum(thresholds / top, 2)
    otsu = sums**2 / np.maximum(above * below, 1) / (raised.var() + 1e-6)
    density, cohesion = np.log((near + 2) / (above + 2)), (inside - above**2 / b) / (above + 3)
    return {
        "level": thresholds / 3,
        "level_squared": (thresholds / 3) ** 2,
        "height": height,
        "height_squared": height**2,
        "share": share,
        "share_squared": share**2,
        "empty": 1 / (1.0 + above),
        "density": density,
        "density_squared": density**2,
        "cohesion": cohesion,
        "cohesion_squared": cohesion**2,
        "otsu": otsu,
        "otsu_of_best": otsu / (otsu.max() + 1e-6),
    }


def _of_answers(thresholds: Vector, yeses: Vector, noes: Vector, share: Vector) -> dict[str, Vector]:
    kept = logistic((yeses - thresholds[:, None]) / _SOFTNESS).sum(1)
    admitted = logistic((noes - thresholds[:, None]) / _SOFTNESS).sum(1)
    recall = (kept + 0.5) / (len(yeses) + 1)
    typical = np.clip(thresholds / max(float(yeses.mean()), 0.5), -1, 2)
    f1 = 2 * kept / (kept + admitted + len(yeses))
    return {
        "recall": recall,
        "log_recall": np.log(recall),
        "typical": typical,
        "typical_squared": typical**2,
        "admitted": admitted / (len(noes) + 1),
        "f1": f1,
        "sure_f1": f1 * np.sqrt(len(yeses) * len(noes) / (len(yeses) + len(noes))) / 2,
        "share_if_right": share * (len(yeses) / (len(yeses) + len(noes)) - 0.5),
    }


def _of_name(thresholds: Vector, scores: Vector, words: Vector, meaning: float, taught: bool) -> dict[str, Vector]:
    """The name's log odds at each threshold, from a line through the background's mean and its best images."""
    best = np.argsort(-scores)[: max(len(scores) // 100, 1)]
    rise = (words[best].mean() - words.mean()) / max(float(scores[best].mean()), 0.5)
    odds = words.mean() + rise * thresholds + 4
    if taught:
        return {"odds": meaning**2 * odds, "odds_squared": meaning**2 * odds**2}
    return {"odds": odds, "odds_squared": odds**2, "odds_if_meaningless": odds * (1 - meaning)}
