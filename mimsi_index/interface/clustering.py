"""Creating, finding and deleting cluster sets. Their code loads on first use, so that other programs start sooner."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from mimsi_index.interface.handle import Handle
from mimsi_index.results import Receipt, Refs

if TYPE_CHECKING:
    from mimsi_index.cluster_set import ClusterSet


class Clustering(Handle):
    def create_clusters(
        self,
        name: str,
        seeds: Mapping[str, Refs],
        *,
        method: Literal["auto", "cm"] | None = None,
        measure: str | None = None,
        correct: bool | None = None,
        move: bool | None = None,
        reweight: bool | None = None,
        user: str | None = None,
    ) -> ClusterSet:
        """Sort every image into classes that exclude each other. `seeds` maps each class to some of its images.

        `method` is "auto", the default learner, or "cm", the second paper's. `measure` and the switches for
        long-term correction, centre movement and re-weighting belong to "cm": given without a method, they choose it.
        """
        from mimsi_index.cluster_set import ClusterSet
        from mimsi_index.engine.methods import assignment
        from mimsi_index.engine.teaching import editing

        settings = {"method": method, "measure": measure, "correct": correct, "move": move, "reweight": reweight}
        with self._engine.write() as view:
            number = editing.create(view, name, seeds, settings, user)
        assignment.advance(self._engine, number)
        return ClusterSet(self, number)

    def clusters(self, name: str) -> ClusterSet:
        """The cluster set of that name."""
        from mimsi_index.cluster_set import ClusterSet
        from mimsi_index.engine.judgments import definition

        with self._engine.read() as view:
            return ClusterSet(self, definition.get(view, name).subject.number)

    def cluster_sets(self) -> list[ClusterSet]:
        """Every cluster set, oldest first."""
        from mimsi_index.cluster_set import ClusterSet
        from mimsi_index.engine.judgments import definition

        with self._engine.read() as view:
            return [ClusterSet(self, own.subject.number) for own in definition.every(view)]

    def delete_clusters(self, name: str, *, user: str | None = None) -> Receipt:
        """Delete a cluster set. Its answers stay in the log, so that this can be undone."""
        from mimsi_index.engine.judgments import definition
        from mimsi_index.engine.teaching import editing

        with self._engine.write() as view:
            return editing.delete(view, definition.get(view, name), user)
