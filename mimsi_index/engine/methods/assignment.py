"""A set's classes for any image: a method's scores, corrected by people's answers. Every call reads these."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, chunks, positions_in
from mimsi_index.engine.judgments import definition, standing
from mimsi_index.engine.judgments.definition import Definition
from mimsi_index.engine.methods.auto.classes import Learned
from mimsi_index.engine.methods.cm.centers import Centers
from mimsi_index.engine.methods.sample import sample, untouched
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.errors import MimsiError
from mimsi_index.learn import clustering

UNASSIGNED = -1
_UNKNOWN = -2
_ALMOST_SURE = np.float32(1 - 1e-6)  # keeps predictions apart from people's 1


@dataclass(frozen=True)
class _Known:
    """Each row's class, or _UNKNOWN, and its membership of that class, as of a generation."""

    generation: int
    classes: Rows
    shares: Matrix


class Assignment:
    """Valid only inside the view it was made from, which must hold an image."""

    def __init__(self, view: View, own: Definition) -> None:
        self._view, self._own = view, own
        self.judged = self.binding = standing.standing(view, own).among(view.live)
        self.scorer = Centers(view, own) if own.settings.method == "cm" else Learned(view, own)
        if isinstance(self.scorer, Centers) and not own.settings.correct:
            self.binding = standing.settle(self.scorer.seeds, len(own.names))
        self._open = np.asarray(self.binding.yes.any(0))  # a class that has lost all its examples takes no images

    def memberships(self, rows: Rows, scores: Matrix | None = None) -> Matrix:
        """(n, k) for live rows: each sums to 1, or is all 0 for an image that no class may take."""
        if len(rows) > CHUNK and scores is None:
            return np.concatenate([self.memberships(part) for part in chunks(rows, CHUNK)])
        places, judged = positions_in(self.binding.rows, rows)
        possible = np.tile(self._open, (len(rows), 1))
        possible[judged] &= ~self.binding.no[places[judged]]
        shares = clustering.memberships(self.scorer.scores(rows) if scores is None else scores, possible)
        return np.where(self.confirmed(rows)[:, None], shares, np.minimum(shares, _ALMOST_SURE))

    def favours(self, scores: Matrix, column: int) -> Mask:
        """Whether (n, k) scores would put an image without answers in a class."""
        return np.where(self._open, scores, -np.inf).argmax(1) == column

    def outside(self, vectors: Matrix) -> Matrix:
        """The memberships of images that are not in the index."""
        return np.minimum(clustering.memberships(self.scorer.outside(vectors), self._open[None]), _ALMOST_SURE)

    def confirmed(self, rows: Rows) -> Mask:
        """Whether people have put each row in its class."""
        return positions_in(self.binding.rows[self.binding.yes.any(1)], rows)[1]

    def classes(self, rows: Rows) -> tuple[Rows, Matrix]:
        """Each live row's class, or UNASSIGNED, and its membership. The handle remembers a long scan."""
        if len(rows) < CHUNK:
            return leading(self.memberships(rows))
        view, number = self._view, self._own.subject.number
        stamp = sample(view).stamp, self._own.subject.changed_at
        known_stamp, known = view.cache.get("classes", number)
        classes, shares = np.full(view.header.rows, _UNKNOWN, np.int16), np.zeros(view.header.rows, np.float32)
        if known_stamp == stamp and untouched(view, known.generation, standing.standing(view, self._own).rows):
            classes[: len(known.classes)], shares[: len(known.shares)] = known.classes, known.shares
            classes[view.changed_vectors(known.generation)] = _UNKNOWN
        for part in chunks(rows[classes[rows] == _UNKNOWN], CHUNK):
            classes[part], shares[part] = leading(self.memberships(part))
        view.remember("classes", number, stamp, _Known(view.header.generation, classes, shares), 8)
        return classes[rows], shares[rows]


def leading(memberships: Matrix) -> tuple[Rows, Matrix]:
    """The class with the largest membership in each row, or UNASSIGNED, and that membership."""
    classes = memberships.argmax(1)
    shares = memberships[np.arange(len(classes)), classes]
    return np.where(shares > 0, classes, UNASSIGNED), shares


def advance(engine: Engine, number: int) -> None:
    """Learn from a receipt that was just committed. It is safe already, so this never fails."""
    with suppress(MimsiError, MemoryError), engine.read() as view:
        if view.header.count:
            Assignment(view, definition.numbered(view, number))
