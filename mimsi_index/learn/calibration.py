"""From evidence to probabilities, and from probabilities to a threshold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, Vector

_WIDEST_LOGIT = 12.0  # keeps predictions apart from people's 0 and 1, and from each other, in float32
_TEXT_SLOPE, _TEXT_MIDDLE = 1.3, 4.2
_SLOPE = 10.0
_ANCHORS, _ANCHOR_WEIGHTS = np.array([-5.0, -1.0, 2.0]), np.array([100.0, 6.0, 6.0])
_BEND = 5.0
_NEWTON_STEPS = 25


@dataclass(frozen=True)
class Calibration:
    """The log odds are `slope * (bent(evidence) - middle)`. `threshold` is a probability."""

    slope: float
    middle: float
    threshold: float = 0.5
    bend: float = 0.0

    def probability(self, evidence: Vector) -> Vector:
        """Increasing, and strictly between 0 and 1."""
        logits = (_bent(evidence.astype(np.float64), self.bend) - self.middle) * (self.slope / _WIDEST_LOGIT)
        return logistic(_WIDEST_LOGIT * np.tanh(logits)).astype(np.float32)


def logistic(logits: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def of_text(weight: float, baseline: float) -> Calibration:
    """For evidence that is `weight` times the text score above its baseline."""
    return Calibration(_TEXT_SLOPE / weight, weight * (_TEXT_MIDDLE - baseline))


def expected(held_out: Vector, from_text: Vector, labels: Mask, images: int) -> Calibration:
    """What to assume before the answers can calibrate themselves. Needs a yes.

    Takes the judged images' held-out evidence, the name's part of it, and the size of the collection. The bar is
    higher where the name adds to the evidence and where the examples are much alike. It is lower for one example,
    and where the examples are many, or the collection so small, that the concept must be common. Each no draws
    it to 1/2, where regression on 0 and 1 puts it in the end.
    """
    yes = int(np.count_nonzero(labels))
    text = float(from_text[labels].mean())
    agreement = (float(held_out[labels].mean()) - text - 0.4) * (yes - 1) / yes
    common = 0.3 * np.log(min(yes, 100)) + np.log1p(40 * min(yes, 8) / images)
    middle = 0.52 + 0.6 * text + 0.15 * agreement - 0.12 / yes - common / _SLOPE
    return Calibration(_SLOPE, 0.5 + (middle - 0.5) * 20 / (20 + len(labels) - yes))


def fitted(prior: Calibration, held_out: Vector, labels: Mask) -> Calibration:
    """Platt scaling on held-out evidence, starting from a prior that few answers move little. Costs O(n).

    The prior enters as made-up answers along its own curve, most of them low down, where the unjudged images are.
    Many a yes beside few a no says how people chose what to label, so the yes answers then count for less.
    """
    yes = int(np.count_nonzero(labels))
    no = len(labels) - yes
    if not yes or not no:
        return prior
    known = min(yes, no) / (min(yes, no) + 20)
    bend = _BEND * known
    evidence = _bent(np.concatenate([held_out, prior.middle + _ANCHORS / prior.slope]), bend)
    targets = np.concatenate([labels.astype(np.float64), logistic(_ANCHORS)])
    weights = np.concatenate([np.where(labels, min(1, 3 * no / yes), 1), _ANCHOR_WEIGHTS])
    slope, intercept = _logistic_fit(evidence, targets, weights)
    if slope < 0.1 * prior.slope:  # answers that contradict each other must not turn the ranking over
        slope = 0.1 * prior.slope
        intercept = np.log((yes + 1) / (no + 1)) - slope * float(evidence[: len(labels)].mean())
    # Calibrated probabilities have their best F1 at a threshold of half that F1 (Lipton et al., 2014).
    best = np.max(2 * labels[np.argsort(-held_out)].cumsum() / (yes + np.arange(1, len(labels) + 1)))
    return Calibration(slope, -intercept / slope, round(0.5 - known * (0.5 - max(float(best) / 2, 0.25)), 3), bend)


def _bent(evidence: Vector, bend: float) -> Vector:
    """Once there are many answers, evidence is itself near a probability, and its logit is steepest near 0."""
    return np.arcsinh(bend * evidence) / bend if bend else evidence


def _logistic_fit(values: Vector, targets: Vector, weights: Vector) -> tuple[float, float]:
    """Newton's method from a flat curve, whence its steps fall short rather than overshoot."""
    basis = np.stack([values, np.ones(len(values)), values * values])
    slope = intercept = 0.0
    for _ in range(_NEWTON_STEPS):
        chances = logistic(slope * values + intercept)
        by_slope, by_intercept, _ = (basis @ (weights * (targets - chances))).tolist()
        both, flat, steep = (basis @ (weights * chances * (1 - chances))).tolist()
        determinant = steep * flat - both * both + 1e-12
        step = (flat * by_slope - both * by_intercept) / determinant
        slope, intercept = slope + step, intercept + (steep * by_intercept - both * by_slope) / determinant
        if abs(step) < 0.05:
            break
    return slope, intercept
