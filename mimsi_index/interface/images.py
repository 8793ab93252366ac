"""Reading, changing and removing the images of an index."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from mimsi_index.arrays import Matrix
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog
from mimsi_index.engine.catalog.refs import find, rows
from mimsi_index.engine.queries import filters
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.sources import ingest
from mimsi_index.engine.teaching import erasure
from mimsi_index.errors import InvalidInput
from mimsi_index.interface.handle import Handle
from mimsi_index.results import AddReport, IndexedImage, Ref, Refs, Where

Metadata = Mapping[str, Any] | Iterable[Mapping[str, Any] | None] | None
OnExisting = Literal["replace", "skip", "error"]


class Images(Handle):
    def add_vectors(
        self,
        ids: str | int | Iterable[str | int],
        vectors: ArrayLike,
        bags: Iterable[ArrayLike] | None = None,
        metadata: Metadata = None,
        *,
        boxes: Iterable[ArrayLike] | None = None,
        on_existing: OnExisting = "replace",
    ) -> AddReport:
        """Add images by their (n, d) vectors.

        `bags` has one (regions, d') array an image, and `boxes` one (regions, 4) array that outlines its regions.
        `metadata` is one mapping for all, or one an image. A known id gets the new vectors and keeps its judgments.
        """
        return ingest.add_vectors(self._engine, ids, vectors, bags, boxes, metadata, on_existing)

    def bulk(self) -> AbstractContextManager[None]:
        """A block for many adds: each is committed and searchable at once, but the graph is built once, at the end."""
        return upkeep.deferred(self._engine)

    def get(self, ref: Ref) -> IndexedImage:
        """An image's id, paths, metadata, global vector and bag."""
        with self._engine.read() as view:
            return catalog.get(view, ref)

    def ids(self, where: Where | None = None, *, limit: int | None = None) -> list[str]:
        """The ids of the images that pass a filter, in the order they were first added."""
        with self._engine.read() as view:
            allowed = filters.allowed(view, where)
            found = np.flatnonzero(view.live if allowed is None else allowed)
            return view.ids(found if limit is None else found[: checks.count(limit, "limit")])

    def vectors(self, refs: Refs) -> Matrix:
        """The (n, d) global vectors. Under "cosine" they have unit length and float16 precision."""
        with self._engine.read() as view:
            return view.txn.vectors(rows(view, refs))

    def update(self, refs: Refs, metadata: Metadata) -> None:
        """Merge one mapping, or one an image, into the images' metadata. A value of None deletes its name."""
        with self._engine.write() as view:
            catalog.update(view, refs, metadata)

    def remove(self, refs: Refs, purge: bool = False) -> None:
        """Take images out. They keep their ids and judgments and can return, unless `purge` erases those too."""
        with self._engine.write() as view:
            (erasure.purge if purge else catalog.remove)(view, rows(view, refs, removed=purge))
        upkeep.after_write(self._engine)

    def __len__(self) -> int:
        with self._engine.read() as view:
            return view.header.count

    def __contains__(self, ref: Ref) -> bool:
        with self._engine.read() as view:
            try:
                return find(view, ref) is not None
            except InvalidInput:  # nothing that cannot be an id is in the index
                return False
