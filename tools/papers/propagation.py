"""The first paper's experiments. Prints their tables, and writes them and the plots into docs/benchmarks.

python -m tools.papers.propagation [--encoders classic siglip] [--only corel5k | solving | bags]
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from mimsi_index import Index
from mimsi_index.arrays import Bags, Mask, Matrix, Rows, Vector
from tools.data import datasets
from tools.papers import miles, pages
from tools.report import table

ENCODERS = ("classic", "siglip")
# The integrated method runs first, so that its time includes the prototypes and graphs that LNP_MI then reuses.
ALPHAS = {"Integrated": "auto", "LNP_SI": 1, "LNP_MI": 0}
PAPER = {"MILES": (0.385, 20), "LNP_MI": (0.368, 4), "LNP_SI": (0.465, 2), "Integrated": (0.524, 5)}
BAG_SETS = ("elephant", "fox", "tiger")

publish = partial(pages.publish, "propagation.md")


@dataclass(frozen=True)
class Outcome:
    """One method on Corel-5k: the average precision of each of the 70 words, and the CPU time for all of them."""

    precisions: Vector
    seconds: float


def main(encoders: Sequence[str] = ENCODERS, only: str | None = None) -> None:
    if only in (None, "corel5k"):
        report_corel5k({encoder: corel5k(encoder) for encoder in encoders})
    if only in (None, "solving"):
        waits = [[encoder, solving_seconds(encoder)] for encoder in encoders]
        publish("solving", table("Integrated method, 70 concepts", ["features", "seconds"], waits, digits=1))
    if only in (None, "bags"):
        found = [bag_set(name) for name in BAG_SETS]
        rows = [[method, *("{:.3f} / {:.3f}".format(*own[method]) for own in found)] for method in found[0]]
        publish("bags", table("Ten-fold accuracy / AUC", ["method", *map(str.title, BAG_SETS)], rows))


def corel5k(encoder: str) -> dict[str, Outcome]:
    data = datasets.corel5k()
    truth = data.truth(data.words70)

    def measured(score: Callable[[], Matrix]) -> Outcome:
        start = time.process_time()
        scores = score()
        seconds = time.process_time() - start
        return Outcome(average_precision_score(truth[data.test], scores, average=None), seconds)

    outcomes = {name: measured(solve) for name, solve in _propagations(data, encoder)}
    bags = datasets.encoded(data, encoder).bags
    assert bags is not None
    peer = miles.Miles(bags)

    def margins(train: Rows, test: Rows, column: Mask, setting: miles.Setting) -> Vector:
        kept = miles.downsampled(train, column)
        return peer.scores(kept, column[kept], test, setting)

    def validated(setting: miles.Setting) -> float:
        held, train = np.split(np.random.default_rng(0).permutation(data.train), [len(data.train) // 5])
        return sum(average_precision_score(own[held], margins(train, held, own, setting)) for own in truth.T[::10])

    best = max(miles.GRID, key=validated)
    print(f"{encoder}: MILES runs with (width, C) = {best}")
    outcomes["MILES"] = measured(lambda: np.stack([margins(data.train, data.test, own, best) for own in truth.T], 1))
    return outcomes


def solving_seconds(encoder: str) -> float:
    """The wait for prototypes, graphs, cross-validation and scores, once features and labels are stored."""
    with closing(_propagations(datasets.corel5k(), encoder)) as methods:
        _, solve = next(methods)
        start = time.perf_counter()
        solve()
        return time.perf_counter() - start


def _propagations(data: datasets.Tagged, encoder: str) -> Generator[tuple[str, Callable[[], Matrix]]]:
    """For each of the paper's three methods, the call that solves all words and gives the test images' scores."""
    words, test = data.words70, [data.ids[image] for image in data.test]
    labels = {data.ids[image]: [word for word in data.keywords[image] if word in words] for image in data.train}
    with tempfile.TemporaryDirectory() as folder, datasets.fresh_index(Path(folder, "i"), data, encoder) as index:

        def solve() -> Matrix:
            index.annotate_many(test[:1])  # solves all concepts together
            return np.stack([index.scores(word, test) for word in words], axis=1)

        index.label(labels, complete=words)
        for name, alpha in ALPHAS.items():
            for word in words:
                index.define(word, method="lnp", alpha=alpha)
            yield name, solve


def report_corel5k(found: dict[str, dict[str, Outcome]]) -> None:
    rows = [[name, PAPER[name][0], *(own[name].precisions.mean() for own in found.values())] for name in PAPER]
    publish("map", table("MAP over the 70 concepts", ["method", "the paper", *found], rows))
    times = [[name, PAPER[name][1] * 60.0 * 70, *(own[name].seconds for own in found.values())] for name in PAPER]
    publish("time", table("CPU seconds for all 70 concepts", ["method", "the paper", *found], times, digits=1))
    margins = [[name, *(_margin(own["Integrated"], own[name]) for own in found.values())] for name in list(PAPER)[:-1]]
    publish("margins", table("The integrated method's gain in MAP", ["over", *found], margins))
    words = datasets.corel5k().words70
    for encoder, outcomes in found.items():
        plot(words, outcomes, encoder)
    columns = {f"{encoder} {name}": own[name].precisions for encoder, own in found.items() for name in PAPER}
    publish("concepts", table("AP a concept", ["concept", *columns], zip(words, *columns.values(), strict=True), 2))


def _margin(ours: Outcome, other: Outcome) -> str:
    """The mean gain, its standard error over the concepts, and how many gain and lose."""
    gains = ours.precisions - other.precisions
    error = gains.std(ddof=1) / len(gains) ** 0.5
    return f"{gains.mean():+.3f} ± {error:.3f} (better on {(gains > 0).sum()}, worse on {(gains < 0).sum()})"


def plot(words: Sequence[str], outcomes: dict[str, Outcome], encoder: str) -> None:
    """The paper's Figure 2."""
    order = np.argsort(-outcomes["Integrated"].precisions)
    with pages.figure(f"propagation-{encoder}.svg", (10, 3.2)) as figure:
        axes = figure.subplots()
        for name, style in zip(PAPER, ("x", "v", "^", "k-"), strict=True):
            axes.plot(np.take(words, order), outcomes[name].precisions[order], style, label=name, markersize=4)
        axes.set(ylabel="average precision", ylim=(0, 1.03), xlim=(-1, len(words)), title=f"Corel-5k, {encoder}")
        axes.tick_params("x", rotation=90)
        axes.legend(ncols=4, loc="lower left")


def bag_set(name: str) -> dict[str, tuple[float, float]]:
    """Each method's accuracy and AUC over ten folds. A bag's global vector is the mean of its regions."""
    file = loadmat(datasets.data_folder() / "mil" / f"{name}_100x100_matlab.mat")
    regions, owners = file["features"].toarray().astype(np.float32), file["bag_ids"].ravel()
    bags = [regions[owners == owner] for owner in np.unique(owners)]
    truth = np.array([file["labels"].toarray().ravel()[owners == owner].max() > 0 for owner in np.unique(owners)])
    peer = miles.Miles(Bags.of(bags))
    methods = {name: {"method": "lnp", "alpha": alpha} for name, alpha in ALPHAS.items()}
    methods["Default learner"] = {"method": "auto"}
    margins = {method: np.zeros(len(bags)) for method in ["MILES", *methods]}
    for train, test in _folds(truth, 10):
        margins["MILES"][test] = _validated_miles(peer, truth, train, test)
        with tempfile.TemporaryDirectory() as folder, Index.create(Path(folder, "i"), "vectors", metric="l1") as index:
            index.add_vectors(range(len(bags)), [bag.mean(0) for bag in bags], bags)
            index.label({bag: {name: bool(truth[bag])} for bag in train.tolist()})
            for method, settings in methods.items():
                index.define(name, **settings)
                margins[method][test] = index.scores(name, test.tolist()) - 0.5
    return {method: (((own > 0) == truth).mean(), roc_auc_score(truth, own)) for method, own in margins.items()}


def _validated_miles(peer: miles.Miles, truth: Mask, train: Rows, test: Rows) -> Vector:
    def correct(setting: miles.Setting) -> int:
        splits = [(train[known], train[held]) for known, held in _folds(truth[train], 3)]
        return sum(((peer.scores(a, truth[a], b, setting) > 0) == truth[b]).sum() for a, b in splits)

    return peer.scores(train, truth[train], test, max(miles.GRID, key=correct))


def _folds(truth: Mask, count: int) -> list[tuple[Rows, Rows]]:
    return list(StratifiedKFold(count, shuffle=True, random_state=0).split(truth, truth))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoders", nargs="+", default=ENCODERS)
    parser.add_argument("--only", choices=["corel5k", "solving", "bags"])
    main(**vars(parser.parse_args()))
