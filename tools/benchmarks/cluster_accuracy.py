"""Cluster sets on the single-label collections: from seeds, from names alone, and with half of the classes missing.

python -m tools.benchmarks.cluster_accuracy [COLLECTION...]
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from mimsi_index import ClusterSet, Index
from mimsi_index.arrays import Rows
from tools.benchmarks.peers import learners
from tools.benchmarks.peers.class_learners import ClassLearners
from tools.data import datasets, scratch
from tools.data.datasets import Classified
from tools.data.simulated_user import classes_of, named_seeds
from tools.report import table

SEEDS = 1, 5, 20
DRAWS = 3


def draw(dataset: Classified, count: int, number: int) -> list[Rows]:
    """`count` random images of each class, but five of a class are always left over."""
    random = np.random.default_rng([count, number, 1])
    members = (np.flatnonzero(dataset.labels == label) for label in range(len(dataset.names)))
    return [random.choice(own, min(count, len(own) - 5), replace=False) for own in members]


@contextmanager
def cluster_set(index: Index, classes: dict[str, list[str]] | list[str]) -> Iterator[ClusterSet]:
    yield index.create_clusters("set", classes)
    index.delete_clusters("set")


def from_seeds(index: Index, dataset: Classified, peers: ClassLearners, count: int) -> str:
    """Accuracy on the unseeded images, and our lead over the best peer."""
    ours, theirs = [], defaultdict(list)
    for number in range(DRAWS):
        seeds = draw(dataset, count, number)
        rows = np.concatenate(seeds)
        with cluster_set(index, named_seeds(dataset, seeds)) as classes:
            ours.append(np.delete(classes_of(classes, dataset) == dataset.labels, rows).mean())
        for name, scores in peers.scores(rows, dataset.labels[rows]):
            theirs[name].append(np.delete(scores.argmax(1) == dataset.labels, rows).mean())
    return f"{np.mean(ours):.3f} ({np.mean(ours) - max(map(np.mean, theirs.values())):+.3f})"


def from_names(index: Index, dataset: Classified) -> str:
    """The peer gives each image its best name: by cosine, or by z-score, whichever is better."""
    with cluster_set(index, dataset.names) as classes:
        ours = np.mean(np.array(classes.assign(dataset.ids)) == np.array(dataset.names)[dataset.labels])
    vectors = datasets.encoded(dataset).vectors
    prompts = (dataset.names, [f"a photo of a {name}." for name in dataset.names])
    scores = [own for p in prompts for own in (datasets.text_vectors(p) @ vectors.T, learners.text_scores(vectors, p))]
    return f"{ours:.3f} ({ours - max(np.mean(own.argmax(0) == dataset.labels) for own in scores):+.3f})"


def half_the_classes(index: Index, dataset: Classified) -> list[float]:
    """With five seeds each: the share of the other classes' images whose class scores 0.5, and that of members."""
    shares = []
    for number in range(DRAWS):
        chosen = np.random.default_rng(number).permutation(len(dataset.names))[: len(dataset.names) // 2]
        seeds = [draw(dataset, 5, number)[label] for label in chosen]
        with cluster_set(index, named_seeds(dataset, seeds)):
            tags = [own[0] for own in index.annotate_many(dataset.ids)]
        is_sure, is_member = np.array([tag.score >= 0.5 for tag in tags]), np.isin(dataset.labels, chosen)
        is_predicted = np.array([tag.source == "predicted" for tag in tags])
        shares.append([is_sure[~is_member].mean(), is_sure[is_member & is_predicted].mean()])
    return np.mean(shares, axis=0).tolist()


def main(names: list[str]) -> None:
    rows = []
    for name in names:
        dataset = datasets.collection(name).classified()
        peers = ClassLearners(datasets.encoded(dataset).vectors)
        with scratch.held_out_index(name) as index:
            seeded = [from_seeds(index, dataset, peers, count) for count in SEEDS]
            rows.append([name, *seeded, from_names(index, dataset), *half_the_classes(index, dataset)])
    columns = [*(f"{count} seed{'s' * (count > 1)}" for count in SEEDS), "names alone", "strangers", "members"]
    table("Accuracy (lead over the best peer)", ["", *columns], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(datasets.SINGLE_LABEL))
