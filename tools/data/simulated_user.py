"""What the benchmarks of cluster sets share: drawing seeds, and a simulated user who answers reviews."""

from __future__ import annotations

import numpy as np

from mimsi_index import ClusterSet
from mimsi_index.arrays import Mask, Rows
from tools.data.datasets import Classified

REVIEWED = 20
ROUNDS = 3
WRONG = 0.09


def draw_seeds(dataset: Classified, count: int, draw: int) -> list[Rows]:
    """`count` random images of each class."""
    random = np.random.default_rng([draw, count])
    members = (np.flatnonzero(dataset.labels == label) for label in range(len(dataset.names)))
    return [random.choice(own, count, replace=False) for own in members]


def named_seeds(dataset: Classified, seeds: list[Rows]) -> dict[str, list[str]]:
    """Class j is called "j", which tells a model nothing."""
    return {str(label): [dataset.ids[image] for image in own] for label, own in enumerate(seeds)}


def classes_of(own: ClusterSet, dataset: Classified) -> Rows:
    return np.array([-1 if name is None else int(name) for name in own.assign(dataset.ids)])


class User:
    """Answers whether images are of a class, wrongly for a share `wrong` of the pairs of image and class."""

    def __init__(self, dataset: Classified, seeds: list[Rows], wrong: float, draw: int) -> None:
        self._places = {image: place for place, image in enumerate(dataset.ids)}
        truth = dataset.labels[:, None] == np.arange(len(dataset.names))
        self._beliefs = truth ^ (np.random.default_rng([draw, 0]).random(truth.shape) < wrong)
        self.judged = np.isin(np.arange(len(dataset)), np.concatenate(seeds))

    def answers(self, images: Rows, label: int) -> Mask:
        self.judged[images] = True
        return self._beliefs[images, label]

    def review(self, own: ClusterSet, *, in_turn: bool = False) -> None:
        """One round. Every class's page is drawn before any is answered or, `in_turn`, each after the last answers."""
        pages = ((name, own.review(name, REVIEWED)) for name in own.names)
        for name, hits in pages if in_turn else list(pages):
            if hits:
                ids = np.array([hit.id for hit in hits])
                said = self.answers(np.array([self._places[image] for image in ids]), int(name))
                own.feedback(name, relevant=ids[said], irrelevant=ids[~said])
