"""Answers, the log of them, and the concepts they are about."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from mimsi_index.engine.judgments import log, subjects
from mimsi_index.engine.teaching import concepts, erasure, teaching
from mimsi_index.interface.handle import Handle
from mimsi_index.results import Box, Concept, Judgment, Receipt, Ref, Refs


class Teaching(Handle):
    def feedback(
        self,
        concept: str | None = None,
        relevant: Refs | None = None,
        irrelevant: Refs | None = None,
        *,
        clear: Refs | None = None,
        like: Ref | None = None,
        regions: Mapping[Ref, Box] | None = None,
        user: str | None = None,
    ) -> Receipt:
        """Answer yes or no for a concept, a search phrase or, with `like`, an indexed example.

        `clear` withdraws this user's earlier answers. `regions` gives the box that an answer is about.
        A concept that this creates is hidden: it stays out of `annotate` and of exports.
        """
        return teaching.feedback(self._engine, concept, like, relevant, irrelevant, clear, regions, user)

    def label(
        self,
        labels: Mapping[Any, str | Iterable[str] | Mapping[str, bool]],
        complete: bool | Iterable[str] = False,
        *,
        user: str | None = None,
    ) -> Receipt:
        """Tag many images under one receipt. Each ref maps to a name, to names, or to {name: True or False}.

        `complete` lists concepts that the images do not show unless they are given; True means those in this call.
        """
        return teaching.label(self._engine, labels, complete, user)

    def judgments(self, concept: str | None = None, *, like: Ref | None = None) -> list[Judgment]:
        """The answer that stands for each judged image, oldest first."""
        with self._engine.read() as view:
            return teaching.judgments(view, concept, like)

    def history(
        self,
        concept: str | None = None,
        *,
        user: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
    ) -> list[Receipt]:
        """The receipts that match, oldest first; with `limit`, only the latest."""
        with self._engine.read() as view:
            return log.history(view, concept=concept, user=user, since=since, limit=limit)

    def undo(self, receipt: int | Receipt | None = None, *, user: str | None = None) -> Receipt:
        """Undo a receipt or, without one, the user's latest. An undo is a receipt too, and can be undone."""
        with self._engine.write() as view:
            return log.undo(view, receipt, user)

    def undo_user(self, whose: str, since: datetime | None = None, *, user: str | None = None) -> Receipt:
        """Undo everything that one user did, or did from a time on, under one receipt."""
        with self._engine.write() as view:
            return log.undo_user(view, whose, since, user)

    def forget(self, user: str) -> int:
        """Erase a user's name and answers for good. Returns how many receipts they had. Follow with `compact`."""
        with self._engine.write() as view:
            return erasure.forget(view, user)

    def forget_concept(self, name: str) -> None:
        """Erase a concept or a remembered search phrase, and its answers, for good. Follow with `compact`."""
        with self._engine.write() as view:
            erasure.purge_subject(view, subjects.CONCEPT, name)

    def concepts(self, *, hidden: bool = False) -> list[Concept]:
        """The tags by name and, if `hidden`, the remembered queries too."""
        with self._engine.read() as view:
            return concepts.listing(view, hidden)

    def define(
        self,
        name: str,
        *,
        method: Literal["auto", "lnp"] | None = None,
        prompt: str | None = None,
        hidden: bool | None = None,
        threshold: float | Literal["auto"] | None = None,
        alpha: float | Literal["auto"] | None = None,
        user: str | None = None,
    ) -> Receipt:
        """Create a tag, or change a concept's settings. What is left at None stays as it is.

        `prompt` is the text to search by in place of the name. `threshold` is the score from which `annotate`
        gives the tag. `alpha` weighs the two graphs of `method="lnp"`.
        """
        return concepts.define(self._engine, name, method, prompt, hidden, threshold, alpha, user)

    def rename(self, name: str, new_name: str, *, user: str | None = None) -> Receipt:
        """Give a concept another name."""
        return concepts.rename(self._engine, name, new_name, user)

    def merge(self, name: str, into: str, *, user: str | None = None) -> Receipt:
        """Move a concept's answers into another, and delete it."""
        with self._engine.write() as view:
            return concepts.merge(view, name, into, user)

    def delete(self, name: str, *, user: str | None = None) -> Receipt:
        """Delete a concept. Its answers stay in the log, so that this can be undone."""
        with self._engine.write() as view:
            return concepts.delete(view, subjects.CONCEPT, name, user)
