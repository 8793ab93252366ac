"""Answers, the log of them, and the concepts they are about."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from mimsi_index.engine import checks
from mimsi_index.engine.judgments.retries import once
from mimsi_index.engine.judgments.subjects import CONCEPT
from mimsi_index.engine.queries import history
from mimsi_index.engine.teaching import answers, concepts, erasure, undo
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
        key: str | None = None,
    ) -> Receipt:
        """Answer yes or no for a concept, a search phrase or, with `like`, an indexed example.

        `clear` withdraws this user's earlier answers. `regions` gives the box that an answer is about.
        A concept that this creates is hidden: it stays out of `annotate` and of exports.
        As in every write, `key` makes the call safe to repeat: it then stores nothing, and returns the first result.
        """
        return once(answers.feedback, key)(self._engine, concept, like, relevant, irrelevant, clear, regions, user)

    def label(
        self,
        labels: Mapping[Any, str | Iterable[str] | Mapping[str, bool]],
        complete: bool | Iterable[str] = False,
        *,
        user: str | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Tag many images under one receipt. Each ref maps to a name, to names, or to {name: True or False}.

        A yes makes a remembered search a tag, unless someone hid it with `define`. `complete` lists concepts for
        which every listed image without that tag gets an implied no; True means all concepts in this call.
        """
        return once(answers.label, key)(self._engine, checks.labels(labels), complete, user)

    def judgments(self, concept: str | None = None, *, like: Ref | None = None) -> list[Judgment]:
        """The current answer for each judged image, oldest first. Where users disagree, it is that of the majority."""
        return history.judgments(self._engine, concept, like)

    def history(
        self,
        concept: str | None = None,
        *,
        user: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
        key: str | None = None,
    ) -> list[Receipt]:
        """The receipts that match, oldest first; with `limit`, only the latest. `key` finds that of one write."""
        return history.history(self._engine, concept, user, since, limit, key)

    def undo(self, receipt: int | Receipt | None = None, *, user: str | None = None, key: str | None = None) -> Receipt:
        """Undo a receipt or, without one, the user's latest. An undo is a receipt too, and can be undone."""
        return once(undo.undo, key)(self._engine, receipt, user)

    def undo_user(
        self, whose: str, since: datetime | None = None, *, user: str | None = None, key: str | None = None
    ) -> Receipt:
        """Undo everything that the user `whose` did, or only what they did from `since` on, under one receipt."""
        return once(undo.undo_user, key)(self._engine, whose, since, user)

    def forget(self, user: str, *, key: str | None = None) -> int:
        """Erase a user's name and answers for good. Returns how many receipts they had. Follow with `compact`."""
        return once(erasure.forget_user, key)(self._engine, user)

    def forget_concept(self, name: str, *, key: str | None = None) -> None:
        """Erase a tag or search phrase and its answers for good, even if it was undone or deleted.

        If it was renamed or merged, only the name is erased. Call `compact` afterwards to wipe it from the disk.
        """
        once(erasure.forget_name, key)(self._engine, CONCEPT, name)

    def concepts(self, *, hidden: bool = False) -> list[Concept]:
        """The tags, sorted by name. With `hidden`, the remembered searches and hidden tags too."""
        return history.concepts(self._engine, hidden)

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
        key: str | None = None,
    ) -> Receipt:
        """Create a tag, or change a concept's settings. Settings left at None do not change.

        Only `hidden=False` makes a tag of a hidden concept.
        `prompt` is the text to search by in place of the name. `threshold` is the score from which `annotate`
        gives the tag. `alpha` weighs the two graphs of `method="lnp"`.
        """
        return once(concepts.define, key)(self._engine, name, method, prompt, hidden, threshold, alpha, user)

    def rename(self, name: str, new_name: str, *, user: str | None = None, key: str | None = None) -> Receipt:
        """Give a concept another name."""
        return once(concepts.rename, key)(self._engine, name, new_name, user)

    def merge(self, name: str, into: str, *, user: str | None = None, key: str | None = None) -> Receipt:
        """Move a concept's answers into another, and delete it."""
        return once(concepts.merge, key)(self._engine, name, into, user)

    def delete(self, name: str, *, user: str | None = None, key: str | None = None) -> Receipt:
        """Delete a concept. Its answers stay in the log, so that this can be undone."""
        return once(concepts.delete, key)(self._engine, CONCEPT, name, user)
