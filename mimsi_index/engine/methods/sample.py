"""The sample of the collection that all cluster sets learn its shape from. It is drawn once between refreshes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Rows
from mimsi_index.engine.retrieval import space
from mimsi_index.engine.snapshots.derived import VECTORS, derived
from mimsi_index.engine.snapshots.view import View

SIZE = 4096


@dataclass(frozen=True)
class Sample:
    """`rows` ascend. They were live in `generation`."""

    generation: int
    rows: Rows

    def live(self, view: View) -> Rows:
        return self.rows[view.live[self.rows]]


@derived(depends_on=space.SPACE, follows=[VECTORS], stored=Sample)
def sample(view: View) -> Sample:
    """Needs a live image. A refresh normally comes long before half of the index has changed, but not in `bulk`."""
    if earlier := sample.earlier(view):
        changed = view.changed_vectors(earlier.value.generation)
        if changed is not None and 2 * len(changed) <= view.header.count and len(earlier.value.live(view)):
            return earlier.value
    return Sample(view.header.generation, np.sort(space.sample(view, SIZE)))


SAMPLE = *space.SPACE, lambda view, *_: sample(view).generation  # the dependencies of what is fitted on it
