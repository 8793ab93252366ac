"""CVAT's own export, "CVAT for images 1.1": an XML file, alone or as `annotations.xml` in a ZIP file."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from mimsi_index.errors import InvalidInput
from mimsi_index.formats import drafts, tables
from mimsi_index.formats.statements import Hints, Matcher, Statement, area, box_within
from mimsi_index.results import Box

_MEMBER = "annotations.xml"
_BY_PEOPLE = ("manual", "semi-auto", "consensus", "ground truth")  # the others are "auto" and "file"
_REMEDY = 'Export the task as "CVAT for images 1.1".'


def is_export(path: Path) -> bool:
    return path.suffix.lower() in (".xml", ".zip")


def read(path: Path, match: Matcher, hints: Hints) -> tuple[str, Iterator[Statement]]:
    """Every tag and shape is a yes for its label, unless a model or an uploaded file put it there."""
    found = [_statements(image, hints.vouch) for image in _images(path)]
    for statements, image in zip(found, match([own[0].name for own in found]), strict=True):
        for statement in statements:
            statement.image = image
    doubtful = any(own[0].predictions for own in found)
    note = "; shapes from a model or a file that nobody changed count only with --vouch" * doubtful
    reading = f"{path.name}: an export of CVAT; labels from tags and shapes{note}."
    return reading, (statement for statements in found for statement in statements)


def _images(path: Path) -> Iterator[Any]:
    """The <image> elements, each valid until the next is read."""
    from lxml import etree

    with ExitStack() as files:
        file: Any = files.enter_context(drafts.reading(path))
        try:
            size = path.stat().st_size
            if path.suffix.lower() == ".zip":
                archive = files.enter_context(zipfile.ZipFile(file))
                file, size = files.enter_context(archive.open(_MEMBER)), archive.getinfo(_MEMBER).file_size
            if size > tables.MAX_BYTES:
                raise InvalidInput(
                    f"{path.name} holds more than {tables.MAX_BYTES >> 30} GiB of XML. Export each task."
                )
            elements = etree.iterparse(file, tag=("image", "track"), resolve_entities=False)
            for _, element in elements:
                if element.tag == "track":
                    raise InvalidInput(f"{path.name} holds a video's tracks, which name no pictures. {_REMEDY}")
                yield element
                element.clear()
        except (KeyError, zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError):
            raise InvalidInput(f"{path.name} is not a ZIP file with a readable {_MEMBER}. {_REMEDY}") from None
        except etree.XMLSyntaxError as error:
            raise InvalidInput(f"{path.name} is not well-formed XML: {error.msg}. {_REMEDY}") from None
    if elements.root.tag != "annotations":
        raise InvalidInput(f"{path.name} is XML of another program than CVAT. Save its labels as a table.")


def _statements(image: Any, vouch: bool) -> list[Statement]:
    """One for the image, which counts its predictions, and one a label with the largest of its boxes."""
    whole, boxes = Statement(image.sourceline, image.get("name", ""), ""), dict[str, Box | None]()
    for shape in image.iterfind("*[@label]"):
        if shape.get("outside") == "1":
            continue
        if vouch or shape.get("source", "manual").casefold() in _BY_PEOPLE:
            boxes[shape.get("label")] = max(boxes.get(shape.get("label")), _box(image, shape), key=area)
        else:
            whole.predictions += 1
    return [whole, *(Statement(whole.line, whole.name, "", [(name, True)], region=box) for name, box in boxes.items())]


def _box(image: Any, shape: Any) -> Box | None:
    """Of an upright rectangle, a polygon or a mask."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        if shape.tag == "box" and not float(shape.get("rotation", 0)):
            left, top, right, bottom = (float(shape.get(side)) for side in ("xtl", "ytl", "xbr", "ybr"))
        elif shape.tag == "polygon":
            xs, ys = zip(*(map(float, point.split(",")) for point in shape.get("points", "").split(";")), strict=True)
            left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
        elif shape.tag == "mask":
            left, top = float(shape.get("left")), float(shape.get("top"))
            right, bottom = left + float(shape.get("width")), top + float(shape.get("height"))
        else:
            return None
        width, height = float(image.get("width")), float(image.get("height"))
        return box_within(left / width, top / height, right / width, bottom / height)
    return None
