"""The state of one call of `add`, which its steps share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from mimsi_index.encoders import Encoder
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.sources.survey import Survey
from mimsi_index.engine.sources.work import Workers
from mimsi_index.store.ledger import Owner, lineage


@dataclass
class Scan:
    """`metadata` is the host's, by the named file or folder that it is for."""

    engine: Engine
    encoder: Encoder
    workers: Workers
    found: Survey
    metadata: dict[bytes, dict[str, Any]]
    tiles: dict[bytes, dict[int, str]] = field(default_factory=dict)  # by a scene's path, its tiles' ids by row
    added: set[int] = field(default_factory=set)
    updated: set[int] = field(default_factory=set)
    arrived: set[Owner] = field(default_factory=set)  # gained a path
    departed: set[Owner] = field(default_factory=set)  # lost one

    def metadata_for(self, path: bytes) -> dict[str, Any]:
        named = (self.metadata[root] for root in lineage(path) if root in self.metadata)
        return next(named, {}) if self.metadata else {}
