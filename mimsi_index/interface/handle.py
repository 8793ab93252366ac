"""What every group of public methods shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.results import Box, Hits, Ref

if TYPE_CHECKING:
    from PIL.Image import Image


class Handle:
    _engine: Engine

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def thumbnail(self, ref: Ref, side: int = 256, *, box: Box | None = None, scene: bool = False) -> Image:
        """An image, or a box of it, upright and at most `side` pixels long. Reads its file, or calls the `loader`.

        With `scene`, the whole scene that a tile is cut from.
        """
        from mimsi_index.engine.queries import thumbnails

        return thumbnails.thumbnail(self._engine, ref, side, box, scene)

    def _shown(self, hits: Hits) -> Hits:
        """Let a notebook draw the hits."""
        hits.thumbnail = self.thumbnail
        return hits
