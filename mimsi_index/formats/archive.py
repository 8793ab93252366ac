"""A portable index: a ZIP file of JSON and NumPy arrays. `docs/export-format.md` specifies it."""

from __future__ import annotations

import base64
import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimsi_index.errors import Damaged, InvalidInput
from mimsi_index.formats import drafts, tables

MANIFEST = "manifest.json"

# An export unpacks to a few times its size. These bounds keep a small file from taking much memory or time.
_MAX_MANIFEST_BYTES = 1 << 20
_SLACK_BYTES = 32 << 20
_PIECE_RATIO = 30  # of a line or an array, which is held in memory, to its packed member
_MEMBER_RATIO = 300  # of a whole member; the writer's compression stays below 230
_TOO_LARGE = "{} unpacks to far more than an export does"

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


class Kind(NamedTuple):
    """What a manifest calls a kind of file, its current version, and how messages name it and its source."""

    format: str
    version: int
    noun: str
    remedy: str


INDEX = Kind("mimsi-index export", 2, "an export of an index", "Make one with `mimsi export`")


class Writer:
    def __init__(self, members: zipfile.ZipFile) -> None:
        self._members = members

    def manifest(self, content: dict[str, Any], kind: Kind = INDEX) -> None:
        whole = {"format": kind.format, "version": kind.version} | content
        self._members.writestr(MANIFEST, json.dumps(whole, indent=1, default=_tagged))

    def lines(self, name: str, values: Iterable[Any], *, compress: bool = True) -> int:
        """Leave a member uncompressed if one of its lines may be huge, so that the reader always accepts it."""
        count, encode = 0, json.JSONEncoder(separators=(",", ":"), default=_tagged).encode
        packed = self._members.open(name if compress else zipfile.ZipInfo(name), "w", force_zip64=True)
        with io.TextIOWrapper(packed, "ascii", newline="") as member:
            for value in values:
                member.write(encode(value) + "\n")
                count += 1
        return count

    def array(self, name: str, values: NDArray[Any]) -> None:
        with self._members.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:  # vectors do not compress
            np.save(member, values, allow_pickle=False)


class Reader:
    def __init__(self, members: zipfile.ZipFile, size: int) -> None:
        """`size` is that of the whole file."""
        self._members = members
        listed = members.infolist()
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in listed):
            raise ValueError("it is packed by another method than deflate")
        excess = sum(max(member.file_size - _MEMBER_RATIO * member.compress_size, 0) for member in listed)
        if excess > _SLACK_BYTES or sum(member.compress_size for member in listed) > size:
            raise ValueError(_TOO_LARGE.format("it"))
        self.manifest = json.loads(self._content(MANIFEST, _MAX_MANIFEST_BYTES))

    def lines(self, name: str) -> Iterator[Any]:
        """The member's checksum is tested at its end, so use nothing for good before then."""
        most = self._largest_piece(name)
        with io.BufferedReader(self._members.open(name)) as member:  # type: ignore[type-var]
            while line := member.readline(most + 1):
                if len(line) > most:
                    raise ValueError(_TOO_LARGE.format(name))
                yield json.loads(line.decode())

    def array(self, name: str) -> NDArray[Any]:
        return _array(self._content(name, self._largest_piece(name)))

    @property
    def version(self) -> int:
        return int(self.manifest["version"])

    def __len__(self) -> int:
        """The number of members."""
        return len(self._members.infolist())

    def _largest_piece(self, name: str) -> int:
        return _SLACK_BYTES + _PIECE_RATIO * self._members.getinfo(name).compress_size

    def _content(self, name: str, most: int) -> bytes:
        size = self._members.getinfo(name).file_size
        if size > most:
            raise ValueError(_TOO_LARGE.format(name))
        with self._members.open(name) as member:
            return member.read(size + 1)


@contextmanager
def writing(path: Path, overwrite: bool) -> Iterator[Writer]:
    with (
        drafts.writing(path, overwrite=overwrite) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as members,
    ):
        yield Writer(members)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """An export of a whole index."""
    is_table = path.suffix.lower() in tables.FORMATS
    kind = INDEX._replace(remedy="Read labels with `mimsi label`") if is_table else INDEX
    with drafts.reading(path) as file, opened(file, path, kind) as reader:
        yield reader


@contextmanager
def opened(file: IO[bytes], path: Path, kind: Kind) -> Iterator[Reader]:
    """`path` is what messages call the file."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if file.read(2) not in (b"PK", b"P", b""):
        raise InvalidInput(f"{path.name} is not {kind.noun}. {kind.remedy}.")
    with as_damage(path):
        members = zipfile.ZipFile(file)
        reader = Reader(members, size) if MANIFEST in members.namelist() else None
        version = reader.version if reader is not None and reader.manifest.get("format") == kind.format else None
    if reader is None:
        raise InvalidInput(f"{path.name} has no manifest, so it is damaged or is not {kind.noun}.")
    if version is None:
        raise InvalidInput(f"{path.name} is not {kind.noun}. {kind.remedy}.")
    if version > kind.version:
        raise InvalidInput(f"{path.name} has version {version}, newer than {kind.version}. Upgrade mimsi-index.")
    with members:
        yield reader


@contextmanager
def as_damage(path: Path) -> Iterator[None]:
    """Whatever the block trips over in an export's content is reported as damage."""
    try:
        yield
    except (*_ZIP_ERRORS, LookupError, TypeError, ValueError, AttributeError, OverflowError, InvalidInput) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise Damaged(f"{path.name} is damaged or cut short ({cause[:200]}). Copy or export it again.") from None


def require(holds: bool, otherwise: str) -> None:
    """For use inside `as_damage`."""
    if not holds:
        raise ValueError(otherwise)


def bounded(value: Any, most: int, what: str) -> int:
    """For use inside `as_damage`: a whole number from 0 to `most`."""
    require(type(value) is int and 0 <= value <= most, f"{what} is out of range")
    return value


def untagged(value: Any) -> Any:
    """Undo the spelling that `Writer` gives to bytes and arrays in settings."""
    if isinstance(value, list):
        return [untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$bytes"}:
        return base64.b64decode(value["$bytes"], validate=True)
    if value.keys() == {"$npy"}:
        return _array(base64.b64decode(value["$npy"], validate=True))
    return {key: untagged(item) for key, item in value.items()}


def _array(content: bytes) -> NDArray[Any]:
    """`np.load` would allocate whatever shape the header claims."""
    file = io.BytesIO(content)
    major, _ = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    try:
        shape, by_columns, dtype = read_header(file)
    except (SyntaxError, tokenize.TokenError):
        raise ValueError("an array has no header") from None
    if dtype.kind not in "biuf":
        raise ValueError("an array does not hold numbers")
    return np.frombuffer(content, dtype, math.prod(shape), file.tell()).reshape(shape, order="F" if by_columns else "C")


def _tagged(value: bytes | NDArray[Any]) -> dict[str, str]:
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    content = io.BytesIO()
    np.save(content, value, allow_pickle=False)
    return {"$npy": base64.b64encode(content.getvalue()).decode()}
