"""Creating and finding cluster sets."""

from __future__ import annotations

from mimsi_index.interface.handle import Handle


class Clustering(Handle):
    pass
