"""A set's classes for any image: a method's scores, corrected by people's answers. Every call reads these."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector, chunks, positions_in
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.methods import models
from mimsi_index.engine.methods.sample import SAMPLE
from mimsi_index.engine.snapshots.derived import SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.row_cache import Columns, RowCache
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.learn import clustering
from mimsi_index.store import Subject

UNASSIGNED = -1
_ALMOST_SURE = np.float32(1 - 1e-6)  # keeps predictions apart from people's 1
_LEAST_CHANCE = np.float32(1e-12)
_CACHE_BYTES = 256 << 20


class Assignment:
    """Valid only inside the view it was made from, which must hold a live image."""

    def __init__(self, view: View, cluster_set: Subject, *, lenient: bool = False) -> None:
        """If the name of a class without examples cannot be read, it raises unless it is `lenient`."""
        self._view, self._cluster_set = view, cluster_set
        self.model = models.of_cluster_set(view, cluster_set)
        if not lenient:
            self.model.require_text()
        self._open = self.model.open

    def memberships(self, rows: Rows, scores: Matrix | None = None) -> Matrix:
        """(n, k) for live rows: each sums to 1, or is all 0 for an image that no class may take."""
        if len(rows) > CHUNK and scores is None:
            return np.concatenate([self.memberships(part) for part in chunks(rows, CHUNK)])
        shares = clustering.memberships(self.model.scores(rows) if scores is None else scores, self._possible(rows))
        return np.where(self.confirmed(rows)[:, None], shares, np.minimum(shares, _ALMOST_SURE))

    def chances(self, rows: Rows, scores: Matrix) -> Matrix:
        """The memberships of live rows with these scores, less the chance that an image is of none of the classes."""
        kept = self._membership_chance(scores, self._possible(rows))
        return self.memberships(rows, scores) * np.where(self.confirmed(rows), 1, kept)[:, None]

    def favours(self, scores: Matrix, column: int) -> Mask:
        """Whether (n, k) scores would put an image without answers in a class."""
        return np.where(self._open, scores, -np.inf).argmax(1) == column

    def outside(self, images: Features) -> Matrix:
        """The memberships of images that are not in the index."""
        return self.unanswered(self.model.outside_scores(images))

    def outside_chances(self, images: Features) -> Matrix:
        """As `chances`, for images that are not in the index."""
        scores = self.model.outside_scores(images)
        return self.unanswered(scores) * self._membership_chance(scores, self._open[None])[:, None]

    def unanswered(self, scores: Matrix) -> Matrix:
        """The memberships that (n, k) scores give to images without answers."""
        return np.minimum(clustering.memberships(scores, self._open[None]), _ALMOST_SURE)

    def confirmed(self, rows: Rows) -> Mask:
        """Whether people have put each row in its class."""
        binding = self.model.binding
        return positions_in(binding.rows[binding.yes.any(1)], rows)[1]

    def classes(self, rows: Rows) -> tuple[Rows, Matrix]:
        """Each live row's class, or UNASSIGNED, and the chance that this is right. The handle remembers a long scan."""
        if len(rows) < CHUNK:
            return leading(self.chances(rows, self.model.scores(rows)))
        found = _scanned(self._view, self._cluster_set, self.model.version).get(self._view, rows)
        return found["classes"].astype(np.int64), found["chances"]

    def _possible(self, rows: Rows) -> Mask:
        """(n, k): the open classes that have not rejected each row."""
        places, judged = positions_in(self.model.binding.rows, rows)
        possible = np.tile(self._open, (len(rows), 1))
        possible[judged] &= ~self.model.binding.no[places[judged]]
        return possible

    def _membership_chance(self, scores: Matrix, possible: Mask) -> Vector:
        """The chance that each image is of some class, given that it is of none of the impossible ones."""
        strange = self.model.strangeness(scores)
        if not strange.any():
            return np.ones(len(scores), np.float32)
        left = (1 - strange) * (clustering.memberships(scores, self._open[None]) * possible).sum(1)
        return np.maximum(left / np.maximum(left + strange, _LEAST_CHANCE), _LEAST_CHANCE)


def leading(memberships: Matrix) -> tuple[Rows, Matrix]:
    """The class with the largest membership in each row, or UNASSIGNED, and that membership."""
    classes = memberships.argmax(1)
    shares = memberships[np.arange(len(classes)), classes]
    return np.where(shares > 0, classes, UNASSIGNED), shares


@derived(depends_on=[*SAMPLE, SUBJECT], follows=[VECTORS], room=8)
def _scanned(view: View, cluster_set: Subject, version: int) -> RowCache:
    earlier = _scanned.earlier(view, cluster_set, version)
    if earlier and not view.were_encoded(votes.tally(view, cluster_set).rows, earlier.generation).any():
        return earlier.value

    def classify(view: View, rows: Rows) -> Columns:
        assignment = Assignment(view, cluster_set, lenient=True)
        classes, chances = leading(assignment.chances(rows, assignment.model.scores(rows)))
        return {"classes": classes.astype(np.int32), "chances": chances}

    return RowCache(classify, _CACHE_BYTES, CHUNK)
