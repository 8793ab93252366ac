"""`feedback` and `label`: people's answers about concepts and examples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import log, subjects
from mimsi_index.engine.methods import models, texts
from mimsi_index.engine.snapshots.engine import writes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Box, Receipt, Ref, Refs
from mimsi_index.store import Entry, Subject


@writes
def feedback(
    view: View,
    concept: str | None,
    like: Ref | None,
    relevant: Refs | None,
    irrelevant: Refs | None,
    clear: Refs | None,
    regions: Mapping[Ref, Box] | None,
    user: str | None,
) -> Receipt:
    subject = subjects.obtain(view, *subjects.target(view, concept, like))
    entry = Entry(answers=log.checked_answers(view, relevant, irrelevant, clear))
    if regions is not None and not isinstance(regions, Mapping):
        raise InvalidInput(f"regions maps each image to its box, but is a {type(regions).__name__}.")
    answered = set(entry.answered().tolist())
    for ref, box in (regions or {}).items():
        row = refs.row(view, ref)
        if row not in answered:
            raise InvalidInput(f"{ref} has a region but no answer. List it as relevant or irrelevant too.")
        entry.boxes.append([row, *checks.box(box)])
    if subject.kind == subjects.EXAMPLE:
        view.txn.judged.set([int(subject.name)], True)
    models.refit_afterwards(view, subject.number)
    return log.append(view, "feedback", user, {subject.number: entry})


@writes
def label(view: View, labels: Mapping[Any, Any], complete: Any, user: str | None) -> Receipt:
    """`labels` maps a ref to a name, to names, or to {name: True or False}."""
    by_name: dict[str, Subject] = {}

    def number_of(name: str) -> int:
        if (name := checks.name(name)) not in by_name:
            by_name[name] = subjects.obtain(view, subjects.CONCEPT, name)
        return by_name[name].number

    rows = refs.rows(view, list(labels))
    given: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for row, names in zip(rows.tolist(), labels.values(), strict=True):
        pairs = names.items() if isinstance(names, Mapping) else [(name, True) for name in checks.several(names)]
        for name, shown in pairs:
            if shown not in (True, False):
                raise InvalidInput(f"The answer for {name!r} must be True or False, not {shown!r}.")
            given[number_of(name)][not shown].append(row)
    closed = set(given) if complete is True else {number_of(name) for name in checks.several(complete or None)}
    if not (len(rows) and (given or closed)):
        raise InvalidInput("There is no answer in these labels. Name at least one image and one concept.")
    entries = {}
    for number, concept in {subject.number: subject for subject in by_name.values()}.items():
        yes, no = (np.array(own, np.int64) for own in given[number])
        log.require_disjoint(view, yes, no)
        settings = label_settings(concept, has_yes=len(yes) > 0)
        entries[number] = Entry(settings, log.answer_table(yes, no), complete=number in closed)
    texts.store_afterwards(view, list(entries))
    return log.append(view, "label", user, entries, rows if closed else None)


def label_settings(concept: Subject, *, has_yes: bool) -> dict[str, Any]:
    """What labelling sets on a concept. It makes a tag of a new name, and with a yes also of a search phrase.

    A concept that someone hid on purpose stays hidden.
    """
    publishes = not concept.exists or (has_yes and concept.settings.hidden is not True)
    return {"hidden": False} if publishes else {}
