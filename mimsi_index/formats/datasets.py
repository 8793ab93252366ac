"""The names in a training set on disk: folders for classes, files for pictures, and Hugging Face's metadata.jsonl."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from mimsi_index.formats.statements import MARK

SPLIT = "train"  # without a split's folder, Hugging Face takes a class or a picture called "test" for one
CLASSES = "classes.json"
METADATA = "metadata.jsonl"

_MAX_FOLDER_BYTES = 200
_MAX_STEM = 40
_WINDOWS_DEVICE = r"(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)"
# What some file system forbids or a loader reads as a pattern, and the beginnings of names that loaders pass over.
_UNSAFE = re.compile(rf'[\x00-\x1f\x7f/\\:*?"<>|%\[\]]|^[._]|[. ]$|^(?={_WINDOWS_DEVICE}).')


def folder_name(name: str) -> str:
    """One level of a path on any system. Unsafe characters are escaped as in a URL, so different names stay apart."""
    escaped = _UNSAFE.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name).encode()
    if len(escaped) > _MAX_FOLDER_BYTES:
        return f"{escaped[: _MAX_FOLDER_BYTES - 20].decode(errors='ignore')}~{xxh3_64_hexdigest(escaped)}"
    return escaped.decode()


def file_stem(number: int, name: str, *, predicted: bool) -> str:
    """The number keeps pictures of one name apart. The mark keeps an import from reading a prediction as a label."""
    plain = re.sub(r"[\W_]+", "_", name)[:_MAX_STEM]
    return f"{number:06}-{plain}" + f" {MARK}" * predicted


def write_classes(root: Path, names: Sequence[str]) -> None:
    (root / CLASSES).write_text(json.dumps({folder_name(name): name for name in names}, indent=1), encoding="utf-8")


def write_metadata(root: Path, lines: list[dict[str, Any]]) -> None:
    """Hugging Face takes a column's type from the top of the file, so a line that fills each column goes there."""
    telling = {next((place for place, line in enumerate(lines) if line[key]), 0) for key in lines[0]}
    order = sorted(range(len(lines)), key=lambda place: place not in telling)
    with (root / SPLIT / METADATA).open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(lines[place]) + "\n" for place in order)
