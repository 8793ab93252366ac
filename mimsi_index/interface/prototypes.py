"""A concept's prototype."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mimsi_index.arrays import Vector
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import prototypes, ranking
from mimsi_index.engine.methods.lnp import lnp
from mimsi_index.errors import InvalidInput
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Box


@dataclass(frozen=True)
class Prototype:
    """The region that best stands for a concept: its image, its box (None if it has no outline) and its vector.

    For `method="lnp"`, `alpha` is the weight in use for the whole-image graph; the prototype graph has the rest.
    """

    concept: str
    id: str
    path: Path | None
    box: Box | None
    vector: Vector
    alpha: float | None = None


class Prototypes(Handle):
    def prototype(self, concept: str) -> Prototype:
        """The region that a concept's relevant images share and the others lack. Show it with `thumbnail(id, box=)`."""
        with self._engine.read() as view:
            subject = subjects.get(view, subjects.CONCEPT, concept)
            if not prototypes.judged(view, subject).relevant.any():
                raise InvalidInput(f"{subject.name!r} has no prototype yet. Mark an image as relevant to it first.")
            if not view.header.encoder.region_dimension:
                raise InvalidInput(
                    f"{view.engine.path.name} holds no regions, so {subject.name!r} has no prototype. "
                    "Use an encoder that gives regions, or pass bags= to add_vectors."
                )
            region = prototypes.current(view, subject)
            rows = np.array([region.row])
            (hit,) = ranking.hits(view, rows, np.ones(1), ranking.boxes(view, rows, np.array([region.place])))
            bags = view.txn.bags(rows)
            assert bags is not None
            alpha = lnp.rankings(view, [subject])[0].alpha if subject.settings.get("method") == "lnp" else None
            return Prototype(subject.name, hit.id, hit.path, hit.region, bags.regions[region.place], alpha)
