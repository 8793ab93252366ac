"""The array types that every layer shares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# float32 and int64 unless a docstring says otherwise; numpy's type stubs cannot follow a width through arithmetic.
Vector = NDArray[np.floating]
Matrix = NDArray[np.floating]
Rows = NDArray[np.signedinteger]
Mask = NDArray[np.bool_]
Metric = Literal["cosine", "l2", "l1"]

NO_ROWS: Rows = np.empty(0, np.int64)


def unit(vectors: Matrix) -> Matrix:
    """The vectors scaled to length 1 along the last axis. A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, np.float32(1e-30))


def as_float32(values: NDArray[np.floating]) -> Matrix:
    """Finite values as a new float32 array. For float16, moving the bits is four times faster than numpy's cast."""
    if values.dtype != np.float16:
        return values.astype(np.float32)
    bits = values.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= np.int32(-0x70000001)  # keep the sign, drop its copies in the exponent
    widened = bits.view(np.float32)
    widened *= np.float32(2.0**112)
    return widened


def chunks(values: NDArray[Any], size: int) -> Iterator[NDArray[Any]]:
    """Consecutive views of at most `size` rows."""
    return (values[start : start + size] for start in range(0, len(values), size))


def positions_in(ordered: Rows, rows: Rows) -> tuple[Rows, Mask]:
    """Where each of `rows` stands in an ascending array, and whether it is there at all."""
    if not len(ordered):
        return np.zeros(rows.shape, np.int64), np.zeros(rows.shape, bool)
    positions = np.minimum(np.searchsorted(ordered, rows), len(ordered) - 1)
    return positions, ordered[positions] == rows


def offsets_of(sizes: Sequence[int] | Rows) -> Rows:
    """The (n + 1,) boundaries of n consecutive runs of the given sizes."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


@dataclass(frozen=True)
class Bags:
    """n bags of regions, end to end: bag i is `regions[offsets[i]:offsets[i + 1]]`. No bag is empty."""

    regions: Matrix
    offsets: Rows

    @classmethod
    def of(cls, bags: Sequence[Matrix]) -> Bags:
        return cls(np.concatenate(bags), offsets_of([len(bag) for bag in bags]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, position: int) -> Matrix:
        return self.regions[self.offsets[position] : self.offsets[position + 1]]

    @property
    def sizes(self) -> Rows:
        return self.offsets[1:] - self.offsets[:-1]

    def argmax(self, values: Vector) -> Rows:
        """The place in each bag of the largest of one value a region."""
        order = np.lexsort((-values, np.repeat(np.arange(len(self)), self.sizes)))
        return order[self.offsets[:-1]] - self.offsets[:-1]

    def take(self, positions: Rows) -> Bags:
        sizes = self.offsets[positions + 1] - self.offsets[positions]
        offsets = offsets_of(sizes)
        regions = np.repeat(self.offsets[positions] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return Bags(self.regions.take(regions, axis=0), offsets)


@dataclass(frozen=True)
class Features:
    """The (n, d) global vectors of n images and, in an index that has them, their bags and (n, e) middle layers.

    A row of zeros in `middle` stands for an image that came without one, such as a bare vector.
    """

    vectors: Matrix
    bags: Bags | None = None
    middle: Matrix | None = None

    @classmethod
    def join(cls, parts: Sequence[Features]) -> Features:
        vectors, bags, middle = np.concatenate([part.vectors for part in parts]), None, None
        if own := [part.bags for part in parts if part.bags is not None]:
            sizes = np.concatenate([part.sizes for part in own])
            bags = Bags(np.concatenate([part.regions for part in own]), offsets_of(sizes))
        if widths := [part.middle.shape[1] for part in parts if part.middle is not None]:
            middle = np.concatenate([part.middle_or_zeros(widths[0]) for part in parts])
        return cls(vectors, bags, middle)

    def __len__(self) -> int:
        return len(self.vectors)

    def take(self, positions: Rows) -> Features:
        bags = None if self.bags is None else self.bags.take(positions)
        return Features(self.vectors[positions], bags, None if self.middle is None else self.middle[positions])

    def middle_or_zeros(self, width: int) -> Matrix:
        return np.zeros((len(self), width), np.float32) if self.middle is None else self.middle


@dataclass(frozen=True)
class Links:
    """The k neighbours of n images, nearest first, and their LNP weights; both (n, k).

    An unused place has neighbour -1 and weight 0. An image's weights sum to 1, or to 0 if it has no neighbour.
    """

    neighbors: Rows
    weights: Matrix


def overlaps(boxes: Matrix, box: Sequence[float]) -> Vector:
    """The intersection over union of (n, 4) boxes with one box."""
    sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
    shared = sides.clip(0).prod(1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1) + (box[2] - box[0]) * (box[3] - box[1])
    return shared / (areas - shared)


@dataclass(frozen=True)
class TextVector:
    """k phrases, one a line, and their (k, d) vectors."""

    text: str
    vectors: Matrix
