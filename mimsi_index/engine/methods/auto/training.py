"""The answers that stand for a concept, in the form that the learner takes."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Mask, Matrix, Rows, positions_in
from mimsi_index.engine.judgments import subjects, votes
from mimsi_index.engine.methods.auto.embedding import Embedder
from mimsi_index.engine.snapshots.view import View
from mimsi_index.store import Subject

_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class TrainingSet:
    """The judged rows that teach, ascending, and whether each is relevant. The rows `boxed` name the (b, 4) `boxes`."""

    rows: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    relevant: Mask = field(default_factory=lambda: np.empty(0, bool))
    boxed: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    boxes: Matrix = field(default_factory=lambda: np.empty((0, 4), np.float32))
    example: int = -1  # the row that a search by example started from

    def take(self, kept: Mask) -> TrainingSet:
        still = positions_in(self.rows[kept], self.boxed)[1]
        return TrainingSet(self.rows[kept], self.relevant[kept], self.boxed[still], self.boxes[still], self.example)

    def says(self, rows: Rows) -> Mask:
        """Whether each of some of its rows is relevant."""
        return self.relevant[np.searchsorted(self.rows, rows)]

    def fitting_order(self) -> NDArray[np.int32]:
        """The region probes read the last few yeses. Those are spread over all, unless some name a box."""
        return self.rows[np.argsort(self.rows * _GOLDEN_RATIO % 1 + positions_in(self.boxed, self.rows)[1])]

    def changes(self, earlier: TrainingSet) -> Rows:
        """The rows whose answer is new, other or gone, ascending."""
        places, known = positions_in(earlier.rows, self.rows)
        known[known] = earlier.relevant[places[known]] == self.relevant[known]
        return np.union1d(self.rows[~known], earlier.rows[~positions_in(self.rows, earlier.rows)[1]])

    def box_shares(self, embedder: Embedder, rows: Rows) -> Matrix | None:
        """(n, r): how much of each region lies in its answer's box, beside the region that has most of it there."""
        places, is_boxed = positions_in(self.boxed, rows)
        if not is_boxed.any():
            return None
        shares, boxed = np.zeros((len(rows), embedder.space.regions), np.float32), rows[is_boxed]
        regions = zip(embedder.view.txn.boxes(boxed), embedder.region_places(boxed), strict=True)
        outlines, boxes = np.stack([own[chosen] for own, chosen in regions]), self.boxes[places[is_boxed], None]
        sides = np.minimum(outlines[..., 2:], boxes[..., 2:]) - np.maximum(outlines[..., :2], boxes[..., :2])
        inside = sides.clip(0).prod(2) / np.maximum((outlines[..., 2:] - outlines[..., :2]).prod(2), 1e-6)
        shares[is_boxed] = inside / np.maximum(inside.max(1, keepdims=True), 1e-6)
        return shares


def of_subject(view: View, subject: Subject) -> TrainingSet:
    tally, given = votes.teaching(view, subject), votes.answers(view, subject)
    named = {}
    if given.boxes and view.header.encoder.region_dimension:
        sources = zip(tally.rows.tolist(), tally.sources[:, 0].tolist(), strict=True)
        named = {row: box for row, source in sources if (box := given.box(source)) is not None}
    boxes = np.array(list(named.values()), np.float32).reshape(-1, 4)
    example = int(subject.name) if subject.kind == subjects.EXAMPLE else -1
    return TrainingSet(tally.rows.astype(np.int32), tally.relevant, np.array(list(named), np.int32), boxes, example)
