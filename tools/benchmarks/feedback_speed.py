"""The time of one round of feedback, which commits 10 answers, updates the model and returns the new top 20.

python -m tools.benchmarks.feedback_speed [SIZE...] [--clock wall|cpu] [--encoder NAME]
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

import click
import numpy as np

from mimsi_index import Index, NotFound
from mimsi_index.arrays import Mask, Matrix, Rows
from mimsi_index.engine.methods.auto.fitting import REFITTED_BELOW
from tools import report
from tools.data import datasets, synthetic

NAME = "feedback benchmark"
ROUNDS = 15
MANY = 5000
WEAK_NEGATIVES = 100
SPREADING_UP_TO = 10_000

Clock = Callable[[], float]
Round = Callable[[Rows], Rows]  # takes the images to answer, and returns the next top 20


def ours(index: Index, truth: Mask) -> Round:
    def play(asked: Rows) -> Rows:
        index.feedback(NAME, asked[truth[asked]], asked[~truth[asked]])
        return np.array([int(hit.id) for hit in index.query(NAME, 20, unjudged=True)])

    with suppress(NotFound):
        index.delete(NAME)
    return play


def peer(vectors: Matrix, truth: Mask, spreading: bool = False) -> Round:
    """Refits on every answer and some weak negatives, scans every image, and stores nothing."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.semi_supervised import LabelSpreading

    judged: list[int] = []
    weak = np.random.default_rng(0).choice(len(vectors), WEAK_NEGATIVES)

    def play(asked: Rows) -> Rows:
        judged.extend(asked.tolist())
        rows, labels = np.append(weak, judged), np.append(np.zeros(len(weak), bool), truth[judged])
        if spreading:
            known = np.full(len(vectors), -1)
            known[rows] = labels
            scores = LabelSpreading("knn", n_neighbors=10).fit(vectors, known).label_distributions_[:, 1]
        else:
            model = LogisticRegression(C=10, class_weight="balanced").fit(vectors[rows], labels)
            scores = vectors @ model.coef_[0].astype(np.float32)
        scores[judged] = -np.inf
        best = np.argpartition(scores, -20)[-20:]
        return best[np.argsort(-scores[best])]

    return play


def session(play: Round, first: Rows, clock: Clock, rounds: int = ROUNDS) -> tuple[list[float], Rows]:
    """Each round's milliseconds, and the last top 20. Giving the first answers is not a round."""
    top, times = play(first), []
    for _ in range(rounds):
        start = clock()
        top = play(top[:10])
        times.append(1e3 * (clock() - start))
    return times, top


def overlaps_of(index: Index, top: Rows) -> tuple[float, float]:
    """With the top 20 of a scan of every image: by the same model, and by a new one fitted on all the same answers."""
    twin, judgments = f"{NAME}, in full", index.judgments(NAME)
    index.feedback(twin, *([own.id for own in judgments if own.relevant is kind] for kind in (True, False)))

    def overlap(name: str) -> float:
        scores = index.scores(name, range(len(index)))
        scores[[int(own.id) for own in judgments]] = 0
        return float(np.mean(scores[top] >= np.sort(scores)[-20]))

    by_same = overlap(NAME)
    by_new = by_same if len(judgments) < REFITTED_BELOW else overlap(twin)
    index.delete(twin)
    return by_same, by_new


def measure(size: int, concepts: int, many: int, clock: Clock, encoder: str) -> list[tuple[object, ...]]:
    corel, random = datasets.corel5k(), np.random.default_rng(0)
    generated = synthetic.vectors_and_bags(size, bags=False, encoder=encoder)
    truths = corel.truth(corel.words70[:: 70 // concepts][:concepts])[generated.sources].T
    starts = [random.choice(np.flatnonzero(truth), 1) for truth in truths]
    times: dict[str, list[float]] = {"ours": [], "many": [], "logistic": []}
    overlaps: dict[str, list[tuple[float, float]]] = {"ours": [], "many": []}
    with Index.open(synthetic.shared_index(size, encoder)) as index:
        index.warm()
        session(ours(index, truths[0]), random.choice(np.flatnonzero(truths[0]), 1), clock, 3)
        for place, (truth, first) in enumerate(zip(truths, starts, strict=True)):
            runs = {"ours": first}
            if size >= 2 * MANY and place < many:
                runs["many"] = random.choice(size, MANY, replace=False)
            for kind, given in runs.items():
                own, top = session(ours(index, truth), given, clock)
                times[kind] += own
                overlaps[kind].append(overlaps_of(index, top))
        index.delete(NAME)
    for truth, first in zip(truths, starts, strict=True):
        times["logistic"] += session(peer(generated.vectors, truth), first, clock)[0]
    if size <= SPREADING_UP_TO:
        times["spreading"] = session(peer(generated.vectors, truths[0], spreading=True), starts[0], clock, 3)[0]
    titles = {
        "ours": "mimsi-index",
        "many": f"mimsi-index, {MANY:,} answers",
        "logistic": "logistic refit and scan",
        "spreading": "LabelSpreading refit",
    }
    return [
        (
            f"{size:,}",
            titles[kind],
            *np.percentile(own, [50, 99]).tolist(),
            float(np.median(own) / np.median(times["ours"])),
            *(np.mean(overlaps[kind], axis=0).tolist() if overlaps.get(kind) else ["", ""]),
        )
        for kind, own in times.items()
        if own
    ]


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int)
@click.option("--concepts", default=10, help="Sessions of 15 rounds at each size.")
@click.option("--many", default=3, help="How many of them to repeat from 5,000 random answers.")
@click.option("--clock", type=click.Choice(["wall", "cpu"]), default="wall", help="cpu is for a busy machine.")
@click.option("--encoder", default="dinov2", help="Whose vectors the collection is generated from.")
def main(sizes: tuple[int, ...], concepts: int, many: int, clock: str, encoder: str) -> None:
    timer = time.perf_counter if clock == "wall" else time.process_time
    rows = [
        row for size in sizes or (1000, 100_000, 1_000_000) for row in measure(size, concepts, many, timer, encoder)
    ]
    report.table(
        f"A feedback round, {clock} time",
        ("images", "", "p50 ms", "p99 ms", "p50 / ours", "overlap, scan", "overlap, refit"),
        rows,
        2,
    )


if __name__ == "__main__":
    main()
