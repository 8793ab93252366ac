"""The images in the learner's space, in the two forms that topics need."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Rows, unit
from mimsi_index.engine.methods.auto.embedding import Embedder
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.auto.space import Encodings

_LOOK_SLOPE = 1.5
_WHITENED_WEIGHT = 0.45  # keeps images apart that the graph cannot, as when a filter passes few of its sample


def whitened(view: View, rows: Rows) -> Matrix:
    """Unit rows that join the whitened global vector and middle layer. Costs O(d p) an image."""
    share = _middle_share(view)
    return _joined(space.whitened(view, rows), {"global": 1 - share, "middle": share})


def diffused(view: View, rows: Rows) -> Matrix:
    """Unit rows whose products tell how well the neighbour graphs connect two images."""
    share = _middle_share(view)
    views = space.current(view).embed(Encodings(view.txn.vectors(rows), None, view.txn.middle(rows))).views
    shares = {"global_graph": 1 - share, "middle_graph": share, "joint_graph": 2 * share * (1 - share)}
    return unit(np.c_[_joined(views, shares), _WHITENED_WEIGHT * whitened(view, rows)])


def _joined(views: dict[str, Matrix], shares: dict[str, float]) -> Matrix:
    return unit(np.hstack([views[name] * np.float32(share**0.5) for name, share in shares.items() if name in views]))


def _middle_share(view: View) -> float:
    """The middle layer counts as far as its neighbours form tighter groups than those of the global vector."""
    look = Embedder(view, with_words=False).backdrop.background.look
    return float(1 / (1 + np.exp(-_LOOK_SLOPE * look)))
