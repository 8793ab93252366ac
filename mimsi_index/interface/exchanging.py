"""Labels and whole indexes, in and out."""

from __future__ import annotations

from mimsi_index.interface.handle import Handle


class Exchanging(Handle):
    pass
