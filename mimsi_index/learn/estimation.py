"""Counts, precision and recall from a stratified sample, with intervals that do not need calibrated scores.

Answers are counted exactly. The rest is a difference estimate (Särndal, Swensson and Wretman, 1992): the sum of the
scores, corrected by how far they were off in the sample. A concept is a set of k = 1 classes, and an image may be of
no class. Where there is a table of tags, its last row stands for the images without one.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Mask, Matrix, Rows, Vector

Numbers = NDArray[np.float64]
UNTAGGED = -1


@dataclass(frozen=True)
class Predicted:
    """n images: each one's stratum, its tag, its (n, k) chances, and its size, which is 1 to count and 0 to ignore."""

    strata: Rows
    tags: Rows
    chances: Matrix
    sizes: Vector


@dataclass(frozen=True)
class Survey:
    """All that an estimate rests on.

    `frames` has the number of images in each stratum when it was made. `known` is the (k + 1, k) table of tags against
    answers of the images whose class is known, and `known_tags` the (k + 1,) sizes of its rows. `unknown` are the
    other images; each `stands_for` some, if only a random part of a stratum was scored.

    `checked` are the images of the strata that are `sampled`, or that have been answered for another reason. They are
    predicted as if they had no answer. `yes` and `no` (n, k) are their answers; a skipped question has neither.
    """

    frames: Rows
    known: Matrix
    known_tags: Vector
    unknown: Predicted
    stands_for: Vector
    checked: Predicted
    sampled: Mask
    yes: Mask
    no: Mask


class Bounds(NamedTuple):
    """Estimates and the ends of their intervals. A share of nothing is NaN."""

    value: Numbers
    low: Numbers
    high: Numbers


@dataclass(frozen=True)
class Estimates:
    """For each of k classes, except for the one `accuracy`. `confusion` is a (k + 1, k) table of tags against truth."""

    counts: Bounds
    precision: Bounds
    recall: Bounds
    accuracy: Bounds
    confusion: Numbers
    tagged: Numbers


def estimate(survey: Survey, confidence: float) -> Estimates:
    """Costs O(images * k + k^2)."""
    sample, k = _Sample(survey, confidence), survey.known.shape[1]
    unknown_tags, checked_tags = (own.tags[:, None] == np.arange(k) for own in (survey.unknown, survey.checked))
    confusion = survey.known + sample.table()
    tagged = survey.known_tags + sample.tag_sizes
    right, counts = confusion.diagonal(), confusion.sum(0)
    known_right, known_counts = survey.known.diagonal(), survey.known.sum(0)

    found = _holding(right, known_right + sample.bounds(unknown_tags, checked_tags))
    missed = _holding(counts - right, known_counts - known_right + sample.bounds(~unknown_tags, ~checked_tags))
    whole = known_counts + sample.bounds(np.ones_like(unknown_tags), np.ones_like(checked_tags))
    correct = _holding(
        right.sum(keepdims=True), known_right.sum() + sample.bounds(unknown_tags, checked_tags, summed=True)
    )
    recall = Bounds(
        _share(right, counts),
        np.nan_to_num(_share(found.low, found.low + missed.high), nan=0),
        np.nan_to_num(_share(found.high, found.high + missed.low), nan=1),
    )
    return Estimates(
        counts=_holding(counts, whole),
        precision=Bounds(*(_share(own, tagged[:k]) for own in found)),
        recall=recall,
        accuracy=Bounds(*(_share(own, tagged.sum(keepdims=True)) for own in correct)),
        confusion=confusion,
        tagged=tagged[:k],
    )


def table(tags: Rows, values: Matrix) -> Numbers:
    """The (k + 1, k) sums of (n, k) values by tag."""
    return _sums(tags % (values.shape[1] + 1), values, values.shape[1] + 1)


class _Sample:
    """Estimates totals over the unknown images."""

    def __init__(self, survey: Survey, confidence: float) -> None:
        self._survey, self._confidence = survey, confidence
        unknown, checked, strata = survey.unknown, survey.checked, len(survey.frames)
        self._drawn = np.bincount(checked.strata[survey.sampled], minlength=strata)
        self._weights = survey.frames / np.maximum(self._drawn, 1)
        self._masses = unknown.sizes * survey.stands_for
        self.tag_sizes = _sums(unknown.tags % len(survey.known), self._masses[:, None], len(survey.known))[:, 0]

        # The sample tells the error of the whole stratum. What is known of that error is then taken off.
        is_known = np.asarray((survey.yes | survey.no).all(1))
        factors = self._weights[checked.strata] * survey.sampled - is_known
        self._factors = np.where(self._drawn[checked.strata] > 0, factors, 0)
        open_chances = checked.chances * ~survey.no
        not_rejected = np.maximum(1 - (checked.chances * survey.no).sum(1, keepdims=True), 1e-6)
        self._likely = np.where(is_known[:, None], survey.yes, np.minimum(open_chances / not_rejected, 1))

    def table(self) -> Numbers:
        """Tags against truth. No entry is negative, and no row holds more than its images."""
        unknown, checked = self._survey.unknown, self._survey.checked
        errors = (self._likely - checked.chances) * checked.sizes[:, None]
        corrections = table(checked.tags, self._factors[:, None] * errors)
        if errors.shape[1] == 1:
            # One surprise in a thinly sampled stratum is mostly noise. Thompson's shrinkage (1968) halves it, and never
            # moves a correction by more than half its standard error. A set's rows must keep their sums instead.
            variances = self._variances(errors * (checked.tags[:, None] == [0, UNTAGGED]))[:, None]
            corrections *= corrections**2 / (corrections**2 + variances + 1e-300)
        sums = table(unknown.tags, unknown.chances * self._masses[:, None]) + corrections
        own = np.eye(len(sums), sums.shape[1], dtype=np.bool_)
        right = (sums * own).sum(1).clip(0, self.tag_sizes)
        wrong = np.minimum((sums * ~own).sum(1), np.minimum(sums.sum(1), self.tag_sizes) - right).clip(0)
        others = sums.clip(0) * ~own
        return own * right[:, None] + others * (wrong / np.maximum(others.sum(1), 1e-300))[:, None]

    def bounds(self, among_unknown: Mask, among_checked: Mask, *, summed: bool = False) -> Numbers:
        """The (2, k) ends of the intervals for the size of each class among some images; (2, 1) for their sum.

        A skipped question counts as a no at the lower end, and as a yes at the upper. So does all of a stratum that
        has no sample.
        """
        survey, strata = self._survey, len(self._drawn)
        unknown, checked, is_sampled = survey.unknown, survey.checked, self._drawn > 0

        def selected(values: Matrix | Mask, among: Mask, sizes: Vector) -> Numbers:
            masses: Numbers = np.multiply(values * among, sizes[:, None], dtype=np.float64)
            return masses.sum(1, keepdims=True) if summed else masses

        predicted = selected(unknown.chances, among_unknown, self._masses)
        room = _sums(unknown.strata, selected(among_unknown, among_unknown, self._masses), strata)
        expected, most = _sums(unknown.strata, predicted, strata), room[is_sampled].sum(0)
        unscored = (1 - 1 / survey.stands_for) @ predicted**2
        z = NormalDist().inv_cdf(0.5 + self._confidence / 2)
        ends = []
        for sign, answers in (-1, survey.yes), (1, ~survey.no):
            errors = selected(answers - checked.chances, among_checked, checked.sizes)
            totals = expected + _sums(checked.strata, self._factors[:, None] * errors, strata)
            present = totals.clip(0, room)
            unseen = self._unseen(present if sign < 0 else room - present, room)
            margin = np.sqrt(unseen**2 + z**2 * (self._variances(errors) + unscored))
            ends.append((totals[is_sampled].sum(0).clip(0, most) + sign * margin).clip(0, most))
        return np.array([ends[0], ends[1] + room[~is_sampled].sum(0)])

    def _variances(self, errors: Numbers) -> Numbers:
        """Of the estimated total of each column. A stratum with one answer is given the square of its error."""
        strata, drawn = self._survey.checked.strata[self._survey.sampled], self._drawn[:, None]
        errors = errors[self._survey.sampled]
        means = _sums(strata, errors, len(drawn)) / np.maximum(drawn, 1) * (drawn > 1)
        spreads = _sums(strata, (errors - means[strata]) ** 2, len(drawn)) / np.maximum(drawn - 1, 1)
        return (self._drawn * self._weights * (self._weights - 1)) @ spreads

    def _unseen(self, free: Numbers, room: Numbers) -> Numbers:
        """The largest total of errors that the sample could have missed altogether, at the confidence wanted.

        A sample's variance is blind to errors that are too rare to show in it. Of each stratum's (strata, k) `room`,
        the part `free` could hold some. They are taken to be spread over that part, but less where the sample has met
        their like already. With one stratum and no yes, this is the "rule of three".
        """
        unknown, strata = self._survey.unknown, len(self._drawn)
        masses, squares = (np.bincount(unknown.strata, self._masses * own, strata) for own in (1, unknown.sizes))
        able = (self._drawn > 0) & (masses > 0)
        sampled_shares = np.minimum(1 / self._weights[able], 1 - 1e-9)
        costs = (-np.log1p(-sampled_shares) * masses[able] / squares[able])[:, None]  # log chance, a unit of size
        free, room = free[able], room[able]
        spread = free**2 / np.maximum(room, 1e-300) / (1 + (room - free) * costs)
        total = -np.log1p(-self._confidence) * spread.sum(0) / np.maximum((spread * costs).sum(0), 1e-300)
        return np.minimum(total, free.sum(0))


def _sums(groups: Rows, values: Matrix, count: int) -> Numbers:
    """The (count, k) sums of (n, k) values by group."""
    k = values.shape[1]
    cells = groups[:, None] * k + np.arange(k)
    return np.bincount(cells.ravel(), values.ravel(), count * k).astype(np.float64).reshape(count, k)


def _holding(value: Numbers, ends: Numbers) -> Bounds:
    return Bounds(value, np.minimum(ends[0], value), np.maximum(ends[1], value))


def _share(part: Numbers, whole: Numbers) -> Numbers:
    return np.minimum(part / np.where(whole > 0, whole, np.nan), 1)
