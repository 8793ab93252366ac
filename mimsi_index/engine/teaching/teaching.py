"""People's answers about concepts and examples: giving them and listing them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments import log, subjects, verdicts
from mimsi_index.engine.methods import auto
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.results import Box, Judgment, Receipt, Ref, Refs
from mimsi_index.store import Entry, LogRecord, Subject, Table


def feedback(
    engine: Engine,
    concept: str | None,
    like: Ref | None,
    relevant: Refs | None,
    irrelevant: Refs | None,
    clear: Refs | None,
    regions: Mapping[Ref, Box] | None,
    user: str | None,
) -> Receipt:
    with engine.write() as view:
        subject = subjects.obtain(view, *_target(view, concept, like))
        yes, no, cleared = refs.rows(view, relevant), refs.rows(view, irrelevant), refs.rows(view, clear, removed=True)
        log.require_disjoint(view, yes, no, cleared)
        entry = Entry(answers=log.answer_table(yes, no, cleared))
        if not len(yes) + len(no) + len(cleared):
            raise InvalidInput("There is no answer in this feedback. Name a relevant, irrelevant or cleared image.")
        for ref, box in (regions or {}).items():
            row = refs.row(view, ref)
            if row not in yes and row not in no:
                raise InvalidInput(f"{ref} has a region but no answer. List it as relevant or irrelevant too.")
            entry.boxes.append([row, *checks.box(box)])
        receipt = log.append(view, "feedback", user, {subject.number: entry})
    # The answers are safe, so the call must not fail. Whatever goes wrong here, the next query meets and reports.
    with suppress(Exception), engine.read() as view:
        if current := subjects.numbered(view, subject.number):
            auto.advance(view, [current])
    return receipt


def label(engine: Engine, labels: Mapping[Any, Any], complete: Any, user: str | None) -> Receipt:
    """`labels` maps a ref to a name, to names, or to {name: True or False}."""
    if not isinstance(labels, Mapping):
        raise InvalidInput(f"label takes a mapping from images to concepts, not {type(labels).__name__}.")
    with engine.write() as view:
        numbers: dict[str, int] = {}

        def number_of(name: str) -> int:
            if checks.name(name) not in numbers:
                numbers[name.strip()] = subjects.obtain(view, subjects.CONCEPT, name).number
            return numbers[name.strip()]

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
        for number in dict.fromkeys([*given, *sorted(closed)]):
            yes, no = (np.array(own, np.int64) for own in given[number])
            log.require_disjoint(view, yes, no)
            entries[number] = Entry({"hidden": False}, log.answer_table(yes, no), complete=number in closed)
        receipt = log.append(view, "label", user, entries, rows if closed else None)
    remember_texts(engine, list(entries))
    return receipt


def remember_texts(engine: Engine, numbers: list[int]) -> None:
    """Store the text vectors of concepts now, so that no later process has to load the model for them."""
    with suppress(Exception), engine.read() as view:
        for subject in filter(None, (subjects.numbered(view, number) for number in numbers)):
            auto.text_vectors(view, subject)


def judgments(view: View, concept: str | None, like: Ref | None) -> list[Judgment]:
    subject = subjects.find(view, *_target(view, concept, like))
    return [] if subject is None else _judgments(view, subject)


def _judgments(view: View, subject: Subject) -> list[Judgment]:
    given, standing = verdicts.answers(view, subject), verdicts.verdicts(view, subject)
    order = np.argsort(standing.sources)[np.count_nonzero(standing.sources < 0) :]
    rows, sources = standing.rows[order], standing.sources[order]
    receipts = given.receipts[sources].tolist()
    records = {number: view.txn.load(LogRecord, Table.LOG, number) for number in set(receipts)}
    signed = {n: (r.user, datetime.fromtimestamp(r.time, UTC), n) for n, r in records.items() if r is not None}
    return [
        Judgment(name, relevant, *signed[receipt], verdicts.box_of(given, source), implied, not live)
        for name, relevant, receipt, source, implied, live in zip(
            view.ids(rows),
            standing.relevant[order].tolist(),
            receipts,
            sources.tolist(),
            (given.values[sources] == verdicts.IMPLIED).tolist(),
            view.live[rows].tolist(),
            strict=True,
        )
    ]


def _target(view: View, concept: str | None, like: Ref | None) -> tuple[str, str]:
    """The kind and name of the subject that a call is about. An example is named by its row."""
    if concept is not None and like is None:
        return subjects.CONCEPT, concept
    if like is not None and concept is None:
        return subjects.EXAMPLE, str(refs.row(view, like))
    raise InvalidInput("Name either a concept or, with like=, an indexed example.")
