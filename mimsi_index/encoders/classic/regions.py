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


def padded(maps: Matrix, before: int, after: int) -> Matrix:
    """(c, h, w) maps with their edges repeated. At this size, `np.pad` spends most of its time on its options."""
    count, height, width = maps.shape
    wider = np.empty((count, before + height + after, before + width + after), maps.dtype)
    rows = wider[:, before : before + height]
    rows[..., :before], rows[..., before : before + width], rows[..., before + width :] = (
        maps[..., :1],
        maps,
        maps[..., -1:],
    )
    wider[:, :before], wider[:, before + height :] = rows[:, :1], rows[:, -1:]
    return wider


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
        """The mean of (..., c, h, w) maps in each region; (count, ..., c)."""
        # One large product would wake BLAS's threads, which then spin on the cores that decode.
        return np.moveaxis(maps.reshape(*maps.shape[:-2], -1) @ self._shares.T, -1, 0)

    def histograms(self, codes: NDArray[np.unsignedinteger], bins: int) -> Matrix:
        """The (count, bins) share of each region that has each of the (h, w) codes."""
        keys = self.labels * np.uint16(bins) + codes
        totals = np.bincount(keys.ravel(), minlength=(self.count + 1) * bins).reshape(-1, bins)[:-1].astype(np.float32)
        return totals / totals.sum(1, keepdims=True)

    def boxes(self) -> Matrix:
        """The (count, 4) bounding boxes, as (left, top, right, bottom) in fractions of the picture."""
        spans = [self._members.max(1), self._members.max(2)]
        starts = [span.argmax(1) / span.shape[1] for span in spans]
        ends = [1 - span[:, ::-1].argmax(1) / span.shape[1] for span in spans]
        return np.stack(starts + ends, 1).astype(np.float32)
