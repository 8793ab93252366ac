"""A partition of a picture, and statistics over its parts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Matrix

Codes = NDArray[np.uint8]


def halved(maps: Matrix) -> Matrix:
    """The means of 2 x 2 blocks of (..., h, w) maps with even sides."""
    rows = maps[..., ::2, :] + maps[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


@dataclass(frozen=True)
class Regions:
    """An (h, w) map of region numbers below `count`. A place marked `count` belongs to no region."""

    labels: Codes
    count: int

    @classmethod
    def whole(cls, height: int, width: int) -> Regions:
        return cls(np.zeros((height, width), np.uint8), 1)

    def enlarged(self, factor: int) -> Regions:
        return Regions(self.labels.repeat(factor, 0).repeat(factor, 1), self.count)

    @cached_property
    def _members(self) -> NDArray[np.bool_]:
        return self.labels == np.arange(self.count, dtype=np.uint8)[:, None, None]

    @cached_property
    def _shares(self) -> Matrix:
        members = self._members.reshape(self.count, -1).astype(np.float32)
        return members / members.sum(1, keepdims=True)

    def means(self, maps: Matrix) -> Matrix:
        """The mean of (..., h, w) maps in each region; (count, ...)."""
        return (self._shares @ maps.reshape(-1, self.labels.size).T).reshape(self.count, *maps.shape[:-2])

    def histograms(self, codes: Codes, bins: int, weights: Codes | None = None) -> Matrix:
        """The (count, bins) share of each region that has each of the (h, w) codes, optionally weighted."""
        keys = (self.labels * np.intp(bins) + codes).ravel()
        totals = np.bincount(keys, None if weights is None else weights.ravel(), (self.count + 1) * bins)
        return totals.reshape(-1, bins)[:-1].astype(np.float32) * self._shares.max(1, keepdims=True)

    def boxes(self) -> Matrix:
        """The (count, 4) bounding boxes, as (left, top, right, bottom) in fractions of the picture."""
        spans = [self._members.any(1), self._members.any(2)]
        starts = [span.argmax(1) / span.shape[1] for span in spans]
        ends = [1 - span[:, ::-1].argmax(1) / span.shape[1] for span in spans]
        return np.stack(starts + ends, 1).astype(np.float32)
