"""Labels from tables, folders and keywords, gathered into one receipt."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import Rows, positions_in
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import identity
from mimsi_index.engine.judgments import log, subjects, votes
from mimsi_index.engine.judgments.retries import Attempt
from mimsi_index.engine.judgments.subjects import CONCEPT
from mimsi_index.engine.methods import texts
from mimsi_index.engine.snapshots.engine import Engine, writes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.teaching import answers
from mimsi_index.engine.transfer import folders, matching
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.formats import drafts, frames, labels
from mimsi_index.formats.headings import is_picture_name
from mimsi_index.formats.statements import Hints, Statement, is_marked
from mimsi_index.formats.tables import Row
from mimsi_index.results import Box, LabelReport, Progress, Unmatched
from mimsi_index.store import Entry, Subject
from mimsi_index.store.records import NO, YES

Given = dict[str, tuple[Rows, Rows, dict[int, Box]]]  # by concept: the yes, the no, and the regions of some

MAX_CONCEPTS = 10_000

_PREDICTION = object()


@dataclass
class _Said:
    """The answers about one concept, by row. None stands for both yes and no."""

    name: str
    answers: dict[int, bool | None] = field(default_factory=dict)
    boxes: dict[int, Box] = field(default_factory=dict)

    def rows(self, answer: bool) -> Rows:
        return np.array([row for row, own in self.answers.items() if own is answer], np.int64)


class _Gathered:
    def __init__(self) -> None:
        self.report = LabelReport()
        self.concepts: dict[str, _Said] = {}
        self.listed: set[int] = set()
        self._spellings: dict[str, Any] = {}

    def take(self, source: Path, statements: Iterable[Statement]) -> None:
        spellings = self._spellings
        for own in statements:
            row, problem, predictions = own.image, own.problem, own.predictions
            if isinstance(row, str):
                problem, own.answers = None if predictions else row, ()
            for name, answer in own.answers:
                said = spellings.get(name) or self._spelled(name)
                if said is _PREDICTION:
                    predictions += 1
                elif isinstance(said, str):
                    problem = said
                elif said.answers.setdefault(row, answer) is not answer:
                    said.answers[row] = None
                    problem = f"The image has both a yes and a no for {said.name!r}, so neither counts."
                elif own.region:
                    said.boxes[row] = own.region
            self.report.predictions += predictions
            if problem:
                self.report.unmatched.append(Unmatched(source, own.line, own.name, problem))
            elif isinstance(row, int) and (own.answers or not predictions):
                self.listed.add(row)

    def concept(self, name: str) -> _Said:
        name = checks.name(name)
        return self.concepts.setdefault(subjects.canonical(name), _Said(name))

    def _spelled(self, name: str) -> Any:
        try:
            self._spellings[name] = _PREDICTION if is_marked(name) else self.concept(name)
        except InvalidInput as error:
            self._spellings[name] = str(error)
        if len(self.concepts) > MAX_CONCEPTS:
            raise InvalidInput(
                f"These labels name more than {MAX_CONCEPTS:,} concepts, so the wrong column may have been read. "
                "Name the right one with --column, or import them in parts."
            )
        return self._spellings[name]


def import_labels(
    engine: Engine,
    sources: Sequence[Any],
    xmp: bool,
    hints: Hints,
    complete: Any,
    dry_run: bool,
    user: str | None,
    progress: Progress | None,
    find_files: bool,
    key: str | None,
) -> LabelReport:
    """Reads on a snapshot, so that no writer waits for the files."""
    paths = [drafts.named(source) for source in sources if not frames.is_frame(source)]
    tables = [frames.rows(source) for source in sources if frames.is_frame(source)]
    user, gathered = checks.user(user), _Gathered()
    if not dry_run:
        engine.require_writable()
    if not (sources or xmp):
        raise InvalidInput("Name a table or a folder to read labels from, or ask for the pictures' keywords (xmp).")
    report = gathered.report
    complete = complete if isinstance(complete, bool) else checks.several(complete or None)
    contents = [] if key is None else [identity.digest_at(os.fsencode(path)) or path for path in paths]
    attempt = Attempt(None if dry_run else key, "import_labels", contents + tables, xmp, vars(hints), complete, user)
    with engine.read() as view:
        if attempt.was_stored(view):
            return attempt.result(view)
        for source, reading, statements in _sources(view, paths, tables, xmp, hints, progress, find_files):
            report.readings.append(reading)
            gathered.take(source, statements)
        every = gathered.concepts
        named = list(every.values()) if complete is True else map(gathered.concept, checks.several(complete or None))
        closed = {said.name for said in named if gathered.listed}
        given = {said.name: (said.rows(True), said.rows(False), said.boxes) for said in every.values()}
        given = {name: own for name, own in given.items() if len(own[0]) or len(own[1]) or name in closed}
        listed = np.array(sorted(gathered.listed if closed else ()), np.int64)
        if dry_run:
            _reconciled(view, given, closed, listed, report)
            return report
    if given:
        _store(engine, given, closed, listed, user, report, attempt)
    elif report.unmatched:
        raise InvalidInput(f"No label could be used. {report.unmatched[0]}")
    return report


def _sources(
    view: View,
    paths: list[Path],
    tables: list[list[Row]],
    xmp: bool,
    hints: Hints,
    progress: Progress | None,
    find_files: bool,
) -> Iterator[tuple[Path, str, Iterator[Statement]]]:
    for path in paths:
        if not os.path.lexists(path):
            raise NotFound(f"There is no file or folder {path}.")
    keyed = [
        path for path in paths if (xmp if path.is_dir() else folders.is_sidecar(path) or is_picture_name(path.name))
    ]
    names = matching.Names(view, find_files=find_files)

    def is_concept(name: str) -> bool:
        known = subjects.holder(view, CONCEPT, name.encode(errors="replace").decode())
        return known is not None and known.exists

    for path in paths:
        if path not in keyed and path.is_dir():
            yield path, f"{path.name or path}: a folder a class.", folders.classes(view, path)
        elif path not in keyed:
            yield path, *labels.read(path, functools.partial(names.match, base=path.parent), is_concept, hints)
    for table in tables:
        match = functools.partial(names.match, base=Path())
        yield frames.SOURCE, *labels.read_rows(frames.SOURCE, table, match, is_concept, hints)
    if keyed or (xmp and not paths):
        source = keyed[0] if keyed else view.engine.path
        yield source, "XMP keywords, embedded and in sidecars.", folders.tagged(view, keyed, progress)


def _reconciled(view: View, given: Given, closed: set[str], listed: Rows, report: LabelReport) -> Given:
    """The answers to store, which are all but the superseded ones. Counts them in the report."""
    labelled, kept = np.zeros(view.header.rows, bool), {}
    labelled[listed] = True
    for name, (yes, no, boxes) in given.items():
        subject = subjects.find(view, CONCEPT, name)
        if subject is None:
            report.new_concepts.append(name)
        else:
            yes, no = _current(view, subject, yes, True, report), _current(view, subject, no, False, report)
        if len(yes) or len(no) or name in closed:
            kept[name] = yes, no, boxes
            labelled[yes] = labelled[no] = True
            report.relevant += len(yes)
            report.irrelevant += len(no)
            report.concepts.append(name if subject is None else subject.name)
    report.images = int(np.count_nonzero(labelled))
    return kept


def _current(view: View, subject: Subject, rows: Rows, answer: bool, report: LabelReport) -> Rows:
    """Leave out the rows that had this answer before and another since: the file is older than that change."""
    past, standing = votes.answers(view, subject), votes.tally(view, subject)
    same = np.flatnonzero(past.values == (YES if answer else NO))
    others = np.setdiff1d(np.flatnonzero(past.values != votes.IMPLIED), same)
    answered, firsts = np.unique(past.rows[same], return_index=True)
    places, found = positions_in(answered, past.rows[others])
    changed = past.rows[others[found][others[found] > same[firsts[places[found]]]]]
    stale = np.isin(rows, changed) & ~np.isin(rows, standing.rows[standing.relevant == answer])
    report.superseded += int(np.count_nonzero(stale))
    report.overruled += int(np.count_nonzero(np.isin(rows[~stale], standing.rows[standing.relevant != answer])))
    return rows[~stale]


@writes
def _store(
    view: View, given: Given, closed: set[str], listed: Rows, user: str | None, report: LabelReport, attempt: Attempt
) -> None:
    live, entries = view.live, {}
    for name, (yes, no, boxes) in _reconciled(view, given, closed, listed, report).items():
        if not all(live[rows].all() for rows in (yes, no, listed)):
            raise InvalidInput("Some images were removed while their labels were being read. Repeat the import.")
        answered = {*yes.tolist(), *no.tolist()} if boxes else set()
        regions = [[row, *box] for row, box in boxes.items() if row in answered]
        subject = subjects.obtain(view, CONCEPT, name)
        settings = answers.label_settings(subject, has_yes=len(yes) > 0)
        entries[subject.number] = Entry(settings, log.answer_table(yes, no), regions, name in closed)
    if entries:
        report.receipt = log.append(view, "label", user, entries, listed if closed else None)
        texts.store_afterwards(view, list(entries))
        attempt.record(view, report, logged=True)
