"""People's answers and the model's tags, a batch at a time from one snapshot."""

from __future__ import annotations

from collections import defaultdict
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


def judged(view: View, subject: Subject, among: Mask) -> Iterator[Judged]:
    """One for a concept. For a cluster set, one a class, without the no that follows from a yes to another."""
    given, tally = votes.answers(view, subject), votes.tally(view, subject)
    cluster_set = None if subject.kind == CONCEPT else subject.name
    for column, name in enumerate([subject.name] if cluster_set is None else cluster_sets.class_names(subject)):
        yes, sources = tally.yes[:, column], tally.sources[:, column]
        kept = among[tally.rows] & (yes | tally.no[:, column]) & (given.classes[sources] == column)
        yield Judged(name, cluster_set, tally.rows[kept], yes[kept], sources[kept], given)


def tagged(
    view: View, among: Mask, k: int, min_score: float | None, progress: Progress | None
) -> Iterator[list[tuple[int, ImageRecord, list[Tag]]]]:
    """Each image's row and record, all its tags by people, and up to k predicted ones."""
    k, rows = checks.count(k), np.flatnonzero(among)
    kinds, owners, codes = list[Tag](), [NO_ROWS], [NO_ROWS]
    regions = {}
    for subject in visible(view):
        for own in judged(view, subject, among):
            owners.append(own.rows[own.relevant])
            codes.append(np.full(len(owners[-1]), len(kinds)))
            for row, source in zip(own.rows.tolist(), own.sources.tolist(), strict=True) if own.given.boxes else ():
                if box := own.given.box(source):
                    regions[row, len(kinds)] = Tag(own.name, 1.0, "user", box)
            kinds.append(Tag(own.name, 1.0, "user", cluster_set=own.cluster_set))
    order = np.argsort(np.concatenate(owners), kind="stable")
    owner, code = np.concatenate(owners)[order], np.concatenate(codes)[order]
    for number, part in enumerate(chunks(rows, CHUNK)):
        span = slice(*owner.searchsorted([part[0], part[-1] + 1]))
        people = defaultdict(list)
        for pair in zip(owner[span].tolist(), code[span].tolist(), strict=True):
            people[pair[0]].append(regions.get(pair) or kinds[pair[1]])
        given = np.array([sum(tag.cluster_set is None for tag in people[row]) for row in part.tolist()])
        for count in np.unique(given).tolist() if k and kinds else ():  # the k of `annotate` counts people's tags too
            alike = part[given == count]
            found = annotation.annotate_rows(view, alike, k + count, min_score)
            for row, tags in zip(alike.tolist(), found, strict=True):
                people[row] += [tag for tag in tags if tag.source != "user"]
        yield [(row, record, people[row]) for row, record in zip(part.tolist(), view.records(part), strict=True)]
        if progress:
            progress(number * CHUNK + len(part), len(rows))
