"""Searching."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mimsi_index.engine.queries import search
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Box, Hits, Where


class Searching(Handle):
    def query(
        self,
        text: str | None = None,
        k: int = 20,
        *,
        like: Any = None,
        box: Box | None = None,
        unlike: Any = None,
        all_of: str | Iterable[str] | None = None,
        none_of: str | Iterable[str] | None = None,
        where: Where | None = None,
        unjudged: bool = False,
        min_score: float | None = None,
        offset: int = 0,
        group_by: str | None = None,
        per_group: int = 1,
        measure: str | None = None,
        within: str | None = None,
    ) -> Hits:
        """The best k images for words, a concept, examples, or several of these at once.

        `text`, `all_of` and `none_of` take concepts or free phrases. `like` and `unlike` take a ref, an outside
        file, a picture, a vector or an `Encoding`, or a list of them; `box` cuts a region from the one example.
        `unjudged` leaves out what people have answered, and `offset` skips hits, for paging.
        `group_by` (a metadata field, "$folder", "$scene" or "$film") allows at most `per_group` hits a group.
        A film gives one hit, unless `group_by` or `where` names "$film".
        For one example, `measure` names a measure of the second paper, and `within` a cluster set in which
        hits must share the example's class.
        """
        query = search.Query(
            text,
            k,
            like,
            box,
            unlike,
            all_of,
            none_of,
            where,
            unjudged,
            min_score,
            offset,
            group_by,
            per_group,
            measure,
            within,
        )
        return self._shown(search.search(self._engine, query))
