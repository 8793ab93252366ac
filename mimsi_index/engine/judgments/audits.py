"""Where a subject's audit stands: which of its questions have been answered, skipped, or not reached yet."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.sampling import OUTSIDE
from mimsi_index.store import Subject
from mimsi_index.store.audits import Audit


@dataclass(frozen=True)
class Progress:
    """`strata` and `known` cover all rows. A row is known if people have settled its class, or that it has none.

    `reached` marks the draws up to the last answer of each round. Those are the sample. Where someone stops has
    nothing to do with the questions after it, so leaving those out does no harm. A question before it that has no
    answer was skipped, perhaps because it was hard, and stays in the sample.
    """

    audit: Audit
    strata: Rows
    known: Mask
    reached: Mask

    @property
    def sample(self) -> Rows:
        return self.audit.drawn[self.reached]


def progress(view: View, subject: Subject | None, *, restart: bool = False) -> Progress:
    """The subject is None for words that nobody has used yet."""
    audit, known, answered = Audit(), np.zeros(view.header.rows, bool), NO_ROWS
    if subject is not None:
        audit = audit if restart else view.txn.audits.get(subject.number) or audit
        if subject.exists:
            tally = votes.tally(view, subject)
            known[tally.rows], answered = (tally.yes | tally.no).all(1), tally.rows
    strata = np.full(view.header.rows, OUTSIDE)
    strata[: len(audit.strata)] = audit.strata
    answers = np.flatnonzero(audit.asked & np.isin(audit.drawn, answered))
    rounds = np.unique(audit.rounds, return_inverse=True)[1]
    last = np.full(len(rounds), -1)
    np.maximum.at(last, rounds[answers], answers)
    return Progress(audit, strata, known, np.arange(len(rounds)) <= last[rounds])
