"""What the learner makes of the answers."""

from __future__ import annotations

from typing import Any

from mimsi_index.arrays import Vector
from mimsi_index.engine import annotation
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Refs, Tag, Where


class Predicting(Handle):
    def scores(self, concept: str, refs: Refs) -> Vector:
        """The probability that each image shows a concept: 1 or 0 where people have answered, else in between."""
        with self._engine.read() as view:
            return annotation.scores(view, concept, refs)

    def annotate(self, image: Any, k: int = 5, *, min_score: float | None = None) -> list[Tag]:
        """Up to k tags of a ref, an outside file, a picture or a vector, then its class in each cluster set.

        A tag needs its concept's threshold, or `min_score` if that is given.
        """
        with self._engine.read() as view:
            return annotation.annotate(view, image, k, min_score)

    def annotate_many(
        self, refs: Refs | None = None, k: int = 5, *, min_score: float | None = None, where: Where | None = None
    ) -> list[list[Tag]]:
        """`annotate` for each of many indexed images or, without refs, for each of `ids(where)`."""
        with self._engine.read() as view:
            return annotation.annotate_many(view, refs, where, k, min_score)
