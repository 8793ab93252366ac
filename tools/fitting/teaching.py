"""Teaches concepts as people do, and records each state that the learner is in.

How people choose their answers is what breaks a calibration, so the simulation has all their ways: words alone, a few
yeses, yeses from one place, the top of a search, `suggest`, and labelling at random, some of them with slips.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import NO_ROWS, Mask, Matrix, Rows, Vector
from mimsi_index.learn.auto import mixing
from mimsi_index.learn.auto.names import word_evidence
from mimsi_index.learn.auto.parts import fit_parts
from mimsi_index.learn.auto.weights import Weights
from tools.data.simulated_user import WRONG
from tools.fitting.simulated_index import Labelled, SimulatedIndex

# None of these is among the names that the benchmarks try.
USELESS = ["c5", "tag_b", "x41", "Max", "Luna", "mine", "class2", "q7", "keep", "zorp"]
NONSENSE = ["P1010233", "asdf", "kkkk", "id_9981", "blorft", "scan0007", "xyzzy", "88412", "temp2", "qpwoei"]
ABSENT = [
    "a volcano erupting", "a saxophone", "an astronaut", "a microscope", "a chessboard", "a hedgehog", "sushi",
    "a jellybean", "a typewriter", "a windsurfer", "a peacock", "a dentist", "a roller coaster", "a stapler",
    "a walrus", "a wedding cake", "a snowplough", "a harp", "a lobster", "a parachute",
]  # fmt: skip
_ROUNDS_FROM_THE_TOP = (20,), (10, 10), (3, 7, 10), (10, 15, 25)
_SMALL_INDEXES = {12: (), 40: (), 80: ("text",), 150: ("middle",), 300: ("middle", "regions", "text"), 400: ()}


@dataclass(frozen=True)
class State:
    """The z-scored parts of one concept after some answers, and the truth about the background.

    `unjudged` marks the background images that no answer is about. `importance` is lower in a small index.
    """

    way: str
    is_named: bool
    parts: list[str]
    features: list[dict[str, float]]
    background: Matrix
    held_out: Matrix
    relevant: Mask
    truth: Mask
    unjudged: Mask
    neighbors: Rows
    words: Vector | None
    meaning: float
    has_bags: bool
    is_small: bool


def simulate(labelled: Labelled, weights: Weights, seed: int, concepts: int, *, boxes: bool = False) -> list[State]:
    """The states of teaching some concepts in a collection, and in parts of it. `weights` only choose the questions."""
    random, whole = np.random.default_rng(seed), SimulatedIndex(labelled)
    teacher, count = Teacher(whole, weights, random), len(labelled.words)
    whole.read([*labelled.words, *USELESS, *NONSENSE, *ABSENT])
    states = teacher.teach_some(concepts, boxes=boxes)
    states += [teacher.state("words", word, labelled.truth[c]) for c, word in enumerate(labelled.words)]
    states += teacher.ask_for(NONSENSE + USELESS[:3] + ABSENT)

    # Concepts are common in an index of few classes, and so are broad ones.
    few = random.permutation(count)[:8]
    members = random.permutation(np.flatnonzero(labelled.truth[few].any(0)))[:900]
    states += Teacher(SimulatedIndex(labelled.take(members)), weights, random).teach_each(few)
    if labelled.truth.sum(0).max() > 1:
        for concept in np.argsort(-labelled.truth.sum(1))[:6]:  # as in a family's pictures, where half show people
            shows = random.permutation(np.flatnonzero(labelled.truth[concept]))[:200]
            rich = SimulatedIndex(labelled.take(np.union1d(shows, random.choice(whole.size, 250))))
            states += Teacher(rich, weights, random).teach(concept, labelled.words[concept])
    elif count > 20:
        broad, centers = copy.copy(whole), whole.class_centers()
        nearest = (np.argsort(-centers @ centers[c])[: random.integers(3, 9)] for c in few)
        broad.truth = np.array([labelled.truth[classes].any(0) for classes in nearest])
        states += [state for c in range(len(few)) for state in Teacher(broad, weights, random).teach(c, None)]

    for size, lacking in _SMALL_INDEXES.items():
        few = random.choice(count, min(max(size // 25, 2), 8), replace=False)
        rich = random.permutation(np.flatnonzero(labelled.truth[few].any(0)))[: size * 2 // 3]
        rows = np.union1d(rich, random.choice(whole.size, size // 3))
        small = Teacher(SimulatedIndex(labelled.take(rows).without(lacking)), weights, random, is_small=True)
        states += small.teach_each(few[:4])
        if "text" not in lacking:
            states += small.ask_for(random.choice(NONSENSE + ABSENT, 2).tolist())

    bare = SimulatedIndex(labelled.take(whole.sampled).without(["middle", "regions"]))
    bare.read([*labelled.words, *USELESS])
    return states + Teacher(bare, weights, random).teach_some(concepts // 2)


@dataclass
class Teacher:
    index: SimulatedIndex
    weights: Weights
    random: np.random.Generator
    is_small: bool = False

    def teach_some(self, count: int, *, boxes: bool = False) -> list[State]:
        """Each of some concepts once by its name, and once without a name or under one that does not help."""
        words, states = self.index.labelled.words, []
        for concept in np.resize(self.random.permutation(len(words)), count).tolist():
            others = [None, self.random.choice(USELESS), self.random.choice(words)]
            for word in words[concept], others[self.random.choice(3, p=[0.35, 0.5, 0.15])]:
                states += self.teach(concept, word, boxes=boxes)
        return states

    def teach_each(self, concepts: Rows) -> list[State]:
        words, states = self.index.labelled.words, []
        for concept in concepts.tolist():
            if 0 < self.index.truth[concept].sum() < self.index.size:
                states += self.teach(
                    concept, words[concept] if self.random.random() < 0.6 else self.random.choice(USELESS)
                )
        return states

    def ask_for(self, absent: list[str]) -> list[State]:
        return [self.state("absent", word, np.zeros(self.index.size, bool)) for word in absent]

    def teach(self, concept: int, word: str | None, *, boxes: bool = False) -> list[State]:
        index, truth = self.index, self.index.truth[concept]
        word = word if index.labelled.has_text else None
        is_named, members = word == index.labelled.words[concept], np.flatnonzero(truth)
        states = [self.state("words", word, truth)] if is_named else []
        for way, rows, said in self._lessons(word, truth, is_named):
            states.append(self.state(way, word, truth, rows, said, is_named=is_named))
        if boxes and len(members) > 5:
            rows = self.random.choice(members, 5, replace=False)
            shares = index.box_shares(index.labelled.words[concept], rows)
            states.append(self.state("boxes", word, truth, rows, truth[rows], shares, is_named=is_named))
        return states

    def state(
        self,
        way: str,
        word: str | None,
        truth: Mask,
        rows: Rows = NO_ROWS,
        said: Mask | None = None,
        boxes: Matrix | None = None,
        *,
        is_named: bool = True,
    ) -> State:
        background, name = self.index.background, self.index.name(word)[0]
        answers = self.index.answers(word, rows, np.zeros(0, bool) if said is None else said, boxes)
        parts = fit_parts(background, name, answers)
        scores = mixing.Standardised.of(parts, answers)
        unjudged = np.ones(len(background.images), bool)
        unjudged[answers.in_background[1]] = False
        return State(
            way,
            is_named,
            scores.parts,
            mixing.mixing_features(scores, parts, answers, background),
            scores.background.astype(np.float16),
            scores.held_out,
            answers.relevant,
            truth[self.index.sampled],
            unjudged,
            background.neighbors,
            None if name is None else word_evidence(name.odds),
            0.0 if name is None else name.meaning,
            background.images.regions is not None,
            self.is_small,
        )

    def _lessons(self, word: str | None, truth: Mask, is_named: bool) -> Iterator[tuple[str, Rows, Mask]]:
        """The way of teaching, the judged rows, and what was said of them."""
        index, random, members = self.index, self.random, np.flatnonzero(truth)
        for count in 1, 1, random.choice([2, 3]), 5, random.choice([5, 10]):
            if count < len(members):
                rows = random.choice(members, count, replace=False)
                yield "1 yes" if count == 1 else "yeses", rows, truth[rows]
        if len(members) < 7:
            return
        if random.random() < 0.4:  # as at one camera station
            points = index.images.views["global"]
            rows = members[np.argsort(-points[members] @ points[random.choice(members)])[:5]]
            yield "alike", rows, truth[rows]
        if index.size > 1000 and random.random() < 0.4:
            rows = np.union1d(random.choice(members, 3), random.choice(index.size, random.choice([40, 150, 400])))
            yield "random", rows, truth[rows]
        for way, rounds in ("top", _ROUNDS_FROM_THE_TOP[random.integers(4)]), ("suggest", (10, 10, 5)):
            beliefs = truth ^ (random.random(index.size) < (WRONG if random.random() < 0.3 else 0))
            rows = random.choice(members, 0 if is_named and random.random() < 0.2 else 1)
            said = truth[rows]
            for size in rounds:
                if len(rows) + size > index.size / 2:
                    break
                new = self._questions(way, word, rows, said, size)
                rows, said = np.concatenate([rows, new]), np.concatenate([said, beliefs[new]])
                yield way, rows, said

    def _questions(self, way: str, word: str | None, rows: Rows, said: Mask, count: int) -> Rows:
        model = self.index.fit(self.weights, word, rows, said)
        evidence = self.index.evidence(model, word)
        if way == "suggest":
            return self.index.suggest(model, evidence, rows, count)
        evidence[rows] = -np.inf
        return np.argpartition(-evidence, count)[:count]
