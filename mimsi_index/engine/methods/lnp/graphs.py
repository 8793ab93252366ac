"""The first paper's two graphs in one snapshot. Links are between positions among the graph's `rows`."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from mimsi_index.arrays import Features, Links, Rows
from mimsi_index.engine.methods.lnp import prototype_graph
from mimsi_index.engine.methods.lnp.prototype_graph import Basis, Layer
from mimsi_index.engine.retrieval import graph, nearby
from mimsi_index.engine.snapshots.view import NEIGHBORS, View
from mimsi_index.learn.affinity import lnp_weights
from mimsi_index.learn.propagation import mixed
from mimsi_index.neighbors import exact

_REACH = 3 * NEIGHBORS  # a removed image is offered as a neighbour to this many of its own nearest


class Graphs:
    """Each graph is read only if it is needed. Both hold the live images, and the removed ones that still teach."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._outside: dict[bool, tuple[Features, Links]] = {}

    @cached_property
    def rows(self) -> Rows:
        return prototype_graph.graph_rows(self.view)

    @cached_property
    def basis(self) -> Basis | None:
        return prototype_graph.basis(self.view)

    @cached_property
    def whole(self) -> Layer:
        return prototype_graph.layer(self.view, prototype_graph.WHOLE)

    @cached_property
    def global_links(self) -> Links:
        view, rows = self.view, self.rows
        links, unlinked = view.links(rows), view.changed_vectors(view.header.linked_at)
        if unlinked is None or len(unlinked):  # the stored graph lags inside `bulk`, or another release built it
            patch = graph.patch(view, rows if unlinked is None else unlinked)  # at once: a patch sees only stored links
            places = np.searchsorted(rows, patch.rows)
            links.neighbors[places], links.weights[places] = patch.links.neighbors, patch.links.weights
        if len(removed := rows[~view.live[rows]]):
            self._link_removed(links, removed)
        return Links(np.searchsorted(rows, links.neighbors), links.weights)

    def mixed(self, alpha: float) -> Links:
        return self.global_links if alpha == 1 else mixed(self.global_links, self.whole.links, alpha)

    def fold_links(self, fold: int) -> Links:
        """The prototype graph that knows nothing of a fold's answers or, if no prototype is left, the global graph."""
        if self.basis is None or not len(self.basis.vectors(fold)):
            return self.global_links
        return prototype_graph.layer(self.view, fold).links

    def outside(self, image: Features, alpha: float) -> Links:
        """The links that an outside image would have in the mixed graph."""
        if alpha in (0, 1):
            return self._outside_links(image, prototype=not alpha)
        return mixed(self._outside_links(image, prototype=False), self._outside_links(image, prototype=True), alpha)

    def _outside_links(self, image: Features, *, prototype: bool) -> Links:
        """All concepts of a call share them."""
        if prototype not in self._outside or self._outside[prototype][0] is not image:
            if prototype:
                assert self.basis is not None and image.bags is not None
                point, places = prototype_graph.locate(self.basis, self.whole, image.bags)
                around = self.whole.points[places]
            else:
                point, near = image.vectors, nearby.nearest(self.view, image.vectors[0], NEIGHBORS)[0]
                near = np.append(near, self.rows[~self.view.live[self.rows]])
                vectors = self.view.txn.vectors(near)
                best = exact.best(exact.closeness(point[0], vectors, self.view.header.encoder.metric), NEIGHBORS)
                places, around = np.searchsorted(self.rows, near[best])[None], vectors[best][None]
            self._outside[prototype] = image, Links(places, lnp_weights(point, around, places >= 0))
        return self._outside[prototype][1]

    def _link_removed(self, links: Links, removed: Rows) -> None:
        """The stored graph holds live images only. Link the removed ones again, and those that lie near them."""
        view, metric = self.view, self.view.header.encoder.metric
        near = nearby.nearest_each(view, view.txn.vectors(removed), _REACH)[0]
        own = np.union1d(near[near >= 0], removed)
        places = np.searchsorted(self.rows, own)
        rows = np.union1d(own, links.neighbors[places][links.neighbors[places] >= 0])
        vectors, positions = view.txn.vectors(rows), np.searchsorted(rows, own)
        nearest = exact.nearest(vectors[positions], vectors, NEIGHBORS + 1, metric)
        others = prototype_graph.without_self(nearest, positions)
        relinked = graph.weighted(rows, vectors, positions, others, metric).links
        width = others.shape[1]
        links.neighbors[places, :width], links.weights[places, :width] = relinked.neighbors, relinked.weights
