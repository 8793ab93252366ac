"""What an interface for people needs to show: the definitions by id, each user's votes, and a receipt's answers."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from mimsi_index.arrays import Rows, positions_in
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import class_colors, cluster_sets, subjects
from mimsi_index.engine.judgments import votes as counting
from mimsi_index.engine.snapshots.derived import SUBJECTS, VECTORS, derived
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import (
    Answer,
    ClassDefinition,
    ClusterSetDefinition,
    ConceptDefinition,
    Definitions,
    Ref,
    Refs,
    Vote,
    Votes,
)
from mimsi_index.store import Subject
from mimsi_index.store.records import CLEAR, NO, YES


@reads
def definitions(view: View) -> Definitions:
    concepts, sets = _defined(view)
    return Definitions(view.header.generation, view.header.count, list(concepts), list(sets))


@reads
def votes(view: View, wanted: Refs, concept: str | None, like: Ref | None, cluster_set: str | None) -> list[Votes]:
    """Costs O(the subjects' answers), in numpy."""
    if sum(own is not None for own in (concept, like, cluster_set)) > 1:
        raise InvalidInput("Name only one of a concept, an example (like=) and a cluster set.")
    about: list[Subject | None]
    if cluster_set is not None:
        about = [cluster_sets.named(view, cluster_set)]
    elif concept is None and like is None:
        about = list(subjects.every(view, subjects.CONCEPT))
    else:
        about = [subjects.find(view, *subjects.target(view, concept, like))]
    rows = refs.rows(view, wanted, removed=True)
    distinct = np.unique(rows)
    found = {row: Votes(name, [], [], []) for row, name in zip(distinct.tolist(), view.ids(distinct), strict=True)}
    for subject in filter(None, about):
        names, tally = _names(subject), counting.tally(view, subject)
        tally = tally.take(positions_in(distinct, tally.rows)[1])
        for row, yes, no in zip(tally.rows.tolist(), tally.yes, tally.no, strict=True):
            found[row].yes.extend(itertools.compress(names, yes))
            found[row].no.extend(itertools.compress(names, no))
        for row, vote in _votes_about(view, subject, distinct):
            found[row].votes.append(vote)
    for own in found.values():
        own.votes.sort(key=lambda vote: vote.receipt)
    return [found[row] for row in rows.tolist()]


@reads
def answers_in(view: View, receipts: int | Iterable[int], k: int | None) -> list[Answer]:
    numbers = [checks.count(number, "A receipt's id") for number in checks.several(receipts)]
    k = None if k is None else checks.count(k)
    known = (number for number in numbers if number <= view.header.receipts)
    return [answer for number in known for answer in itertools.islice(_answers_of(view, number), k)]


@derived(depends_on=[SUBJECTS, VECTORS])
def _defined(view: View) -> tuple[list[ConceptDefinition], list[ClusterSetDefinition]]:
    concepts = sorted(subjects.every(view, subjects.CONCEPT), key=lambda own: subjects.canonical(own.name))
    sets = subjects.every(view, subjects.CLUSTER_SET)
    return [_concept(view, own) for own in concepts], [_cluster_set(view, own) for own in sets]


def _concept(view: View, subject: Subject) -> ConceptDefinition:
    tally = counting.shown(view, subject)
    others = filter(None, map(view.txn.subjects.get, subjects.absorbed(view, subject)[1:]))
    counts = int(tally.yes.sum()), int(tally.no.sum())
    merged = list(map(subjects.public_id, others))
    return ConceptDefinition(subjects.public_id(subject), subject.name, subject.hidden, *counts, merged)


def _cluster_set(view: View, subject: Subject) -> ClusterSetDefinition:
    confirmed = counting.teaching(view, subject).yes.sum(0).tolist()
    ids, names = cluster_sets.class_ids(subject), cluster_sets.class_names(subject)
    classes = map(ClassDefinition, ids, names, confirmed, class_colors.of(view, subject))
    return ClusterSetDefinition(subjects.public_id(subject), subject.name, list(classes))


def _names(subject: Subject) -> list[str | None]:
    """A name for each column of the subject's tally."""
    if subject.kind == subjects.CLUSTER_SET:
        return list(cluster_sets.class_names(subject))
    return [None if subject.kind == subjects.EXAMPLE else subject.name]


def _votes_about(view: View, subject: Subject, rows: Rows) -> Iterator[tuple[int, Vote]]:
    """Takes ascending rows."""
    given, names = counting.answers(view, subject), _names(subject)
    given = given.take(positions_in(rows, given.rows)[1])
    for at in np.concatenate(counting.explicit_votes(given, len(names))).tolist():
        name, user = names[given.classes[at]], given.user_names[given.users[at]]
        yield (
            int(given.rows[at]),
            Vote(name, bool(given.values[at] == YES), user, int(given.receipts[at]), given.box(at)),
        )


def _answers_of(view: View, number: int) -> Iterator[Answer]:
    """An undo has those of the receipts that it undoes. Removed images are left out."""
    pending, meanings = [number], {YES: True, NO: False, CLEAR: None}
    for receipt in pending:
        if (record := view.txn.log.get(receipt)) is None:
            continue
        pending += record.undoes
        for subject in filter(None, map(view.txn.subjects.get, record.subjects)):
            entry = view.txn.entries.of(subject.number).get(receipt)
            if entry is None or entry.answers is None:
                continue
            labels = [label for label, _ in subject.classes] if subject.kind == subjects.CLUSTER_SET else [0]
            names = dict(zip(labels, _names(subject), strict=True))
            for row, label, value in entry.answers[view.live[entry.answers[:, 0]]]:
                yield Answer(number, view.ids(np.array([row]))[0], names.get(label), meanings[value])
