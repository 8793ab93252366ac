"""The files that give several images: scenes with their tiles, and films with their frames."""

from __future__ import annotations

import dataclasses
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from mimsi_index.store import codec
from mimsi_index.store.keys import Prefix
from mimsi_index.store.ledger import FILMS
from mimsi_index.store.transaction import Transaction

Window = tuple[int, int, int, int]  # left, top, right, bottom in pixels
Moment = tuple[int]  # milliseconds from the start of a film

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


@dataclass
class Footage:
    """What a frame's record has as its fingerprint: the digest of its film, and the fingerprint of its own picture."""

    digest: bytes
    fingerprint: bytes

    @classmethod
    def unpack(cls, packed: bytes) -> Footage:
        return cls(*codec.unpack(packed))

    def pack(self) -> bytes:
        return codec.pack(dataclasses.astuple(self))


@dataclass
class FilmRecord:
    """A film that has frames. It is `done` once no frame is lacking."""

    paths: list[bytes]
    digest: bytes
    done: bool = False


Record = TypeVar("Record", SceneRecord, FilmRecord)
Place = TypeVar("Place", Window, Moment)


class FilesInParts(ABC, Generic[Record, Place]):
    """Files by key, and the row of the image at each place in them. A file keeps its key when it is edited."""

    _RECORD_TYPE: ClassVar[Any]
    _FILE: ClassVar[bytes]  # these three begin the keys of the files, of their digests and of their parts
    _DIGEST: ClassVar[bytes]
    _PARTS: ClassVar[bytes]

    def __init__(self, txn: Transaction) -> None:
        self._txn = txn

    def get(self, key: bytes) -> Record | None:
        return self._txn.load(self._RECORD_TYPE, Prefix.SCENES, (self._FILE, key))

    def records(self) -> Iterator[Record]:
        return (record for _, record in self.items())

    def items(self) -> Iterator[tuple[bytes, Record]]:
        """Each file after its key."""
        found = self._txn.scan(Prefix.SCENES, self._FILE)
        return ((key, codec.restore(self._RECORD_TYPE, record)) for key, record in found)

    def key_of(self, digest: bytes) -> bytes | None:
        """The file that has these bytes."""
        return self._txn.get(Prefix.SCENES, (self._DIGEST, digest))

    def put(self, key: bytes, record: Record | None) -> None:
        """None deletes the file."""
        if (earlier := self.get(key)) and self.key_of(earlier.digest) == key:
            self._txn.delete(Prefix.SCENES, (self._DIGEST, earlier.digest))
        if record is None:
            self._txn.delete(Prefix.SCENES, (self._FILE, key))
        else:
            self._txn.put(Prefix.SCENES, (self._FILE, key), record)
            self._txn.put(Prefix.SCENES, (self._DIGEST, record.digest), key)

    def has_parts(self, key: bytes = b"") -> bool:
        """Whether a file, or any file, has a part."""
        return next(self._txn.scan(Prefix.SCENES, (self._PARTS, key)), None) is not None

    @abstractmethod
    def parts(self, key: bytes) -> dict[Place, int]:
        """The row of each part, live or not, in order."""

    @abstractmethod
    def parts_at(self, key: bytes, places: Collection[Place]) -> dict[Place, int]:
        """The rows of those of the places that have any."""

    @abstractmethod
    def put_parts(self, key: bytes, changes: Mapping[Place, int | None]) -> None:
        """None takes a part out."""


class Scenes(FilesInParts[SceneRecord, Window]):
    _RECORD_TYPE, _FILE, _DIGEST, _PARTS = SceneRecord, b"s", b"d", b"t"

    @property
    def value_range(self) -> list[float] | None:
        """The values that all deep scenes show as black and as white. It binds only while there are tiles."""
        return self._txn.header.settings.get(_VALUE_RANGE) if self.has_parts() else None

    @value_range.setter
    def value_range(self, limits: list[float]) -> None:
        self._txn.header.settings[_VALUE_RANGE] = limits

    def tiles(self, key: bytes, lowest_top: int = 0, highest_top: float = math.inf) -> dict[Window, int]:
        """The row of each tile whose top is in a range, live or not, from the top left."""
        found: dict[Window, int] = {}
        for packed, line in self._txn.scan(Prefix.SCENES, (self._PARTS, key), lowest_top):
            top = int.from_bytes(packed)
            if top > highest_top:
                break
            found |= {(left, top, left + size, top + size): row for left, size, row in line.tolist()}
        return found

    def parts(self, key: bytes) -> dict[Window, int]:
        return self.tiles(key)

    def parts_at(self, key: bytes, places: Collection[Window]) -> dict[Window, int]:
        tops = [top for _, top, _, _ in places]
        near = self.tiles(key, min(tops), max(tops)) if tops else {}
        return {window: near[window] for window in places if window in near}

    def put_parts(self, key: bytes, changes: Mapping[Window, int | None]) -> None:
        """Costs O(tiles in the lines changed)."""
        lines: dict[int, dict[Window, int | None]] = defaultdict(dict)
        for window, row in changes.items():
            lines[window[1]][window] = row
        for top, own in lines.items():
            merged = self.tiles(key, top, top) | own
            line = sorted((left, right - left, row) for (left, _, right, _), row in merged.items() if row is not None)
            if line:
                self._txn.put(Prefix.SCENES, (self._PARTS, key, top), np.array(line, np.int32))
            else:
                self._txn.delete(Prefix.SCENES, (self._PARTS, key, top))


class Films(FilesInParts[FilmRecord, Moment]):
    _RECORD_TYPE, _FILE, _DIGEST, _PARTS = FilmRecord, b"f", b"h", b"m"

    def parts(self, key: bytes) -> dict[Moment, int]:
        return {(int.from_bytes(time),): row for time, row in self._txn.scan(Prefix.SCENES, (self._PARTS, key))}

    def parts_at(self, key: bytes, places: Collection[Moment]) -> dict[Moment, int]:
        rows = {moment: self._txn.get(Prefix.SCENES, (self._PARTS, key, *moment)) for moment in places}
        return {moment: row for moment, row in rows.items() if row is not None}

    def put_parts(self, key: bytes, changes: Mapping[Moment, int | None]) -> None:
        for moment, row in changes.items():
            if row is None:
                self._txn.delete(Prefix.SCENES, (self._PARTS, key, *moment))
            else:
                self._txn.put(Prefix.SCENES, (self._PARTS, key, *moment), row)


def files_in_parts(txn: Transaction, kind: bytes) -> FilesInParts[Any, Any]:
    """The table of a kind of file that the ledger knows."""
    return Films(txn) if kind == FILMS else Scenes(txn)
