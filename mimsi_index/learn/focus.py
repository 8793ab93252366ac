"""Answers that name a region: the concept then looks at each image through its most similar region."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Bags, Features, Mask, Matrix, Vector, unit
from mimsi_index.learn.space import Space

_FULLEST = 0.8  # the setting still counts for something
_SHARPNESS = 10.0


@dataclass(frozen=True)
class Focus:
    """`region` (d',) is the mean of the regions named in a yes. `share` is how far it displaces the whole image."""

    region: Vector
    share: float


def of_answers(bags: Bags, overlaps: Vector, labels: Mask, every_yes: int) -> Focus:
    """From the bags of the answers that name a region, and each of their regions' overlap with the box named."""
    weights = _named(bags, overlaps) * np.repeat(labels, bags.sizes)
    named = int(np.count_nonzero(labels))
    return Focus(weights @ bags.regions / np.float32(max(named, 1)), _FULLEST * named / max(every_yes, 1))


def embed(space: Space, focus: Focus, features: Features) -> Matrix:
    """`space.embed`, with each bag leaning toward the region nearest to the focus. Costs O(regions * d * axes)."""
    bags = features.bags
    assert bags is not None
    alike = unit(space.parts(bags.regions)) @ unit(space.parts(focus.region))
    return _leaning(space, features, _shares(bags, np.exp(_SHARPNESS * alike)), focus.share, focus.share)


def embed_named(space: Space, focus: Focus, features: Features, overlaps: Vector) -> Matrix:
    """As `embed`, for images whose answer says which region it is about."""
    assert features.bags is not None
    return _leaning(space, features, _named(features.bags, overlaps), _FULLEST, focus.share)


def _leaning(space: Space, features: Features, shares: Vector, lean: float, share: float) -> Matrix:
    assert features.bags is not None
    even = _shares(features.bags, np.ones(len(shares), np.float32))
    return space.embed(features, lean * shares + (1 - lean) * even, 1 - share)


def _named(bags: Bags, overlaps: Vector) -> Vector:
    return _shares(bags, overlaps.astype(np.float32) ** 3 + np.float32(1e-20))


def _shares(bags: Bags, weights: Vector) -> Vector:
    return weights / np.repeat(np.add.reduceat(weights, bags.offsets[:-1]), bags.sizes)
