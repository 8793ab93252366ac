"""The first paper's second graph: images linked by how near their bags come to the concepts' prototypes.

It is built when a concept first needs it. Its prototypes then stay frozen until a refresh, or until a fifth of the
answers behind them have changed; its links follow the images.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Bags, Links, Matrix, Rows, chunks, positions_in
from mimsi_index.engine.judgments import subjects, votes
from mimsi_index.engine.methods import prototypes
from mimsi_index.engine.methods.prototypes import FOLDS
from mimsi_index.engine.retrieval import graph
from mimsi_index.engine.snapshots.derived import ERASURES, REFRESHES, SUBJECTS, VECTORS, derived
from mimsi_index.engine.snapshots.view import CHUNK, NEIGHBORS, View
from mimsi_index.learn.manhattan import l1_distances
from mimsi_index.learn.prototypes import prototype_distances
from mimsi_index.neighbors import exact
from mimsi_index.neighbors.graph import neighborhoods
from mimsi_index.store import Subject

WHOLE = FOLDS  # in place of a fold's number: no answer is held out
MOST_PROTOTYPES = 100
DRIFT = 0.2  # the share of answers that may change before what was fitted to them is fitted again
_MOST_PATCHED = 256


@dataclass(frozen=True)
class Basis:
    """The prototypes of m concepts, fitted once without each fold and once on all answers.

    `choices` is (FOLDS + 1, m) positions in `regions`, -1 where a fold holds all of a concept's positives.
    """

    built_at: int
    concepts: list[int]
    regions: Matrix
    choices: Rows
    yes: Rows  # a key for each positive answer, ascending
    no: int

    def vectors(self, fold: int) -> Matrix:
        return self.regions[self.choices[fold][self.choices[fold] >= 0]]


@dataclass(frozen=True)
class Layer:
    """The graph under one fold's prototypes. `neighbors` are positions among its `rows`."""

    rows: NDArray[np.int32]
    points: Matrix  # Eq. 5
    neighbors: NDArray[np.int32]
    weights: Matrix
    reach: Matrix  # the distance to the last neighbour

    @property
    def links(self) -> Links:
        return Links(self.neighbors, self.weights)


@derived(depends_on=[VECTORS, ERASURES])
def graph_rows(view: View) -> Rows:
    """The live rows and the removed ones that still teach, ascending."""
    removed = np.flatnonzero(view.txn.judged.read(view.header.rows) & ~view.live)
    return np.union1d(view.live_rows(), removed[view.has_vectors(removed)]) if len(removed) else view.live_rows()


@derived(depends_on=[REFRESHES], follows=[SUBJECTS, VECTORS], stored=Basis)
def basis(view: View) -> Basis | None:
    """None in an index without bags, and while no concept has a relevant image."""
    chosen = _best_supported(view) if view.header.encoder.region_dimension else []
    if not chosen:
        return None
    earlier = basis.earlier(view)
    kept = earlier.value if earlier else None
    return kept if kept and not _drifted(view, kept, chosen) else _fitted(view, chosen)


def _basis(view: View) -> Basis:
    found = basis(view)
    assert found is not None
    return found


@derived(depends_on=[REFRESHES, lambda view, _: _basis(view).built_at], follows=[VECTORS], stored=Layer)
def layer(view: View, fold: int) -> Layer:
    """Needs a basis. Patched from an earlier layer if few images have changed since."""
    rows, vectors, earlier = graph_rows(view), _basis(view).vectors(fold), layer.earlier(view, fold)
    changed = None if earlier is None else view.changed_vectors(earlier.generation)
    is_close = changed is not None and len(changed) <= _MOST_PATCHED
    if earlier and changed is not None and is_close and min(len(earlier.value.rows), len(rows)) > NEIGHBORS:
        points, neighbors, weights, reach = _patched(view, earlier.value, rows, changed, vectors)
    else:
        points = _mapped(view, rows, vectors)
        neighbors = neighborhoods(points, NEIGHBORS, "l1").neighbors
        built = graph.weighted(np.arange(len(rows)), points, np.arange(len(rows)), neighbors, "l1")
        weights, reach = built.links.weights, -built.closeness[:, -1]
    return Layer(rows.astype("i4"), points, neighbors.astype("i4"), weights, reach)


def locate(under: Basis, whole: Layer, bags: Bags) -> tuple[Matrix, Rows]:
    """For one outside image: its (1, m) point, and the (1, k) positions of its neighbours."""
    point = prototype_distances(bags, under.vectors(WHOLE))
    return point, exact.best(exact.closeness(point[0], whole.points, "l1"), NEIGHBORS)[None]


def without_self(nearest: Rows, own: Rows) -> Rows:
    """The (m, k) neighbours of m points, from their k + 1 nearest, which may include themselves."""
    return np.take_along_axis(nearest, np.argsort(nearest == own[:, None], axis=1, kind="stable")[:, :-1], 1)


def _best_supported(view: View) -> list[Subject]:
    """The concepts that use this method and then the other tags, each by their number of relevant images."""
    ranked = [
        (not _uses_it(concept), -count, subjects.canonical(concept.name), concept)
        for concept in subjects.every(view, subjects.CONCEPT)
        if _uses_it(concept) or not concept.hidden
        if (count := np.count_nonzero(votes.teaching(view, concept).relevant))
    ]
    return [entry[-1] for entry in sorted(ranked, key=lambda entry: entry[:-1])[:MOST_PROTOTYPES]]


def _uses_it(concept: Subject) -> bool:
    return concept.settings.method == "lnp"


def _tally(view: View, concepts: list[Subject]) -> tuple[Rows, int]:
    tallies = {concept.number: votes.teaching(view, concept) for concept in concepts}
    yes = np.concatenate([own.rows[own.relevant] + (number << 32) for number, own in tallies.items()])
    return np.sort(yes), sum(len(own.rows) for own in tallies.values()) - len(yes)


def _drifted(view: View, stored: Basis, chosen: list[Subject]) -> bool:
    if any(_uses_it(own) and own.number not in stored.concepts for own in chosen):
        return True
    yes, no = _tally(view, chosen)
    moved = len(np.setxor1d(yes, stored.yes, assume_unique=True))
    return moved > DRIFT * len(stored.yes) or abs(no - stored.no) > DRIFT * stored.no


def _fitted(view: View, concepts: list[Subject]) -> Basis:
    found = prototypes.gather(view, concepts, [votes.teaching(view, own) for own in concepts], prototypes.EXACT_IMAGES)
    known = (prototypes.lots(view, found.rows) % FOLDS)[:, None, None] != np.arange(FOLDS + 1)[:, None]
    positive, negative = ((own[:, None] & known).reshape(len(own), -1) for own in (found.positive, found.negative))
    best = found.densest(positive, negative, view.engine.threads)
    distinct = np.unique(best[best >= 0])
    choices = np.where(best >= 0, np.searchsorted(distinct, best), -1).reshape(FOLDS + 1, -1)
    numbers = [concept.number for concept in concepts]
    return Basis(view.header.generation, numbers, found.bags.regions[distinct], choices, *_tally(view, concepts))


def _mapped(view: View, rows: Rows, vectors: Matrix) -> Matrix:
    points = np.empty((len(rows), len(vectors)), np.float32)
    for part, target in zip(chunks(rows, CHUNK), chunks(points, CHUNK), strict=True):
        bags = view.txn.bags(part)
        assert bags is not None
        target[:] = prototype_distances(bags, vectors)
    return points


def _patched(view: View, old: Layer, rows: Rows, changed: Rows, vectors: Matrix) -> tuple[Matrix, Rows, Matrix, Matrix]:
    """Search again for the changed images, those that linked to one, and those that one has come near."""
    before, arrived = positions_in(old.rows, rows)[0], positions_in(changed, rows)[1]
    points, weights, reach = old.points[before], old.weights[before], old.reach[before]
    points[arrived] = _mapped(view, rows[arrived], vectors)
    linked = old.rows[old.neighbors[before]]
    neighbors = np.searchsorted(rows, linked)
    stale = arrived | positions_in(changed, linked)[1].any(1)
    for newcomers in chunks(points[arrived], 16):
        stale |= l1_distances(newcomers, points).min(0) < reach
    own = np.flatnonzero(stale)
    near = exact.nearest(points[own], points, NEIGHBORS + 1, "l1")
    neighbors[own] = without_self(near, own)
    built = graph.weighted(np.arange(len(rows)), points, own, neighbors[own], "l1")
    weights[own], reach[own] = built.links.weights, -built.closeness[:, -1]
    return points, neighbors, weights, reach
