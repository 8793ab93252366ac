"""The public `ClusterSet`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from mimsi_index.arrays import Matrix
from mimsi_index.engine.judgments.retries import once
from mimsi_index.engine.queries import estimates
from mimsi_index.engine.queries.clusters import listing, maps, quality, review
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.teaching import auditing, classes
from mimsi_index.errors import MimsiError
from mimsi_index.results import (
    ClusterEstimate,
    ClusterEvaluation,
    ClusterSettings,
    Hits,
    Judgment,
    Receipt,
    Refs,
    Where,
)

if TYPE_CHECKING:
    from mimsi_index.formats.raster import ClassRaster


class ClusterSet:
    """Classes that exclude each other. Get one from `Index.create_clusters` or `Index.clusters`.

    It holds no state: every call reads the index, and every change is a receipt that `Index.undo` takes back.
    """

    def __init__(self, engine: Engine, number: int, shown: Callable[[Hits], Hits]) -> None:
        self._engine, self._number, self._shown = engine, number, shown

    @property
    def name(self) -> str:
        """The set's name."""
        return listing.name(self._engine, self._number)

    @property
    def names(self) -> list[str]:
        """The classes, in the order of the rows of `centers` and `weights` and of the columns of `memberships`."""
        return listing.class_names(self._engine, self._number)

    @property
    def colors(self) -> dict[str, str]:
        """Each class's colour on maps, as "#rrggbb". It stays the same while other classes come and go."""
        return listing.colors(self._engine, self._number)

    @property
    def settings(self) -> ClusterSettings:
        """The `method`, the `measure`, and the switches `correct`, `move` and `reweight`."""
        return listing.settings(self._engine, self._number)

    @property
    def centers(self) -> Matrix:
        """The (classes, d) centres of the second paper, in the units of the stored vectors."""
        return listing.centers_and_weights(self._engine, self._number)[0]

    @property
    def weights(self) -> Matrix:
        """The (classes, d) weight vectors of the second paper: inverse variances of features scaled to [0, 1]."""
        return listing.centers_and_weights(self._engine, self._number)[1]

    def assign(self, refs: Any = None, *, where: Where | None = None) -> list[str | None]:
        """The class of each image or, without refs, of each of `ids(where)`. None if every class has rejected it.

        An image is a ref, any picture or a vector.
        """
        return listing.assign(self._engine, self._number, refs, where)

    def memberships(self, refs: Any = None, *, where: Where | None = None) -> Matrix:
        """The (images, classes) memberships. A row sums to 1, or is all 0 where `assign` gives None."""
        return listing.memberships(self._engine, self._number, refs, where)

    def members(self, name: str | None, k: int | None = None, *, where: Where | None = None, offset: int = 0) -> Hits:
        """A class's images: first those that people confirmed, then the others from the surest down.

        Without k it lists all. The name None lists the unassigned images.
        """
        return self._shown(listing.members(self._engine, self._number, name, k, offset, where))

    def counts(self, where: Where | None = None) -> dict[str, int]:
        """The number of images in each class."""
        return listing.counts(self._engine, self._number, where)

    def review(self, name: str | None = None, k: int = 20, *, where: Where | None = None) -> Hits:
        """The unanswered members of a class, or of all classes, that are most in doubt, the most doubtful first."""
        return self._shown(review.review(self._engine, self._number, name, k, where))

    def audit(
        self,
        k: int = 50,
        *,
        where: Where | None = None,
        restart: bool = False,
        seed: int | None = None,
        key: str | None = None,
    ) -> Hits:
        """k images drawn at random, as by `Index.audit`. Give each its class, or reject it from every class."""
        request = auditing.Request(k, where, restart, seed, key)
        return self._shown(auditing.of_cluster_set(self._engine, self._number, request))

    def estimate(self, *, where: Where | None = None, confidence: float = 0.95) -> ClusterEstimate:
        """Each class's true count and area, and the accuracy of `assign`, with intervals from the audit's answers."""
        return estimates.of_cluster_set(self._engine, self._number, where, confidence)

    def evaluate(self, *, folds: int = 5, group_by: str | None = None) -> ClusterEvaluation:
        """The accuracy and each class's precision and recall, cross-validated as by `Index.evaluate`."""
        return quality.evaluate(self._engine, self._number, folds, group_by)

    def mistakes(self, k: int = 20) -> Hits:
        """Up to k images that people put in a class while the other answers favour another, the most doubtful first.

        `Hit.score` is the membership that the image would have in its class without its answer.
        """
        return self._shown(quality.mistakes(self._engine, self._number, k))

    def judgments(self, name: str) -> list[Judgment]:
        """The current answers for a class, oldest first. A no that follows from a yes elsewhere is `implied`."""
        return listing.judgments(self._engine, self._number, name)

    def raster(self, scene: str | os.PathLike[str] | None = None) -> ClassRaster:
        """The classes of a tiled scene as a map with confidences. `scene` may be left out if the index has one."""
        return maps.raster(self._engine, self._number, scene)

    def feedback(
        self,
        name: str,
        relevant: Refs | None = None,
        irrelevant: Refs | None = None,
        *,
        clear: Refs | None = None,
        user: str | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Say that images are, or are not, of a class. A yes moves an image here from any other class.

        `clear` withdraws this user's earlier answers about the class.
        """
        return once(classes.feedback, key)(self._engine, self._number, name, relevant, irrelevant, clear, user)

    def label(self, members: Mapping[str, Refs], *, user: str | None = None, key: str | None = None) -> Receipt:
        """Put images in several classes under one receipt. `members` maps classes to images, as seeds do."""
        return once(classes.label, key)(self._engine, self._number, members, user)

    def add_class(
        self, name: str, seeds: Refs | None = None, *, user: str | None = None, key: str | None = None
    ) -> Receipt:
        """Add a class with some of its images or, if the encoder reads text, by its name alone."""
        return once(classes.add_class, key)(self._engine, self._number, name, seeds, user)

    def rename_class(self, name: str, new_name: str, *, user: str | None = None, key: str | None = None) -> Receipt:
        """Give a class another name."""
        return once(classes.rename_class, key)(self._engine, self._number, name, new_name, user)

    def remove_class(self, name: str, *, user: str | None = None, key: str | None = None) -> Receipt:
        """Remove a class. Its images go to the other classes, and the answers about it no longer count."""
        return once(classes.remove_class, key)(self._engine, self._number, name, user)

    def set_colors(
        self, colors: Mapping[str, str | Sequence[int]], *, user: str | None = None, key: str | None = None
    ) -> Receipt:
        """Give classes other colours: CSS colours such as "#228b22" or "navy", or (red, green, blue) from 0 to 255."""
        return once(classes.set_colors, key)(self._engine, self._number, colors, user)

    def rename(self, new_name: str, *, user: str | None = None, key: str | None = None) -> Receipt:
        """Give the set another name."""
        return once(classes.rename, key)(self._engine, self._number, new_name, user)

    def configure(
        self,
        *,
        method: Literal["auto", "cm"] | None = None,
        measure: str | None = None,
        correct: bool | None = None,
        move: bool | None = None,
        reweight: bool | None = None,
        user: str | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Change the settings of `Index.create_clusters`, and learn again from all the answers so far."""
        settings = {"method": method, "measure": measure, "correct": correct, "move": move, "reweight": reweight}
        return once(classes.configure, key)(self._engine, self._number, settings, user)

    def __repr__(self) -> str:
        try:
            return f"ClusterSet({self.name!r}, {self.names!r})"
        except MimsiError:
            return "ClusterSet(closed or deleted)"
