"""Fitting and storing each concept's model: in full, or by a bounded revision of an earlier model."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from mimsi_index.arrays import NO_ROWS, Features, Mask, Matrix, Rows, Vector, positions_in
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.methods import texts
from mimsi_index.engine.methods.auto import scoring, training
from mimsi_index.engine.methods.auto.embedding import Embedder
from mimsi_index.engine.methods.auto.scoring import Scorer, State
from mimsi_index.engine.methods.auto.training import TrainingSet
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.auto import revision, weights
from mimsi_index.learn.auto.concept import Concept
from mimsi_index.learn.auto.parts import Answers
from mimsi_index.store import Subject

MOST_SUPPORT = 5000
REFITTED_BELOW = 1024  # a full fit of so many takes about a tenth of a second, and a revision is less exact
MOST_REVISED = 256

_MOST_REVISED_SHARE = 0.25
_LEADERS = 256


def states(view: View, concepts: Sequence[Subject], *, in_full: bool = False) -> list[State]:
    """Each concept's current state. Those that need a full fit get it together."""
    found = {concept.number: None if in_full else _state(view, concept) for concept in concepts}
    unfitted = [concept for concept in concepts if found[concept.number] is None]
    taught = [training.of_subject(view, concept) for concept in unfitted]
    for concept, state in zip(unfitted, fit(view, taught, [_text(view, own) for own in unfitted]), strict=True):
        found[concept.number] = _state.put(view, state, concept)
    return [state for state in (found[concept.number] for concept in concepts) if state]


def scorers(view: View, concepts: Sequence[Subject], *, in_full: bool = False) -> list[Scorer]:
    """Of each concept's current state."""
    pairs = zip(concepts, states(view, concepts, in_full=in_full), strict=True)
    return [Scorer(view, state, functools.partial(_support, view, concept)) for concept, state in pairs]


def state_generation(view: View, concept: Subject) -> int:
    """A dependency of what is computed with a concept's model."""
    return states(view, [concept])[0].generation


def fit(view: View, taught: Sequence[TrainingSet], names: Sequence[Vector | None]) -> list[State]:
    """A full fit of each training set, with the vector of its name. Those on the same images share their inverses."""
    if not taught:
        return []
    embedders = {with_words: Embedder(view, with_words) for with_words in (False, True)}
    embedders[True].names([name for name in names if name is not None])
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for place, (own, name) in enumerate(zip(taught, names, strict=True)):
        groups[own.rows.tobytes(), own.boxed.tobytes(), name is None].append(place)
    found: dict[int, State] = {}
    for places in groups.values():
        embedder = embedders[names[places[0]] is not None]
        own_taught, own_names = [taught[place] for place in places], [names[place] for place in places]
        support = own_taught[0].fitting_order()
        if len(support) > MOST_SUPPORT:
            support = _hardest(embedder, own_taught, own_names)
        found |= zip(places, _fit_on(embedder, own_taught, own_names, support), strict=True)
    return [found[place] for place in range(len(taught))]


def fit_examples(view: View, examples: Features, relevant: Mask) -> Scorer:
    """A concept without a name, taught by images that need not be in the index."""
    embedder = Embedder(view, False)
    images = embedder.outside(examples, None)[0]
    concept = Concept.fit(
        embedder.backdrop.background, None, Answers(images, relevant, (NO_ROWS,) * 2), weights.fitted()
    )
    return Scorer(view, _new_state(embedder, TrainingSet(), NO_ROWS, concept), lambda: images.views)


def held_out(fitted: Sequence[Scorer]) -> list[Vector]:
    """The evidence of each fully fitted scorer's judged rows, as if each had no answer."""
    found = []
    for scorer in fitted:
        state, rows = scorer.state, scorer.training_set.rows
        evidence, unused = np.zeros(len(rows), np.float32), ~np.isin(rows, state.support)
        if state.concept is not None:
            evidence[np.searchsorted(rows, state.support)] = state.concept.held_out
        evidence[unused] = scorer.evidence(rows[unused])
        found.append(evidence)
    return found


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
    taught, text = training.of_subject(view, concept), _text(view, concept)
    has_same_text = text is None or (old.text is not None and np.array_equal(text, old.text))
    changed = taught.changes(old.training_set)
    if not has_same_text or not _is_revisable(old, taught, len(changed)):
        return None
    return _revised(view, old, taught, changed) if len(changed) else old


@derived(depends_on=[*space.SPACE, texts.is_available, state_generation])
def _support(view: View, concept: Subject) -> dict[str, Matrix]:
    """Kept apart from the cache of embeddings, which the answers of many concepts together would overflow."""
    return Scorer(view, states(view, [concept])[0]).support


def _text(view: View, concept: Subject) -> Vector | None:
    vectors = texts.available(view, concept)
    return None if vectors is None else vectors[0]


def _is_revisable(earlier: State, taught: TrainingSet, changed: int) -> bool:
    answers = min(len(earlier.training_set.rows), len(taught.rows))
    rarer, before = (int(np.bincount(own.relevant, minlength=2).min()) for own in (taught, earlier.training_set))
    return (
        answers >= REFITTED_BELOW
        and changed <= MOST_REVISED
        and earlier.revised + changed <= _MOST_REVISED_SHARE * answers
        and abs(rarer - before) <= _MOST_REVISED_SHARE * before
        and np.array_equal(earlier.training_set.boxes, taught.boxes)
    )


def _revised(view: View, old: State, taught: TrainingSet, changed: Rows) -> State:
    """After a few changed answers. No image of either training set may have changed since."""
    assert old.concept is not None
    before = Scorer(view, old)
    kept, new = np.flatnonzero(~positions_in(changed, old.support)[1]), changed[positions_in(taught.rows, changed)[1]]
    support = np.concatenate([old.support[kept], new]).astype(np.int32)
    concept = revision.reordered(old.concept, np.concatenate([kept, np.full(len(new), -1)]))
    concept = concept.supported(before.embedder.views(support))
    concept.held_out[len(kept) :] = concept.evidence(*before.embedded(new))
    points = before.embedder.views(changed, ["global"])["global"]
    concept = revision.revised(concept, taught.says(support), points, np.arange(len(kept), len(support)))
    generation, revised = view.header.generation, old.revised + len(changed)
    return replace(
        old, training_set=taught, support=support, concept=concept.bare(), generation=generation, revised=revised
    )


def _fit_on(
    embedder: Embedder, taught: Sequence[TrainingSet], vectors: Sequence[Vector | None], support: Rows
) -> list[State]:
    if not len(support) and not embedder.with_words:
        return [_new_state(embedder, own, support, None) for own in taught]
    backdrop, images = embedder.backdrop, embedder.embedded(support)
    gram = embedder.gram(support, images) if len(support) else None
    places, present = positions_in(backdrop.rows[backdrop.order], support)
    in_background = np.flatnonzero(present), backdrop.order[places[present]]
    names = embedder.names([vector for vector in vectors if vector is not None])
    odds: Matrix | None = embedder.odds(support, np.array(vectors), images.normalisers) if names else None
    found = []
    for place, own in enumerate(taught):
        own_odds = None if odds is None else odds[..., place]
        boxes = own.box_shares(embedder, support)
        answers = Answers(images, own.says(support), in_background, own_odds, boxes, support == own.example)
        concept = Concept.fit(backdrop.background, names[place] if names else None, answers, weights.fitted(), gram)
        found.append(_new_state(embedder, own, support, concept))
    return found


def _new_state(embedder: Embedder, taught: TrainingSet, support: Rows, concept: Concept | None) -> State:
    leaders, generation = NO_ROWS, embedder.view.header.generation
    if concept is not None:
        leaders, concept = embedder.backdrop.rows[np.argsort(-concept.background)[:_LEADERS]], concept.bare()
    return State(taught, support.astype(np.int32), concept, leaders, generation, generation)


def _hardest(embedder: Embedder, taught: Sequence[TrainingSet], vectors: Sequence[Vector | None]) -> Rows:
    """The support of very many answers: a sample, and the answers that a fit on the sample gets most wrong."""
    rows = taught[0].fitting_order()
    labels = np.stack([own.says(rows) for own in taught], axis=1)
    rarity = np.where(labels, 1 / labels.sum(0).clip(1), 1 / (~labels).sum(0).clip(1)).max(1)
    sample = np.sort(np.argsort(np.random.default_rng(0).random(len(rows)) / rarity)[: MOST_SUPPORT // 2])
    first = [Scorer(embedder.view, state) for state in _fit_on(embedder, taught, vectors, rows[sample])]
    evidence = scoring.evidence(first, rows)
    chances = np.column_stack([scorer.chances(own) for scorer, own in zip(first, evidence.T, strict=True)])
    errors = np.abs(labels - chances).max(1)
    errors[sample] = np.inf
    return rows[np.sort(np.argsort(-errors)[:MOST_SUPPORT])]
