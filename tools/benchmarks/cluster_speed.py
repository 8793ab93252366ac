"""The speed of cluster sets: a feedback round beside a concept's, every other call, and the CM kernel beside numpy.

python -m tools.benchmarks.cluster_speed [--sizes 100000 1000000] [--only rounds | calls | kernel]
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import numpy as np

from mimsi_index import ClusterSet, Hits, Index
from mimsi_index.arrays import Rows
from mimsi_index.learn.measures import TINY, Statistics, compile_cm, distances
from tools import report
from tools.data import datasets, synthetic

CLASSES = 10
ANSWERS = 10
ROUNDS = 15
SESSIONS = 6
NAME = "timed"


def classes(count: int) -> Rows:
    """Each generated image's class: ten runs of Corel-5k's themes."""
    sources = np.concatenate([batch.sources for batch in synthetic.batches(count, bags=False)])
    return sources * CLASSES // len(datasets.corel5k())


def seeds(truth: Rows, draw: int) -> dict[str, Rows]:
    random = np.random.default_rng(draw)
    return {str(label): random.choice(np.flatnonzero(truth == label), 5, replace=False) for label in range(CLASSES)}


def session(ask: Callable[[int], Hits], answer: Callable[[int, Rows], object]) -> list[float]:
    """The milliseconds of each round: ten answers committed and learned, and the next twenty images to show."""
    hits, times = ask(0), []
    for number in range(ROUNDS):
        shown = np.array([int(hit.id) for hit in hits[:ANSWERS]])
        start = time.perf_counter()
        answer(number, shown)
        hits = ask(number + 1)
        times.append(1000 * (time.perf_counter() - start))
    return times


def concept_session(index: Index, truth: Rows, label: int) -> list[float]:
    index.feedback(NAME, seeds(truth, label)[str(label)])
    times = session(
        lambda _: index.query(NAME, 20, unjudged=True),
        lambda _, shown: index.feedback(NAME, shown[truth[shown] == label], shown[truth[shown] != label]),
    )
    index.delete(NAME)
    return times


def cluster_session(index: Index, truth: Rows, draw: int, method: str) -> list[float]:
    """The classes take turns."""
    own = index.create_clusters(NAME, seeds(truth, draw), method=method)

    def answer(number: int, shown: Rows) -> None:
        right = truth[shown] == number % CLASSES
        own.feedback(str(number % CLASSES), shown[right], shown[~right])

    times = session(lambda number: own.review(str(number % CLASSES), 20), answer)
    index.delete_clusters(NAME)
    return times


def rounds(index: Index, truth: Rows) -> list[list[object]]:
    times: dict[str, list[float]] = {"concept": [], "auto": [], "cm": []}
    for number in range(SESSIONS):
        times["concept"] += concept_session(index, truth, number)
        for method in "auto", "cm":
            times[method] += cluster_session(index, truth, number, method)
    concept = np.median(times["concept"])
    return [
        [f"{len(truth):,}", what, *np.percentile(own, [50, 99]).tolist(), float(np.median(own) / concept)]
        for what, own in times.items()
    ]


def calls(index: Index, truth: Rows, method: str) -> dict[str, float]:
    """Each call's milliseconds, in this order, on a handle that has made a set before."""
    made: list[ClusterSet] = []
    steps: dict[str, Callable[[], object]] = {
        "create_clusters": lambda: made.append(index.create_clusters(NAME, seeds(truth, 0), method=method)),
        "assign, one image": lambda: made[0].assign(7),
        "assign, 1,000 images": lambda: made[0].assign(range(1000)),
        "review, 1 % pass the filter": lambda: made[0].review("0", where={"shard": {"$lt": 100}}),
        "counts, first after an answer": lambda: made[0].counts(),
        "counts, again": lambda: made[0].counts(),
        "members, first 100": lambda: made[0].members("0", 100),
        "query within a class": lambda: index.query(like=7, within=NAME),
        "label, 5,000 images": lambda: made[0].label(
            {str(c): np.flatnonzero(truth == c)[:500] for c in range(CLASSES)}
        ),
        "a round after those": lambda: (made[0].feedback("0", irrelevant=len(truth) - 1), made[0].review("0")),
        "undo, then review": lambda: (index.undo(), made[0].review("0")),
    }
    index.create_clusters(NAME, seeds(truth, 1), method=method).review("0", where={"shard": 0})
    index.delete_clusters(NAME)
    found = {title: report.milliseconds(lambda _, step=step: step(), 1) for title, step in steps.items()}
    index.delete_clusters(NAME)
    return found


def kernel() -> None:
    vectors = synthetic.vectors_and_bags(100_000, bags=False).vectors
    statistics = Statistics.of(vectors)
    scaled, weights = statistics.scale(vectors), statistics.weights
    centers = scaled[:CLASSES]

    def plain(_: int) -> Rows:
        """Given the scaled vectors for free, and with the weighted sum left to BLAS."""
        return np.argmin([(scaled - c) ** 2 / (np.abs(scaled) + (np.abs(c) + TINY)) @ weights for c in centers], axis=0)

    def ours(_: int) -> Rows:
        return distances(vectors, centers, statistics).argmin(1)

    agreement = float((plain(0) == ours(0)).mean())
    slow, fast = report.milliseconds(plain, 3), report.milliseconds(ours, 3)
    header = ["numpy, ms", "fused, ms", "ratio", "same class"]
    report.table("CM: 100,000 x 384 to 10 clusters", header, [[slow, fast, slow / fast, agreement]], 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--only", choices=["rounds", "calls", "kernel"])
    options = parser.parse_args()
    timed_rounds, timed_calls = [], {}
    compile_cm()  # as `Index.warm` does
    for size in options.sizes if options.only != "kernel" else []:
        truth = classes(size)
        with Index.open(synthetic.shared_index(size)) as index:
            if options.only != "calls":
                timed_rounds += rounds(index, truth)
            if options.only != "rounds":
                timed_calls |= {f"{size:,}, {method}": calls(index, truth, method) for method in ("auto", "cm")}
    if timed_rounds:
        report.table("A round", ["images", "", "p50, ms", "p99, ms", "p50 against the concept's"], timed_rounds, 2)
    if timed_calls:
        columns = list(timed_calls.values())
        report.table("Milliseconds", ["call", *timed_calls], ([t, *(c[t] for c in columns)] for t in columns[0]), 1)
    if options.only in (None, "kernel"):
        kernel()


if __name__ == "__main__":
    main()
