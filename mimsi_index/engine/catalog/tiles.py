"""The scenes of an index, and where their tiles lie."""

from __future__ import annotations

import dataclasses
import math
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from mimsi_index.arrays import Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog, identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.images.tiling import MAX_TILE_SIDE, Tiling
from mimsi_index.store import Table, codec
from mimsi_index.store.ledger import SCENES, Ledger

Window = tuple[int, int, int, int]

VALUE_RANGE = "value_range"  # in the header's settings

_SCENE, _DIGEST, _TILES = b"s", b"d", b"t"


@dataclass
class Look:
    """Which pixels a scene's tiles show. Each tile has a packed copy as its fingerprint, and so stands alone."""

    digest: bytes
    fingerprint: bytes
    size: list[int]
    transform: list[float] | None
    bands: list[int] | None
    nodata: float | None
    value_range: list[float] | None

    @classmethod
    def unpack(cls, packed: bytes) -> Look:
        return cls(*codec.unpack(packed))

    def pack(self) -> bytes:
        return codec.pack(dataclasses.astuple(self))

    def tiling(self, size: int, overlap: float = 0) -> Tiling:
        return Tiling(size, overlap, tuple(self.bands) if self.bands else None, self.nodata)


@dataclass
class SceneRecord:
    """A scene that has tiles. `size` and `overlap` are its latest tiling, which is `done` once no tile is lacking."""

    paths: list[bytes]
    look: bytes
    size: int
    overlap: float | None  # unknown after an import
    done: bool = False

    @property
    def digest(self) -> bytes:
        return Look.unpack(self.look).digest


def scene(view: View, key: bytes | None) -> SceneRecord | None:
    return None if key is None else view.txn.load(SceneRecord, Table.SCENES, (_SCENE, key))


def key_of(view: View, digest: bytes) -> bytes | None:
    """The scene whose file has these bytes. A scene keeps its key when it is edited."""
    return view.txn.get(Table.SCENES, (_DIGEST, digest))


def put_scene(view: View, key: bytes, record: SceneRecord | None) -> None:
    txn = view.txn
    if (earlier := scene(view, key)) and key_of(view, earlier.digest) == key:
        txn.delete(Table.SCENES, (_DIGEST, earlier.digest))
    if record is None:
        txn.delete(Table.SCENES, (_SCENE, key))
    else:
        txn.put(Table.SCENES, (_SCENE, key), record)
        txn.put(Table.SCENES, (_DIGEST, record.digest), key)


def exist(view: View, key: bytes = b"") -> bool:
    """Whether a scene, or the index, has any tile."""
    return next(view.txn.scan(Table.SCENES, (_TILES, key)), None) is not None


def placed(view: View, key: bytes, lowest_top: int = 0, highest_top: float = math.inf) -> dict[Window, int]:
    """The row of each tile, live or not, from the top left."""
    found: dict[Window, int] = {}
    for packed, line in view.txn.scan(Table.SCENES, (_TILES, key), lowest_top):
        top = int.from_bytes(packed)
        if top > highest_top:
            break
        found |= {(left, top, left + size, top + size): row for left, size, row in line.tolist()}
    return found


def place(view: View, key: bytes, changes: Mapping[Window, int | None]) -> None:
    """None takes a tile out. Costs O(tiles in the lines changed)."""
    lines: dict[int, dict[Window, int | None]] = defaultdict(dict)
    for window, row in changes.items():
        lines[window[1]][window] = row
    for top, own in lines.items():
        merged = placed(view, key, top, top) | own
        line = sorted((left, right - left, row) for (left, _, right, _), row in merged.items() if row is not None)
        if line:
            view.txn.put(Table.SCENES, (_TILES, key, top), np.array(line, np.int32))
        else:
            view.txn.delete(Table.SCENES, (_TILES, key, top))


def scene_paths(view: View) -> list[Path]:
    """One path for each scene that has any."""
    known = (record["paths"] for _, record in view.txn.scan(Table.SCENES, _SCENE))
    return sorted(catalog.as_path(paths[0]) for paths in known if paths)


def of_path(view: View, path: str | os.PathLike[str]) -> tuple[Rows, Rows]:
    """The (n,) rows and (n, 4) windows of a scene's live tiles, from the top left."""
    found = placed(view, _key_at(view, path))
    rows, windows = np.array(list(found.values()), np.int64), np.array(list(found), np.int64).reshape(-1, 4)
    live = view.live[rows]
    return rows[live], windows[live]


def look_of(view: View, path: str | os.PathLike[str]) -> Look:
    return Look.unpack(cast(SceneRecord, scene(view, _key_at(view, path))).look)


def covering(view: View, path: str | os.PathLike[str], x: float, y: float, on_map: bool) -> Rows:
    """The live tiles that hold a point, the one with the nearest centre first."""
    key = _key_at(view, path)
    x, y = checks.number(x, "x"), checks.number(y, "y")
    if on_map:
        transform = look_of(view, path).transform
        if not transform:
            raise InvalidInput(f"{path} has no map grid. Give the position in pixels.")
        a, b, c, d, e, f = transform
        x, y = np.linalg.solve([[a, b], [d, e]], [x - c, y - f]).tolist()
    near = placed(view, key, int(y) - MAX_TILE_SIDE if MAX_TILE_SIDE < y < 2**32 else 0, y)
    distances = {
        row: math.hypot(left + right - 2 * x, top + bottom - 2 * y)
        for (left, top, right, bottom), row in near.items()
        if left <= x < right and y < bottom and view.live[row]
    }
    return np.array(sorted(distances, key=distances.__getitem__), np.int64)


def _key_at(view: View, path: str | os.PathLike[str]) -> bytes:
    entry = next(filter(None, map(Ledger(view.txn, SCENES).get, identity.spellings(path))), None)
    if entry is None or not isinstance(entry.owner, bytes):
        raise NotFound(f"{path} is not a scene of {view.engine.path.name}. Add it with tiles= (--tile) first.")
    return entry.owner
