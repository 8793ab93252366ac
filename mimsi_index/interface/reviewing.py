"""What an interface for people needs to show."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mimsi_index.engine.queries import field_values, reviewing
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Answer, Definitions, Ref, Refs, Votes


class Reviewing(Handle):
    def definitions(self) -> Definitions:
        """Every concept, hidden or not, and every cluster set with its classes. It is cheap enough to poll.

        Each has an id that may stand for its name in any call. An id follows renames and merges, and raises
        `NotFound` after a deletion, so an answer that was given earlier cannot reach another concept or class.
        """
        return reviewing.definitions(self._engine)

    def votes(
        self, refs: Refs, concept: str | None = None, *, like: Ref | None = None, cluster_set: str | None = None
    ) -> list[Votes]:
        """For each image: what each user says, and what stands.

        Name a concept, an example (`like`) or a cluster set. With none of these, it covers every concept.
        """
        return reviewing.votes(self._engine, refs, concept, like, cluster_set)

    def answers_in(self, receipts: int | Iterable[int], k: int | None = None) -> list[Answer]:
        """The first k answers of each receipt, undone or not. For an undo, they are the answers that it is about."""
        return reviewing.answers_in(self._engine, receipts, k)

    def fields(self, k: int = 100) -> dict[str, list[Any]]:
        """The k commonest values of each metadata field and of "$folder", among up to 50,000 evenly spread images."""
        return field_values.commonest(self._engine, k)
