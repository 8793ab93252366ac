"""Teaching quality: teach one concept at a time in an unlabelled index of Corel-5k.

python -m tools.benchmarks.teaching_quality [--encoder siglip|dinov2] [--starts N] [--words test|tuning] [--no-peers]
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import click
import numpy as np

from mimsi_index import Index
from mimsi_index.arrays import NO_ROWS, Mask, Matrix, Rows, Vector, unit
from mimsi_index.encoders import TextEncoder, named
from mimsi_index.learn.alpha import average_precision
from tools import report
from tools.data import datasets
from tools.data.scratch import corel_index

WEAK_NEGATIVES = 100
WRONG = 0.09
OURS = "mimsi-index"


class Session(Protocol):
    """One concept being taught."""

    def answer(self, images: Rows, relevant: Mask) -> None: ...

    def questions(self, count: int) -> Rows: ...

    def scores(self) -> Vector: ...


# Opens a session for a word, with a seed.
Learner = Callable[[str, int], AbstractContextManager[Session]]


@dataclass
class Ours:
    index: Index
    name: str
    suggesting: bool

    def answer(self, images: Rows, relevant: Mask) -> None:
        ids = datasets.corel5k().ids
        self.index.feedback(self.name, [ids[i] for i in images[relevant]], [ids[i] for i in images[~relevant]])

    def questions(self, count: int) -> Rows:
        index, ids = self.index, datasets.corel5k().ids
        hits = index.suggest(self.name, count) if self.suggesting else index.query(self.name, count, unjudged=True)
        return np.array([ids.index(hit.id) for hit in hits])

    def scores(self) -> Vector:
        return self.index.scores(self.name, datasets.corel5k().ids)


def ours(index: Index, naming: Callable[[str], str], suggesting: bool = False) -> Learner:
    @contextmanager
    def session(word: str, _seed: int) -> Iterator[Session]:
        yield Ours(index, naming(word), suggesting)
        index.delete(naming(word))

    return session


@dataclass
class Peer:
    """A linear model refitted on every answer and, for a named concept, summed with the text score as z-scores."""

    vectors: Matrix
    fit: Callable[[Matrix, Mask, Matrix], Vector]
    text: Vector | float
    seed: int

    def __post_init__(self) -> None:
        self._images, self._relevant = NO_ROWS, np.empty(0, bool)
        self._weak = self.vectors[np.random.default_rng(self.seed).choice(len(self.vectors), WEAK_NEGATIVES)]

    def answer(self, images: Rows, relevant: Mask) -> None:
        self._images, self._relevant = np.append(self._images, images), np.append(self._relevant, relevant)

    def questions(self, count: int) -> Rows:
        scores = self.scores()
        scores[self._images] = -np.inf
        return np.argsort(-scores)[:count]

    def scores(self) -> Vector:
        direction = self.fit(self.vectors[self._images], self._relevant, self._weak).astype(np.float32)
        return _standard(self.vectors @ direction) + self.text


def _standard(scores: Vector) -> Vector:
    return (scores - scores.mean()) / scores.std()


def _rocchio(against: float, judged: Matrix, relevant: Mask, _weak: Matrix) -> Vector:
    return judged[relevant].mean(0) - against * judged[~relevant].sum(0) / max((~relevant).sum(), 1)


def _linear(kind: str, strength: float, judged: Matrix, relevant: Mask, weak: Matrix) -> Vector:
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    options: dict[str, Any] = {"C": strength, "class_weight": "balanced", "tol": 1e-2, "random_state": 0}
    model = LinearSVC(**options) if kind == "SVM" else LogisticRegression(solver="liblinear", dual=True, **options)
    return model.fit(np.vstack([judged, weak]), np.append(relevant, np.zeros(len(weak), bool))).coef_[0]


def peers(encoder: str, by_name: bool) -> dict[str, Learner]:
    vectors = unit(datasets.encoded(datasets.corel5k(), encoder).vectors)

    def learner(fit: Any, text_weight: float) -> Learner:
        def session(word: str, seed: int) -> AbstractContextManager[Session]:
            text = text_weight and text_weight * _standard(vectors @ datasets.text_vectors([word], encoder)[0])
            return nullcontext(Peer(vectors, fit, text, seed))

        return session

    fits = {"Rocchio": partial(_rocchio, 0.5), "SVM C=1": partial(_linear, "SVM", 1)}
    if by_name:
        return {f"{title} + {w:g} text": learner(fit, w) for title, fit in fits.items() for w in (0.5, 1, 2)}
    others = ("SVM", 0.2), ("SVM", 5), ("logistic", 10)
    fits |= {f"{kind} C={strength:g}": partial(_linear, kind, strength) for kind, strength in others}
    return {title: learner(fit, 0) for title, fit in fits.items()}


@dataclass(frozen=True)
class Protocols:
    """Each returns mean average precisions. A word and a seed give every learner the same start."""

    words: Sequence[str]
    starts: int

    def from_positives(self, learner: Learner, count: int) -> float:
        """Over the unjudged images. These runs are cheap and vary most, so they get twice the starts."""
        return self._mean(learner, count, (), 0, 2 * self.starts)[1]

    def rounds(self, learner: Learner, sizes: Sequence[int] = (10,) * 5, wrong: float = 0) -> tuple[float, float]:
        """From one positive. Over all images with the judged placed first or last, and over the unjudged."""
        return self._mean(learner, 1, sizes, wrong, self.starts)

    def first_answers(self, learner: Learner, rejections_only: bool) -> list[float]:
        """Text search, then what each of ten answers about the top hit adds to it, on the same unjudged images."""
        found = []
        for word, truth in zip(self.words, datasets.corel5k().truth(self.words).T, strict=True):
            with learner(word, 0) as session:
                scores = text = session.scores()
                unjudged, gains = np.ones(len(truth), bool), [average_precision(text, truth)]
                for _ in range(10):
                    asked = np.where(unjudged & ~(truth & rejections_only), scores, -1).argmax(keepdims=True)
                    session.answer(asked, truth[asked])
                    scores, unjudged[asked] = session.scores(), False
                    after, before = (average_precision(own[unjudged], truth[unjudged]) for own in (scores, text))
                    gains.append(after - before)
            found.append(gains)
        return np.mean(found, axis=0).tolist()

    def _mean(
        self, learner: Learner, positives: int, sizes: Sequence[int], wrong: float, starts: int
    ) -> tuple[float, float]:
        found = []
        for place, truth in enumerate(datasets.corel5k().truth(self.words).T):
            for seed in range(place * starts, (place + 1) * starts):
                random, said = np.random.default_rng(seed), np.zeros(len(truth))
                with learner(self.words[place], seed) as session:
                    asked = random.choice(np.flatnonzero(truth), positives, replace=False)
                    said[asked] = 1
                    session.answer(asked, truth[asked])
                    for size in sizes:
                        asked = session.questions(size)
                        answers = truth[asked] ^ (random.random(len(asked)) < wrong)
                        said[asked] = 2 * answers - 1
                        session.answer(asked, answers)
                    scores = session.scores()
                overall = average_precision(np.where(said, said * 1e6, scores), truth)
                found.append((overall, average_precision(scores[said == 0], truth[said == 0])))
        overall, unjudged = np.mean(found, axis=0).tolist()
        return overall, unjudged


def _teaching(title: str, run: Protocols, learner: Learner, suggesting: Learner, others: dict[str, Learner]) -> None:
    learners = {OURS: learner} | others
    rounds = {name: run.rounds(own) for name, own in learners.items()}
    rows = [(name, *(run.from_positives(own, n) for n in (1, 5)), rounds[name][0]) for name, own in learners.items()]
    report.table(f"Teaching {title}", ("", "1 positive", "5 positives", "50 answers"), rows)
    print(f"\n25 answers chosen by suggest: {run.rounds(suggesting, (10, 10, 5))[0]:.3f}")
    compared = [OURS, *sorted(others, key=lambda name: -rounds[name][0])[:1]]
    noisy = {name: run.rounds(learners[name], wrong=WRONG)[1] for name in compared}
    rows = [(name, rounds[name][1], noisy[name], rounds[name][1] - noisy[name]) for name in compared]
    report.table(f"Teaching {title}, unjudged images after 50 answers", ("", "true", "9 % wrong", "loss"), rows)


def _names(index: Index, run: Protocols) -> None:
    """A misleading name is another of the words; a pet's name is a word that means nothing here."""
    others = dict(zip(run.words, np.roll(run.words, len(run.words) // 3).tolist(), strict=True))
    namings: dict[str, Any] = {"c17": lambda _: "c17", "a pet's name": lambda _: "Rex", "misleading": others.get}
    rows = [
        (title, run.from_positives(ours(index, naming), 1), *run.rounds(ours(index, naming), (10, 10)))
        for title, naming in namings.items()
    ]
    report.table("Names that do not help", ("", "1 positive", "20 answers", "20 answers, unjudged"), rows)
    kinds = {"yes or no": False, "rejections only": True}
    curves = [(title, *run.first_answers(ours(index, str), only)) for title, only in kinds.items()]
    report.table("Text search, and the gain after each answer", ("", "text", *map(str, range(1, 11))), curves)


@click.command(help=__doc__)
@click.option("--encoder", default="siglip")
@click.option("--starts", default=3)
@click.option("--words", type=click.Choice(["test", "tuning"]), default="test")
@click.option("--peers/--no-peers", "with_peers", default=True)
def main(encoder: str, starts: int, words: str, with_peers: bool) -> None:
    run = Protocols(datasets.corel5k().words70[words == "tuning" :: 2], starts)
    reads_text = isinstance(named(encoder), TextEncoder)
    with corel_index(encoder) as index:
        for by_name in (False, True)[: 1 + reads_text]:
            naming = str if by_name else lambda _: "c17"
            others = peers(encoder, by_name) if with_peers else {}
            title = f"{'named' if by_name else 'unnamed'}, {encoder}"
            _teaching(title, run, ours(index, naming), ours(index, naming, suggesting=True), others)
        if reads_text:
            _names(index, run)


if __name__ == "__main__":
    main()
