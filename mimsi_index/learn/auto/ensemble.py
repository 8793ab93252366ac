"""Many concepts scored at once: what their parts have learned is stacked, so each view of an image is read once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mimsi_index.arrays import Matrix
from mimsi_index.learn.auto import probes, ridge
from mimsi_index.learn.auto.concept import Concept
from mimsi_index.learn.auto.space import Embedding


class Ensemble:
    """Gives what each concept's `evidence` does. Concepts that have the very same support share their kernels."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._concepts, count = concepts, len(concepts)
        self._directions: dict[str, Matrix] = {}
        sharing: dict[int, list[int]] = defaultdict(list)
        for column, concept in enumerate(concepts):
            for part, (view, direction) in concept.parts.directions.items():
                if view not in self._directions:
                    self._directions[view] = np.zeros((count, len(direction)), np.float32)
                self._directions[view][column] += concept.gains[part] * direction
            if concept.parts.coefficients:
                sharing[id(concept.parts.support)].append(column)
        self._groups = [(columns, _stacked([concepts[column] for column in columns])) for columns in sharing.values()]
        owners = [(column, part) for column, concept in enumerate(concepts) for part in concept.parts.probes]
        self._probes = np.array([concepts[column].parts.probes[part] for column, part in owners], np.float32)
        self._probe_gains = np.zeros((count, len(owners)), np.float32)
        for place, (column, part) in enumerate(owners):
            self._probe_gains[column, place] = concepts[column].gains[part]

    def evidence(self, images: Embedding, odds: Matrix | None) -> Matrix:
        """The (m, c) evidence of c concepts, given the (m, 1 + r, c) odds of their names."""
        found = np.empty((len(self._concepts), len(images)), np.float32)
        strangeness = images.strangeness
        for column, (own, concept) in enumerate(zip(found, self._concepts, strict=True)):
            own[:] = concept.baseline(strangeness)
            if concept.parts.name is not None and odds is not None:
                for part, scores in concept.parts.name.parts(images, odds[..., column]).items():
                    own += concept.gains[part] * scores
        for view, directions in self._directions.items():
            found += directions @ images.views[view].T
        if len(self._probes) and images.regions is not None:
            found += self._probe_gains @ probes.best_region(images.regions, self._probes)
        for columns, weights in self._groups:
            for name, kernel in ridge.kernels(self._concepts[columns[0]].parts.support, images.views).items():
                found[columns] += weights[name] @ kernel
        return found.T


def _stacked(concepts: Sequence[Concept]) -> dict[str, Matrix]:
    weights = [concept.kernel_weights() for concept in concepts]
    return {name: np.stack([own[name] for own in weights]) for name in weights[0]}
