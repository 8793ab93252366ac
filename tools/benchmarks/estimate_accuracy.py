"""How often the intervals of `estimate` hold the truth, and its error beside a random sample's and PPI++'s.

python -m tools.benchmarks.estimate_accuracy [--runs N] [--concepts N] [--user plain|untidy] [--sets] [COLLECTION...]

A concept is taught with 1 yes and 25 suggested answers. Each run then answers 200 questions of a new audit, through the
public interface, and is undone. `--runs` are made for rare concepts and as many for common ones. Each concept also gets
300 runs on arrays, which are far cheaper, because the model does not learn from the audit.
"""

from __future__ import annotations

import argparse
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

import numpy as np

from mimsi_index import Hit, Index
from mimsi_index.arrays import Mask, Vector
from tools import report
from tools.data import datasets
from tools.data.datasets import Collection
from tools.data.simulated_audit import BUDGET, Outcome, Population, columns, holds, standard_error
from tools.data.simulated_user import draw_seeds, named_seeds

COMMON_FROM = 0.05  # of the collection
ARRAY_RUNS, PEER_RUNS = 300, 100  # for each concept


class User:
    """Knows which images show a concept."""

    def __init__(self, index: Index, collection: Collection, concept: str) -> None:
        self.index, self.concept, self.ids = index, concept, collection.ids
        self.truth = collection.truth([concept])[:, 0]
        self._shows = dict(zip(self.ids, self.truth.tolist(), strict=True))

    def answer(self, hits: Iterable[Hit]) -> None:
        ids = [hit.id for hit in hits]
        self.index.feedback(self.concept, [i for i in ids if self._shows[i]], [i for i in ids if not self._shows[i]])

    def teach(self, random: np.random.Generator) -> None:
        self.index.feedback(self.concept, self.ids[random.choice(np.flatnonzero(self.truth))])
        for _ in range(5):
            self.answer(self.index.suggest(self.concept, 5))

    def plain(self, seed: int) -> int:
        """Answers every question. Returns the number of receipts."""
        self.answer(self.index.audit(self.concept, BUDGET, restart=True, seed=seed))
        return 1

    def untidy(self, seed: int) -> int:
        """In each of four rounds: stops after 50 of 60 questions, skips the hardest, and answers a search's top 10."""
        for number in range(4):
            hits = self.index.audit(self.concept, 60, restart=not number, seed=4 * seed + number)[:50]
            hits.remove(max(hits, key=lambda hit: abs(hit.score - self._shows[hit.id])))
            self.answer(hits)
            self.answer(self.index.query(self.concept, k=10, unjudged=True))
        return 8

    def run(self, habit: str, seed: int) -> Outcome:
        receipts = getattr(self, habit)(seed)
        found, tagged = self.index.estimate(self.concept), self.index.ids({"$concept": self.concept})
        for _ in range(receipts):
            self.index.undo()
        figures = map(astuple, (found.count, found.precision, found.recall))
        return Outcome.of(*figures, self.truth, np.isin(self.ids, tagged))

    def population(self) -> Population:
        scores = self.index.scores(self.concept, self.ids)
        tagged = np.isin(self.ids, self.index.ids({"$concept": self.concept}))
        return Population(self.truth, scores, scores[tagged].min())


def peer_runs(user: User, random: np.random.Generator) -> Iterator[tuple[float, bool, float]]:
    """PPI++'s error and whether its interval holds, and the error of the same sample without scores.

    Both know the answers that taught the model and those of the sample, and estimate only the rest.
    """
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    scores: Vector = user.index.scores(user.concept, user.ids).astype(float)
    is_open: Mask = (scores > 0) & (scores < 1)
    unit = standard_error(user.truth)
    scores, truth = scores[is_open], user.truth[is_open] * 1.0
    for _ in range(PEER_RUNS):
        sample, rest = np.split(random.permutation(len(truth)), [BUDGET])
        given = truth[sample], scores[sample], scores[rest]
        low, high = ppi_mean_ci(*given, alpha=0.05)
        shares = np.clip(ppi_mean_pointestimate(*given).item(), 0, 1), truth[sample].mean()
        errors = [(share * len(rest) - truth[rest].sum()) / unit for share in shares]
        yield errors[0], low.item() <= truth.mean() <= high.item(), errors[1]


def chosen_concepts(collection: Collection, most: int) -> dict[str, list[str]]:
    """Rare and common concepts, evenly spread over the alphabet."""
    found, is_common = {}, collection.truth().mean(0) >= COMMON_FROM
    for kind, which in ("rare", ~is_common), ("common", is_common):
        if len(names := np.array(collection.concepts)[which]):
            found[kind] = names[np.linspace(0, len(names) - 1, min(most, len(names))).astype(int)].tolist()
    return found


def summary(outcomes: list[Outcome]) -> list[object]:
    *held, errors, widths = columns(outcomes)
    return [len(outcomes), *np.mean(held, 1), np.sqrt(np.mean(errors**2)), errors.mean(), np.median(widths)]


def peer_summary(runs: list[tuple[float, bool, float]]) -> list[object]:
    ppi_errors, ppi_held, plain_errors = np.array(runs).T
    return [ppi_held.mean(), np.sqrt(np.mean(ppi_errors**2)), np.sqrt(np.mean(plain_errors**2))]


def measure_concepts(collections: list[Collection], runs: int, most: int, habit: str) -> None:
    plan = {collection.name: chosen_concepts(collection, most) for collection in collections}
    live, on_arrays, peers, lowest = (defaultdict(list) for _ in range(4))
    for collection in collections:
        random = np.random.default_rng(0)
        with scratch_index(collection) as index:
            for kind, concepts in plan[collection.name].items():
                repeats = math.ceil(runs / sum(len(own.get(kind, ())) for own in plan.values()))
                for concept in concepts:
                    user = User(index, collection, concept)
                    user.teach(random)
                    own_peers, simulated = list(peer_runs(user, random)), user.population().simulate(ARRAY_RUNS, random)
                    outcomes = [user.run(habit, int(seed)) for seed in random.integers(1 << 30, size=repeats)]
                    index.forget_concept(concept)
                    for title in f"{kind}, {collection.name}", f"{kind}: all":
                        live[title] += outcomes
                        on_arrays[title] += simulated
                        peers[title] += own_peers
                        lowest[title].append(columns(simulated)[:3].mean(1).min())
    header, titles = ["", "runs", "count held", "precision held", "recall held", "error", "bias", "width"], sorted(live)
    rows = [[title, *summary(live[title]), *peer_summary(peers[title])] for title in titles]
    report.table(f"Through the interface, {habit} user", [*header, "PPI++ held", "PPI++ error", "no scores"], rows)
    rows = [[title, *summary(on_arrays[title]), min(lowest[title])] for title in titles]
    report.table("On arrays", [*header, "least held of any concept"], rows)


def measure_set(collection: Collection, runs: int) -> list[object]:
    """With 3 seeds a class: how often the counts and the accuracy are held, and the counts' error."""
    dataset, outcomes = collection.classified(), []
    sizes, label_of = np.bincount(dataset.labels), dict(zip(dataset.ids, dataset.labels.astype(str), strict=True))
    sample_variances = sizes * (len(dataset) - sizes) / BUDGET * (len(dataset) - BUDGET) / (len(dataset) - 1)
    with scratch_index(collection) as index:
        for run in range(runs):
            own, members = index.create_clusters("set", named_seeds(dataset, draw_seeds(dataset, 3, run))), {}
            for hit in own.audit(BUDGET, seed=run):
                members.setdefault(label_of[hit.id], []).append(hit.id)
            own.label(members)
            found = own.estimate()
            accuracy = np.mean(np.array(own.assign(dataset.ids)) == dataset.labels.astype(str))
            counts = list(found.counts.values())
            squared_errors = (np.array([count.value for count in counts]) - sizes) ** 2 / sample_variances
            held = np.mean(list(map(holds, map(astuple, counts), sizes))), holds(astuple(found.accuracy), accuracy)
            outcomes.append((*held, squared_errors.mean(), found.accuracy.value - accuracy))
            index.delete_clusters("set")
    counts_held, accuracy_held, squared_error, bias = np.mean(outcomes, 0)
    return [collection.name, runs, counts_held, accuracy_held, math.sqrt(squared_error), bias]


@contextmanager
def scratch_index(collection: Collection) -> Iterator[Index]:
    with tempfile.TemporaryDirectory() as folder, datasets.fresh_index(Path(folder) / "i.mimsi", collection) as index:
        yield index


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("collections", nargs="*")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--concepts", type=int, default=5, help="of each kind, in each collection")
    parser.add_argument("--user", choices=["plain", "untidy"], default="plain")
    parser.add_argument("--sets", action="store_true", help="measure cluster sets; --runs is then for each collection")
    options = parser.parse_args()
    names = options.collections or (datasets.SINGLE_LABEL if options.sets else datasets.COLLECTIONS)
    collections = [datasets.collection(name) for name in names]
    if options.sets:
        header = ["", "runs", "counts held", "accuracy held", "error", "bias of the accuracy"]
        report.table("Cluster sets", header, [measure_set(collection, options.runs) for collection in collections])
    else:
        measure_concepts(collections, options.runs, options.concepts, options.user)


if __name__ == "__main__":
    main()
