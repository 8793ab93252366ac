"""Adding pictures from files and from memory."""

from __future__ import annotations

from mimsi_index.interface.handle import Handle


class Adding(Handle):
    pass
