"""The public `ClusterSet`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from mimsi_index.arrays import Matrix
from mimsi_index.engine.judgments import definition
from mimsi_index.engine.judgments.definition import ClusterSettings
from mimsi_index.engine.methods import assignment
from mimsi_index.engine.queries.clusters import listing, maps
from mimsi_index.engine.teaching import editing
from mimsi_index.errors import MimsiError
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Hits, Judgment, Receipt, Refs, Where

if TYPE_CHECKING:
    from mimsi_index.formats.raster import ClassRaster

T = TypeVar("T")


class ClusterSet:
    """Classes that exclude each other. Get one from `Index.create_clusters` or `Index.clusters`.

    It holds no state: every call reads the index, and every change is a receipt that `Index.undo` takes back.
    """

    def __init__(self, index: Handle, number: int) -> None:
        self._index, self._number = index, number

    @property
    def name(self) -> str:
        """The set's name."""
        return self._read(lambda _, own: own.subject.name)

    @property
    def names(self) -> list[str]:
        """The classes, in the order of the rows of `centers` and `weights` and of the columns of `memberships`."""
        return self._read(lambda _, own: own.names)

    @property
    def settings(self) -> ClusterSettings:
        """The `method`, the `measure`, and the switches `correct`, `move` and `reweight`."""
        return self._read(lambda _, own: own.settings)

    @property
    def centers(self) -> Matrix:
        """The (classes, d) centres of the second paper, in the units of the stored vectors."""
        clusters = self._read(listing.clusters)
        return clusters.statistics.unscale(clusters.centers)

    @property
    def weights(self) -> Matrix:
        """The (classes, d) weight vectors of the second paper: inverse variances of features scaled to [0, 1]."""
        return self._read(listing.clusters).weights

    def assign(self, refs: Refs | None = None, *, where: Where | None = None) -> list[str | None]:
        """The class of each image or, without refs, of each of `ids(where)`. None if every class has rejected it."""
        return self._read(listing.assign, refs, where)

    def memberships(self, refs: Refs | None = None, *, where: Where | None = None) -> Matrix:
        """The (images, classes) memberships. A row sums to 1, or is all 0 where `assign` gives None."""
        return self._read(listing.memberships, refs, where)

    def members(self, name: str | None, k: int | None = None, *, where: Where | None = None, offset: int = 0) -> Hits:
        """A class's images, the confirmed first and then the surest; all of them without k. None: the unassigned."""
        return self._index._shown(self._read(listing.members, name, k, offset, where))

    def counts(self, where: Where | None = None) -> dict[str, int]:
        """The number of images in each class."""
        return self._read(listing.counts, where)

    def review(self, name: str, k: int = 20, *, where: Where | None = None) -> Hits:
        """The unanswered members of a class that are most in doubt, the most doubtful first."""
        return self._index._shown(self._read(listing.review, name, k, where))

    def judgments(self, name: str) -> list[Judgment]:
        """The answers that stand for a class, oldest first. A no that follows from a yes elsewhere is `implied`."""
        return self._read(listing.judgments, name)

    def raster(self, scene: str | os.PathLike[str] | None = None) -> ClassRaster:
        """The classes of a tiled scene as a map with confidences. `scene` may be left out if the index has one."""
        return self._read(maps.raster, scene)

    def feedback(
        self,
        name: str,
        relevant: Refs | None = None,
        irrelevant: Refs | None = None,
        *,
        clear: Refs | None = None,
        user: str | None = None,
    ) -> Receipt:
        """Say that images are, or are not, of a class. A yes moves an image here from any other class.

        `clear` withdraws this user's earlier answers about the class.
        """
        return self._write(editing.feedback, name, relevant, irrelevant, clear, user)

    def label(self, members: Mapping[str, Refs], *, user: str | None = None) -> Receipt:
        """Put images in several classes under one receipt. `members` maps classes to images, as seeds do."""
        return self._write(editing.label, members, user)

    def add_class(self, name: str, seeds: Refs, *, user: str | None = None) -> Receipt:
        """Add a class with some of its images."""
        return self._write(editing.add_class, name, seeds, user)

    def rename_class(self, name: str, new_name: str, *, user: str | None = None) -> Receipt:
        """Give a class another name."""
        return self._write(editing.rename_class, name, new_name, user)

    def remove_class(self, name: str, *, user: str | None = None) -> Receipt:
        """Remove a class. Its images go to the other classes, and the answers about it no longer count."""
        return self._write(editing.remove_class, name, user)

    def rename(self, new_name: str, *, user: str | None = None) -> Receipt:
        """Give the set another name."""
        return self._write(editing.rename, new_name, user)

    def configure(
        self,
        *,
        method: Literal["auto", "cm"] | None = None,
        measure: str | None = None,
        correct: bool | None = None,
        move: bool | None = None,
        reweight: bool | None = None,
        user: str | None = None,
    ) -> Receipt:
        """Change the settings of `Index.create_clusters`, and learn again from all the answers so far."""
        settings = {"method": method, "measure": measure, "correct": correct, "move": move, "reweight": reweight}
        return self._write(editing.configure, settings, user)

    def __repr__(self) -> str:
        try:
            return f"ClusterSet({self.name!r}, {self.names!r})"
        except MimsiError:
            return "ClusterSet(closed or deleted)"

    def _read(self, call: Callable[..., T], *arguments: Any) -> T:
        with self._index._engine.read() as view:
            return call(view, definition.numbered(view, self._number), *arguments)

    def _write(self, call: Callable[..., Receipt], *arguments: Any) -> Receipt:
        with self._index._engine.write() as view:
            receipt = call(view, definition.numbered(view, self._number), *arguments)
        assignment.advance(self._index._engine, self._number)
        return receipt
