"""People's answers and the model's tags, a batch at a time from one snapshot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, chunks
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import cluster_sets, subjects, votes
from mimsi_index.engine.judgments.subjects import CLUSTER_SET, CONCEPT
from mimsi_index.engine.queries import annotation, filters
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.results import Progress, Tag
from mimsi_index.store import ImageRecord, Subject

MOST_PREDICTED = 5  # tags an image, where the caller gives no k


@dataclass(frozen=True)
class Judged:
    """What stands for a concept or a class, as columns. `sources` are positions in `given`; rows ascend."""

    name: str
    cluster_set: str | None
    rows: Rows
    relevant: Mask
    sources: Rows
    given: votes.Answers


def chosen_rows(view: View, where: Any) -> Mask:
    allowed = filters.allowed(view, where)
    return view.live if allowed is None else allowed


def visible(view: View) -> list[Subject]:
    return subjects.tags(view) + subjects.every(view, CLUSTER_SET)


def find(view: View, name: str) -> Subject | None:
    """The concept of a name, or else the cluster set."""
    return subjects.find(view, subjects.kind_of(view, name), name)


def get(view: View, name: str) -> Subject:
    return subjects.get(view, subjects.kind_of(view, name), name)


def hidden_left_out(view: View, exported: list[Subject]) -> int:
    numbers = {subject.number for subject in exported}
    return sum(subject.hidden and subject.number not in numbers for subject in subjects.every(view, CONCEPT))


def judged(view: View, subject: Subject, among: Mask) -> Iterator[Judged]:
    """One for a concept. For a cluster set, one a class, without the no that follows from a yes to another."""
    given, tally = votes.answers(view, subject), votes.tally(view, subject)
    cluster_set = None if subject.kind == CONCEPT else subject.name
    for column, name in enumerate([subject.name] if cluster_set is None else cluster_sets.class_names(subject)):
        yes, sources = tally.yes[:, column], tally.sources[:, column]
        kept = among[tally.rows] & (yes | tally.no[:, column]) & (given.classes[sources] == column)
        yield Judged(name, cluster_set, tally.rows[kept], yes[kept], sources[kept], given)


class Tagging:
    """All the tags that people gave some images, and up to k predicted ones each."""

    def __init__(self, view: View, among: Mask, k: int, min_score: float | None) -> None:
        self._view, self._k, self._min_score = view, checks.count(k), min_score
        self._kinds, self._regions = list[Tag](), dict[tuple[int, int], Tag]()
        owners, codes = [NO_ROWS], [NO_ROWS]
        for own in (own for subject in visible(view) for own in judged(view, subject, among)):
            owners.append(own.rows[own.relevant])
            codes.append(np.full(len(owners[-1]), len(self._kinds)))
            for row, source in zip(own.rows.tolist(), own.sources.tolist(), strict=True) if own.given.boxes else ():
                if box := own.given.box(source):
                    self._regions[row, len(self._kinds)] = Tag(own.name, 1.0, "user", box)
            self._kinds.append(Tag(own.name, 1.0, "user", cluster_set=own.cluster_set))
        order = np.argsort(np.concatenate(owners), kind="stable")
        self._owners, self._codes = np.concatenate(owners)[order], np.concatenate(codes)[order].tolist()

    def of(self, rows: Rows) -> list[list[Tag]]:
        starts, ends = (self._owners.searchsorted(rows, side).tolist() for side in ("left", "right"))
        found = [
            [self._regions.get((row, code)) or self._kinds[code] for code in self._codes[start:end]]
            for row, start, end in zip(rows.tolist(), starts, ends, strict=True)
        ]
        if not (self._k and self._kinds):
            return found
        given = np.array([sum(tag.cluster_set is None for tag in own) for own in found])
        for count in np.unique(given).tolist():  # the k of `annotate` counts people's tags too
            alike = np.flatnonzero(given == count)
            annotated = annotation.annotate_rows(self._view, rows[alike], self._k + count, self._min_score)
            for place, tags in zip(alike.tolist(), annotated, strict=True):
                found[place] += [tag for tag in tags if tag.source != "user"]
        return found


def tagged(
    view: View, among: Mask, k: int, min_score: float | None, progress: Progress | None
) -> Iterator[list[tuple[int, ImageRecord, list[Tag]]]]:
    """Each image's row, record and tags."""
    tagging, rows = Tagging(view, among, k, min_score), np.flatnonzero(among)
    for number, part in enumerate(chunks(rows, CHUNK)):
        yield list(zip(part.tolist(), view.records(part), tagging.of(part), strict=True))
        if progress:
            progress(number * CHUNK + len(part), len(rows))
