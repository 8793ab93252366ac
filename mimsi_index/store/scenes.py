"""The scenes of an index, and where their tiles lie."""

from __future__ import annotations

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mimsi_index.store import codec
from mimsi_index.store.keys import Prefix
from mimsi_index.store.transaction import Transaction

Window = tuple[int, int, int, int]  # left, top, right, bottom in pixels

_SCENE, _DIGEST, _TILES = b"s", b"d", b"t"
_VALUE_RANGE = "value_range"  # in the header's settings


@dataclass
class Rendering:
    """How a scene's samples became the pixels of its tiles. Each tile has a packed copy as its fingerprint."""

    digest: bytes
    fingerprint: bytes
    size: list[int]
    transform: list[float] | None
    bands: list[int] | None
    nodata: float | None
    value_range: list[float] | None

    @classmethod
    def unpack(cls, packed: bytes) -> Rendering:
        return cls(*codec.unpack(packed))

    def pack(self) -> bytes:
        return codec.pack(dataclasses.astuple(self))


@dataclass
class SceneRecord:
    """A scene that has tiles. `size` and `overlap` are its latest tiling, which is `done` once no tile is lacking."""

    paths: list[bytes]
    look: bytes  # the packed `rendering`
    size: int
    overlap: float | None  # unknown after an import
    done: bool = False

    @property
    def rendering(self) -> Rendering:
        return Rendering.unpack(self.look)

    @property
    def digest(self) -> bytes:
        return self.rendering.digest


class Scenes:
    """Scenes by key. A scene keeps its key when its file is edited."""

    def __init__(self, txn: Transaction) -> None:
        self._txn = txn

    def get(self, key: bytes) -> SceneRecord | None:
        return self._txn.load(SceneRecord, Prefix.SCENES, (_SCENE, key))

    def records(self) -> Iterator[SceneRecord]:
        return (record for _, record in self.items())

    def items(self) -> Iterator[tuple[bytes, SceneRecord]]:
        """Each scene after its key."""
        return ((key, codec.restore(SceneRecord, record)) for key, record in self._txn.scan(Prefix.SCENES, _SCENE))

    def key_of(self, digest: bytes) -> bytes | None:
        """The scene whose file has these bytes."""
        return self._txn.get(Prefix.SCENES, (_DIGEST, digest))

    def put(self, key: bytes, record: SceneRecord | None) -> None:
        """None deletes the scene."""
        if (earlier := self.get(key)) and self.key_of(earlier.digest) == key:
            self._txn.delete(Prefix.SCENES, (_DIGEST, earlier.digest))
        if record is None:
            self._txn.delete(Prefix.SCENES, (_SCENE, key))
        else:
            self._txn.put(Prefix.SCENES, (_SCENE, key), record)
            self._txn.put(Prefix.SCENES, (_DIGEST, record.digest), key)

    @property
    def value_range(self) -> list[float] | None:
        """The values that all deep scenes show as black and as white. It binds only while there are tiles."""
        return self._txn.header.settings.get(_VALUE_RANGE) if self.has_tiles() else None

    @value_range.setter
    def value_range(self, limits: list[float]) -> None:
        self._txn.header.settings[_VALUE_RANGE] = limits

    def has_tiles(self, key: bytes = b"") -> bool:
        """Whether a scene, or the index, has any tile."""
        return next(self._txn.scan(Prefix.SCENES, (_TILES, key)), None) is not None

    def tiles(self, key: bytes, lowest_top: int = 0, highest_top: float = math.inf) -> dict[Window, int]:
        """The row of each tile, live or not, from the top left."""
        found: dict[Window, int] = {}
        for packed, line in self._txn.scan(Prefix.SCENES, (_TILES, key), lowest_top):
            top = int.from_bytes(packed)
            if top > highest_top:
                break
            found |= {(left, top, left + size, top + size): row for left, size, row in line.tolist()}
        return found

    def put_tiles(self, key: bytes, changes: Mapping[Window, int | None]) -> None:
        """None takes a tile out. Costs O(tiles in the lines changed)."""
        lines: dict[int, dict[Window, int | None]] = defaultdict(dict)
        for window, row in changes.items():
            lines[window[1]][window] = row
        for top, own in lines.items():
            merged = self.tiles(key, top, top) | own
            line = sorted((left, right - left, row) for (left, _, right, _), row in merged.items() if row is not None)
            if line:
                self._txn.put(Prefix.SCENES, (_TILES, key, top), np.array(line, np.int32))
            else:
                self._txn.delete(Prefix.SCENES, (_TILES, key, top))
