"""`method="lnp"`: the first paper's propagation over the whole-image graph and the prototype graph (Eq. 11)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector
from mimsi_index.engine.judgments import votes
from mimsi_index.engine.methods import prototypes
from mimsi_index.engine.methods.lnp import prototype_graph
from mimsi_index.engine.methods.lnp.graphs import Graphs
from mimsi_index.engine.methods.lnp.prototype_graph import DRIFT, WHOLE
from mimsi_index.engine.methods.protocol import ConceptModel, Influences
from mimsi_index.engine.methods.prototypes import FOLDS
from mimsi_index.engine.snapshots.derived import REFRESHES, SUBJECT, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.learn.absorption import absorption
from mimsi_index.learn.alpha import best_alphas, can_validate, held_out_scores
from mimsi_index.learn.manhattan import l1_distances
from mimsi_index.learn.propagation import SURVIVAL, harmonic_scores, neighbor_means
from mimsi_index.neighbors import exact
from mimsi_index.store import Subject

_MARGIN = 1e-6  # keeps predictions apart from people's 0 and 1


@dataclass(frozen=True)
class Solution:
    """A concept's alpha, and the score of every row of the graph."""

    uses_prototypes: bool
    alpha: float
    validated_on: Rows  # the numbers of yes and no when alpha was chosen; zeros if it is fixed
    scores: Vector


class PropagationModel(ConceptModel):
    has_exact_prototype = True

    def __init__(self, graphs: Graphs, concept: Subject, solution: Solution) -> None:
        super().__init__(graphs.view)
        self._graphs, self._concept, self._solution, self.alpha = graphs, concept, solution, solution.alpha
        tally = votes.teaching(graphs.view, concept)
        self.judged, self.relevant = tally.rows, tally.relevant
        # Without a no, scores only order the images: none is high enough to predict a tag.
        automatic = 1.0 if self.relevant.all() else 0.5
        self.threshold = automatic if concept.settings.threshold is None else concept.settings.threshold

    @classmethod
    def fit(cls, view: View, concepts: Sequence[Subject], *, in_full: bool = False) -> list[Self]:
        """Concepts that were judged on the same images are solved together."""
        graphs, solutions = Graphs(view), {}
        stale: dict[bytes, list[Subject]] = defaultdict(list)
        for concept in concepts:
            if known := None if in_full else _solution.known(view, concept):
                solutions[concept.number] = known
            else:
                stale[votes.teaching(view, concept).rows.tobytes()].append(concept)
        for group in stale.values():
            for concept, solution in zip(group, _solved(graphs, group, in_full), strict=True):
                solutions[concept.number] = _solution.put(view, solution, concept)
        return [cls(graphs, concept, solutions[concept.number]) for concept in concepts]

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        rows, scores = self._graphs.rows, self._solution.scores
        places = np.flatnonzero((scores > 0) & (self.view.live if allowed is None else allowed)[rows])
        places = places[exact.best(scores[places], k)]
        return rows[places], scores[places]

    @classmethod
    def scores_of(cls, models: Sequence[Self], rows: Rows) -> Matrix:
        places = np.searchsorted(models[0]._graphs.rows, rows)
        return np.stack([model._solution.scores[places] for model in models], axis=1)

    @classmethod
    def outside_scores_of(cls, models: Sequence[Self], images: Features) -> Matrix:
        """One step of the same equation, from each image's neighbours on both graphs."""
        steps = [
            neighbor_means(own._graphs.outside(images.take(place), own._solution.alpha), own._solution.scores)
            for place in np.arange(len(images))[:, None]
            for own in models
        ]
        return np.reshape(steps, (len(images), len(models))).clip(_MARGIN, 1 - _MARGIN)

    @classmethod
    def held_out_scores_of(cls, models: Sequence[Self], folds: Sequence[Rows] | None, grouped: bool) -> list[Vector]:
        """The folds are the method's own, because each has its prototype graph."""
        found = []
        for model in models:
            graphs, concept, alpha = model._graphs, model._concept, model._solution.alpha
            if grouped:
                raise InvalidInput(
                    f'{concept.name!r} uses method="lnp", whose folds are fixed. Evaluate it without group_by.'
                )
            labels, judged = _labels(graphs, [concept])
            scores = held_out_scores(graphs.global_links, graphs.fold_links, labels, _folds(graphs, judged), [alpha])
            found.append(scores[0, :, 0])
        return found

    def explain(self, image: Features, row: int | None) -> Influences:
        """An answer weighs the chance that a walk from the image meets it first, so the yeses sum to the score."""
        graphs, alpha = self._graphs, self._solution.alpha
        links, judged = graphs.mixed(alpha), _labels(graphs, [self._concept])[1]
        first, place = (graphs.outside(image, alpha), 0) if row is None else (links, np.searchsorted(graphs.rows, row))
        start = np.bincount(first.neighbors[place], first.weights[place], len(judged))
        survival = SURVIVAL if self.relevant.all() else 1
        shares = absorption(links, judged, start * survival, survival)
        return Influences(np.where(self.relevant, shares, -shares))

    def best_regions(self, images: Features) -> Rows | None:
        """Each image's region nearest to the concept's prototype."""
        basis = self._graphs.basis if self._solution.uses_prototypes else None
        if basis is None or images.bags is None or self._concept.number not in basis.concepts:
            return None
        prototype = basis.regions[[basis.choices[WHOLE, basis.concepts.index(self._concept.number)]]]
        return images.bags.argmax(-l1_distances(prototype, images.bags.regions)[0])


def _basis_version(view: View, concept: Subject) -> int:
    """The generation in which the prototypes were fitted, or -1 if the concept uses none."""
    needed = concept.settings.alpha != 1 and votes.teaching(view, concept).relevant.any()
    basis = prototype_graph.basis(view) if needed else None
    return -1 if basis is None else basis.built_at


@derived(depends_on=[REFRESHES, _basis_version], follows=[SUBJECT, VECTORS], stored=Solution)
def _solution(view: View, concept: Subject) -> Solution:
    return _solved(Graphs(view), [concept], in_full=False)[0]


def _solved(graphs: Graphs, group: Sequence[Subject], in_full: bool) -> list[Solution]:
    view, (labels, judged) = graphs.view, _labels(graphs, group)
    built = [_basis_version(view, subject) for subject in group]
    counts = np.stack([labels.sum(0), (~labels[judged]).sum(0)], axis=1)
    alphas = np.full(len(group), np.nan)
    for column, subject in enumerate(group):
        earlier = None if in_full else _solution.earlier(view, subject)
        fixed, old = subject.settings.alpha if built[column] >= 0 else 1, earlier.value if earlier else None
        if fixed is not None:
            alphas[column], counts[column] = fixed, 0
        elif old is not None and (np.abs(counts[column] - old.validated_on) < DRIFT * old.validated_on).all():
            alphas[column], counts[column] = old.alpha, old.validated_on
    if (unknown := np.isnan(alphas)).any():
        alphas[unknown] = _validated(graphs, labels[:, unknown], judged)
    scores = np.zeros(labels.shape, np.float32)
    for alpha in np.unique(alphas[labels.any(0)]).tolist():
        scores[:, alphas == alpha] = harmonic_scores(graphs.mixed(alpha), labels[:, alphas == alpha], judged)
    scores[~judged] = _MARGIN + (1 - 2 * _MARGIN) * scores[~judged]
    return [
        Solution(built_at >= 0, alpha, count, own.copy())
        for built_at, alpha, count, own in zip(built, alphas.tolist(), counts, scores.T, strict=True)
    ]


def _validated(graphs: Graphs, labels: Mask, judged: Mask) -> Vector:
    """Each column's alpha by cross-validation, or 1 where there are too few answers to tell."""
    folds = _folds(graphs, judged)
    alphas, able = np.ones(labels.shape[1]), can_validate(labels[judged], folds[judged])
    if able.any():
        scores = held_out_scores(graphs.global_links, graphs.fold_links, labels[:, able], folds)
        alphas[able] = best_alphas(scores, labels[judged][:, able])
    return alphas


def _folds(graphs: Graphs, judged: Mask) -> Rows:
    folds = np.full(len(judged), -1)
    folds[judged] = prototypes.lots(graphs.view, graphs.rows[judged]) % FOLDS
    return folds


def _labels(graphs: Graphs, group: Sequence[Subject]) -> tuple[Mask, Mask]:
    """The (n, concepts) yes of concepts that were judged on the same images, and the (n,) mask of those images."""
    tallies = [votes.teaching(graphs.view, subject) for subject in group]
    places = np.searchsorted(graphs.rows, tallies[0].rows)
    judged, labels = np.zeros(len(graphs.rows), bool), np.zeros((len(graphs.rows), len(group)), bool)
    judged[places], labels[places] = True, np.stack([own.relevant for own in tallies], axis=1)
    return labels, judged
