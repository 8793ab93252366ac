"""`thumbnail`. The picture is read after the snapshot has ended, because a file or a loader may be slow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import pixels, refs
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Box, Ref

if TYPE_CHECKING:
    from PIL.Image import Image


def thumbnail(engine: Engine, ref: Ref, side: int, box: Box | None, of_scene: bool) -> Image:
    if not checks.count(side, "side"):
        raise InvalidInput("side must be 1 pixel or more.")
    with engine.read() as view:
        (record,) = view.records([refs.row(view, ref)])
    return (pixels.overview if of_scene else pixels.thumbnail)(engine, record, side, box)
