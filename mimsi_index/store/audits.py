"""The design of each subject's audit. It is a fact: a random draw cannot be made again."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector


@dataclass(frozen=True)
class Audit:
    """`strata` has the stratum of each row that the index then had, or -1. `rates` is how densely each is sampled.

    `drawn` are the rows drawn so far, in order. Each belongs to one of the `rounds`, which ascend, and was `asked`
    about unless it had an answer already. It names no user and no id, so a purged image leaves only its place.
    """

    strata: Rows = field(default_factory=NO_ROWS.copy)
    rates: Vector = field(default_factory=lambda: np.empty(0))
    drawn: Rows = field(default_factory=NO_ROWS.copy)
    rounds: Rows = field(default_factory=NO_ROWS.copy)
    asked: Mask = field(default_factory=lambda: np.empty(0, bool))

    def is_sound(self, rows: int) -> bool:
        """Whether it could be an audit of an index that has so many rows."""
        whole_numbers = self.strata, self.drawn, self.rounds
        return bool(
            all(own.ndim == 1 for own in vars(self).values())
            and all(own.dtype.kind == "i" for own in whole_numbers)
            and self.asked.dtype == bool
            and len(self.strata) <= rows
            and len(np.unique(self.drawn)) == len(self.drawn) == len(self.rounds) == len(self.asked)
            and ((self.strata >= -1) & (self.strata < len(self.rates))).all()
            and (np.isfinite(self.rates) & (self.rates > 0)).all()
            and ((self.drawn >= 0) & (self.drawn < len(self.strata))).all()
            and (self.strata[self.drawn] >= 0).all()
            and (np.diff(self.rounds, prepend=0) >= 0).all()
        )
