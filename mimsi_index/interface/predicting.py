"""What the learner makes of the answers."""

from __future__ import annotations

from typing import Any

from mimsi_index.arrays import Vector
from mimsi_index.engine.queries import annotation, evaluation, explanation, suggestion
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Evaluation, Explanation, Hits, Prototype, Ref, Tag, Where


class Predicting(Handle):
    def scores(self, concept: str, refs: Any) -> Vector:
        """The probability that each image shows a concept: 1 or 0 where people have answered, else in between.

        An image is a ref, any picture or a vector.
        """
        return annotation.scores(self._engine, concept, refs)

    def annotate(self, image: Any, k: int = 5, *, min_score: float | None = None) -> list[Tag]:
        """Up to k tags of an image, followed by its class in each cluster set. It is a ref, any picture or a vector.

        People's tags come first. A predicted tag needs its concept's threshold, or `min_score` if that is given.
        """
        return annotation.annotate(self._engine, image, k, min_score)

    def annotate_many(
        self, refs: Any = None, k: int = 5, *, min_score: float | None = None, where: Where | None = None
    ) -> list[list[Tag]]:
        """`annotate` for each of many images or, without refs, for each of `ids(where)`."""
        return annotation.annotate_many(self._engine, refs, where, k, min_score)

    def suggest(
        self, concept: str | None = None, k: int = 10, *, where: Where | None = None, like: Ref | None = None
    ) -> Hits:
        """The k unjudged images whose answers would teach the most, with no near-duplicates among them.

        Name a concept or a search phrase or, with `like`, an indexed example.
        """
        return self._shown(suggestion.suggest(self._engine, concept, like, k, where))

    def explain(self, concept: str, image: Any, k: int = 5) -> Explanation:
        """Why a ref or any picture has its score: the region that matches best, and the k answers that count most."""
        return explanation.explain(self._engine, concept, image, k)

    def mistakes(self, concept: str, k: int = 20) -> Hits:
        """Up to k judged images whose answer the other answers contradict, the most doubtful first.

        `Hit.judgment` is the answer. `Hit.score` is the probability that the image would have without it.
        """
        return self._shown(explanation.mistakes(self._engine, concept, k))

    def evaluate(self, concept: str | None = None, *, folds: int = 5, group_by: str | None = None) -> list[Evaluation]:
        """The precision, recall and average precision of a concept, or of every tag, cross-validated on its answers.

        They are given for the collection only if an audit, or answers that look like a random sample, speak for it.
        With `group_by` (a metadata field, "$folder", "$scene" or "$film"), the images of a group share a fold.
        """
        return evaluation.evaluate(self._engine, concept, folds, group_by)

    def prototype(self, concept: str) -> Prototype:
        """The region that best stands for a concept: the relevant images have one like it, and the rejected do not.

        Show it with `thumbnail(id, box=)`.
        """
        return explanation.prototype(self._engine, concept)
