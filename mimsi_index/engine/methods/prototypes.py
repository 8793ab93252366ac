"""A concept's prototype: the region that its relevant images share and the others lack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64_intdigest

from mimsi_index.arrays import NO_ROWS, Bags, Mask, Matrix, Rows, offsets_of, overlaps, positions_in
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.snapshots.derived import REFRESHES, SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.prototypes import prototype_regions, sigma_of
from mimsi_index.store import Subject

FOLDS = 5
EXACT_IMAGES = 8192  # the search is quadratic in the judged images, so beyond this it takes a sample
_QUICK_IMAGES = 96


@dataclass(frozen=True)
class Region:
    """A concept's prototype, as a row and a place in that row's bag."""

    row: int
    place: int


@dataclass(frozen=True)
class Examples:
    """n bags, and as (n, m) masks the answers of m concepts about them. An answer about a box is a bag of its own."""

    bags: Bags
    rows: Rows  # each bag's image
    places: Rows  # where each bag starts in its image's whole bag
    positive: Mask
    negative: Mask

    def densest(self, positive: Mask, negative: Mask | Matrix, threads: int) -> Rows:
        return prototype_regions(self.bags, positive, negative, sigma_of(self.bags), threads)


def lots(view: View, rows: Rows) -> Rows:
    """A random number for each row that depends on its id alone, so that samples and folds survive a rebuild."""
    return _lots(view, rows.astype(np.int64).tobytes())


@derived(room=16)
def _lots(view: View, rows: bytes) -> Rows:
    return np.array([xxh3_64_intdigest(name.encode()) >> 1 for name in view.ids(np.frombuffer(rows, np.int64))], "i8")


@derived(depends_on=[REFRESHES, SUBJECT], follows=[VECTORS], stored=Region)
def current(view: View, subject: Subject, exact: bool) -> Region:
    """Among the live images, of which one must be relevant; needs bags. Unless it is `exact`, the cost is bounded."""
    earlier = current.earlier(view, subject, exact)
    changed = None if earlier is None else view.changed_vectors(earlier.generation)
    if earlier and changed is not None and not positions_in(votes.tally(view, subject).rows, changed)[1].any():
        return earlier.value
    tally = votes.shown(view, subject)
    background = NO_ROWS if exact else _background(view, tally)
    found = gather(view, [subject], [tally], EXACT_IMAGES if exact else _QUICK_IMAGES, background)
    # Some of the background may show the concept, so all of it weighs no more than the positives.
    doubt = min(1, np.count_nonzero(found.positive) / max(1, len(background)))
    negative = found.negative * np.where(np.isin(found.rows, background), doubt, 1)[:, None]
    (position,) = found.densest(found.positive, negative, view.engine.threads)
    bag = np.searchsorted(found.bags.offsets, position, "right") - 1
    place = found.places[bag] + position - found.bags.offsets[bag]
    return Region(int(found.rows[bag]), int(place))


def gather(
    view: View, concepts: Sequence[Subject], tallies: Sequence[votes.Tally], most: int, background: Rows = NO_ROWS
) -> Examples:
    """The concepts' judged bags, or a sample of about `most` of them. `background` rows count as negatives."""
    rows = np.unique(np.concatenate([background, *(own.rows for own in tallies)]))
    answers = np.zeros((len(rows), len(concepts)), np.int8)
    answers[np.searchsorted(rows, background)] = -1
    for column, own in zip(answers.T, tallies, strict=True):
        column[np.searchsorted(rows, own.rows)] = np.where(own.relevant, 1, -1)
    boxed = _boxed(view, concepts, tallies, max(1, most // (2 * len(concepts))))
    pointed = np.zeros((len(boxed), len(concepts)), np.int8)
    for own_answers, (row, _, column) in zip(pointed, boxed.tolist(), strict=True):
        at = np.searchsorted(rows, row), column
        own_answers[column], answers[at] = answers[at], 0
    order = np.argsort(lots(view, rows))
    order = order[_sample(answers[order], most)]
    whole, pointed_at = view.txn.bags(rows[order]), view.txn.bags(boxed[:, 0])
    assert whole is not None and pointed_at is not None
    regions = np.concatenate([pointed_at.regions[pointed_at.offsets[:-1] + boxed[:, 1]], whole.regions])
    answers = np.concatenate([pointed, answers[order]])
    return Examples(
        Bags(regions, offsets_of(np.concatenate([np.ones(len(boxed), np.int64), whole.sizes]))),
        np.concatenate([boxed[:, 0], rows[order]]),
        np.concatenate([boxed[:, 1], np.zeros(len(order), np.int64)]),
        answers > 0,
        answers < 0,
    )


def _sample(answers: Rows, most: int) -> Mask:
    """All answered rows of (n, m) signs or, if there are too many, the first of each sign in each column."""
    answered = np.count_nonzero(answers, axis=1) > 0
    if np.count_nonzero(answered) <= most:
        return answered
    kept, each = np.zeros(len(answers), bool), max(1, most // (2 * answers.shape[1]))
    for column in answers.T:
        kept[np.flatnonzero(column > 0)[:each]] = kept[np.flatnonzero(column < 0)[:each]] = True
    return kept


def _boxed(view: View, concepts: Sequence[Subject], tallies: Sequence[votes.Tally], each: int) -> Rows:
    """For each concept's latest answers about a box: the row, the region that overlaps the box most, the column."""
    found = []
    for column, (concept, own) in enumerate(zip(concepts, tallies, strict=True)):
        given = votes.answers(view, concept)
        sources = np.sort(own.sources[np.isin(own.rows, [row for _, row in given.boxes]), 0]).tolist()
        for source, box in [(source, box) for source in sources if (box := given.box(source))][-each:]:
            shares = overlaps(view.txn.boxes(given.rows[[source]])[0], box)
            if shares.any():
                found.append((given.rows[source], shares.argmax(), column))
    return np.array(found, np.int64).reshape(-1, 3)


def _background(view: View, tally: votes.Tally) -> Rows:
    """Unjudged rows to stand in for missing negatives; without any, the prototype would be the commonest backdrop."""
    rows = view.live_rows()
    missing = max(0, _QUICK_IMAGES // 2 - int((~tally.relevant).sum()))
    drawn = np.random.default_rng(0).choice(rows, min(missing, len(rows)), replace=False)
    return drawn[~positions_in(tally.rows, drawn)[1]]
