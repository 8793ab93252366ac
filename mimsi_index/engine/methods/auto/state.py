"""A concept's stored state: its model, and the unjudged images that lead under it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Rows, positions_in
from mimsi_index.engine.judgments import verdicts
from mimsi_index.engine.methods.auto import fitting, leaders, lessons, texts
from mimsi_index.engine.methods.auto.leaders import Leaders
from mimsi_index.engine.methods.auto.lessons import Lesson
from mimsi_index.engine.methods.auto.values import Scorer
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.evidence import Evidence
from mimsi_index.learn.naming import Name
from mimsi_index.store import Subject, Table

_MOST_REVISED_SHARE = 0.25


@dataclass(frozen=True)
class State:
    changed_at: int
    space_stamp: list[int]
    vectors_at: int
    text: str | None  # None if the model was fitted without its name
    revised: int  # answers changed since the last full fit
    lesson: Lesson
    model: Evidence
    leaders: Leaders | None = None


def current(view: View, wanted: Sequence[Subject], *, in_full: bool = False) -> list[State]:
    """Each subject's state, advanced if it is stale."""
    states: dict[int, State] = {}
    unfitted: list[tuple[Subject, Lesson, Name | None, tuple[State, Rows] | None]] = []
    for subject in wanted:
        earlier = None if in_full else _earlier(view, subject)
        if (
            earlier is not None
            and earlier.changed_at == subject.changed_at
            and not _name_arrived(view, subject, earlier)
        ):
            states[subject.number] = earlier
            continue
        lesson, name = lessons.of_subject(view, subject), texts.available(view, subject)
        if earlier is None:
            unfitted.append((subject, lesson, name, None))
            continue
        changed = fitting.changes(earlier.lesson, lesson)
        if earlier.text == (name and name.text) and _revisable(earlier, lesson, len(changed)):
            model, shift = fitting.revise(view, earlier.lesson, earlier.model, lesson, changed)
            state = _state(view, subject, earlier.text, lesson, model, (earlier, changed), shift)
            states[subject.number] = store(view, subject, replace(state, revised=earlier.revised + len(changed)))
        else:
            unfitted.append((subject, lesson, name, (earlier, changed)))
    fits = fitting.fit(view, [own[1] for own in unfitted], [own[2] for own in unfitted])
    for (subject, lesson, name, past), fit in zip(unfitted, fits, strict=True):
        state = _state(view, subject, None if name is None else name.text, lesson, fit.model, past)
        states[subject.number] = store(view, subject, state)
    return [states[subject.number] for subject in wanted]


def store(view: View, subject: Subject, state: State) -> State:
    view.keep(Table.STATES, subject.number, state)
    view.remember("states", subject.number, True, state)
    return state


def _state(
    view: View,
    subject: Subject,
    text: str | None,
    lesson: Lesson,
    model: Evidence,
    past: tuple[State, Rows] | None,
    shift: fitting.Shift | None = None,
) -> State:
    own = past and leaders.after_answers(Scorer(view, lesson, model), past[0].leaders, past[1], shift)
    return State(subject.changed_at, view.space_stamp, view.header.vectors_at, text, 0, lesson, model, own)


def _earlier(view: View, subject: Subject) -> State | None:
    """The latest state that is no newer than the snapshot, if none of its images has changed."""
    _, state = view.cache.get("states", subject.number)
    if state is not None and state.changed_at == subject.changed_at and _holds(view, subject, state):
        return state
    state = view.txn.load(State, Table.STATES, subject.number)
    if state is None or not _holds(view, subject, state):
        return None
    view.remember("states", subject.number, True, state)
    return state


def _holds(view: View, subject: Subject, state: State) -> bool:
    if state.space_stamp != view.space_stamp or state.vectors_at > view.header.vectors_at:
        return False
    changed = view.changed_vectors(state.vectors_at)
    if changed is None or not len(changed):
        return changed is not None
    judged = state.lesson.rows, verdicts.verdicts(view, subject).rows
    return not any(positions_in(changed, rows)[1].any() for rows in judged)


def _name_arrived(view: View, subject: Subject, state: State) -> bool:
    return state.text is None and texts.has_text(view, subject) and texts.stored(view, subject) is not None


def _revisable(earlier: State, lesson: Lesson, changed: int) -> bool:
    answers = min(len(earlier.lesson.rows), len(lesson.rows))
    rarer, before = (int(np.bincount(own.relevant, minlength=2).min()) for own in (lesson, earlier.lesson))
    return (
        answers >= fitting.REFITTED_BELOW
        and changed <= fitting.MOST_REVISED
        and earlier.revised + changed <= _MOST_REVISED_SHARE * answers
        and abs(rarer - before) <= _MOST_REVISED_SHARE * before
        and earlier.lesson.focus is None
        and lesson.focus is None
    )
