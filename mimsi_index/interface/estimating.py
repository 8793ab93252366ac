"""How many images show a concept, and how sure that is."""

from __future__ import annotations

from mimsi_index.engine.queries import estimates
from mimsi_index.engine.teaching import auditing
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Estimate, Hits, Where


class Estimating(Handle):
    def audit(
        self,
        concept: str,
        k: int = 50,
        *,
        where: Where | None = None,
        restart: bool = False,
        seed: int | None = None,
        key: str | None = None,
    ) -> Hits:
        """k unjudged images, drawn at random by a recorded design. Answer them in order, and `estimate` uses them.

        Questions that nobody has reached come first in the next call. `restart` drops the design and makes a new one
        from the current scores; the answers so far go on teaching. A `seed` makes the draw repeatable.
        """
        return self._shown(auditing.of_concept(self._engine, concept, auditing.Request(k, where, restart, seed, key)))

    def estimate(self, concept: str, *, where: Where | None = None, confidence: float = 0.95) -> Estimate:
        """How many images show a concept, and the precision and recall of its current tags, with intervals.

        All three include the judged images. Without answers to `audit` there are no intervals, and `note` says so.
        """
        return estimates.of_concept(self._engine, concept, where, confidence)
