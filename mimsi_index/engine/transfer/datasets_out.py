"""Pictures with their labels, as a folder that training code loads."""

from __future__ import annotations

import os
import shutil
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index import images
from mimsi_index.arrays import Mask, chunks
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import identity, pixels
from mimsi_index.engine.judgments import subjects, votes
from mimsi_index.engine.judgments.cluster_sets import class_names
from mimsi_index.engine.methods import models
from mimsi_index.engine.methods.assignment import UNASSIGNED, Assignment
from mimsi_index.engine.methods.tags import given
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.engine.transfer import tags
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.formats import datasets, drafts
from mimsi_index.results import DatasetReport, Progress
from mimsi_index.store import ImageRecord, Subject

LAYOUTS = ("folders", "metadata")

_COPIED = (".jpg", ".jpeg", ".png", ".webp", ".bmp")  # every loader reads these; other pictures are written as PNG
_PICTURES_A_PASS = 256


@dataclass
class _Labels:
    """Of one image. The names that people have `given` and `rejected`, and those that are `predicted`."""

    given: list[str] = field(default_factory=list)
    predicted: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Picture:
    """`places` are the paths of its copies under the split's folder, without the extension."""

    record: ImageRecord
    labels: _Labels
    places: list[str]


def export(
    engine: Engine,
    target: str | os.PathLike[str],
    names: Any,
    layout: str,
    predicted: bool,
    min_score: float | None,
    where: Any,
    progress: Progress | None,
) -> DatasetReport:
    """The pictures are copied after the snapshot has ended."""
    if layout not in LAYOUTS:
        raise InvalidInput(f"There is no layout {layout!r}. Choose {' or '.join(LAYOUTS)}.")
    if min_score is not None and not predicted:
        raise InvalidInput("min_score chooses among predictions. Ask for them too, with predicted=True (--predicted).")
    lowest = None if min_score is None else checks.number(min_score, "min_score", 0, 1)
    with drafts.folder(drafts.named(target)) as root:
        with engine.read() as view:
            chosen, among = _chosen(view, names), tags.chosen_rows(view, where)
            is_set = chosen[0].kind == subjects.CLUSTER_SET
            is_binary = len(chosen) == 1 and not is_set
            labels = _answered(view, chosen, among, with_implied=is_binary)
            for own in labels.values() if is_binary and layout == "folders" else ():
                own.given += [f"not {name}" for name in own.rejected]
            if predicted and among.any():
                (_predict_classes if is_set else _predict_tags)(view, chosen, among, lowest, labels)
            pictures = _placed(view, labels, layout)
        if not pictures:
            raise InvalidInput("None of these images has a label. Label some, or ask for predictions (--predicted).")
        report, written = _write_pictures(engine, root / datasets.SPLIT, pictures, progress)
        if not written:
            raise NotFound(f"No picture could be read. {report.skipped[0][1]}")
        report.classes = dict(Counter(name for own, _ in written for name in own.labels.given + own.labels.predicted))
        if layout == "folders":
            datasets.write_classes(root, list(report.classes))
        else:
            datasets.write_metadata(root, [_line(picture, suffix, is_set, predicted) for picture, suffix in written])
    return report


def _chosen(view: View, names: Any) -> list[Subject]:
    """Some concepts, or one cluster set."""
    if names is None:
        chosen = subjects.tags(view) or subjects.every(view, subjects.CLUSTER_SET)
    else:
        chosen = list({own.number: own for own in (tags.get(view, name) for name in checks.several(names))}.values())
    if not chosen:
        raise InvalidInput(f"{view.engine.path.name} has no tag to export. Label some images, or name a concept.")
    if len(chosen) > 1 and any(subject.kind == subjects.CLUSTER_SET for subject in chosen):
        raise InvalidInput("A data set is made of concepts or of one cluster set. Name that set alone.")
    return chosen


def _answered(view: View, chosen: list[Subject], among: Mask, with_implied: bool) -> dict[int, _Labels]:
    labels: dict[int, _Labels] = defaultdict(_Labels)
    for own in (own for subject in chosen for own in tags.judged(view, subject, among)):
        is_implied = own.given.values[own.sources] == votes.IMPLIED
        for row in own.rows[own.relevant].tolist():
            labels[row].given.append(own.name)
        if own.cluster_set is None:
            for row in own.rows[~own.relevant & (with_implied | ~is_implied)].tolist():
                labels[row].rejected.append(own.name)
    return labels


def _predict_tags(
    view: View, chosen: list[Subject], among: Mask, lowest: float | None, labels: dict[int, _Labels]
) -> None:
    fitted = models.of_concepts(view, chosen)
    for rows in chunks(np.flatnonzero(among), CHUNK):
        scores = models.scores(fitted, rows)
        tagged = (scores >= (lowest or 0)) & (scores > 0)
        for column, model in enumerate(fitted if lowest is None else ()):
            tagged[:, column] = given(model, rows, scores[:, column])
        for place, column in np.argwhere(tagged & (scores < 1)).tolist():
            labels[int(rows[place])].predicted.append(chosen[column].name)


def _predict_classes(
    view: View, chosen: list[Subject], among: Mask, lowest: float | None, labels: dict[int, _Labels]
) -> None:
    assignment, rows, names = Assignment(view, chosen[0]), np.flatnonzero(among), class_names(chosen[0])
    classes, shares = assignment.classes(rows)
    kept = (classes != UNASSIGNED) & (shares >= (lowest or 0)) & ~assignment.confirmed(rows)
    for row, column in zip(rows[kept].tolist(), classes[kept].tolist(), strict=True):
        labels[row].predicted.append(names[column])


def _placed(view: View, labels: dict[int, _Labels], layout: str) -> list[_Picture]:
    rows = sorted(row for row, own in labels.items() if own.given or own.predicted or layout == "metadata")
    pictures = []
    for row, record in zip(rows, view.records(rows), strict=True):
        own, name = labels[row], identity.as_path(record.paths[0]).stem if record.paths else record.id
        places = [datasets.file_stem(row, name, predicted=False)]
        if layout == "folders":
            places = [
                f"{datasets.folder_name(label)}/{datasets.file_stem(row, name, predicted=label in own.predicted)}"
                for label in own.given + own.predicted
            ]
        pictures.append(_Picture(record, own, places))
    return pictures


def _write_pictures(
    engine: Engine, folder: Path, pictures: list[_Picture], progress: Progress | None
) -> tuple[DatasetReport, list[tuple[_Picture, str]]]:
    """The report, and the pictures that could be read, each with the extension of its files."""
    report, written = DatasetReport(), []
    with ThreadPoolExecutor(engine.threads) as pool:
        for start in range(0, len(pictures), _PICTURES_A_PASS):
            part = pictures[start : start + _PICTURES_A_PASS]
            for picture, task in zip(part, [pool.submit(_write, engine, folder, own) for own in part], strict=True):
                try:
                    written.append((picture, task.result()))
                except (InvalidInput, NotFound) as error:
                    report.skipped.append((picture.record.id, str(error)))
            if progress:
                progress(start + len(part), len(pictures))
    report.images = len(written)
    report.predictions = sum(len(picture.labels.predicted) for picture, _ in written)
    return report, written


def _write(engine: Engine, folder: Path, picture: _Picture) -> str:
    source = pixels.source(engine, picture.record)
    file = source if isinstance(source, Path) and source.suffix.lower() in _COPIED else None
    decoded, suffix = (images.decode(source), ".png") if file is None else (None, file.suffix.lower())
    for place in picture.places:
        path = folder / (place + suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        if decoded is not None:
            decoded.save(path, compress_level=1)
        elif file is not None:
            shutil.copyfile(file, path)
    return suffix


def _line(picture: _Picture, suffix: str, is_set: bool, predicted: bool) -> dict[str, Any]:
    line, labels = {"file_name": picture.places[0] + suffix, "id": picture.record.id}, picture.labels
    if is_set:
        return line | {
            "label": (labels.given or labels.predicted)[0],
            "source": "user" if labels.given else "predicted",
        }
    lists = {"labels": labels.given, "rejected": labels.rejected}
    return line | lists | ({"predicted_labels": labels.predicted} if predicted else {})
