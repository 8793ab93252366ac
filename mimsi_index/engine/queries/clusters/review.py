"""The members of a class, or of all classes, that are most in doubt, found with bounded work."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector, chunks, positions_in
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import hits
from mimsi_index.engine.judgments import cluster_sets, votes
from mimsi_index.engine.methods.assignment import UNASSIGNED, Assignment, leading
from mimsi_index.engine.methods.sample import SIZE, sample
from mimsi_index.engine.queries import filters
from mimsi_index.engine.retrieval import nearby
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.neighbors import exact
from mimsi_index.results import Hits, Where
from mimsi_index.store import Subject

_EXACT_UP_TO = 2 * SIZE
_NEWEST = SIZE // 4
_CHOICE = 3  # times k: the most doubtful members, among which the default learner picks varied ones
_NEAR = 16  # times k: the rows to take from around a rare class's examples
_SCANNED = 512  # times k: the rows to pass over in search of its last members


@reads
def review(view: View, number: int, name: str | None, k: int, where: Where | None) -> Hits:
    cluster_set, k = cluster_sets.numbered(view, number), min(checks.count(k), view.header.count)
    column, allowed = None if name is None else cluster_sets.column(cluster_set, name), filters.allowed(view, where)
    return hits.of_rows(view, *doubtful(view, cluster_set, column, k, allowed), where=where) if k else Hits()


def doubtful(view: View, cluster_set: Subject, column: int | None, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
    """Up to k allowed images that have no answer for their class, most doubtful first, and their chances.

    They are members of one class or, without a `column`, of any.
    """
    assignment, judged = Assignment(view, cluster_set), votes.teaching(view, cluster_set)
    rows, shares, doubts = [NO_ROWS], [np.empty(0, np.float32)], [np.empty(0, np.float32)]
    for batch in _batches(view, allowed, judged, column, k):
        for part in filter(len, batch):
            scores = assignment.model.scores(part)
            if column is not None:
                likely = assignment.favours(scores, column) | positions_in(judged.rows, part)[1]
                part, scores = part[likely], scores[likely]
            chances = assignment.chances(part, scores)
            classes, own_shares = leading(chances)
            places, answered = positions_in(judged.rows, part)
            about = places[answered], classes[answered]
            answered[answered] = judged.yes[about] | judged.no[about]
            for own in np.unique(classes[classes != UNASSIGNED]).tolist() if column is None else [column]:
                members = (classes == own) & ~answered
                rows.append(part[members])
                shares.append(own_shares[members])
                doubts.append(assignment.model.doubts(scores[members], chances[members], own))
        if sum(map(len, rows)) >= k:
            break
    found, doubt = np.concatenate(rows), np.concatenate(doubts)
    order = exact.best(doubt, _CHOICE * k)
    order = order[assignment.model.questions(found[order], doubt[order], k)]
    return found[order], np.concatenate(shares)[order]


def _batches(view: View, allowed: Mask | None, judged: votes.Tally, column: int | None, k: int) -> Iterator[list[Rows]]:
    """Allowed rows to look at, each once, for as long as members are lacking.

    First come the sample, the newest images, and others that change with each receipt and grow with the answers,
    which use up the sample's doubts. Then the rows near the class's examples, and then random ones.
    """
    drawn, mask = sample(view), view.live if allowed is None else allowed
    sampled, changed = drawn.rows[mask[drawn.rows]], view.changed_vectors(drawn.generation)
    assert changed is not None
    random = np.random.default_rng(view.header.receipts)
    if allowed is None and view.header.count > _EXACT_UP_TO:
        others = random.integers(len(mask), size=min(len(judged.rows) // 4, SIZE // 4))
    elif len(others := np.flatnonzero(mask)) > _EXACT_UP_TO:
        others = random.choice(others, SIZE - len(sampled), replace=False)
    others = np.union1d(others, changed[-_NEWEST:])
    others = others[mask[others] & ~positions_in(sampled, others)[1]]
    yield [sampled, *chunks(others, CHUNK)]
    remaining = mask.copy()
    remaining[sampled] = remaining[others] = False
    examples = NO_ROWS if column is None else judged.rows[judged.yes[:, column]][:SIZE]
    if len(examples) and remaining.any():
        near = nearby.nearest(view, view.txn.vectors(examples).mean(0), _NEAR * k, remaining)[0]
        yield list(chunks(np.sort(near), CHUNK))
        remaining[near] = False
    rest = np.flatnonzero(remaining)
    rest = random.choice(rest, min(_SCANNED * k, len(rest)), replace=False)
    yield from ([np.sort(part)] for part in chunks(rest, CHUNK))
