"""The fitted weights: tables of named numbers, written by the fitting command."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mimsi_index.arrays import Vector

Weights = dict[str, dict[str, float]]


@functools.cache
def fitted() -> Weights:
    weights: Weights = json.loads(Path(__file__).with_name("weights.json").read_text("utf-8"))
    return weights


def weighted_sum(table: Mapping[str, float], features: Mapping[str, Vector | float]) -> Vector:
    """A feature that is missing counts as 0."""
    return np.asarray(sum([weight * features[name] for name, weight in table.items() if name in features]))
