"""What a concept's name says about an image, and how far the answers bear it out."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, TextVector, Vector, unit
from mimsi_index.learn.calibration import logistic
from mimsi_index.learn.space import Space

PRESENT = 5.0  # the text score that some image reaches if the collection shows what the name says
_COSINE_UNIT = 1 / 28  # how far the cosine of an image and an unrelated, centred text strays from 0
_SPREADS = 0.01, 0.12
_NUMBERED = re.compile(r"[^\W\d]*[ #-]?\d+")
_WORD_ODDS, _NUMBERED_ODDS = 1.8, -3.0
_WITNESS = 2.5  # the log odds that one yes adds for each unit of text score above the bar
_BAR = 0.5


@dataclass(frozen=True)
class Reading:
    """A name's *text score*: about 0 with a spread of 1 over unrelated images, and 4 or more for a match.

    `linear_scores(images, form)` is the score less `baseline`, its mean over the collection.
    `direction` (d,) gives the same from a stored vector or region, up to a constant.
    """

    form: Vector
    baseline: float
    direction: Vector
    odds: float  # that the name means something, as a logarithm, before any answer


def read(space: Space, name: TextVector) -> Reading:
    """Without a neutral text there is no absolute zero, and scores are relative to the collection."""
    direction = unit(name.vector)
    direction /= np.float32(_COSINE_UNIT if name.centered else np.clip(space.spread(direction), *_SPREADS))
    odds = _NUMBERED_ODDS if _NUMBERED.fullmatch(name.text) else _WORD_ODDS
    return Reading(space.ratio_form(direction), space.mean_score(direction) * name.centered, direction, odds)


def trust(reading: Reading, scores: Vector, labels: Mask, best: float = PRESENT) -> float:
    """The chance that the name describes the concept, from the (n,) judged images' scores above the baseline.

    A yes counts for the name as far as it outscores the rejected images, and against it otherwise. `best` is the
    highest text score in the collection: a name that matches nothing starts with lower odds.
    """
    if not labels.any():
        return 1.0
    rejected = scores[~labels]
    bar = _BAR + (rejected - _BAR).clip(0).sum() / (len(rejected) + 2)
    odds = reading.odds + min(best - PRESENT, 0) + _WITNESS * (scores[labels] - bar).clip(-3, 3).sum()
    return float(logistic(odds))
