"""Teach each concept of the six collections alone, named and unnamed, beside the best peer of each cell.

python -m tools.benchmarks.teaching_quality [--starts N] [COLLECTION...]
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mimsi_index import Index, NotFound
from mimsi_index.arrays import NO_ROWS, Mask, Rows, Vector
from mimsi_index.learn.alpha import average_precision
from tools.benchmarks.peers import learners
from tools.data import datasets, scratch
from tools.data.simulated_user import WRONG
from tools.report import table

UNNAMED = "c17"
KINDS = "unnamed", "named"
CELLS = "1", "5", "21"
WAYS = "words", "1 yes", "5 yes", "top 20", "suggest"

Scorer = Callable[[Rows, Mask], Vector]  # from the judged rows and their answers to every image's score


@dataclass(frozen=True)
class Start:
    """One run of one concept. Every learner gets the same five positives, and the same slips."""

    concept: int
    truth: Mask
    positives: Rows
    beliefs: Mask

    def unjudged(self, scores: Vector, rows: Rows) -> float:
        rest = np.delete(self.truth, rows)
        return average_precision(np.delete(scores, rows), rest) if rest.any() else np.nan

    def overall(self, scores: Vector, rows: Rows) -> float:
        """With the judged images first or last."""
        scores = scores.astype(float)
        scores[rows] = np.where(self.truth[rows], 1e6, -1e6) - np.arange(len(rows))
        return average_precision(scores, self.truth)


def starts(truth: Mask, count: int) -> Iterator[Start]:
    """A collection of few concepts gets four times as many."""
    for concept, own in enumerate(truth.T):
        for start in range(count if truth.shape[1] > 20 else 4 * count):
            random = np.random.default_rng([concept, start])
            positives = random.choice(np.flatnonzero(own), 5, replace=False)
            yield Start(concept, own, positives, own ^ (random.random(len(own)) < WRONG))


def ranking_quality(score: Scorer, start: Start) -> dict[str, float]:
    """The protocol that we and the peers share."""
    one, five = start.positives[:1], start.positives
    found = {"5": start.unjudged(score(five, start.truth[five]), five)}
    first = score(one, start.truth[one])
    found["1"] = start.unjudged(first, one)
    for key, beliefs in ("clean", start.truth), ("slips", start.beliefs):
        rows, said, scores = one, start.truth[one], first
        while len(rows) < 51:
            new = _top(scores, rows, 10)
            rows, said = np.concatenate([rows, new]), np.concatenate([said, beliefs[new]])
            scores = score(rows, said)
            if key == "clean":
                found[str(len(rows))] = start.overall(scores, rows)
        found[key] = start.unjudged(scores, rows)
    return found


class Ours:
    """A `Scorer` that teaches one concept through the public interface, and begins anew when its answers do."""

    def __init__(self, index: Index, ids: Sequence[str], name: str) -> None:
        self.index, self.ids, self.name = index, np.array(ids), name
        self._rows, self._said = NO_ROWS, np.zeros(0, bool)

    def __call__(self, rows: Rows, said: Mask) -> Vector:
        known = len(self._rows)
        if not (np.array_equal(rows[:known], self._rows) and np.array_equal(said[:known], self._said)):
            self.forget()
            known = 0
        if len(rows) > known:
            self.index.feedback(self.name, self.ids[rows[known:][said[known:]]], self.ids[rows[known:][~said[known:]]])
        self._rows, self._said = rows, said
        return self.index.scores(self.name, self.ids)

    def forget(self) -> None:
        with suppress(NotFound):
            self.index.delete(self.name)
        self._rows, self._said = NO_ROWS, np.zeros(0, bool)

    def suggest(self, count: int) -> Rows:
        return np.flatnonzero(np.isin(self.ids, [hit.id for hit in self.index.suggest(self.name, count)]))

    def decisions(self, start: Start, rows: Rows) -> tuple[float, float, float, float]:
        """On the unjudged images: the F1 of the default tags, the best F1, the summed scores and the true count."""
        scores, truth = np.delete(self(rows, start.truth[rows]), rows), np.delete(start.truth, rows)
        given = np.delete(scratch.tagged(self.index, self.name, self.ids), rows)
        return scratch.f1(given, truth), scratch.best_f1(scores, truth), float(scores.sum()), float(truth.sum())


def our_quality(ours: Ours, start: Start, *, named: bool) -> dict[str, object]:
    one, found = start.positives[:1], dict[str, object]()
    if named:
        found["words"] = ours.decisions(start, NO_ROWS)
        alone = start.unjudged(ours(NO_ROWS, np.zeros(0, bool)), one)
    found["1 yes"] = ours.decisions(start, one)
    found["top 20"] = ours.decisions(start, np.concatenate([one, _top(ours(one, start.truth[one]), one, 20)]))
    found["5 yes"] = ours.decisions(start, start.positives)
    found |= (ranked := ranking_quality(ours, start))
    if named:
        found["first answer"] = ranked["1"] - alone
    rows = one
    for count in 10, 10, 5:
        ours(rows, start.truth[rows])
        rows = np.concatenate([rows, ours.suggest(count)])
    found["suggest"] = ours.decisions(start, rows)
    found["25 suggested"] = start.overall(ours(rows, start.truth[rows]), rows)
    ours.forget()
    return found


def measure(name: str, count: int) -> tuple[dict[str, dict], dict[str, dict]]:
    """By kind and by figure: our means, and those of the best peer."""
    collection = datasets.collection(name)
    runs, ours = list(starts(collection.truth(), count)), {}
    with scratch.held_out_index(name) as index:
        for kind in KINDS:
            names = collection.concepts if kind == "named" else [UNNAMED] * len(collection.concepts)
            found = [our_quality(Ours(index, collection.ids, names[s.concept]), s, named=kind == "named") for s in runs]
            ours[kind] = _means(found)
    vectors, settings = datasets.encoded(collection).vectors, defaultdict(list)
    texts = learners.text_scores(vectors, collection.concepts)
    for _, classifier in learners.classifiers(vectors):
        for weight in 0, *learners.TEXT_WEIGHTS:
            found = [ranking_quality(_with_text(classifier, weight * texts[start.concept]), start) for start in runs]
            settings[KINDS[weight > 0]].append(_means(found))
    return ours, {kind: _best(own) for kind, own in settings.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", nargs="*", default=datasets.COLLECTIONS)
    parser.add_argument("--starts", type=int, default=1)
    arguments = parser.parse_args()
    leads, needed, decisions = [], [], []
    for name in arguments.collections:
        ours, peer = measure(name, arguments.starts)
        cells = [(ours[kind][cell], ours[kind][cell] - peer[kind][cell]) for kind in KINDS for cell in CELLS]
        leads.append([name, *(f"{own:.3f} ({lead:+.3f})" for own, lead in cells), f"{np.mean(cells, 0)[1]:+.3f}"])
        needed.append([
            name,
            *(f"{ours[kind]['25 suggested']:.3f} ({peer[kind]['51']:.3f})" for kind in KINDS),
            *(f"{ours[kind]['clean'] - ours[kind]['slips']:.3f} ({peer[kind]['loss']:.3f})" for kind in KINDS),
            f"{ours['named']['first answer']:+.3f}",
            f"{min(ours['named'][cell] - ours['unnamed'][cell] for cell in CELLS):+.3f}",
        ])  # fmt: skip
        decisions.append([name, *(_decided(ours, way) for way in WAYS), _summed(ours["named"])])
        print(*leads[-1], *needed[-1][1:], *decisions[-1][1:], sep=" | ", flush=True)
    table("AP (lead over the best peer)", ["", *(f"{kind}, {cell}" for kind in KINDS for cell in CELLS), "lead"], leads)
    columns = [f"{figure}, {kind}" for figure in ("25 suggested", "loss to slips") for kind in KINDS]
    table("Answers needed and slips (the peer's 50)", ["", *columns, "first answer", "name, at worst"], needed)
    table("F1 by default over the best F1, named (unnamed)", ["", *WAYS, "summed scores"], decisions)


def _top(scores: Vector, judged: Rows, count: int) -> Rows:
    scores = scores.copy()
    scores[judged] = -np.inf
    return np.argpartition(-scores, count)[:count]


def _with_text(classifier: Scorer, text: Vector) -> Scorer:
    return lambda rows, said: classifier(rows, said) + text


def _means(found: Sequence[dict]) -> dict:
    return {key: np.nanmean([own[key] for own in found], axis=0) for key in found[0]}


def _best(settings: Sequence[dict]) -> dict:
    """The best setting of each figure. The loss to slips is that of the best setting at 51 answers."""
    strongest = max(settings, key=lambda own: own["51"])
    best = {key: max(own[key] for own in settings) for key in settings[0]}
    return best | {"loss": strongest["clean"] - strongest["slips"]}


def _decided(ours: dict[str, dict], way: str) -> str:
    named, *unnamed = (f"{own[way][0] / own[way][1]:.2f}" for own in (ours["named"], ours["unnamed"]) if way in own)
    return named + "".join(f" ({own})" for own in unnamed)


def _summed(ours: dict) -> str:
    """The lowest and the highest ratio of the summed scores to the true count, over the ways of teaching."""
    ratios = [ours[way][2] / ours[way][3] for way in WAYS]
    return f"{min(ratios):.2f} to {max(ratios):.2f}"


if __name__ == "__main__":
    main()
