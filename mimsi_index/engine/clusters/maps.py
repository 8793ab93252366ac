"""The class raster of a tiled scene."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mimsi_index.arrays import chunks
from mimsi_index.engine import catalog
from mimsi_index.engine.clusters.assignment import Assignment
from mimsi_index.engine.clusters.definition import Definition
from mimsi_index.engine.view import CHUNK, View
from mimsi_index.errors import NotFound

if TYPE_CHECKING:
    from mimsi_index.exchange.raster import ClassRaster


def raster(view: View, own: Definition, scene: str | os.PathLike[str] | None) -> ClassRaster:
    from mimsi_index.exchange.raster import ClassRaster

    tiles: dict[Path, dict[int, list[int]]] = {}
    for part in chunks(view.live_rows(), CHUNK):
        for row, record in zip(part.tolist(), view.records(part), strict=True):
            if record.window and record.paths:
                tiles.setdefault(catalog.as_path(record.paths[0]), {})[row] = record.window
    path = next(iter(tiles), None) if scene is None else Path(scene).expanduser().resolve()
    if path not in tiles:
        raise NotFound(f"{view.engine.path.name} holds no tiles of {scene}.")
    rows, windows = np.array(list(tiles[path])), np.array(list(tiles[path].values()))
    return ClassRaster.of_tiles(path, tuple(own.names), windows, Assignment(view, own).memberships(rows))
