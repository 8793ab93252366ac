"""The accuracy of cluster sets from 1, 5 and 20 seeds a class and after three rounds of review, beside peers.

python -m tools.benchmarks.cluster_accuracy [--encoder siglip] [--dataset eurosat] [--draws 10] [--no-peers]

Each peer runs with several settings, and each cell shows its best. In the rounds it reviews its smallest margins too.
"""

from __future__ import annotations

import argparse
import functools
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mimsi_index import Index
from mimsi_index.arrays import Mask, Matrix, Rows, unit
from tools import report
from tools.data import datasets
from tools.data.datasets import Classified
from tools.data.simulated_user import REVIEWED, ROUNDS, WRONG, User, classes_of, draw_seeds, named_seeds

SEEDS = (1, 5, 20)
HEADER = ["", "1 seed", "5 seeds", "20 seeds", "3 rounds, all", "3 rounds, unjudged", "9 % wrong, unjudged", "loss"]

Peer = Callable[[Mask, Mask], Matrix]  # from (n, k) masks of yes and no to (n, k) scores
Run = Callable[[list[Rows], User | None], Rows]  # from seeds, and a user for the rounds, to every image's class


def measure(dataset: Classified, run: Run, draws: int) -> Matrix:
    """A row of the table, without its loss."""
    found = []
    for draw in range(draws):
        cells = []
        for count in SEEDS:
            seeds = draw_seeds(dataset, count, draw)
            cells.append(np.delete(run(seeds, None) == dataset.labels, np.concatenate(seeds)).mean())
        for wrong in 0, WRONG:
            seeds = draw_seeds(dataset, 5, draw)
            user = User(dataset, seeds, wrong, draw)
            right = run(seeds, user) == dataset.labels
            cells += [right.mean()] * (not wrong) + [right[~user.judged].mean()]
        found.append(cells)
    return np.mean(found, axis=0)


def run_ours(index: Index, dataset: Classified, in_turn: bool, seeds: list[Rows], user: User | None) -> Rows:
    own = index.create_clusters("classes", named_seeds(dataset, seeds))
    for _ in range(ROUNDS if user else 0):
        user.review(own, in_turn=in_turn)
    classes = classes_of(own, dataset)
    index.delete_clusters("classes")
    return classes


def run_peer(peer: Peer, count: int, seeds: list[Rows], user: User | None) -> Rows:
    yes, no = np.zeros((2, count, len(seeds)), bool)

    def answer(images: Rows, label: int, said: Mask) -> None:
        no[images[said]] = True
        yes[images, label], no[images, label] = said, ~said

    for label, images in enumerate(seeds):
        answer(images, label, np.ones(len(images), bool))
    scores = np.where(no, -1e9, peer(yes, no))
    for _ in range(ROUNDS if user else 0):
        margins, classes = np.diff(np.sort(scores, axis=1)[:, -2:])[:, 0], scores.argmax(1)
        for label in range(len(seeds)):
            members = np.flatnonzero((classes == label) & ~yes[:, label] & ~no[:, label])
            page = members[np.argsort(margins[members])[:REVIEWED]]
            answer(page, label, user.answers(page, label))
        scores = np.where(no, -1e9, peer(yes, no))
    return scores.argmax(1)


def peers(vectors: Matrix) -> dict[str, list[Peer]]:
    import graphlearning
    from sklearn.linear_model import LogisticRegression
    from sklearn.neighbors import kneighbors_graph
    from sklearn.semi_supervised import LabelSpreading

    centred = unit(vectors - vectors.mean(0))

    def logistic(c: float, yes: Mask, _: Mask) -> Matrix:
        known = yes.any(1)
        model = LogisticRegression(C=c, class_weight="balanced", max_iter=300)
        return model.fit(centred[known], yes[known].argmax(1)).decision_function(centred)

    def one_against_rest(c: float, yes: Mask, no: Mask) -> Matrix:
        """The one peer that can learn from rejections."""
        model = LogisticRegression(C=c, class_weight="balanced", solver="liblinear", dual=True)
        known = (yes | no).T
        scores = [model.fit(centred[own], yes[own, j]).decision_function(centred) for j, own in enumerate(known)]
        return np.stack(scores, axis=1)

    graph = kneighbors_graph(centred, 10, include_self=True)

    def spreading(alpha: float, yes: Mask, _: Mask) -> Matrix:
        model = LabelSpreading(lambda *_: graph + graph.T, alpha=alpha, max_iter=100)
        return model.fit(centred[:, :1], np.where(yes.any(1), yes.argmax(1), -1)).label_distributions_

    def poisson(model: graphlearning.ssl.poisson, yes: Mask, _: Mask) -> Matrix:
        return model.fit(*np.nonzero(yes))

    distances = kneighbors_graph(centred, 21, mode="distance", include_self=True)
    nearest = distances.indices.reshape(-1, 21), distances.data.reshape(-1, 21)
    models = [
        graphlearning.ssl.poisson(graphlearning.weightmatrix.knn(None, k, knn_data=nearest), solver="gradient_descent")
        for k in (10, 20)
    ]
    return {
        "Logistic regression": [functools.partial(logistic, c) for c in (1, 10, 100)],
        "Logistic regression, one against the rest": [functools.partial(one_against_rest, c) for c in (1, 10)],
        "LabelSpreading": [functools.partial(spreading, alpha) for alpha in (0.9, 0.99)],
        "Poisson learning": [functools.partial(poisson, model) for model in models],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", nargs="+", default=["siglip", "dinov2"])
    parser.add_argument("--dataset", nargs="+", default=["eurosat", "corel1k"], choices=["eurosat", "corel1k"])
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' notes on convergence
    for encoder in options.encoder:
        for name in options.dataset:
            dataset, rows = getattr(datasets, name)(), {}
            with tempfile.TemporaryDirectory() as folder, datasets.fresh_index(Path(folder), dataset, encoder) as index:
                for title, in_turn in ("mimsi-index", False), ("mimsi-index, one class after another", True):
                    rows[title] = measure(dataset, functools.partial(run_ours, index, dataset, in_turn), options.draws)
                vectors = index.vectors(dataset.ids)
            for title, settings in {} if options.no_peers else peers(vectors).items():
                runs = (functools.partial(run_peer, peer, len(dataset)) for peer in settings)
                rows[title] = np.max([measure(dataset, run, options.draws) for run in runs], axis=0)
            cells = ([title, *row.tolist(), float(row[-2] - row[-1])] for title, row in rows.items())
            report.table(f"Cluster sets, {name}, {encoder}, {options.draws} draws", HEADER, cells, 4)


if __name__ == "__main__":
    main()
