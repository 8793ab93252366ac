"""Defining, listing, renaming, merging and deleting concepts. Each change is a receipt, so it can be undone."""

from __future__ import annotations

from typing import Any

from mimsi_index.engine import checks
from mimsi_index.engine.judgments import log, subjects, verdicts
from mimsi_index.engine.judgments.subjects import CONCEPT
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.teaching import teaching
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Concept, Receipt
from mimsi_index.store import Entry, Subject

METHODS = ("auto", "lnp")
AUTOMATIC = "auto"  # as a threshold or an alpha: go back to choosing it from the answers


def define(
    engine: Engine,
    name: str,
    method: str | None,
    prompt: str | None,
    hidden: bool | None,
    threshold: float | str | None,
    alpha: float | str | None,
    user: str | None,
) -> Receipt:
    settings: dict[str, Any] = {"hidden": bool(hidden)}
    if method is not None:
        if method not in METHODS:
            raise InvalidInput(f"There is no method {method!r} for concepts. Choose {' or '.join(METHODS)}.")
        settings["method"] = method
    if prompt is not None:
        settings["prompt"] = checks.text(prompt, "A prompt").strip() and checks.name(prompt, "A prompt")
    for key, value in ("threshold", threshold), ("alpha", alpha):
        if value is not None:
            settings[key] = None if value == AUTOMATIC else checks.number(value, key, 0, 1)
    with engine.write() as view:
        subject = subjects.obtain(view, CONCEPT, name)
        if hidden is None and subject.settings.get("hidden") and len(settings) > 1:
            del settings["hidden"]  # someone hid it on purpose, and this call is about something else
        receipt = log.append(view, "define", user, {subject.number: Entry(settings)})
    teaching.remember_texts(engine, [subject.number])
    return receipt


def rename(engine: Engine, name: str, new_name: str, user: str | None) -> Receipt:
    with engine.write() as view:
        number = subjects.get(view, CONCEPT, name).number
        receipt = log.append(view, "rename", user, {number: Entry({"name": checks.name(new_name)})})
    teaching.remember_texts(engine, [number])
    return receipt


def merge(view: View, name: str, into: str, user: str | None) -> Receipt:
    source, target = subjects.get(view, CONCEPT, name).number, subjects.get(view, CONCEPT, into).number
    if source == target:
        raise InvalidInput(f"{name!r} and {into!r} are the same concept.")
    entries = {source: Entry({"deleted": True, "merged_into": target}), target: Entry({f"absorbs {source}": source})}
    return log.append(view, "merge", user, entries)


def delete(view: View, kind: str, name: str, user: str | None) -> Receipt:
    return log.append(view, "delete", user, {subjects.get(view, kind, name).number: Entry({"deleted": True})})


def listing(view: View, hidden: bool) -> list[Concept]:
    found = [_describe(view, subject) for subject in subjects.every(view, CONCEPT) if hidden or not subject.hidden]
    return sorted(found, key=lambda concept: subjects.canonical(concept.name))


def _describe(view: View, subject: Subject) -> Concept:
    standing, settings = verdicts.verdicts(view, subject), subject.settings
    relevant = standing.relevant[view.live[standing.rows]]
    return Concept(
        subject.name,
        subject.hidden,
        settings.get("method", "auto"),
        settings.get("prompt"),
        settings.get("threshold"),
        settings.get("alpha"),
        int(relevant.sum()),
        int((~relevant).sum()),
    )
