"""The public `Tagger`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from typing import Any, Self

from mimsi_index.arrays import Matrix
from mimsi_index.encoders import Encoder
from mimsi_index.engine import checks
from mimsi_index.engine.tagging import models
from mimsi_index.results import Progress, Tag, TaggingReport

File = str | os.PathLike[str]


class Tagger:
    """Scores pictures by the concepts that `Index.export_concepts` wrote, with no index. Get one from `load`.

    An image is a path, a file's bytes, a PIL image, an `Encoding` or a vector. Threads may share a tagger, and it
    pickles, so it can be sent to other processes.
    """

    def __init__(self, loaded: models.Loaded) -> None:
        self._loaded = loaded

    @classmethod
    def load(
        cls,
        path: File,
        *,
        encoder: File | Encoder | None = None,
        threads: int | None = None,
        encoder_options: Mapping[str, Any] | None = None,
    ) -> Self:
        """Read a file of concepts. The encoder's model is loaded with the first picture.

        Pass `encoder` if the index was built with your own, or with a model in a folder. The rest is as for
        `Index.open`.
        """
        return cls(models.load(path, encoder, checks.encoder_options(encoder_options), threads))

    @property
    def names(self) -> list[str]:
        """The concepts, in the order of the columns of `scores`."""
        return list(self._loaded.parsed.names)

    @property
    def cluster_sets(self) -> dict[str, list[str]]:
        """Each cluster set's classes, in the order of the columns of `memberships`."""
        return {name: list(classes) for name, classes in self._loaded.parsed.cluster_sets.items()}

    def scores(self, images: Any) -> Matrix:
        """The (images, concepts) probabilities."""
        return models.scores(self._loaded, images)

    def memberships(self, cluster_set: str, images: Any) -> Matrix:
        """The (images, classes) memberships in a cluster set."""
        return models.memberships(self._loaded, cluster_set, images)

    def annotate(self, image: Any, k: int = 5, *, min_score: float | None = None) -> list[Tag]:
        """Up to k tags of an image, followed by its class in each cluster set, as `Index.annotate` gives them."""
        return models.annotate(self._loaded, image, k, min_score)

    def tag(
        self,
        sources: File | Iterable[File],
        folder: File,
        *,
        vector_column: str | None = None,
        executor: Executor | None = None,
        in_flight: int | None = None,
        progress: Progress | None = None,
    ) -> TaggingReport:
        """Score pictures, or Parquet files of vectors, and write Parquet files to a folder. Needs `[arrow]`.

        A source is a file or a folder. Calling it again does only the parts that are missing or whose input has
        changed. An `executor`'s workers must see the sources under the same paths; `in_flight` bounds its tasks.
        """
        from mimsi_index.engine.tagging import jobs

        return jobs.run(self._loaded, sources, folder, vector_column, executor, in_flight, progress)

    def __repr__(self) -> str:
        return f"Tagger({self._loaded.name!r})"
