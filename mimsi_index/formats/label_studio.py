"""Label Studio's own exports: JSON, and the flat JSON-MIN, CSV and TSV, which have a row for each annotation."""

from __future__ import annotations

import csv
import functools
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from mimsi_index.errors import InvalidInput
from mimsi_index.formats import tables
from mimsi_index.formats.headings import Role, answers_of, mentions_file, role_of
from mimsi_index.formats.statements import Answer, Hints, Match, Matcher, Statement, area, box_within
from mimsi_index.results import Box

_BOOKKEEPING = {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"}
_UPLOAD = re.compile(r"upload/(?:\d+/)?(?:[0-9a-f]{8}-)?([^/]+)$")
_NAMES_NOTHING = ("choice", "choices", "")


@dataclass(frozen=True)
class _Result:
    """What was put in one control of the labelling form, such as {"choices": ["cat"]}."""

    control: str
    value: dict[str, Any]
    suggested: bool


@dataclass
class _Task:
    line: int | None
    data: dict[str, Any]
    annotations: list[list[_Result]] = field(default_factory=list)
    predictions: int = 0


def is_export(text: str) -> bool:
    """Whether a text is a JSON list of tasks or of annotations, or has the header of a CSV export."""
    if re.match(r"\s*\[\s*\{", text):
        return '"annotation_id"' in text or ('"data"' in text and '"annotations"' in text)
    header = text[: 1 << 16].partition("\n")[0]
    return "annotation_id" in header and "annotator" in header and not header.lstrip().startswith("{")


def read(path: Path, text: str, match: Matcher, hints: Hints) -> tuple[str, Iterator[Statement]]:
    """A label counts if most of a task's annotations have it. Skipped tasks, drafts and predictions say nothing."""
    try:
        items = _items(text)
        is_full = any(isinstance(item.get("data"), dict) and "annotations" in item for _, item in items)
        tasks = [_task(item) for _, item in items] if is_full else _flat_tasks(path, items, hints)
        key = hints.image_column or _image_key(path, [task.data for task in tasks])
        names = [_file_name(str(task.data.get(key) or "")) for task in tasks]
        images = _matched(names, match)
        found = []
        for task, name, image in zip(tasks, names, images, strict=True):
            found += _statements(path, task, Statement(task.line, name, image), hints)
    except InvalidInput:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, csv.Error) as error:
        raise InvalidInput(f"{path.name} is not a whole export of Label Studio ({error}). Export it again.") from None
    note = "; suggestions that nobody changed count only with --vouch" * any(own.predictions for own in found)
    note += "; only the full JSON export tells which labels a model suggested" * (not is_full)
    return f"{path.name}: an export of Label Studio; images from {key!r}{note}.", iter(found)


def _task(item: dict[str, Any]) -> _Task:
    submitted = [own for own in item.get("annotations") or [] if not (own.get("was_cancelled") or own.get("skipped"))]
    task = _Task(None, item["data"], predictions=0 if submitted else len(item.get("predictions") or []))
    for annotation in [own for own in submitted if own.get("ground_truth")] or submitted:
        unseen = annotation.get("parent_prediction") is not None and not annotation.get("lead_time")  # copied in bulk
        task.annotations.append(
            [
                _Result(own.get("from_name", ""), own.get("value") or {}, unseen or own.get("origin") == "prediction")
                for own in annotation.get("result") or []
            ]
        )
    return task


def _items(text: str) -> list[tuple[int | None, dict[str, Any]]]:
    """Each task or annotation, with its line in a delimited file."""
    if text.lstrip().startswith("["):
        return [(None, item) for item in json.loads(text)]
    delimiter = max("\t,;", key=text.partition("\n")[0].count)
    (_, header), *rows = tables.delimited_rows(text, delimiter)
    return [(line, dict(zip(header, map(_parsed, cells), strict=False))) for line, cells in rows]


def _parsed(cell: str) -> Any:
    with suppress(ValueError):
        return json.loads(cell) if cell.startswith(("[", "{")) else cell
    return cell


def _flat_tasks(path: Path, items: list[tuple[int | None, dict[str, Any]]], hints: Hints) -> list[_Task]:
    """A flat export mixes the task's own data with what people entered. An annotation that took no time was copied."""
    controls = list(hints.columns) or _controls(path, [item for _, item in items])
    tasks: dict[Any, _Task] = {}
    for place, (line, item) in enumerate(items):
        data = {key: value for key, value in item.items() if key not in _BOOKKEEPING and key not in controls}
        task = tasks.setdefault(item.get("id") or (place,), _Task(line, data))
        if item.get("annotation_id"):
            unseen = not item.get("lead_time")
            values = [(control, value) for control in controls for value in _listed(item.get(control))]
            task.annotations.append([_Result(control, value, unseen) for control, value in values])
    return list(tasks.values())


def _listed(cell: Any) -> list[dict[str, Any]]:
    """The values of a control, which a flat export shortens where it can."""
    return [value if isinstance(value, dict) else {"choices": [value]} for value in _as_list(cell) if value]


def _controls(path: Path, items: list[dict[str, Any]]) -> list[str]:
    """The columns that people filled in. One of plain text may as well have come with the tasks."""
    structured, plain = set[str](), dict[str, None]()
    for item in items:
        for key in item.keys() - _BOOKKEEPING:
            if any(isinstance(value, dict) and _names(value) for value in _as_list(item[key])):
                structured.add(key)
            if item[key] and isinstance(item[key], str) and role_of(key) not in (Role.IMAGE, Role.OTHER):
                plain[key] = None
    unannotated = [item for item in items if not item.get("annotation_id")]
    is_data = {key for key in plain if key.startswith("_data_") or any(item.get(key) for item in unannotated)}
    is_data |= {key for key in plain if all(mentions_file(str(item[key])) for item in items if item.get(key))}
    doubtful = sorted(plain.keys() - structured - is_data)
    if len(doubtful) + bool(structured) > 1 or not (doubtful or structured):
        listed = ", ".join(map(repr, sorted({*doubtful, *structured}))) or "its columns"
        raise InvalidInput(
            f"{path.name} does not tell which of {listed} people filled in, and which came with the tasks. "
            "Name each with --column, or export the project as JSON."
        )
    return sorted({*doubtful, *structured})


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _image_key(path: Path, data: list[dict[str, Any]]) -> str:
    keys = {key for own in data for key, value in own.items() if isinstance(value, str) and mentions_file(value)}
    if len(keys) != 1:
        listed = f", such as {' or '.join(sorted(keys))}" * bool(keys)
        raise InvalidInput(f"It is not clear which field names the images in {path.name}. Pass --image-column{listed}.")
    return keys.pop()


def _file_name(address: str) -> str:
    """From the address of an upload, of a file in local storage, or of one in the cloud."""
    parts = urlsplit(address)
    if parts.path.rstrip("/").endswith("/local-files"):
        return parse_qs(parts.query).get("d", [""])[0]
    if upload := _UPLOAD.search(parts.path):
        return unquote(upload[1])
    return unquote(parts.path) if parts.netloc else address


def _matched(names: list[str], match: Matcher) -> list[Match]:
    """An upload's spaces became underscores, so a name that fits no image is tried with spaces."""
    images = match(names)
    places = [place for place, image in enumerate(images) if isinstance(image, str) and "_" in names[place]]
    for place, image in zip(places, match([names[place].replace("_", " ") for place in places]), strict=True):
        if isinstance(image, int):
            images[place] = image
    return images


def _statements(path: Path, task: _Task, whole: Statement, hints: Hints) -> list[Statement]:
    """`whole`, which is about the task, and then one for each answer."""
    whole.predictions = task.predictions
    votes, boxes, voters = Counter[Answer](), dict[Answer, Box | None](), 0
    for results in task.annotations:
        given = set()
        for result in (own for own in results if not hints.columns or own.control in hints.columns):
            for answer in _answers(path, result, hints.concept):
                if result.suggested and not hints.vouch:
                    whole.predictions += 1
                else:
                    given.add(answer)
                    boxes[answer] = max(boxes.get(answer), _box(result.value), key=area)
        votes.update(given)
        voters += bool(given) or not any(result.suggested for result in results)
    if disputed := sorted({name for (name, _), count in votes.items() if 2 * count <= voters}):
        whole.problem = f"Its annotations disagree about {', '.join(map(repr, disputed))}."
    agreed = [answer for answer, count in votes.items() if 2 * count > voters]
    about = [Statement(whole.line, whole.name, whole.image, [answer], region=boxes[answer]) for answer in agreed]
    return [whole, *about] if voters or whole.predictions else []


def _answers(path: Path, result: _Result, concept: str | None) -> list[Answer]:
    """A choice of yes or no answers for the concept that its control is named for."""
    names = _names(result.value)
    said = _yes_or_no(names[0]) if "choices" in result.value and len(names) == 1 else None
    if said is None:
        return [(name, True) for name in names]
    if concept is None and (result.control.casefold() in _NAMES_NOTHING or role_of(result.control)):
        raise InvalidInput(f"In {path.name}, {result.control!r} says yes or no, but not to what. Pass --concept.")
    return [(concept or result.control, said)]


@functools.lru_cache(1024)
def _yes_or_no(choice: str) -> bool | None:
    """A single letter or digit is more likely the name of a class."""
    return answers_of({choice}).get(choice) if len(choice) > 1 else None


def _names(value: dict[str, Any]) -> list[str]:
    """The choices, the last levels of a taxonomy, and the labels of any kind of shape."""
    names = [levels[-1] for levels in value.get("taxonomy") or [] if levels]
    for key, listed in value.items():
        if key == "choices" or key.endswith("labels"):
            names += [own[-1] if isinstance(own, list) else own for own in listed or [] if own]
    return list(map(str, names))


def _box(value: dict[str, Any]) -> Box | None:
    """Of an upright rectangle or a polygon, whose coordinates are percentages."""
    if "rectanglelabels" in value and not value.get("rotation"):
        left, top = value["x"], value["y"]
        return box_within(left / 100, top / 100, (left + value["width"]) / 100, (top + value["height"]) / 100)
    if "polygonlabels" in value and value.get("points"):
        xs, ys = zip(*value["points"], strict=True)
        return box_within(min(xs) / 100, min(ys) / 100, max(xs) / 100, max(ys) / 100)
    return None
