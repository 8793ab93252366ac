"""What every group of public methods shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.errors import InvalidInput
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
        from mimsi_index.engine.catalog import pixels

        with self._engine.read() as view:
            (record,) = view.records([refs.row(view, ref)])
        if not checks.count(side, "side"):
            raise InvalidInput("side must be 1 pixel or more.")
        return (pixels.overview if scene else pixels.thumbnail)(self._engine, record, side, box)

    def _shown(self, hits: Hits) -> Hits:
        """Let a notebook draw the hits."""
        hits.thumbnail = self.thumbnail
        return hits
