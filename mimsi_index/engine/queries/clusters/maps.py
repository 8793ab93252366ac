"""The class raster of a tiled scene."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from mimsi_index.engine.judgments import class_colors, cluster_sets
from mimsi_index.engine.methods.assignment import Assignment
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.paths import expanded

if TYPE_CHECKING:
    from mimsi_index.formats.raster import ClassRaster


@reads
def raster(view: View, number: int, scene: str | os.PathLike[str] | None) -> ClassRaster:
    from mimsi_index.engine.catalog import tiles
    from mimsi_index.formats.raster import ClassRaster

    cluster_set, index = cluster_sets.numbered(view, number), view.engine.path.name
    if scene is None:
        scenes = tiles.scene_paths(view)
        if not scenes:
            raise NotFound(f"{index} holds no tiled scene. Add one with tiles= (--tile) first.")
        if len(scenes) > 1:
            raise InvalidInput(f"{index} holds {len(scenes)} scenes. Name one, such as {scenes[0]}.")
        scene = scenes[0]
    rows, windows = tiles.of_path(view, scene)
    if not len(rows):
        raise NotFound(f"Every tile of {scene} was removed from {index}. Add it again first.")
    path, memberships = expanded(scene).absolute(), Assignment(view, cluster_set).memberships(rows)
    names, colors = tuple(cluster_sets.class_names(cluster_set)), class_colors.of(view, cluster_set)
    return ClassRaster.of_tiles(path, names, windows, memberships, colors)
