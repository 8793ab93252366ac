"""Learned values that any call may rebuild: looked for in the handle's cache, then in the store."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from mimsi_index.engine.snapshots.view import View
from mimsi_index.store import Table
from mimsi_index.store.tables import Key

T = TypeVar("T")


@dataclass(frozen=True)
class Slot(Generic[T]):
    """The place of one dataclass, in a table that a refresh and an erasure clear."""

    view: View
    kind: type[T]
    table: Table
    key: Key

    def get(self, usable: Callable[[T], bool]) -> T | None:
        stamp, value = self.view.cache.get(self.kind.__name__, self.key)
        if stamp == self._stamp and usable(value):
            return value
        value = self.view.txn.load(self.kind, self.table, self.key)
        if value is None or not usable(value):
            return None
        self.view.remember(self.kind.__name__, self.key, self._stamp, value)
        return value

    def put(self, value: T) -> T:
        self.view.keep(self.table, self.key, value)
        self.view.remember(self.kind.__name__, self.key, self._stamp, value)
        return value

    @property
    def _stamp(self) -> tuple[int, int]:
        return self.view.header.epoch, self.view.header.erased_at
