"""The area that each tile stands for. Tiles that overlap share the pixels that they have in common."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Rows, Vector
from mimsi_index.engine.snapshots.derived import RECORDS, VECTORS, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.store.scenes import Scenes


@dataclass(frozen=True)
class Areas:
    """Each row's area, which is 0 unless it is a live tile, and whether that is in map units or else in pixels."""

    sizes: Vector
    on_map: Mask


@derived(depends_on=[VECTORS, RECORDS], room=1)
def areas(view: View) -> Areas:
    found, scenes = Areas(np.zeros(view.header.rows), np.zeros(view.header.rows, bool)), Scenes(view.txn)
    for key, scene in scenes.items():
        tiles = {window: row for window, row in scenes.tiles(key).items() if view.live[row]}
        if tiles:
            rows, transform = list(tiles.values()), scene.rendering.transform
            a, b, _, d, e, _ = transform or (1, 0, 0, 0, 1, 0)
            found.sizes[rows] = shared_pixels(np.array(list(tiles))) * abs(a * e - b * d)
            found.on_map[rows] = bool(transform)
    return found


def shared_pixels(windows: Rows) -> Vector:
    """Each of n windows' pixels, where one that m windows cover counts 1 / m. Costs O(distinct x * distinct y)."""
    xs, columns = np.unique(windows[:, [0, 2]], return_inverse=True)
    ys, rows = np.unique(windows[:, [1, 3]], return_inverse=True)
    (left, right), (top, bottom) = columns.reshape(-1, 2).T, rows.reshape(-1, 2).T
    corners = (top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)
    steps = np.zeros((len(ys), len(xs)), np.int32)
    for y, x, sign in corners:
        np.add.at(steps, (y, x), sign)
    covering = steps.cumsum(0).cumsum(1)[:-1, :-1]
    shares = np.outer(np.diff(ys), np.diff(xs)) / np.maximum(covering, 1)
    integral = np.pad(shares.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    return np.sum([sign * integral[y, x] for y, x, sign in corners], axis=0)
