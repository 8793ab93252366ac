"""What the learner makes of the answers."""

from __future__ import annotations

from typing import Any

from mimsi_index.arrays import Vector
from mimsi_index.engine.queries import annotation, evaluation, explanation, suggestion
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Evaluation, Explanation, Hits, Ref, Refs, Tag, Where


class Predicting(Handle):
    def scores(self, concept: str, refs: Refs) -> Vector:
        """The probability that each image shows a concept: 1 or 0 where people have answered, else in between."""
        with self._engine.read() as view:
            return annotation.scores(view, concept, refs)

    def annotate(self, image: Any, k: int = 5, *, min_score: float | None = None) -> list[Tag]:
        """Up to k tags of a ref, an outside file, a picture or a vector, then its class in each cluster set.

        People's tags come first. A predicted tag needs its concept's threshold, or `min_score` if that is given.
        """
        with self._engine.read() as view:
            return annotation.annotate(view, image, k, min_score)

    def annotate_many(
        self, refs: Refs | None = None, k: int = 5, *, min_score: float | None = None, where: Where | None = None
    ) -> list[list[Tag]]:
        """`annotate` for each of many indexed images or, without refs, for each of `ids(where)`."""
        with self._engine.read() as view:
            return annotation.annotate_many(view, refs, where, k, min_score)

    def suggest(
        self, concept: str | None = None, k: int = 10, *, where: Where | None = None, like: Ref | None = None
    ) -> Hits:
        """The k unjudged images whose answers would teach the most, with no near-duplicates among them.

        Name a concept or a search phrase or, with `like`, an indexed example.
        """
        with self._engine.read() as view:
            return self._shown(suggestion.suggest(view, concept, like, k, where))

    def explain(self, concept: str, image: Any, k: int = 5) -> Explanation:
        """Why a ref or an outside picture has its score: the region that matches, and the k weightiest answers."""
        with self._engine.read() as view:
            return explanation.explain(view, concept, image, k)

    def mistakes(self, concept: str, k: int = 20) -> Hits:
        """Up to k judged images whose answer the other answers contradict, the most doubtful first.

        `Hit.judgment` is the answer. `Hit.score` is the probability that the image would have without it.
        """
        with self._engine.read() as view:
            return self._shown(explanation.mistakes(view, concept, k))

    def evaluate(self, concept: str | None = None, *, folds: int = 5, group_by: str | None = None) -> list[Evaluation]:
        """Cross-validated precision, recall and average precision on the judged images of a concept, or of every tag.

        With `group_by` (a metadata field, "$folder" or "$scene"), the images of a group share a fold.
        """
        with self._engine.read() as view:
            return evaluation.evaluate(view, concept, folds, group_by)
