"""Where the tiles of a scene lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from mimsi_index.errors import InvalidInput

MAX_TILE_SIDE = 4096
MAX_TILES = 2_000_000


@dataclass(frozen=True)
class Tiling:
    """How to cut scenes: square tiles of `size` pixels that share the fraction `overlap` with each neighbour.

    `bands` are the one or three bands to show, as grey or as red, green and blue, counted from 1.
    `nodata` replaces the fill value that the file declares.
    """

    size: int
    overlap: float = 0.5
    bands: Sequence[int] | None = None
    nodata: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.size, Integral) or not 2 <= self.size <= MAX_TILE_SIDE:
            raise InvalidInput(
                f"A tile's side is a whole number of pixels from 2 to {MAX_TILE_SIDE}, not {self.size!r}."
            )
        if not isinstance(self.overlap, Real) or not 0 <= self.overlap < 1:
            raise InvalidInput(f"The overlap is a fraction from 0 to under 1, such as 0.5, not {self.overlap!r}.")
        if self.bands is not None and (
            not isinstance(self.bands, Sequence)
            or len(self.bands) not in (1, 3)
            or not all(isinstance(band, Integral) and band >= 1 for band in self.bands)
        ):
            raise InvalidInput(f"Choose one or three bands, counted from 1, such as (4, 3, 2), not {self.bands!r}.")
        if self.bands is not None:
            object.__setattr__(self, "bands", tuple(self.bands))  # so that a list compares equal
        if self.nodata is not None and not isinstance(self.nodata, Real):
            raise InvalidInput(f"The no-data value is a number, not {self.nodata!r}.")

    def grid(self, width: int, height: int) -> tuple[list[int], list[int]]:
        """The left and the top edges of the tiles. The last of each moves back to end at the scene's edge."""
        if self.size > min(width, height):
            raise ValueError(f"its {width} x {height} pixels cannot hold a tile of {self.size}")
        step = max(1, round(self.size * (1 - self.overlap)))
        lefts, tops = ([*range(0, length - self.size, step), length - self.size] for length in (width, height))
        if len(lefts) * len(tops) > MAX_TILES:
            raise ValueError(f"its {len(lefts) * len(tops):,} tiles are past the limit of {MAX_TILES:,} a scene")
        return lefts, tops


def checked_range(value_range: tuple[float, float]) -> tuple[float, float]:
    try:
        low, high = map(float, value_range)
        if low < high and math.isfinite(high - low):
            return low, high
    except (TypeError, ValueError):
        pass
    raise InvalidInput(f"A value range is (low, high) with low < high, such as (0, 3000), not {value_range!r}.")
