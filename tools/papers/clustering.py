"""The second paper's experiments. Prints their tables, and writes them and the plots into docs/benchmarks.

python -m tools.papers.clustering [--draws 10] [--queries 20]

Every draw takes five random seeds a class, and `queries` random images to search by.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index import ClusterSet, Index
from mimsi_index.arrays import Matrix, Rows, Vector
from mimsi_index.encoders import named
from mimsi_index.learn.measures import MEASURES
from tools import report
from tools.data import datasets
from tools.data.datasets import Classified
from tools.data.simulated_user import ROUNDS, WRONG, User, classes_of, draw_seeds, named_seeds
from tools.papers import pages

SEEDS = 5
SCOPES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])  # hits, as shares of a class's mean size
HYBRID, CHI2, SKKC = "Hybrid", "Hybrid under χ²", "SKKC-style"
SYSTEMS: dict[str, dict[str, Any]] = {
    HYBRID: {"method": "cm"},
    "Correction alone": {"move": False, "reweight": False},
    "Movement alone": {"correct": False, "reweight": False},
    "Re-weighting alone": {"correct": False, "move": False},
    "Without correction": {"correct": False},
    "Without movement": {"move": False},
    "Without re-weighting": {"reweight": False},
    SKKC: {"measure": "euclidean", "move": False, "reweight": False},
    CHI2: {"measure": "chi2"},
    "The default learner": {"method": "auto"},
}
PAPER = {
    (HYBRID, "Corel-1000"): (0.715, 0.746, 0.803, 0.851),
    (HYBRID, "Tehran"): (0.863, 0.897, 0.912, 0.946),
    (CHI2, "Corel-1000"): (0.574, 0.649, 0.724, 0.763),
    (CHI2, "Tehran"): (0.581, 0.654, 0.712, 0.798),
}
CATEGORIES = {
    "basic": ("minkowski", "euclidean", "chebyshev", "manhattan"),
    "weighted": ("weighted_manhattan", "weighted_euclidean", "mahalanobis", "wmv"),
    "normalised": ("czekanowski", "inner_product", "jeffrey", "chi2", "canberra"),
    "CM": ("cm",),
}
STAGES = ["start", *(f"round {number + 1}" for number in range(ROUNDS))]


@dataclass(frozen=True)
class Compared:
    """One measure: each draw's accuracy, and the mean (precision, recall) at SCOPES over the index and in a class."""

    accuracies: Vector
    anywhere: Matrix
    within: Matrix


@dataclass(frozen=True)
class Taught:
    """One system: (draws, stages) accuracies, (stages, classes) recalls, and two measures of the last stage."""

    accuracies: Matrix
    by_class: Matrix
    unjudged: float
    within: Matrix


@dataclass(frozen=True)
class Experiment:
    index: Index
    dataset: Classified
    draws: int
    queries: int

    def compare(self, measure: str) -> Compared:
        accuracies, anywhere, within = [], [], []
        for draw in range(self.draws):
            with self._created(draw, measure=measure) as (own, _):
                accuracies.append((classes_of(own, self.dataset) == self.dataset.labels).mean())
                anywhere.append(self._retrieved(draw, measure, None))
                within.append(self._retrieved(draw, measure, own.name))
        return Compared(np.array(accuracies), np.mean(anywhere, 0), np.mean(within, 0))

    def teach(self, system: str, wrong: float) -> Taught:
        right, unjudged, within = [], [], []
        for draw in range(self.draws):
            with self._created(draw, **SYSTEMS[system]) as (own, seeds):
                user, stages = User(self.dataset, seeds, wrong, draw), [classes_of(own, self.dataset)]
                for _ in range(ROUNDS):
                    user.review(own, in_turn=True)
                    stages.append(classes_of(own, self.dataset))
                right.append(np.array(stages) == self.dataset.labels)
                unjudged.append(right[-1][-1, ~user.judged].mean())
                if not wrong and system in (HYBRID, SKKC):
                    within.append(self._retrieved(draw, own.settings.measure, own.name))
        members = (self.dataset.labels == label for label in range(len(self.dataset.names)))
        by_class = np.stack([np.mean(right, 0)[:, own].mean(1) for own in members], axis=1)
        return Taught(np.mean(right, 2), by_class, float(np.mean(unjudged)), np.array(within))

    @contextmanager
    def _created(self, draw: int, **settings: Any) -> Iterator[tuple[ClusterSet, list[Rows]]]:
        seeds = draw_seeds(self.dataset, SEEDS, draw)
        yield self.index.create_clusters("paper", named_seeds(self.dataset, seeds), **settings), seeds
        self.index.delete_clusters("paper")

    def _retrieved(self, draw: int, measure: str, within: str | None) -> Matrix:
        """The mean precision and recall at SCOPES. The example does not count, and a missing hit is a wrong one."""
        ids, labels = self.dataset.ids, self.dataset.labels
        label_of, sizes = dict(zip(ids, labels.tolist(), strict=True)), np.bincount(labels)
        scopes, curves = np.rint(SCOPES * sizes.mean()).astype(int), []
        for image in np.random.default_rng(draw).choice(len(ids), self.queries, replace=False):
            hits = self.index.query(like=ids[image], k=int(scopes[-1]) + 1, measure=measure, within=within)
            found = np.cumsum([0] + [label_of[hit.id] == labels[image] for hit in hits if hit.id != ids[image]])
            found = found[np.minimum(scopes, len(found) - 1)]
            curves.append([found / scopes, found / (sizes[labels[image]] - 1)])
        return np.mean(curves, 0)


def main(draws: int = 10, queries: int = 20) -> None:
    collections = {"Corel-1000": datasets.corel1k(), "EuroSAT": datasets.eurosat()}
    encoder, compared, taught, misled = named("classic", features="paper2"), {}, {}, {}
    for title, dataset in collections.items():
        with tempfile.TemporaryDirectory() as folder, datasets.fresh_index(Path(folder), dataset, encoder) as index:
            experiment = Experiment(index, dataset, draws, queries)
            compared[title] = {measure: experiment.compare(measure) for measure in MEASURES}
            taught[title] = {system: experiment.teach(system, 0) for system in SYSTEMS}
            misled[title] = {system: experiment.teach(system, WRONG) for system in SYSTEMS}
    report_measures(compared)
    report_feedback(taught, misled)
    for title, dataset in collections.items():
        rows = zip(dataset.names, *taught[title][HYBRID].by_class.tolist(), strict=True)
        _table(f"classes {title}", [title, *STAGES], rows)
    plot_scopes(compared)
    plot_feedback(taught)


def report_measures(compared: dict[str, dict[str, Compared]]) -> None:
    def cells(own: Compared) -> list[object]:
        return [_with_error(own.accuracies), float(own.anywhere[1, -1]), float(own.within[1, -1])]

    header = [f"{title}: {what}" for title in compared for what in ("accuracy", "recall", "recall in the class")]
    rows = [[measure, *(cell for own in compared.values() for cell in cells(own[measure]))] for measure in MEASURES]
    _table("measures", ["measure", *header], rows)


def report_feedback(taught: dict[str, dict[str, Taught]], misled: dict[str, dict[str, Taught]]) -> None:
    rows: list[list[object]] = []
    for system in HYBRID, CHI2:
        for title, papers in zip(taught, ("Corel-1000", "Tehran"), strict=True):
            rows.append([system, f"the paper, {papers}", *PAPER[system, papers]])
            rows.append([system, f"**ours, {title}**", *map(_with_error, taught[title][system].accuracies.T)])
    _table("rounds", ["system", "data", *STAGES], rows)
    for title, systems in taught.items():
        rows = [
            [
                system,
                *own.accuracies.mean(0).tolist(),
                own.unjudged,
                float(other.accuracies[:, -1].mean()),
                other.unjudged,
            ]
            for (system, own), other in zip(systems.items(), misled[title].values(), strict=True)
        ]
        _table(f"parts {title}", [title, *STAGES, "unjudged", "9 % wrong: round 3", "9 % wrong: unjudged"], rows)


def plot_scopes(compared: dict[str, dict[str, Compared]]) -> None:
    """The paper's Figures 4 and 9."""
    with pages.figure("clustering-scopes.svg", (9, 6)) as figure:
        for (upper, lower), (title, own) in zip(figure.subplots(2, 2).T, compared.items(), strict=True):
            for category, measures in CATEGORIES.items():
                upper.plot(SCOPES, np.mean([own[measure].anywhere[1] for measure in measures], 0), label=category)
            for place, measure in enumerate(MEASURES):
                style = "k-" if measure == "cm" else "--" if place > 7 else "-"
                lower.plot(SCOPES, own[measure].within[1], style, label=measure, linewidth=2 if style == "k-" else 0.9)
            for axes, where in (upper, "the whole index"), (lower, "the example's class"):
                axes.set(title=f"{title}, searching {where}", xlabel="scope / mean size of a class", ylabel="recall")
        upper.legend()
        lower.legend(ncols=2, fontsize=6.5)


def plot_feedback(taught: dict[str, dict[str, Taught]]) -> None:
    """The paper's Figures 11 and 12."""
    with pages.figure("clustering-feedback.svg", (9, 6)) as figure:
        for (upper, lower), (title, own) in zip(figure.subplots(2, 2).T, taught.items(), strict=True):
            for system in [*list(SYSTEMS)[:4], SKKC]:
                upper.plot(STAGES, own[system].accuracies.mean(0), ".-", label=system)
            for system, color in (HYBRID, "C0"), (SKKC, "C4"):
                precision, recall = own[system].within.mean(0)
                lower.plot(recall, precision, ".-", color=color, label=system)
            upper.set(title=title, ylabel="accuracy")
            lower.set(title=f"{title}, after round {ROUNDS}", xlabel="recall", ylabel="precision")
        upper.legend()
        lower.legend()


def _with_error(values: Vector) -> str:
    return f"{values.mean():.3f} ± {values.std() / np.sqrt(max(len(values) - 1, 1)):.3f}"


def _table(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    pages.publish("clustering.md", name, report.table(name, header, rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--queries", type=int, default=20)
    main(**vars(parser.parse_args()))
