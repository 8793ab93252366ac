"""What a collection holds, before anyone has answered."""

from __future__ import annotations

from collections.abc import Iterable

from mimsi_index.interface.handle import Handle
from mimsi_index.results import Hits, Progress, Topic, Where


class Overview(Handle):
    def topics(
        self, count: int | None = None, where: Where | None = None, *, words: Iterable[str] | None = None
    ) -> list[Topic]:
        """Sort the images into groups with distinct names, the largest first. Chooses their number unless told.

        Names come from a built-in vocabulary, or from `words`. If the encoder reads no text, they are numbers.
        """
        from mimsi_index.engine.queries.overview import topics

        return topics.topics(self._engine, count, where, words)

    def duplicates(
        self, where: Where | None = None, *, against: Where | None = None, progress: Progress | None = None
    ) -> list[Hits]:
        """Groups of versions of one picture: copied, resized, recompressed, mirrored, recoloured, captioned or cropped.

        A group has a hit for each file, the largest picture first; byte-for-byte copies share an id. With `against`,
        only groups that have a file on each of the two filters, those of `where` first. The first call reads
        some of the pictures. A later call only looks at what is new.
        """
        from mimsi_index.engine.queries.overview import duplicates

        return [self._shown(group) for group in duplicates.duplicates(self._engine, where, against, progress)]

    def outliers(self, k: int = 20, where: Where | None = None) -> Hits:
        """The k images that are least like the others that pass the filter, the strangest first.

        A score is no probability. Most images stay below 1.
        """
        from mimsi_index.engine.queries.overview import outliers

        return self._shown(outliers.outliers(self._engine, k, where))
