"""Defining, renaming, merging and deleting concepts. Each change is a receipt, so it can be undone."""

from __future__ import annotations

from typing import Any

from mimsi_index.engine import checks
from mimsi_index.engine.judgments import log, subjects
from mimsi_index.engine.judgments.subjects import CONCEPT
from mimsi_index.engine.methods import models, texts
from mimsi_index.engine.snapshots.engine import writes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Receipt
from mimsi_index.store import Entry

AUTOMATIC = "auto"  # as a threshold or an alpha: go back to choosing it from the answers


@writes
def define(
    view: View,
    name: str,
    method: str | None,
    prompt: str | None,
    hidden: bool | None,
    threshold: float | str | None,
    alpha: float | str | None,
    user: str | None,
) -> Receipt:
    subject = subjects.obtain(view, CONCEPT, name)
    settings: dict[str, Any] = {}
    if hidden is not None or not subject.exists:  # a new name is a tag, but no other setting publishes a phrase
        settings["hidden"] = bool(hidden)
    if method is not None:
        settings["method"] = models.checked_method(CONCEPT, method)
    if prompt is not None:
        settings["prompt"] = checks.text(prompt, "A prompt").strip() and checks.name(prompt, "A prompt")
    for key, value in ("threshold", threshold), ("alpha", alpha):
        if value is not None:
            settings[key] = None if value == AUTOMATIC else checks.number(value, key, 0, 1)
    texts.store_afterwards(view, [subject.number])
    return log.append(view, "define", user, {subject.number: Entry(settings)})


@writes
def rename(view: View, name: str, new_name: str, user: str | None) -> Receipt:
    number = subjects.get(view, CONCEPT, name).number
    texts.store_afterwards(view, [number])
    return log.append(view, "rename", user, {number: Entry({"name": checks.name(new_name)})})


@writes
def merge(view: View, name: str, into: str, user: str | None) -> Receipt:
    source, target = subjects.get(view, CONCEPT, name).number, subjects.get(view, CONCEPT, into).number
    if source == target:
        raise InvalidInput(f"{name!r} and {into!r} are the same concept.")
    entries = {source: Entry({"deleted": True, "merged_into": target}), target: Entry(absorbs=[source])}
    return log.append(view, "merge", user, entries)


@writes
def delete(view: View, kind: str, name: str, user: str | None) -> Receipt:
    """Delete a concept or a cluster set."""
    return log.append(view, "delete", user, {subjects.get(view, kind, name).number: Entry({"deleted": True})})
