"""Fitting and storing each concept's model: in full, or by a bounded revision of an earlier model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, TextVector, Vector, positions_in
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.methods import texts
from mimsi_index.engine.methods.auto import training, values
from mimsi_index.engine.methods.auto.training import TrainingSet
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.retrieval import nearby, space
from mimsi_index.engine.snapshots.derived import SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn import calibration, evidence
from mimsi_index.learn.evidence import Evidence, Fit, Search
from mimsi_index.store import Subject

MOST_SUPPORT = 6000
REFITTED_BELOW = 400  # up to so many answers, a full fit costs about what a revision does
MOST_REVISED = 256

_MOST_REVISED_SHARE = 0.25


@dataclass(frozen=True)
class State:
    """A concept's model, and what it was fitted on."""

    text: str | None  # None if the model was fitted without its name
    fitted_at: int  # the generation of the last full fit
    revised: int  # answers changed since then
    training_set: TrainingSet
    model: Evidence


def states(view: View, concepts: Sequence[Subject], *, in_full: bool = False) -> list[State]:
    """Each concept's current state. Those that need a full fit get it together."""
    found = {concept.number: None if in_full else _state(view, concept) for concept in concepts}
    unfitted = [concept for concept in concepts if found[concept.number] is None]
    taught = [training.of_subject(view, concept) for concept in unfitted]
    names = [texts.available(view, concept) for concept in unfitted]
    for concept, own, name, fitted in zip(unfitted, taught, names, fit(view, taught, names), strict=True):
        state = State(name.text if name else None, view.header.generation, 0, own, fitted.model)
        found[concept.number] = _state.put(view, state, concept)
    return [state for state in (found[concept.number] for concept in concepts) if state]


@derived(depends_on=[*space.SPACE, texts.is_available], follows=[SUBJECT, VECTORS], stored=State)
def _state(view: View, concept: Subject) -> State | None:
    """An earlier state that still holds or can be revised; None if a full fit is due."""
    earlier = _state.earlier(view, concept)
    if earlier is None or earlier.value is None:
        return None
    old, judged = earlier.value, votes.teaching(view, concept).rows
    if view.were_encoded(np.concatenate([old.training_set.rows, judged]), earlier.generation).any():
        return None
    if concept.changed_at <= earlier.generation:
        return old
    taught, name = training.of_subject(view, concept), texts.available(view, concept)
    changed = changes(old.training_set, taught)
    if old.text != (name and name.text) or not _is_revisable(old, taught, len(changed)):
        return None
    model = _revised(view, old.training_set, old.model, taught, changed) if len(changed) else old.model
    return replace(old, revised=old.revised + len(changed), training_set=taught, model=model)


def _is_revisable(earlier: State, taught: TrainingSet, changed: int) -> bool:
    answers = min(len(earlier.training_set.rows), len(taught.rows))
    rarer, before = (int(np.bincount(own.relevant, minlength=2).min()) for own in (taught, earlier.training_set))
    return (
        answers >= REFITTED_BELOW
        and changed <= MOST_REVISED
        and earlier.revised + changed <= _MOST_REVISED_SHARE * answers
        and abs(rarer - before) <= _MOST_REVISED_SHARE * before
        and earlier.training_set.focus is None
        and taught.focus is None
    )


def fit(view: View, taught: Sequence[TrainingSet], names: Sequence[TextVector | None]) -> list[Fit]:
    """A full fit of each training_set. Those on the same images share one inverse."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for place, training_set in enumerate(taught):
        groups[training_set.rows.tobytes() if training_set.focus is None else place].append(place)
    fits: dict[int, Fit] = {}
    for places in groups.values():
        own = _fit_together(view, [taught[place] for place in places], [names[place] for place in places])
        fits |= zip(places, own, strict=True)
    return [fits[place] for place in range(len(taught))]


def fit_examples(view: View, examples: Matrix, relevant: Mask) -> Evidence:
    return evidence.fit(space.current(view), examples, relevant[:, None], [None], _search(view, TrainingSet()))[0].model


def changes(earlier: TrainingSet, training_set: TrainingSet) -> Rows:
    """The rows whose answer is new, other or gone, ascending."""
    places, known = positions_in(earlier.rows, training_set.rows)
    known[known] = earlier.relevant[places[known]] == training_set.relevant[known]
    return np.union1d(training_set.rows[~known], earlier.rows[~positions_in(training_set.rows, earlier.rows)[1]])


def _revised(view: View, earlier: TrainingSet, model: Evidence, training_set: TrainingSet, changed: Rows) -> Evidence:
    """An earlier model after a few changed answers. No image of either training set may have changed since."""
    support = np.union1d(earlier.rows[model.weights != 0], changed)
    places, stands = positions_in(training_set.rows, changed)
    answers = np.where(stands, training_set.relevant[places], np.nan).astype(np.float32)
    judged, before = space.embedded(view, support), _reordered(model, earlier.rows, support)
    after = evidence.revised(space.current(view), before, judged, np.searchsorted(support, changed), answers)
    return _reordered(after, support, training_set.rows)


def _reordered(model: Evidence, old: Rows, new: Rows) -> Evidence:
    places, known = positions_in(old, new)
    residuals = None if model.residuals is None else model.residuals[places] * known
    return replace(model, weights=model.weights[places] * known, residuals=residuals)


def _fit_together(view: View, taught: Sequence[TrainingSet], names: Sequence[TextVector | None]) -> list[Fit]:
    """Past MOST_SUPPORT answers: fit on a sample, then on the sample and the answers that it gets most wrong."""
    first, labels = taught[0], np.stack([training_set.relevant for training_set in taught], axis=1)

    def fit_on(places: Rows | slice) -> list[Fit]:
        judged = training.judged_images(view, first, first.rows[places])
        return evidence.fit(space.current(view), judged, labels[places], names, _search(view, first))

    def widened(places: Rows) -> tuple[list[Fit], list[Evidence], Matrix]:
        """The fits on some places, their models over all the answers, and the evidence that none has seen."""
        fits, weights = fit_on(places), np.zeros(labels.shape, np.float32)
        weights[places] = np.stack([own.model.weights for own in fits], axis=1)
        models = [replace(own.model, weights=column.copy()) for own, column in zip(fits, weights.T, strict=True)]
        held_out = values.evidence_at([Scorer(view, first, model) for model in models], first.rows)
        held_out[places] = np.stack([own.held_out for own in fits], axis=1)
        return fits, models, held_out

    if len(labels) <= MOST_SUPPORT:
        return fit_on(slice(None))
    rarity = np.where(labels, 1 / labels.sum(0).clip(1), 1 / (~labels).sum(0).clip(1)).max(1)
    sample = np.sort(np.argsort(np.random.default_rng(0).random(len(labels)) / rarity)[: MOST_SUPPORT // 2])
    errors = np.abs(labels - widened(sample)[2].clip(0, 1)).max(1)
    errors[sample] = np.inf
    fits, models, held_out = widened(np.sort(np.argsort(-errors)[:MOST_SUPPORT]))
    return [
        Fit(replace(model, calibration=calibration.fitted(own.prior, column, said)), column, own.prior)
        for own, model, column, said in zip(fits, models, held_out.T, labels.T, strict=True)
    ]


def _search(view: View, training_set: TrainingSet) -> Search:
    def search(direction: Vector, count: int) -> Matrix:
        rows = nearby.top_candidates(view, direction, count + len(training_set.rows))
        return training.seen(view, training_set, rows[~positions_in(training_set.rows, rows)[1]])

    return search
