"""Reading, changing and removing the images of an index."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal

from numpy.typing import ArrayLike

from mimsi_index.arrays import Matrix
from mimsi_index.engine.catalog import catalog
from mimsi_index.engine.judgments.retries import once
from mimsi_index.engine.queries import images
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.sources import ingest
from mimsi_index.engine.teaching import erasure
from mimsi_index.interface.handle import Handle
from mimsi_index.results import AddReport, Id, IndexedImage, Ref, Refs, Where

Metadata = Mapping[str, Any] | Iterable[Mapping[str, Any] | None] | None
OnExisting = Literal["replace", "skip", "error"]


class Images(Handle):
    def add_vectors(
        self,
        ids: Id | Iterable[Id],
        vectors: ArrayLike,
        bags: Iterable[ArrayLike] | None = None,
        metadata: Metadata = None,
        *,
        boxes: Iterable[ArrayLike] | None = None,
        middle: ArrayLike | None = None,
        on_existing: OnExisting = "replace",
        key: str | None = None,
    ) -> AddReport:
        """Add images by their (n, d) vectors.

        `bags` holds one (regions, d') array for each image, and `boxes` one (regions, 4) array with their outlines.
        `middle` is an (n, e) array that summarises a middle layer of the model.
        `metadata` is one mapping for all, or one for each. A known id gets the new vectors and keeps its judgments.
        """
        return ingest.add_vectors(self._engine, ids, vectors, bags, boxes, middle, metadata, on_existing, key)

    def bulk(self) -> AbstractContextManager[None]:
        """A `with` block for many adds. Each is committed and searchable at once, but the graph is built at the end."""
        return upkeep.deferred(self._engine)

    def get(self, ref: Ref) -> IndexedImage:
        """An image's id, paths, metadata, global vector and bag."""
        return catalog.get(self._engine, ref)

    def ids(self, where: Where | None = None, *, limit: int | None = None) -> list[str]:
        """The ids of the images that pass a filter, in the order they were first added."""
        return images.ids(self._engine, where, limit)

    def vectors(self, refs: Refs) -> Matrix:
        """The (n, d) global vectors. Under "cosine" they have unit length and float16 precision."""
        return images.vectors(self._engine, refs)

    def update(self, refs: Refs, metadata: Metadata, *, key: str | None = None) -> None:
        """Merge metadata into that of the images: one mapping for all, or one for each. None deletes a field."""
        once(catalog.update, key)(self._engine, refs, metadata)

    def remove(self, refs: Refs, purge: bool = False, *, key: str | None = None) -> None:
        """Take images out of all results. Their answers go on teaching, and they can be added again.

        `purge` erases the images and their answers for good.
        """
        once(erasure.remove, key)(self._engine, refs, purge)

    def __len__(self) -> int:
        return images.count(self._engine)

    def __contains__(self, ref: Ref) -> bool:
        return images.contains(self._engine, ref)
