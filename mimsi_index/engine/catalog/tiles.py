"""Finding scenes and their tiles by path and by position, and the frames of a film."""

from __future__ import annotations

import math
import os
from pathlib import Path

import numpy as np

from mimsi_index.arrays import Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import identity, paths
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.images.tiling import MAX_TILE_SIDE
from mimsi_index.store.ledger import SCENES, Ledger
from mimsi_index.store.scenes import Films, SceneRecord, Scenes


def scene_paths(view: View) -> list[Path]:
    """One path for each scene that has any."""
    return sorted(identity.as_path(scene.paths[0]) for scene in Scenes(view.txn).records() if scene.paths)


list_scenes = reads(scene_paths)


def of_path(view: View, path: str | os.PathLike[str]) -> tuple[Rows, Rows]:
    """The (n,) rows and (n, 4) windows of a scene's live tiles, from the top left."""
    found = Scenes(view.txn).tiles(_scene_at(view, path)[0])
    rows, windows = np.array(list(found.values()), np.int64), np.array(list(found), np.int64).reshape(-1, 4)
    live = view.live[rows]
    return rows[live], windows[live]


@reads
def ids(view: View, path: str | os.PathLike[str]) -> list[str]:
    return view.ids(of_path(view, path)[0])


@reads
def scene_size(view: View, path: str | os.PathLike[str]) -> tuple[int, int]:
    width, height = _scene_at(view, path)[1].rendering.size
    return width, height


@reads
def ids_at(view: View, path: str | os.PathLike[str], x: float, y: float, on_map: bool) -> list[str]:
    """The live tiles that hold a point, the one with the nearest centre first."""
    key, scene = _scene_at(view, path)
    x, y = checks.number(x, "x"), checks.number(y, "y")
    if on_map:
        if not (transform := scene.rendering.transform):
            raise InvalidInput(f"{path} has no map grid. Give the position in pixels.")
        a, b, c, d, e, f = transform
        x, y = np.linalg.solve([[a, b], [d, e]], [x - c, y - f]).tolist()
    near = Scenes(view.txn).tiles(key, int(y) - MAX_TILE_SIDE if MAX_TILE_SIDE < y < 2**32 else 0, y)
    distances = {
        row: math.hypot(left + right - 2 * x, top + bottom - 2 * y)
        for (left, top, right, bottom), row in near.items()
        if left <= x < right and y < bottom and view.live[row]
    }
    return view.ids(np.array(sorted(distances, key=distances.__getitem__), np.int64))


@reads
def frame_ids(view: View, path: str | os.PathLike[str]) -> list[str]:
    key = paths.film_at(view, path)
    if key is None:
        raise NotFound(f"{path} is not a film of {view.engine.path.name}. Add it first.")
    rows = np.array(list(Films(view.txn).parts(key).values()), np.int64)
    return view.ids(rows[view.live[rows]])


def _scene_at(view: View, path: str | os.PathLike[str]) -> tuple[bytes, SceneRecord]:
    entry = next(filter(None, map(Ledger(view.txn, SCENES).get, identity.spellings(path))), None)
    if entry and isinstance(entry.owner, bytes) and (scene := Scenes(view.txn).get(entry.owner)):
        return entry.owner, scene
    raise NotFound(f"{path} is not a scene of {view.engine.path.name}. Add it with tiles= (--tile) first.")
