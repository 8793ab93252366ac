"""A concept's prototype."""

from __future__ import annotations

from mimsi_index.interface.handle import Handle


class Prototypes(Handle):
    pass
