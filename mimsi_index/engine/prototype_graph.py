"""The second graph: images linked by how near their bags come to the tags' prototypes. Frozen between refreshes."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, chunks
from mimsi_index.engine import graph, subjects, verdicts
from mimsi_index.engine.view import CHUNK, NEIGHBORS, View
from mimsi_index.learn.prototypes import bounded_prototype, prototype_distances
from mimsi_index.neighbors.graph import neighborhoods

KEY = b"prototypes"
_MOST_PROTOTYPES = 70


def build(view: View) -> tuple[Matrix, graph.Graph] | None:
    """The prototypes of the tags that use `method="lnp"`, and the graph over the distances to them."""
    prototypes = []
    for subject in subjects.every(view, subjects.CONCEPT):
        standing = verdicts.verdicts(view, subject)
        live = view.live[standing.rows]
        wanted = subject.settings.get("method") == "lnp" and standing.relevant[live].any()
        if wanted and (bags := view.txn.bags(standing.rows[live])) is not None:
            prototypes.append(bags.regions[bounded_prototype(bags, standing.relevant[live])])
    if not prototypes:
        return None
    rows, stacked = view.live_rows(), np.stack(prototypes[:_MOST_PROTOTYPES])
    parts = (view.txn.bags(part) for part in chunks(rows, CHUNK))
    mapped = np.concatenate([prototype_distances(bags, stacked) for bags in parts if bags is not None])
    found = neighborhoods(mapped, NEIGHBORS, "l2")
    return stacked, graph.weighted(rows, mapped, np.arange(len(rows)), found.neighbors, "l2")
