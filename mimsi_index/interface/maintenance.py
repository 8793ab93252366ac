"""Looking after an index as a whole."""

from __future__ import annotations

import os

from mimsi_index.engine.maintenance import maintenance, verification
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Info


class Maintenance(Handle):
    def info(self) -> Info:
        """Counts, sizes and the encoder's identity."""
        return maintenance.info(self._engine)

    def refresh(self) -> None:
        """Rebuild the graphs and solve every concept and cluster set in full. Writes do this by themselves when due."""
        maintenance.refresh(self._engine)

    def warm(self, *, models: bool = True) -> None:
        """Do now what first calls would: load the models and the search files, and advance stale scores."""
        maintenance.warm(self._engine, load_models=models)

    def verify(self) -> list[str]:
        """Check every stored byte. Returns the problems found, so an empty list means a sound index.

        Damaged search files and learned state are rebuilt, and a failed upkeep is tried again, if the handle may write.
        """
        return verification.verify(self._engine)

    def backup(self, target: str | os.PathLike[str]) -> None:
        """Write a snapshot to a new folder, which opens as an index. Others may go on writing meanwhile."""
        maintenance.backup(self._engine, target)

    def compact(self) -> int:
        """Give unused space back, and with it the bytes of what was erased. Returns the bytes freed."""
        return maintenance.compact(self._engine)
