"""Creating, finding and deleting cluster sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from mimsi_index.cluster_set import ClusterSet
from mimsi_index.engine.judgments.retries import once
from mimsi_index.engine.judgments.subjects import CLUSTER_SET
from mimsi_index.engine.queries.clusters import listing
from mimsi_index.engine.teaching import classes, concepts, erasure
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Receipt, Refs


class Clustering(Handle):
    def create_clusters(
        self,
        name: str,
        seeds: Mapping[str, Refs | None] | Sequence[str],
        *,
        method: Literal["auto", "cm"] | None = None,
        measure: str | None = None,
        correct: bool | None = None,
        move: bool | None = None,
        reweight: bool | None = None,
        user: str | None = None,
        key: str | None = None,
    ) -> ClusterSet:
        """Sort every image into classes that exclude each other. `seeds` maps each class to some of its images.

        If the encoder reads text, a class may have no seeds, and `seeds` may be a list of names.
        `method` is "auto", the default learner, or "cm", the second paper's. `measure` and the switches for
        long-term correction, centre movement and re-weighting belong to "cm": given without a method, they choose it.
        """
        settings = {"method": method, "measure": measure, "correct": correct, "move": move, "reweight": reweight}
        return self._cluster_set(once(classes.create, key)(self._engine, name, seeds, settings, user))

    def clusters(self, name: str, *, key: str | None = None) -> ClusterSet:
        """The cluster set of that name. To repeat a write, give its `key`: it finds a set that has lost the name."""
        return self._cluster_set(listing.number_of(self._engine, name, key))

    def cluster_sets(self) -> list[ClusterSet]:
        """Every cluster set, oldest first."""
        return list(map(self._cluster_set, listing.numbers(self._engine)))

    def delete_clusters(self, name: str, *, user: str | None = None, key: str | None = None) -> Receipt:
        """Delete a cluster set. Its answers stay in the log, so that this can be undone."""
        return once(concepts.delete, key)(self._engine, CLUSTER_SET, name, user)

    def forget_clusters(self, name: str, *, key: str | None = None) -> None:
        """Erase a cluster set, with its classes and answers, for good, as `forget_concept` erases a concept."""
        once(erasure.forget_name, key)(self._engine, CLUSTER_SET, name)

    def _cluster_set(self, number: int) -> ClusterSet:
        return ClusterSet(self._engine, number, self._shown)
