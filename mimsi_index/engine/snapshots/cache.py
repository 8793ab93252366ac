"""What a handle remembers between calls. Every value carries a stamp that says which state it reflects."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

_DEFAULT_ROOM = 1024


class Cache:
    """Shelves of stamped values. Each shelf drops its least recently used value when it is full."""

    def __init__(self, owner: Hashable) -> None:
        self.owner = owner
        self._shelves: dict[Hashable, OrderedDict[Hashable, tuple[Any, Any]]] = {}
        self._lock = threading.Lock()

    def clear(self) -> None:
        """Let go of mapped files now, even if a traceback still holds a view. Takes no lock, so a forked child may."""
        self._shelves = {}

    def get(self, shelf: Hashable, key: Hashable = None) -> tuple[Any, Any]:
        """The stamp and the value, or (None, None)."""
        with self._lock:
            values = self._shelves.get(shelf)
            if values is None or key not in values:
                return None, None
            values.move_to_end(key)
            return values[key]

    def put(self, shelf: Hashable, key: Hashable, stamp: Any, value: Any, room: int | None = None) -> None:
        with self._lock:
            values = self._shelves.setdefault(shelf, OrderedDict())
            values[key] = stamp, value
            values.move_to_end(key)
            if len(values) > (room or _DEFAULT_ROOM):
                values.popitem(last=False)
