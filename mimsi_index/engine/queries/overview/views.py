"""The images in the learner's space, in the forms that an overview needs. Regions are never read."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Rows, chunks, unit
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import derived
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.learn.auto.space import Background, Encodings, Space

_LOOK_SLOPE = 1.5
_WHITENED_WEIGHT = 0.45  # keeps images apart that the graph cannot, as when a filter passes few of its sample


def looks(view: View, rows: Rows) -> Matrix:
    """The whitened middle layers. Needs an index that has them."""
    whitening = _space(view).middle_whitening
    return np.concatenate([whitening(view.txn.middle(part)).astype(np.float16) for part in chunks(rows, CHUNK)])


def whitened(view: View, rows: Rows) -> Matrix:
    """Unit rows that join the whitened global vector and middle layer. Costs O(d p) an image."""
    share = _middle_share(view)
    return _joined(_space(view).whitened(_encodings(view, rows)), {"global": 1 - share, "middle": share})


def diffused(view: View, rows: Rows) -> Matrix:
    """Unit rows whose products tell how well the neighbour graphs connect two images."""
    share, views = _middle_share(view), _space(view).embed(_encodings(view, rows)).views
    shares = {"global_graph": 1 - share, "middle_graph": share, "joint_graph": 2 * share * (1 - share)}
    return unit(np.c_[_joined(views, shares), _WHITENED_WEIGHT * whitened(view, rows)])


def _joined(views: dict[str, Matrix], shares: dict[str, float]) -> Matrix:
    return unit(np.hstack([views[name] * np.float32(share**0.5) for name, share in shares.items() if name in views]))


@derived(depends_on=space.SPACE)
def _middle_share(view: View) -> float:
    """The middle layer counts as far as its neighbours form tighter groups than those of the global vector."""
    look = Background.of(_space(view), _space(view).embed(_encodings(view, space.sample(view, 2048)))).look
    return float(1 / (1 + np.exp(-_LOOK_SLOPE * look)))


@derived(depends_on=space.SPACE)
def _space(view: View) -> Space:
    return Space.fit(_encodings(view, space.sample(view)), None)


def _encodings(view: View, rows: Rows) -> Encodings:
    return Encodings(view.txn.vectors(rows), None, view.txn.middle(rows))
