"""What a collection holds, before anyone has answered."""

from __future__ import annotations

from mimsi_index.interface.handle import Handle
from mimsi_index.results import Hits, Progress, Where


class Overview(Handle):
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
