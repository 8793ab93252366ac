"""`method="lnp"`: the first paper's propagation over the whole-image graph and the prototype graph (Eq. 11)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mimsi_index.arrays import Features, Links, Mask, Rows, Vector, chunks
from mimsi_index.engine.methods import prototypes, ranking
from mimsi_index.engine.methods.lnp import prototype_graph
from mimsi_index.engine.methods.lnp.prototype_graph import DRIFT, WHOLE, Basis, Layer
from mimsi_index.engine.methods.prototypes import FOLDS
from mimsi_index.engine.retrieval import graph, nearby
from mimsi_index.engine.snapshots.recall import Slot
from mimsi_index.engine.snapshots.view import CHUNK, NEIGHBORS, View
from mimsi_index.learn.affinity import lnp_weights
from mimsi_index.learn.alpha import best_alphas, can_validate, held_out_scores
from mimsi_index.learn.manhattan import l1_distances
from mimsi_index.learn.propagation import harmonic_scores, mixed, neighbor_means
from mimsi_index.neighbors import exact
from mimsi_index.results import Box
from mimsi_index.store import Subject, Table

_MARGIN = 1e-6  # keeps predictions apart from people's 0 and 1


@dataclass(frozen=True)
class Solution:
    """A concept's alpha, and the score of every row that was live at `vectors_at`."""

    changed_at: int
    built_at: int  # of the prototypes; -1 if none were used
    vectors_at: int
    alpha: float
    validated_on: Rows  # the numbers of yes and no when alpha was chosen; zeros if it is fixed
    scores: Vector


class Graphs:
    """Both graphs in one view, each read only if it is needed. Links are between positions among the live `rows`."""

    def __init__(self, view: View, in_full: bool) -> None:
        self.view, self._in_full = view, in_full
        self._outside: dict[bool, tuple[Features, Links]] = {}

    @cached_property
    def rows(self) -> Rows:
        return self.view.live_rows()

    @cached_property
    def basis(self) -> Basis | None:
        return prototype_graph.basis(self.view, in_full=self._in_full)

    @cached_property
    def whole(self) -> Layer:
        assert self.basis is not None
        return prototype_graph.layer(self.view, self.basis)

    @cached_property
    def global_links(self) -> Links:
        view, rows = self.view, self.rows
        links, unlinked = view.links(rows), view.changed_vectors(view.header.linked_at)
        for part in chunks(rows if unlinked is None else unlinked, CHUNK):  # the stored graph lags inside `bulk`
            patch = graph.patch(view, part)
            places = np.searchsorted(rows, patch.rows)
            links.neighbors[places], links.weights[places] = patch.links.neighbors, patch.links.weights
        return Links(np.searchsorted(rows, links.neighbors), links.weights)

    def mixed(self, alpha: float) -> Links:
        return self.global_links if alpha == 1 else mixed(self.global_links, self.whole.links, alpha)

    def fold_links(self, fold: int) -> Links:
        """The prototype graph that knows nothing of a fold's answers or, if no prototype is left, the global graph."""
        if self.basis is None or not len(self.basis.vectors(fold)):
            return self.global_links
        return prototype_graph.layer(self.view, self.basis, fold).links

    def outside(self, image: Features, *, prototype: bool) -> Links:
        """The links that an outside image would have. All concepts of a call share them."""
        if prototype not in self._outside or self._outside[prototype][0] is not image:
            if prototype:
                assert self.basis is not None and image.bags is not None
                point, places = prototype_graph.place(self.basis, self.whole, image.bags)
                around = self.whole.points[places]
            else:
                point, near = image.vectors, nearby.nearest(self.view, image.vectors[0], NEIGHBORS)[0]
                places, around = np.searchsorted(self.rows, near)[None], self.view.txn.vectors(near)[None]
            self._outside[prototype] = image, Links(places, lnp_weights(point, around, places >= 0))
        return self._outside[prototype][1]


class Propagated:
    """A `Taught` ranking that reads a solution."""

    def __init__(self, graphs: Graphs, subject: Subject, solution: Solution) -> None:
        self._graphs, self._number, self._scores, self.alpha = graphs, subject.number, solution.scores, solution.alpha
        self._has_prototype = solution.built_at >= 0
        standing = prototypes.judged(graphs.view, subject)
        self.judged, self.relevant = standing.rows, standing.relevant
        # Without a no, scores only order the images: none is high enough to predict a tag.
        automatic = 1.0 if self.relevant.all() else 0.5
        self.threshold: float = automatic if (own := subject.settings.get("threshold")) is None else own

    def top(self, k: int, allowed: Mask | None) -> tuple[Rows, Vector]:
        rows = self._graphs.rows
        wanted = self._scores > 0
        places = np.flatnonzero(wanted if allowed is None else wanted & allowed[rows])
        places = places[exact.best(self._scores[places], k)]
        return rows[places], self._scores[places]

    def scores(self, rows: Rows) -> Vector:
        return self._scores[np.searchsorted(self._graphs.rows, rows)]

    def outside(self, image: Features) -> float:
        """One step of the same equation, from the image's neighbours on both graphs."""
        score = sum(
            share * float(neighbor_means(self._graphs.outside(image, prototype=prototype), self._scores)[0])
            for prototype, share in ((False, self.alpha), (True, 1 - self.alpha))
            if share
        )
        return min(max(score, _MARGIN), 1 - _MARGIN)

    def regions(self, rows: Rows) -> Sequence[Box | None]:
        """Each image's region nearest to the concept's prototype."""
        view, basis = self._graphs.view, self._graphs.basis if self._has_prototype else None
        if basis is None or self._number not in basis.concepts:
            return [None] * len(rows)
        prototype, places = basis.regions[[basis.choices[WHOLE, basis.concepts.index(self._number)]]], []
        for bags in map(view.txn.bags, chunks(rows, CHUNK)):
            assert bags is not None
            distances = l1_distances(prototype, bags.regions)[0]
            places += [own.argmin() for own in np.split(distances, bags.offsets[1:-1])]
        return ranking.boxes(view, rows, np.array(places))


def rankings(view: View, subjects: Sequence[Subject], in_full: bool = False) -> list[Propagated]:
    """Each concept's ranking, solved if it is stale. Concepts judged on the same images are solved together."""
    graphs = Graphs(view, in_full)
    earlier = {subject.number: own for subject in subjects if not in_full and (own := _stored(graphs, subject))}
    solutions: dict[int, Solution] = {}
    stale: dict[bytes, list[Subject]] = defaultdict(list)
    for subject in subjects:
        if (own := earlier.get(subject.number)) and _is_current(view, subject, own):
            solutions[subject.number] = own
        else:
            stale[prototypes.judged(view, subject).rows.tobytes()].append(subject)
    for group in stale.values():
        for subject, solution in zip(group, _solved(graphs, group, earlier), strict=True):
            solutions[subject.number] = _slot(view, subject).put(solution)
    return [Propagated(graphs, subject, solutions[subject.number]) for subject in subjects]


def held_out(view: View, subject: Subject) -> Vector:
    """Each live judged row's score, at the concept's alpha, from the answers and prototypes of the other folds."""
    graphs, alpha = Graphs(view, in_full=False), rankings(view, [subject])[0].alpha
    labels, judged = _labels(graphs, [subject])
    return held_out_scores(graphs.global_links, graphs.fold_links, labels, _folds(graphs, judged), [alpha])[0, :, 0]


def _slot(view: View, subject: Subject) -> Slot[Solution]:
    return Slot(view, Solution, Table.STATES, (subject.number, b"lnp"))


def _built_at(graphs: Graphs, subject: Subject) -> int:
    needed = subject.settings.get("alpha") != 1 and prototypes.judged(graphs.view, subject).relevant.any()
    return graphs.basis.built_at if needed and graphs.basis else -1


def _stored(graphs: Graphs, subject: Subject) -> Solution | None:
    """A solution under today's prototypes, a current one if there is any."""
    view, built_at = graphs.view, _built_at(graphs, subject)
    slot = _slot(view, subject)
    current = slot.get(lambda own: own.built_at == built_at and _is_current(view, subject, own))
    return current or slot.get(lambda own: own.built_at == built_at)


def _is_current(view: View, subject: Subject, solution: Solution) -> bool:
    return (solution.changed_at, solution.vectors_at) == (subject.changed_at, view.header.vectors_at)


def _solved(graphs: Graphs, group: Sequence[Subject], earlier: dict[int, Solution]) -> list[Solution]:
    view, (labels, judged) = graphs.view, _labels(graphs, group)
    built = [_built_at(graphs, subject) for subject in group]
    counts = np.stack([labels.sum(0), (~labels[judged]).sum(0)], axis=1)
    alphas = np.full(len(group), np.nan)
    for column, subject in enumerate(group):
        fixed, old = subject.settings.get("alpha") if built[column] >= 0 else 1, earlier.get(subject.number)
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
        Solution(subject.changed_at, built_at, view.header.vectors_at, alpha, count, own.copy())
        for subject, built_at, alpha, count, own in zip(group, built, alphas.tolist(), counts, scores.T, strict=True)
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
    standing = [prototypes.judged(graphs.view, subject) for subject in group]
    places = np.searchsorted(graphs.rows, standing[0].rows)
    judged, labels = np.zeros(len(graphs.rows), bool), np.zeros((len(graphs.rows), len(group)), bool)
    judged[places], labels[places] = True, np.stack([own.relevant for own in standing], axis=1)
    return labels, judged
