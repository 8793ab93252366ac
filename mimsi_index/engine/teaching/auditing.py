"""`audit`: questions drawn at random, by a design that is stored so that estimates can rest on it.

The strata are frozen when an image first enters the audit. Later rounds go on drawing from the same strata, so all
rounds make one stratified sample, whatever the model has learned in between.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import audits, cluster_sets, subjects
from mimsi_index.engine.judgments.retries import Attempt
from mimsi_index.engine.methods.predictions import ClassPredictions, ConceptPredictions, Predictions
from mimsi_index.engine.queries import surveys
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn import sampling
from mimsi_index.learn.sampling import OUTSIDE
from mimsi_index.results import Hits, Where
from mimsi_index.store import Subject
from mimsi_index.store.audits import Audit

MOST_QUESTIONS = 10_000


@dataclass(frozen=True)
class Request:
    """The arguments of `audit`."""

    k: int
    where: Where | None
    restart: bool
    seed: int | None
    key: str | None

    def attempt(self, subject: Subject) -> Attempt:
        """Goes by the subject's number, because a hash of its name would outlive an erasure."""
        return Attempt(self.key, "audit", subject.number, self.k, self.where, self.restart, self.seed)


@dataclass(frozen=True)
class _Scored:
    """Rows that need a stratum, the keys to stratify them by, and their sampling rates."""

    rows: Rows
    keys: Vector
    rates: Vector


def of_concept(engine: Engine, name: str, request: Request) -> Hits:
    name = checks.name(name)
    return _audit(
        engine,
        request,
        lambda view: ConceptPredictions(view, name),
        lambda view: subjects.obtain(view, subjects.CONCEPT, name),
    )


def of_cluster_set(engine: Engine, number: int, request: Request) -> Hits:
    return _audit(
        engine, request, lambda view: ClassPredictions(view, number), lambda view: cluster_sets.numbered(view, number)
    )


def _audit(
    engine: Engine, request: Request, predictions_in: Callable[[View], Predictions], obtain: Callable[[View], Subject]
) -> Hits:
    """Scores in a read, because that takes long in a large index, and holds the write lock only to draw."""
    if (k := checks.count(request.k)) > MOST_QUESTIONS:
        raise InvalidInput(f"audit gives {MOST_QUESTIONS:,} questions at most. Answer some, then ask again.")
    random = np.random.default_rng(None if request.seed is None else checks.count(request.seed, "seed"))
    engine.require_writable()
    with engine.read() as view:
        if not (k and view.header.count):
            return Hits()
        predictions = predictions_in(view)
        if predictions.subject and (attempt := request.attempt(predictions.subject)).was_stored(view):
            return _shown(predictions, attempt.result(view), request)
        wanted = surveys.domain(view, predictions.subject, request.where)
        progress = audits.progress(view, predictions.subject, restart=request.restart)
        rows = np.flatnonzero(wanted & ~progress.known & (_kept_strata(progress) == OUTSIDE))
        scored = _Scored(rows, *predictions.sampling_rates(rows)) if len(rows) else None
    with engine.write() as view:
        subject = obtain(view)
        if not (attempt := request.attempt(subject)).was_stored(view):
            wanted = np.pad(wanted, (0, view.header.rows - len(wanted))) & view.live
            progress = audits.progress(view, subject, restart=request.restart)
            audit, rows = _next_round(progress, scored, wanted, view.live, k, random)
            view.txn.audits.put(subject.number, audit)
            attempt.record(view, questions := rows.tolist())
        else:
            questions = attempt.result(view)
    with engine.read() as view:
        return _shown(predictions_in(view), questions, request) if view.header.count else Hits()


def _shown(predictions: Predictions, questions: list[int], request: Request) -> Hits:
    rows = np.array(questions, np.int64)
    rows = rows[predictions.view.live[rows]]
    return predictions.questions(rows, request.where) if len(rows) else Hits()


def _next_round(
    progress: audits.Progress, scored: _Scored | None, wanted: Mask, live: Mask, k: int, random: np.random.Generator
) -> tuple[Audit, Rows]:
    """The audit with one more round, and its questions.

    First come the questions that nobody has reached, then new ones and, once there are no more, the skipped ones.
    """
    audit, side = progress.audit, wanted | ~live  # removed images are drawn too, or the others would be favoured
    strata, rates = _split(*_extended(_kept_strata(progress), audit.rates, scored), side)
    is_question = wanted & ~progress.known
    waiting = np.flatnonzero(~progress.reached & side[audit.drawn])
    moved = waiting[: _enough(is_question[audit.drawn[waiting]], k)]
    rows = audit.drawn[moved]
    while lacking := k - int(np.count_nonzero(is_question[rows])):
        more = sampling.draw(strata, rates, np.union1d(audit.drawn, rows), side, lacking + len(rows), random)
        if not len(more):
            break
        rows = np.concatenate([rows, more[: _enough(is_question[more], lacking)]])
    stay = np.delete(np.arange(len(audit.drawn)), moved)
    audit = Audit(
        strata.astype(np.min_scalar_type(-len(rates) - 1)),
        rates,
        np.concatenate([audit.drawn[stay], rows]),
        np.concatenate([audit.rounds[stay], np.full(len(rows), audit.rounds.max(initial=0) + 1)]),
        np.concatenate([audit.asked[stay], is_question[rows]]),
    )
    questions = np.concatenate([rows, progress.sample])
    return audit, questions[is_question[questions]][:k]


def _enough(are_questions: Mask, k: int) -> int:
    """How many draws it takes to get k questions. One that needs no answer joins the sample for free."""
    return int(np.searchsorted(np.cumsum(are_questions), k)) + 1


def _kept_strata(progress: audits.Progress) -> Rows:
    """A stratum that nothing was drawn from binds nobody, so its images are stratified anew with any others."""
    is_kept = np.zeros(len(progress.audit.rates) + 1, bool)
    is_kept[progress.strata[progress.audit.drawn]] = True
    return np.where(is_kept[progress.strata], progress.strata, OUTSIDE)


def _extended(strata: Rows, rates: Vector, scored: _Scored | None) -> tuple[Rows, Vector]:
    """With strata for more rows: as many as make them about as large a part of the sample as each of the others."""
    new = NO_ROWS if scored is None else np.flatnonzero(strata[scored.rows] == OUTSIDE)
    if scored is None or not len(new):
        return strata, rates
    own_rates = scored.rates[new]
    share = own_rates.sum() / (own_rates.sum() + rates[strata[strata != OUTSIDE]].sum())
    own = sampling.stratify(scored.keys[new], own_rates, min(int(2 * share * sampling.STRATA) + 1, sampling.STRATA))
    strata[scored.rows[new]] = len(rates) + own
    return strata, np.concatenate([rates, np.bincount(own, own_rates) / np.bincount(own)])


def _split(strata: Rows, rates: Vector, side: Mask) -> tuple[Rows, Vector]:
    """Cut every stratum along a filter, so that one side can be sampled alone. Strata are numbered anew."""
    inside = np.flatnonzero(strata != OUTSIDE)
    parts, strata[inside] = np.unique(2 * strata[inside] + side[inside], return_inverse=True)
    return strata, rates[parts // 2]
