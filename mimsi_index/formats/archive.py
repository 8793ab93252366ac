"""The portable form of an index: a ZIP file of JSON and NumPy arrays. `docs/exchange.md` specifies it."""

from __future__ import annotations

import base64
import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimsi_index.errors import Damaged, InvalidInput
from mimsi_index.formats import drafts, tables

FORMAT = "mimsi-index export"
VERSION = 1
MANIFEST = "manifest.json"

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


class Writer:
    def __init__(self, members: zipfile.ZipFile) -> None:
        self._members = members

    def manifest(self, content: dict[str, Any]) -> None:
        whole = {"format": FORMAT, "version": VERSION} | content
        self._members.writestr(MANIFEST, json.dumps(whole, indent=1, default=_tagged))

    def lines(self, name: str, values: Iterable[Any]) -> int:
        count, encode = 0, json.JSONEncoder(separators=(",", ":"), default=_tagged).encode
        with io.TextIOWrapper(self._members.open(name, "w", force_zip64=True), "ascii", newline="") as member:
            for value in values:
                member.write(encode(value) + "\n")
                count += 1
        return count

    def array(self, name: str, values: NDArray[Any]) -> None:
        with self._members.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:  # vectors do not compress
            np.save(member, values, allow_pickle=False)


class Reader:
    def __init__(self, members: zipfile.ZipFile) -> None:
        self._members = members
        self.manifest = json.loads(members.read(MANIFEST))

    def lines(self, name: str) -> Iterator[Any]:
        """The member's checksum is tested at its end, so use nothing for good before then."""
        with io.TextIOWrapper(self._members.open(name), "utf-8", newline="\n") as member:
            yield from map(json.loads, member)

    def array(self, name: str) -> NDArray[Any]:
        return np.load(io.BytesIO(self._members.read(name)), allow_pickle=False)


@contextmanager
def writing(path: Path, overwrite: bool) -> Iterator[Writer]:
    with (
        drafts.writing(path, overwrite=overwrite) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as members,
    ):
        yield Writer(members)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    with drafts.reading(path) as file:
        if file.read(2) not in (b"PK", b"P", b""):
            remedy = "Read labels with `mimsi label`" if path.suffix.lower() in tables.FORMATS else None
            raise InvalidInput(f"{path.name} is not an export of an index. {remedy or 'Make one with `mimsi export`'}.")
        with as_damage(path):
            members = zipfile.ZipFile(file)
            reader = Reader(members) if MANIFEST in members.namelist() else None
            version = int(reader.manifest["version"]) if reader and reader.manifest.get("format") == FORMAT else None
        if reader is None or version is None:
            raise InvalidInput(f"{path.name} has no manifest, so it is damaged or is not an export of an index.")
        if version > VERSION:
            raise InvalidInput(f"{path.name} has version {version}, newer than {VERSION}. Upgrade mimsi-index.")
        with members:
            yield reader


@contextmanager
def as_damage(path: Path) -> Iterator[None]:
    """Whatever the block trips over in an export's content is reported as damage."""
    try:
        yield
    except (*_ZIP_ERRORS, LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise Damaged(f"{path.name} is damaged or cut short ({cause[:200]}). Copy or export it again.") from None


def untagged(value: Any) -> Any:
    """Undo the spelling that `Writer` gives to bytes and arrays in settings."""
    if isinstance(value, list):
        return [untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$bytes"}:
        return base64.b64decode(value["$bytes"], validate=True)
    if value.keys() == {"$npy"}:
        return np.load(io.BytesIO(base64.b64decode(value["$npy"], validate=True)), allow_pickle=False)
    return {key: untagged(item) for key, item in value.items()}


def _tagged(value: bytes | NDArray[Any]) -> dict[str, str]:
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    content = io.BytesIO()
    np.save(content, value, allow_pickle=False)
    return {"$npy": base64.b64encode(content.getvalue()).decode()}
